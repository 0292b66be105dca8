"""Reading graph states and the LangChain messages in them. A state need not be a dict."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from langgraph_client._core.codec import Json, as_dict, dicts_in

_KINDS = {"AIMessageChunk": "ai", "assistant": "ai", "user": "human", "ToolMessageChunk": "tool"}
_KEPT_FIELDS = ("id", "name", "response_metadata", "tool_call_id", "status", "tool_calls", "invalid_tool_calls")
_PROVIDER_CALL_BLOCKS = ("tool_use", "function_call", "input_json_delta", "tool_call_chunk")


def kind_of(value: object) -> str | None:
    """`"ai"`, `"tool"`, `"human"` or `"system"` for a message, and `None` for anything else."""
    if not isinstance(value, dict) or "content" not in value:
        return None
    name = str(value.get("type") or value.get("role"))
    kind = _KINDS.get(name, name)
    return kind if kind in ("ai", "tool", "human", "system") else None


def messages_in(state: Any) -> Iterator[tuple[object, str, Json]]:
    """Each message at the top of a state, with a key that tells it from the others, and its kind."""
    for field, value in state.items() if isinstance(state, dict) else [(None, state)]:
        for index, item in enumerate(value if isinstance(value, list) else [value]):
            if kind := kind_of(item):
                yield str(item["id"]) if item.get("id") else (field, index, str(item["content"])), kind, item


def by_node(update: Any) -> Any:
    """An update as LangGraph sends it, `{node: writes}`. The protocol's own form names the node in a field."""
    if isinstance(update, dict) and update.keys() == {"node", "values"} and isinstance(update["node"], str):
        return {update["node"]: update["values"]}
    return update


def content_blocks(message: Json) -> list[Json]:
    """A message's content in the protocol's blocks, without its tool calls."""
    content = message.get("content")
    blocks = []
    if thought := as_dict(message.get("additional_kwargs")).get("reasoning_content"):
        blocks.append({"type": "reasoning", "reasoning": thought})
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, str) and part:
            blocks.append({"type": "text", "text": part})
        elif isinstance(part, dict) and part.get("type") not in ("tool_call", *_PROVIDER_CALL_BLOCKS):
            blocks.append(_standard_block(part))
    return blocks


def _standard_block(block: Json) -> Json:
    place = {"index": block["index"]} if "index" in block else {}
    if block.get("type") == "thinking":  # Anthropic
        return {"type": "reasoning", "reasoning": block.get("thinking", ""), **place}
    if block.get("type") == "reasoning" and "summary" in block:  # OpenAI
        return {
            "type": "reasoning",
            "reasoning": "".join(s.get("text", "") for s in dicts_in(block["summary"])),
            **place,
        }
    return block


def all_blocks(message: Json) -> list[Json]:
    calls = [
        {**call, "type": kind}
        for kind in ("tool_call", "invalid_tool_call")
        for call in dicts_in(message.get(f"{kind}s"))
    ]
    return content_blocks(message) + calls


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
    return trimmed | ({"artifact": message["artifact"]} if "artifact" in message else {})


def same_state(streamed: Any, stored: Any) -> bool:
    """Whether two states are alike, though one may have been trimmed."""
    if isinstance(streamed, list) and isinstance(stored, list):
        return len(streamed) == len(stored) and all(map(same_state, streamed, stored))
    if kind_of(streamed) and kind_of(stored):
        return bool(streamed.get("id") == stored.get("id"))
    if isinstance(streamed, dict) and isinstance(stored, dict):
        return stored.keys() <= streamed.keys() and all(same_state(streamed[key], stored[key]) for key in stored)
    return bool(streamed == stored) or (streamed in (None, {}) and stored in (None, {}))  # a graph with no state yet
