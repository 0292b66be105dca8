"""Reading graph states and the LangChain messages in them. A state need not be a dict."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from langgraph_client._core.blocks import gist_of
from langgraph_client._core.codec import Json, copy_of, dicts_in

# A hand-built `ToolNode` is given the whole state, so only its name sets it apart from a step that reviews or routes
# calls. Under any other name, its calls are known once their results are.
RUNS_TOOLS = re.compile(r"((run|call|execute|invoke|use|safe|sensitive)[ _-]?)?tools?([ _-]?(node|executor))?", re.I)
_KINDS = {"AIMessageChunk": "ai", "assistant": "ai", "user": "human", "ToolMessageChunk": "tool"}
_KEPT_FIELDS = ("id", "name", "response_metadata", "status", "tool_calls", "invalid_tool_calls")


def kind_of(value: object) -> str | None:
    """`"ai"`, `"tool"`, `"human"` or `"system"` for a message, and `None` for anything else."""
    if not isinstance(value, dict) or "content" not in value:
        return None
    name = str(value.get("type") or value.get("role"))
    kind = _KINDS.get(name, name)
    return kind if kind in ("ai", "tool", "human", "system") else None


def conversation_in(state: Any, messages_key: str) -> list[Any] | None:
    """The items of a state's conversation, if it has one. A state that is no dict, or is a message, is one itself."""
    value = state.get(messages_key) if isinstance(state, dict) and not kind_of(state) else state
    return value if value is None or isinstance(value, list) else [value]


def keyed_messages(items: list[Any], start: int = 0) -> Iterator[tuple[object, str, Json]]:
    """Each message from `start` on, with a key that tells it from the others, and its kind."""
    for index, item in enumerate(map(_from_pair, items[start:]), start):
        if kind := kind_of(item):
            yield str(item["id"]) if item.get("id") else (index, str(item["content"])), kind, item


def _from_pair(item: Any) -> Any:
    """A reducer that only appends keeps `("assistant", text)` as it is."""
    match item:
        case ["assistant" | "ai", str(text)]:
            return {"type": "ai", "content": text}
    return item


def messages_in(state: Any, *, since: Any = None) -> Iterator[tuple[object, str, Json]]:
    """`keyed_messages` of every field. Of a list that only grew `since` a state, those from its last reply then."""
    earlier = dict(_lists_in(since))
    for field, items in _lists_in(state):
        old = earlier.get(field, [])
        replies = (index for index in reversed(range(len(old))) if kind_of(old[index]) == "ai")
        yield from keyed_messages(items, next(replies, 0) if items[: len(old)] == old else 0)


def _lists_in(state: Any) -> Iterator[tuple[object, list[Any]]]:
    for field, value in state.items() if isinstance(state, dict) else [(None, state)]:
        yield field, value if isinstance(value, list) else [value]


def by_node(update: Any) -> Any:
    """An update as LangGraph sends it, `{node: writes}`. The protocol's own form names the node in a field."""
    if isinstance(update, dict) and update.keys() == {"node", "values"} and isinstance(update["node"], str):
        return {update["node"]: update["values"]}
    return update


def as_on_thread_protocol(value: Any) -> Any:
    """A state with its messages trimmed as the thread protocol trims them, so that one run has one shape."""
    if isinstance(value, list):
        return [_trimmed(item) if kind_of(item) and "type" in item else as_on_thread_protocol(item) for item in value]
    if isinstance(value, dict):
        return {key: as_on_thread_protocol(item) for key, item in value.items()}
    return value


def _trimmed(message: Json) -> Json:
    trimmed = {"type": kind_of(message), "content": message["content"]}
    trimmed |= {field: message[field] for field in _KEPT_FIELDS if message.get(field)}
    return trimmed | {field: message[field] for field in ("tool_call_id", "artifact") if field in message}


def with_stored_details(trimmed: Any, stored: Any) -> Any:
    """Give the messages of a state from the thread protocol what that wire drops or disguises. It changes `trimmed`."""
    originals = {key: message for key, _, message in messages_in(stored)}
    for key, _, message in messages_in(trimmed):
        original = originals.get(key, {})
        if original.get("additional_kwargs"):
            message["additional_kwargs"] = copy_of(original["additional_kwargs"])
        if original and any(block.get("type") == "non_standard" for block in dicts_in(message["content"])):
            message["content"] = copy_of(original["content"])
    return trimmed


def same_state(streamed: Any, stored: Any, is_alike: Callable[[Any, Any], bool] = operator.eq) -> bool:
    """Whether two states are alike, though one may have been trimmed."""
    if kind_of(streamed) and kind_of(stored):
        return bool(streamed.get("id") == stored.get("id"))
    if isinstance(streamed, dict) and isinstance(stored, dict):
        pairs = ((streamed[key], stored[key]) for key in stored)
        return stored.keys() <= streamed.keys() and all(same_state(*pair, is_alike) for pair in pairs)
    if isinstance(streamed, list) and isinstance(stored, list) and len(streamed) == len(stored):
        items = zip(streamed, stored, strict=True)
        return all(same_state(*pair, is_alike) for pair in items) or is_alike(streamed, stored)
    return is_alike(streamed, stored) or (streamed in (None, {}) and stored in (None, {}))  # a graph with no state yet


def _may_be_one_value(streamed: Any, stored: Any) -> bool:
    """A stream and a checkpoint spell some values differently.

    A date is "2020-01-01" in one and [2020, 1, 1] in the other, and a set's items come in any order.
    """
    if isinstance(streamed, list) and isinstance(stored, list):
        return not dicts_in(stored) and sorted(map(repr, streamed)) == sorted(map(repr, stored))
    return bool(streamed == stored) or (type(streamed) is not type(stored) and None not in (streamed, stored))


def is_same(streamed: Any, stored: Any) -> bool:
    """Whether a streamed state is a stored one, in which no last message has been rewritten under its own id."""
    if not same_state(streamed, stored, _may_be_one_value):
        return False
    lists = dict(_lists_in(stored))
    ends = ((items[-1], lists[field][-1]) for field, items in _lists_in(streamed) if items and lists.get(field))
    return all(gist_of(ours).text == gist_of(theirs).text for ours, theirs in ends if kind_of(ours) == "ai")


def is_prefix(state: Any, later: Any, messages_key: str) -> bool:
    """Whether `later` has the conversation of `state`, and more."""
    ours = conversation_in(state, messages_key) or []
    theirs = conversation_in(later, messages_key) or []
    return 0 < len(ours) < len(theirs) and bool(kind_of(ours[-1])) and same_state(ours[-1], theirs[len(ours) - 1])
