"""A stored conversation as `Message`s, without the marks of the wire or the provider that stored it."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from langgraph_client._core.blocks import all_blocks, joined
from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.folds.message import Message, Role
from langgraph_client._core.thread.effects import Procedure
from langgraph_client._core.thread.server.api import ThreadApi

_SPELLINGS: dict[Role, tuple[str, ...]] = {
    "user": ("user", "human", "HumanMessage", "HumanMessageChunk"),
    "assistant": ("assistant", "ai", "AIMessage", "AIMessageChunk"),
    "tool": ("tool", "function", "ToolMessage", "ToolMessageChunk"),
    "system": ("system", "developer", "SystemMessage", "SystemMessageChunk"),
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings}


def stored_values(api: ThreadApi) -> Procedure[Any]:
    state = yield from api.state()
    if state == {}:  # the server cannot build it, but the thread's record has the values as the last run left them
        state = yield from api.thread()
    return as_dict(state).get("values")


def transcript_of(values: Any, key: str) -> list[Message]:
    return [_message(deepcopy(stored)) for stored in stored_messages(values, key)]


def stored_messages(values: Any, key: str) -> list[Json]:
    """The conversation in a state, each message as a dict."""
    items = values.get(key) if isinstance(values, dict) else values
    return [stored for stored in map(_as_stored, items if isinstance(items, list) else []) if role_of(stored)]


def role_of(stored: Json) -> Role | None:
    """Middleware writes summaries and instructions in the user's role, and marks them with `lc_source`."""
    role = _ROLES.get(str(stored.get("type"))) or _ROLES.get(str(stored.get("role")))
    return "system" if role == "user" and as_dict(stored.get("additional_kwargs")).get("lc_source") else role


def is_summary(stored: Json) -> bool:
    return as_dict(stored.get("additional_kwargs")).get("lc_source") == "summarization"


def _as_stored(item: object) -> Json:
    """A state without LangChain's reducer keeps a message in whatever form it was given."""
    match item:
        case str():
            return {"role": "user", "content": item}
        case [str(role), content]:
            return {"role": role, "content": content}
        case {"type": "constructor", "id": [*_, str(class_name)], "kwargs": dict(fields)}:
            return {**fields, "type": class_name}
        case {"type": "chat", "role": str(speaker)} if speaker not in _ROLES:
            return {**as_dict(item), "type": "ai", "name": speaker}
    return as_dict(item)


def _message(stored: Json) -> Message:
    blocks: list[Any] = [_block(block) for block in all_blocks(stored)]
    usage: Any = {name: count for name, count in as_dict(stored.get("usage_metadata")).items() if count != {}}
    return Message(
        id=stored.get("id"),
        text=joined(blocks, "text"),
        content=blocks,
        tool_calls=[block for block in blocks if block.get("type") == "tool_call"],
        invalid_tool_calls=[block for block in blocks if block.get("type") == "invalid_tool_call"],
        usage_metadata=usage or None,
        response_metadata=_without(as_dict(stored.get("response_metadata")), "output_version"),
        role=role_of(stored) or "assistant",
        name=stored.get("name"),
        reasoning=joined(blocks, "reasoning"),
        tool_call_id=stored.get("tool_call_id"),
        is_error=stored.get("status") == "error",
        additional_kwargs=as_dict(stored.get("additional_kwargs")),
        artifact=stored.get("artifact"),
    )


def _block(block: Json) -> Json:
    return _without(block, "index")  # only some wires and providers store it, and the order says the same


def _without(fields: Json, name: str) -> Json:
    return {key: value for key, value in fields.items() if key != name}
