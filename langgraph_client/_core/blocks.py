"""A message's content as LangChain's standard blocks, which is how the thread protocol has it.

Run streams and stored states have whatever the provider's client made.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.provider_blocks import parse_arguments, standard_blocks

# A message lists its calls apart from its content, already parsed.
_CALL_BLOCKS = ("tool_call", "tool_call_chunk", "tool_use", "function_call", "input_json_delta")


class Gist(NamedTuple):
    """What a message says. The rest differs between wires, and between a stream and a state."""

    text: str
    calls: list[tuple[object, object]]

    @classmethod
    def of(cls, blocks: list[Json]) -> Gist:
        calls = [(block.get("name"), block.get("args")) for block in blocks if block.get("type") == "tool_call"]
        # Two tokens may each have half of a character, which the stored text has whole.
        text = joined(blocks, "text").encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        return cls(text, calls)


def gist_of(message: Json) -> Gist:
    return Gist.of(all_blocks(message))


def all_blocks(message: Json) -> list[Json]:
    calls = [
        {**call, "type": kind}
        for kind in ("tool_call", "invalid_tool_call")
        for call in dicts_in(message.get(f"{kind}s"))
    ]
    return content_blocks(message) + calls


def content_blocks(message: Json) -> list[Json]:
    """Without its tool calls."""
    content = message.get("content")
    blocks = []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, str) and part:
            blocks.append({"type": "text", "text": part})
        elif isinstance(part, dict) and (block := _unwrapped(part)).get("type") not in _CALL_BLOCKS:
            blocks += standard_blocks(block)
    thought = as_dict(message.get("additional_kwargs")).get("reasoning_content")
    if thought and not joined(blocks, "reasoning"):  # some clients put it in both places
        blocks.insert(0, {"type": "reasoning", "reasoning": thought})
    return blocks


def joined(blocks: Iterable[Json], kind: str) -> str:
    """The text of the `"text"` or the `"reasoning"` blocks."""
    return "".join(text for block in blocks if block.get("type") == kind and isinstance(text := block.get(kind), str))


def finished(block: Json) -> Json:
    """A block whose pieces have been joined. A call's arguments are parsed."""
    if block.get("type") not in ("tool_call_chunk", "server_tool_call_chunk"):
        return block
    call = {"id": block.get("id"), "name": block.get("name")}
    args = parse_arguments(str(block.get("args") or "{}"))
    if block["type"] == "server_tool_call_chunk":
        return block if args is None else block | {"type": "server_tool_call", "args": args}
    if args is None:
        return {"type": "invalid_tool_call", **call, "args": block.get("args"), "error": "Not a whole JSON object."}
    return {"type": "tool_call", **call, "args": args}


def _unwrapped(block: Json) -> Json:
    """In a state, the thread protocol wraps each block that it has not heard of, even a standard one."""
    inner = as_dict(block.get("value"))
    return inner if block.get("type") == "non_standard" and "type" in inner else block
