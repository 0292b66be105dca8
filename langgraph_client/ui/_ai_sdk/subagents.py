"""The data of `data-subagent` chunks. The protocol has no subagents of its own.

A subgraph that is a node writes the conversation, so its messages are the assistant's. One that a tool runs does not.
"""

from __future__ import annotations

from langgraph_client import parts

from .._content import Json, present
from .._disclosure import Disclosure
from .._encoder import result_in
from .messages import output_of


class Subagents:
    def __init__(self, disclosure: Disclosure) -> None:
        self._disclosure = disclosure
        self._run_by_tools: set[tuple[str, ...]] = set()

    def is_inside_a_tool(self, part: parts.Part) -> bool:
        return any(tuple(part.namespace[: last + 1]) in self._run_by_tools for last in range(len(part.namespace)))

    def news_in(self, part: parts.Part) -> Json | None:
        news = self._of_subgraph(part) or (self._of_its_work(part) if self.is_inside_a_tool(part) else None)
        return news and {"id": "|".join(part.namespace), **news}

    def _of_subgraph(self, part: parts.Part) -> Json | None:
        match part:
            case parts.SubgraphStart():
                if part.is_run_by_tool:
                    self._run_by_tools.add(tuple(part.namespace))
                return present(event="start", name=part.graph_name, toolCallId=part.tool_call_id)
            case parts.SubgraphEnd():
                return {"event": "end", "status": part.status}
        return None

    def _of_its_work(self, part: parts.Part) -> Json | None:
        match part:
            case parts.TextDelta() | parts.ReasoningDelta():
                return {"event": part.type.removesuffix("_delta"), "messageId": part.message_id, "delta": part.text}
            case parts.MessageWithdrawn():
                return {"event": "withdrawn", "messageId": part.message_id}
            case parts.ToolStart():
                call = {"toolCallId": part.tool_call_id, "toolName": part.name, "input": part.input}
                return {"event": "tool-input", **call}
            case parts.ToolEnd():
                result, call = result_in(part), {"event": "tool-output", "toolCallId": part.tool_call_id}
                if result.is_error:
                    return call | {"errorText": self._disclosure.tool_failure(result)}
                return call | {"output": output_of(result)}
        return None
