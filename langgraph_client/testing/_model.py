"""A model's message, streamed as LangChain streams one."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Sequence

from ._graph import Context, new_id
from ._messages import Json, chunk, last_chunk, message

STREAMED = ("text", "reasoning")  # the blocks that come a token at a time, under a key named as their type
_PROVIDER = "scripted"


def pieces(kind: str, tokens: Sequence[str], index: int = 0) -> list[Json]:
    """A `text` or `reasoning` block, a token at a time."""
    return [{"type": kind, kind: token, "index": index} for token in tokens]


def call_pieces(call_id: str, name: str, args: Json, index: int = 0) -> list[Json]:
    """A tool call in two fragments, neither of which is valid JSON."""
    text, block = json.dumps(args), {"type": "tool_call_chunk", "index": index}
    return [
        {**block, "id": call_id, "name": name, "args": text[:1]},
        {**block, "id": None, "name": None, "args": text[1:]},
    ]


def usage_of(input_tokens: int, output_tokens: int) -> Json:
    return {"input_tokens": input_tokens, "output_tokens": output_tokens, "total_tokens": input_tokens + output_tokens}


async def stream_message(
    context: Context,
    script: Sequence[Json],
    *,
    delay: float = 0,
    usage: Json | None = None,
    model: str | None = None,
    name: str | None = None,
    error: Exception | None = None,
) -> Json:
    """Stream these pieces as one AI message and return the state's update, or raise `error` before it finishes."""
    message_id = f"lc_run--{new_id()}"
    as_blocks = not all(piece["type"] == "tool_call_chunk" or _is_plain_text(piece) for piece in script)
    about = {"model_name": model, "model_provider": _PROVIDER} if model else {}
    started: dict[int, list[Json]] = {}

    def report(event: str, **fields: object) -> None:
        context.emit("messages", {"event": event, **{key: value for key, value in fields.items() if value is not None}})

    for count, piece in enumerate(script, 1):
        await asyncio.sleep(delay)
        index = piece["index"]
        if count == 1:
            report(
                "message-start", role="ai", id=message_id, metadata=model and {"provider": _PROVIDER, "model": model}
            )
        if index not in started:
            report("content-block-start", index=index, content=_opening(piece))
        started.setdefault(index, []).append(piece)
        if delta := _delta(piece):
            report("content-block-delta", index=index, delta=delta)
        sent = chunk(message_id, piece, as_blocks=as_blocks, usage=usage if count == len(script) else None)
        context.emit("chunk", {**sent, "response_metadata": about} if count == 1 else sent, model=model)
    if error:
        raise error

    blocks = {index: _joined(parts) for index, parts in started.items()}
    for index, block in blocks.items():
        report("content-block-finish", index=index, content={**block, "index": index} if as_blocks else block)
    report("message-finish", usage=usage, metadata=about or None)
    context.emit("chunk", last_chunk(message_id, as_blocks=as_blocks), model=model)

    calls = [block for block in blocks.values() if block["type"] == "tool_call"]
    content: str | list[Json] = "".join(block.get("text", "") for block in blocks.values())
    if context.on_thread_protocol or as_blocks:
        content = [block if block in calls else {**block, "index": index} for index, block in blocks.items()]
    version = {"output_version": "v1"} if context.on_thread_protocol else {}
    fields = {"id": message_id, "name": name, "tool_calls": calls, "usage_metadata": usage}
    return {"messages": [message("ai", content, response_metadata=about | version, **fields)]}


def _is_plain_text(piece: Json) -> bool:
    return piece.keys() == {"type", "text", "index"} and piece["type"] == "text" and piece["index"] == 0


def _opening(piece: Json) -> Json:
    kind = piece["type"]
    if kind in STREAMED:
        return {"type": kind, kind: ""}
    return {**piece, "args": ""} if kind == "tool_call_chunk" else piece


def _delta(piece: Json) -> Json | None:
    """On the thread protocol, all but text and arguments waits for the block's end."""
    kind = piece["type"]
    if kind == "tool_call_chunk":
        return {"type": "tool-call-delta", "args": piece["args"]}
    if kind in STREAMED and piece.keys() == {"type", kind, "index"}:
        return {"type": f"{kind}-delta", kind: piece[kind]}
    return None


def _joined(parts: list[Json]) -> Json:
    first, kind = parts[0], parts[0]["type"]
    if kind == "tool_call_chunk":
        args = json.loads("".join(part["args"] for part in parts))
        return {"type": "tool_call", "id": first["id"], "name": first["name"], "args": args}
    block = {key: value for part in parts for key, value in part.items() if key != "index"}
    return {**block, kind: "".join(part[kind] for part in parts)} if kind in STREAMED else block
