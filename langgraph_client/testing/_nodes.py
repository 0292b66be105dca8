"""The two things that nodes mostly do: stream a model's message, and run a tool."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeAlias

from ._graph import Context, Node, new_id
from ._messages import Json, as_text, chunk, last_chunk, message

Tool: TypeAlias = Callable[[Context, Json], Awaitable[Any]]  # takes the call, returns its result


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
    name: str | None = None,
    error: Exception | None = None,
) -> Json:
    """Stream these pieces as one AI message and return the state's update, or raise `error` before it finishes."""
    message_id = f"lc_run--{new_id()}"
    as_blocks = any(piece["type"] == "reasoning" for piece in script)
    started: dict[int, list[Json]] = {}

    def report(event: str, **fields: Any) -> None:
        context.emit("messages", {"event": event, **fields})

    for count, piece in enumerate(script, 1):
        await asyncio.sleep(delay)
        kind, index = piece["type"], piece["index"]
        is_call = kind == "tool_call_chunk"
        if not started:
            report("message-start", role="ai", id=message_id)
        if index not in started:
            report(
                "content-block-start",
                index=index,
                content={**piece, "args": ""} if is_call else {"type": kind, kind: ""},
            )
        started.setdefault(index, []).append(piece)
        delta = (
            {"type": "tool-call-delta", "args": piece["args"]}
            if is_call
            else {"type": f"{kind}-delta", kind: piece[kind]}
        )
        report("content-block-delta", index=index, delta=delta)
        context.emit(
            "chunk", chunk(message_id, piece, as_blocks=as_blocks, usage=usage if count == len(script) else None)
        )
    if error:
        raise error

    blocks = {index: _joined(parts) for index, parts in started.items()}
    for index, block in blocks.items():
        report("content-block-finish", index=index, content={**block, "index": index} if as_blocks else block)
    report("message-finish", **({"usage": usage} if usage else {}))
    context.emit("chunk", last_chunk(message_id, as_blocks=as_blocks))

    calls = [block for block in blocks.values() if block["type"] == "tool_call"]
    content: Any = [block if block in calls else {**block, "index": index} for index, block in blocks.items()]
    if not (context.on_thread_protocol or as_blocks):
        content = "".join(block.get("text", "") for block in content)
    version = {"output_version": "v1"} if context.on_thread_protocol else {}
    fields = {"id": message_id, "name": name, "tool_calls": calls, "usage_metadata": usage}
    return {"messages": [message("ai", content, response_metadata=version, **fields)]}


def _joined(parts: list[Json]) -> Json:
    first, kind = parts[0], parts[0]["type"]
    if kind == "tool_call_chunk":
        args = json.loads("".join(part["args"] for part in parts))
        return {"type": "tool_call", "id": first["id"], "name": first["name"], "args": args}
    return {"type": kind, kind: "".join(part[kind] for part in parts)}


def tool_message(call: Json, result: Any, status: str = "success") -> Json:
    return message("tool", as_text(result), name=call["name"], tool_call_id=call["id"], status=status)


def report_tool(context: Context, call: Json, event: str, **fields: Any) -> None:
    context.emit("tools", {"event": event, "tool_call_id": call["id"], **fields})


def tool_node(call: Json, tool: Tool) -> Node:
    """A task for one call, as LangChain's `create_agent` makes."""

    async def work(context: Context) -> Json:
        report_tool(context, call, "tool-started", tool_name=call["name"], input=call["args"])
        await asyncio.sleep(0)  # all the calls of a message start before any ends
        try:
            output = tool_message(call, await tool(context, call))
        except Exception as error:
            report_tool(context, call, "tool-error", message=str(error))
            raise
        report_tool(context, call, "tool-finished", output=output)
        return {"messages": [output]}

    return Node("tools", work, sent=[call])


def ask_client(context: Context, call: Json) -> Any:
    """Pause until the client has run this call, and return its result."""
    request = {"id": call["id"], "name": call["name"], "args": call["args"]}
    return context.ask({"type": "tool", "tool_call": request})[call["id"]]


def caused_by(call: Json) -> Json:
    return {"type": "toolCall", "tool_call_id": call["id"]}
