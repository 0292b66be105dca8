"""One block of a provider's own format, as LangChain's standard blocks. A block of any other kind is left as it is."""

from __future__ import annotations

import json
from collections.abc import Callable

from langgraph_client._core.codec import Json, as_dict, dicts_in, without_none

_OPENAI_STATUSES = {"completed": "success", "failed": "error"}


def standard_blocks(block: Json) -> list[Json]:
    """Each has the `index` by which a stream's later chunks add to it."""
    kind = str(block.get("type"))
    is_anthropic_result = kind.endswith("_tool_result") and "tool_use_id" in block
    convert = _anthropic_result if is_anthropic_result else _CONVERTERS.get(kind)
    place = without_none(index=block.get("index"))
    return [place | standard for standard in convert(block)] if convert else [block]


def parse_arguments(text: str) -> Json | None:
    try:
        args = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
    return args if isinstance(args, dict) else None


def _text(block: Json) -> list[Json]:
    if "citations" in block:  # Anthropic and Bedrock
        annotations = [_citation(citation) for citation in dicts_in(block["citations"])]
        return [{"type": "text", "text": block.get("text", ""), **_filled(annotations=annotations)}]
    if block.get("annotations"):
        return [block | {"annotations": [_annotation(note) for note in dicts_in(block["annotations"])]}]
    return [block]


def _citation(citation: Json) -> Json:
    extras = _filled(**citation)
    extras.pop("type", None)
    title = extras.pop("title", None) or extras.pop("document_title", None)
    passages = dicts_in(extras.pop("source_content", None))
    cited = extras.pop("cited_text", None) or "".join(str(passage.get("text", "")) for passage in passages)
    source = _filled(cited_text=cited, url=extras.pop("url", None), title=title)
    return {"type": "citation", **source, **_filled(extras=extras)}


def _annotation(note: Json) -> Json:
    """OpenAI's."""
    if note.get("type") == "url_citation":
        return note | {"type": "citation"}
    if note.get("type") == "file_citation":
        return {"type": "citation", **_filled(title=note.get("filename"), extras=_rest(note, "filename"))}
    return note


def _thinking(block: Json) -> list[Json]:
    """Anthropic's and Gemini's."""
    extras = _filled(signature=block.get("signature"))
    return [{"type": "reasoning", "reasoning": block.get("thinking", ""), **_filled(extras=extras)}]


def _bedrock_reasoning(block: Json) -> list[Json]:
    inner = as_dict(block.get("reasoning_content"))
    extras = _filled(signature=inner.get("signature"), redacted_content=inner.get("redacted_content"))
    return [{"type": "reasoning", "reasoning": inner.get("text", ""), **_filled(extras=extras)}]


def _openai_reasoning(block: Json) -> list[Json]:
    """A block for each part of its summary."""
    if "summary" not in block:
        return [block]
    blocks: list[Json] = []
    for part in dicts_in(block["summary"]) or [{}]:
        place = {"index": f"{block['index']}.{part.get('index', 0)}"} if "index" in block else {}
        blocks.append({"type": "reasoning", "reasoning": part.get("text", ""), **_filled(id=block.get("id")), **place})
    blocks[0] |= _filled(extras=_filled(encrypted_content=block.get("encrypted_content")))
    return blocks


def _anthropic_call(block: Json) -> list[Json]:
    args = block.get("input") or parse_arguments(str(block.get("partial_json") or "{}"))
    if block["type"] == "mcp_tool_use":
        extras = _filled(tool_name=block.get("name"), server_name=block.get("server_name"))
        return [_call(block, "remote_mcp", args) | {"extras": extras}]
    return [_call(block, "code_interpreter" if block.get("name") == "code_execution" else block.get("name"), args)]


def _anthropic_result(block: Json) -> list[Json]:
    output = block.get("content")
    status = "error" if block.get("is_error") or "error_code" in as_dict(output) else "success"
    return [_result(block["tool_use_id"], status, output) | {"extras": {"block_type": block["type"]}}]


def _openai_tool(block: Json) -> list[Json]:
    """One item has both the call of a tool that OpenAI runs, and its result."""
    action = as_dict(block.get("action"))
    match block["type"]:
        case "web_search_call":
            call = _call(block, "web_search", {name: action[name] for name in action if name != "sources"})
            output: object = _filled(sources=action.get("sources"))
        case "file_search_call":
            call = _call(block, "file_search", {"queries": block.get("queries", [])})
            output = block.get("results")
        case "code_interpreter_call":
            call = _call(block, "code_interpreter", {"code": block.get("code")})
            call |= _filled(extras=_filled(container_id=block.get("container_id")))
            output = block.get("outputs")
        case _:
            call = _call(block, "remote_mcp", parse_arguments(str(block.get("arguments") or "{}")))
            call["extras"] = _filled(tool_name=block.get("name"), server_label=block.get("server_label"))
            output = block.get("output")
    status = "error" if block.get("error") else _OPENAI_STATUSES.get(str(block.get("status") or "completed"))
    return [call, _result(block.get("id"), status, output)]


def _openai_image(block: Json) -> list[Json]:
    if not block.get("result"):
        return [block]
    media_type = block.get("output_format") and f"image/{block['output_format']}"
    extras = _rest(block, "id", "index", "result")
    return [
        {"type": "image", **_filled(base64=block["result"], mime_type=media_type, id=block.get("id"), extras=extras)}
    ]


def _gemini_code(block: Json) -> list[Json]:
    args = {"code": block.get("executable_code", ""), "language": block.get("language", "python")}
    return [_call(block, "code_interpreter", args)]


def _gemini_result(block: Json) -> list[Json]:
    outcome = block.get("outcome", 1)
    result = _result(block.get("tool_call_id", ""), "success" if outcome == 1 else "error", block.get(block["type"]))
    return [result | {"extras": _filled(block_type=block["type"], outcome=outcome)}]


def _call(block: Json, name: object, args: object) -> Json:
    return {"type": "server_tool_call", "id": block.get("id"), "name": name, "args": args}


def _result(call_id: object, status: str | None, output: object) -> Json:
    return {"type": "server_tool_result", "tool_call_id": call_id, **_filled(status=status, output=output)}


def _rest(block: Json, *taken: str) -> Json:
    return {name: value for name, value in block.items() if name not in ("type", *taken)}


def _filled(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


_CONVERTERS: dict[str, Callable[[Json], list[Json]]] = {
    "text": _text,
    "thinking": _thinking,
    "reasoning": _openai_reasoning,
    "reasoning_content": _bedrock_reasoning,
    "server_tool_use": _anthropic_call,
    "mcp_tool_use": _anthropic_call,
    "web_search_call": _openai_tool,
    "file_search_call": _openai_tool,
    "code_interpreter_call": _openai_tool,
    "mcp_call": _openai_tool,
    "image_generation_call": _openai_image,
    "executable_code": _gemini_code,
    "code_execution_result": _gemini_result,
}
