"""A tool call's task, as LangChain's `create_agent` runs it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from ._graph import Context, Node
from ._messages import Json, as_text, message

Tool: TypeAlias = Callable[[Context, Json], Awaitable[Any]]  # takes the call, returns its result


def tool_message(call: Json, result: Any, status: str = "success", **fields: Any) -> Json:
    return message("tool", as_text(result), name=call["name"], tool_call_id=call["id"], status=status, **fields)


def report_tool(context: Context, call: Json, event: str, **fields: Any) -> None:
    context.emit("tools", {"event": event, "tool_call_id": call["id"], **fields})


def tool_node(call: Json, tool: Tool, edit: Json | None = None) -> Node:
    """A task for one call. A reviewer's `edit` changes what runs, but neither the task's input nor the message."""
    executed = {**call, **(edit or {})}

    async def work(context: Context) -> Json:
        report_tool(context, call, "tool-started", tool_name=executed["name"], input=executed["args"])
        await asyncio.sleep(0)  # all the calls of a message start before any ends
        try:
            output = tool_message(executed, await tool(context, executed))
        except Exception as error:
            report_tool(context, call, "tool-error", message=str(error))
            raise
        report_tool(context, call, "tool-finished", output=output)
        if edit:
            instead = f"Executed instead: {executed['name']} with arguments {as_text(executed['args'])}."
            output = {
                **output,
                "content": f"Note: a reviewer edited this call. {instead}\n\nTool response:\n{output['content']}",
            }
        return {"messages": [output]}

    return Node("tools", work, sent=[call])


def ask_client(context: Context, call: Json) -> Any:
    """Pause until the client has run this call, and return its result."""
    request = {"id": call["id"], "name": call["name"], "args": call["args"]}
    return context.ask({"type": "tool", "tool_call": request})[call["id"]]


def caused_by(call: Json) -> Json:
    return {"type": "toolCall", "tool_call_id": call["id"]}
