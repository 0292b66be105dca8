"""LangChain messages as the server stores them, and as the thread protocol trims them."""

from __future__ import annotations

import json
from typing import Any, TypeAlias
from uuid import uuid4

Json: TypeAlias = dict[str, Any]

_TYPE_OF_ROLE = {"user": "human", "assistant": "ai", "developer": "system"}
_AI_FIELDS: Json = {"tool_calls": [], "invalid_tool_calls": [], "usage_metadata": None}
_FIELDS_OF_TYPE: dict[str, Json] = {
    "human": {},
    "system": {},
    "remove": {},
    "ai": _AI_FIELDS,
    "AIMessageChunk": {**_AI_FIELDS, "tool_call_chunks": [], "chunk_position": None},
    "tool": {"artifact": None, "status": "success"},
}


def message(kind: str, content: Any, /, **fields: Any) -> Json:
    common: Json = {"content": content, "additional_kwargs": {}, "response_metadata": {}, "type": kind, "name": None}
    return {**common, **_FIELDS_OF_TYPE[kind], **fields, "id": fields.get("id") or f"lc_{uuid4()}"}


def as_text(result: Any) -> str:
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


def text_of(entry: Json) -> str:
    content = entry["content"]
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def add_messages(earlier: list[Json], given: Any) -> list[Json]:
    """Append messages. One with a known id replaces its namesake, or removes it if its type is `remove`."""
    merged = {entry["id"]: entry for entry in earlier}
    for entry in parse_messages(given):
        if entry["type"] != "remove":
            merged[entry["id"]] = entry
        elif entry["id"] == "__remove_all__":
            merged.clear()
        elif not merged.pop(entry["id"], None):
            raise ValueError(f"Attempting to delete a message with an ID that doesn't exist ({entry['id']!r})")
    return list(merged.values())


def parse_messages(given: Any) -> list[Json]:
    """One message or a list of them, in any form that LangChain takes."""
    return [_parse(entry) for entry in (given if isinstance(given, list) else [given])]


def _parse(given: Any) -> Json:
    match given:
        case str():
            return _parse(["user", given])
        case [role, content]:
            return _parse({"role": role, "content": content})
        case {"role": str(role), "content": content, **fields} | {"type": str(role), "content": content, **fields}:
            if (kind := _TYPE_OF_ROLE.get(role, role)) in _FIELDS_OF_TYPE:
                named: Json = {str(key): value for key, value in fields.items()}
                return message(kind, content, **named | {"id": named.get("id") or str(uuid4())})
    raise ValueError(f"Not a message: {given!r}")


def chunk(message_id: str, piece: Json, *, as_blocks: bool, usage: Json | None = None) -> Json:
    """A piece of a content block as the run streams send it."""
    fields: Json = {"id": message_id, "usage_metadata": usage}
    if piece["type"] != "tool_call_chunk":
        return message("AIMessageChunk", [piece] if as_blocks else piece["text"], **fields)
    # LangChain parses each fragment alone, so these two fields mislead: only `tool_call_chunks` adds up.
    call = {"name": piece["name"], "id": piece["id"]}
    if piece["name"]:
        fields["tool_calls"] = [{**call, "args": {}, "type": "tool_call"}]
    else:
        fields["invalid_tool_calls"] = [{**call, "args": piece["args"], "error": None, "type": "invalid_tool_call"}]
    return message("AIMessageChunk", "", tool_call_chunks=[piece], **fields)


def last_chunk(message_id: str, *, as_blocks: bool, usage: Json | None = None) -> Json:
    return message(
        "AIMessageChunk", [] if as_blocks else "", id=message_id, usage_metadata=usage, chunk_position="last"
    )


def garbled(entry: Json) -> Json:
    """A message in the state of a half-finished step that wrote messages: the server misplaces two of its fields."""
    if entry["type"] != "ai":
        return entry
    moved = {key: entry[key] for key in ("invalid_tool_calls", "usage_metadata")}
    return {**entry, "additional_kwargs": moved, "usage_metadata": None}


def trimmed(state: Any) -> Any:
    """A state or update as the thread protocol sends it: no interrupts, and messages without usage or empty fields."""
    match state:
        case {"type": "human" | "system" | "ai" | "tool", "content": _}:
            kept = ("name", "response_metadata", "tool_calls", "invalid_tool_calls", "tool_call_id", "status")
            always = ("type", "content", "id", "artifact")
            return {key: value for key, value in state.items() if key in always or (key in kept and value)}
        case dict():
            return {key: trimmed(value) for key, value in state.items() if key != "__interrupt__"}
        case list():
            return [trimmed(value) for value in state]
    return state
