"""A message's content as LangChain's standard blocks, which is how the thread protocol has it.

Run streams and stored states have whatever the provider's client made.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import NamedTuple

from langgraph_client._core.codec import Json, as_dict, dicts_in, without_none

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
            blocks.append(_standard(block))
    thought = as_dict(message.get("additional_kwargs")).get("reasoning_content")
    if thought and not joined(blocks, "reasoning"):  # some clients put it in both places
        blocks.insert(0, {"type": "reasoning", "reasoning": thought})
    return blocks


def joined(blocks: Iterable[Json], kind: str) -> str:
    """The text of the `"text"` or the `"reasoning"` blocks."""
    return "".join(text for block in blocks if block.get("type") == kind and isinstance(text := block.get(kind), str))


def parse_arguments(text: str) -> Json | None:
    try:
        args = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
    return args if isinstance(args, dict) else None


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


def _standard(block: Json) -> Json:
    kind, place = str(block.get("type")), without_none(index=block.get("index"))
    if kind == "text" and "citations" in block:  # Anthropic's, as are the next three
        annotations = [_citation(citation) for citation in dicts_in(block["citations"])]
        return {"type": "text", "text": block.get("text", ""), **_filled(annotations=annotations), **place}
    if kind == "thinking":
        extras = _filled(signature=block.get("signature"))
        return {"type": "reasoning", "reasoning": block.get("thinking", ""), **_filled(extras=extras), **place}
    if kind == "server_tool_use":
        args = block.get("input") or parse_arguments(str(block.get("partial_json") or "{}"))
        return {"type": "server_tool_call", "id": block.get("id"), "name": block.get("name"), "args": args, **place}
    if kind.endswith("_tool_result") and "tool_use_id" in block:
        output = block.get("content")
        status = "error" if "error_code" in as_dict(output) else "success"
        result = {"tool_call_id": block["tool_use_id"], "status": status, "output": output}
        return {"type": "server_tool_result", **result, "extras": {"block_type": kind}, **place}
    if kind == "reasoning" and "summary" in block:  # OpenAI's
        thought = "".join(str(part.get("text", "")) for part in dicts_in(block["summary"]))
        extras = _filled(encrypted_content=block.get("encrypted_content"))
        return {"type": "reasoning", "reasoning": thought, **_filled(id=block.get("id"), extras=extras), **place}
    return block


def _citation(citation: Json) -> Json:
    extras = _filled(**citation)
    title = extras.pop("title", None) or extras.pop("document_title", None)
    source = _filled(cited_text=extras.pop("cited_text", None), url=extras.pop("url", None), title=title)
    extras.pop("type", None)
    return {"type": "citation", **source, **_filled(extras=extras)}


def _filled(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
