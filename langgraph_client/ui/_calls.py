"""Finding a state's latest tool calls, and giving each an id of its own.

Some models give several calls of one message the same id. A page would draw them as one card, so the second becomes
`call_0~twin2`, and so on. Their results are stored in the order of the calls.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

from langgraph_client import AsyncThreadStream, Message, Run, SyncRun
from langgraph_client._core.codec import as_dict, dicts_in

RunView: TypeAlias = Run | SyncRun | AsyncThreadStream

_TWIN = "~twin"


def final_values(run: RunView) -> Any:
    """The stored state that the core read when the run ended. `None` until then, or if a later run had replaced it."""
    outcome = run._state.latest.outcome if run._state else None
    return as_dict(outcome and outcome.state).get("values")


def stored_id(call_id: str) -> str:
    """The id that the model gave a call."""
    return call_id.partition(_TWIN)[0]


def distinct(message: Message) -> Message:
    if len({call["id"] for call in message.tool_calls}) == len(message.tool_calls):
        return message
    return replace(message, tool_calls=_numbered(message.tool_calls), content=_numbered(message.content))


def all_distinct(messages: Iterable[Message]) -> Iterator[Message]:
    unanswered: dict[str | None, list[str]] = {}
    for message in map(distinct, messages):
        ids = [call["id"] for call in message.tool_calls if call["id"]]
        unanswered |= {stored_id(call_id): [] for call_id in ids}
        for call_id in ids:
            unanswered[stored_id(call_id)].append(call_id)
        waiting = unanswered.get(message.tool_call_id)
        answered = waiting.pop(0) if waiting else message.tool_call_id
        yield message if answered == message.tool_call_id else replace(message, tool_call_id=answered)


def messages_since(run: RunView, values: Any, call_ids: Iterable[str]) -> list[Message]:
    """The end of a state's conversation, from where these calls were last made.

    Only that end is converted. Converting a long conversation for each call would block the event loop for seconds.
    """
    items = values.get(run._session.options.messages_key) if isinstance(values, dict) else values
    if not isinstance(items, list):
        return []
    missing = set(map(stored_id, call_ids))
    start = len(items)
    for place in reversed(range(len(items))):
        if not missing:
            break
        fields = as_dict(items[place])
        fields = as_dict(fields.get("kwargs")) or fields
        made = {str(call.get("id")) for call in dicts_in(fields.get("tool_calls"))}
        if made & missing or str(fields.get("tool_call_id")) in missing:
            start = place
            missing -= made
    return list(all_distinct(run.transcript_of(items[start:])))


def _numbered(blocks: list[Any]) -> list[Any]:
    seen: Counter[str] = Counter()
    numbered = []
    for block in blocks:
        call_id = block.get("id") if block.get("type") == "tool_call" else None
        count = seen[call_id or ""] = seen[call_id or ""] + 1
        numbered.append({**block, "id": f"{call_id}{_TWIN}{count}"} if call_id and count > 1 else block)
    return numbered
