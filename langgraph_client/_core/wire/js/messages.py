"""The messages of a run that the thread protocol started on the JavaScript server.

Each step names its model call, and not its message. A message that came whole, from a node or from a model that does
not stream, is played as steps too: without its tool calls, and looking like any other until it finishes. The
next state then replaces it, if it has calls.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from langgraph_client._core.blocks import content_blocks, joined
from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import Event, MessageEvent, Namespace
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.wire.checks import optional
from langgraph_client._core.wire.protocol.decoder import event_from
from langgraph_client._core.wire.stamps import Stamps

_Events = Iterator[Event]
_CALLS = ("tool_call", "tool_call_chunk", "invalid_tool_call")


class _Message(Struct):
    id: str
    namespace: Namespace
    task: str  # `node:task id`
    held: list[Json] | None = field(default_factory=list)  # its first steps, until it has something new to say
    blocks: dict[Any, Json] = field(default_factory=dict)


class JsMessages:
    def __init__(self, stamps: Stamps) -> None:
        self._stamps = stamps
        self._open: dict[str, _Message] = {}  # by the model call
        self._said: set[int] = set()  # a hash of each finished text

    def decode(self, namespace: Namespace, task: str, step: Json) -> _Events:
        kind = step["event"]
        call = str(step.get("run_id"))
        if kind == "message-start" and step.get("role") in (None, "ai", "assistant"):
            self._open[call] = _Message(optional(step.get("id"), str, "id") or f"run-{call}", namespace, task)
        if (message := self._open.get(call)) is None:
            return
        if kind == "message-finish":
            yield from self._finish(self._open.pop(call), step)
            return
        if kind in ("content-block-start", "content-block-finish"):
            if not (block := _standard(as_dict(step.get("content")))):
                return
            step = step | {"content": block}
            if kind == "content-block-finish":
                message.blocks[optional(step.get("index"), int, "index") or 0] = block
        if message.held is None:
            yield from self._events(message, [step])
        else:
            message.held.append(step)
            if self._is_news(step):
                yield from self._release(message)

    def end_task(self, task_id: str) -> _Events:
        for call in [call for call, message in self._open.items() if message.task.endswith(task_id)]:
            yield from self._release(self._open.pop(call))

    def _is_news(self, step: Json) -> bool:
        """A piece that repeats a whole earlier message may be a node wrapping that message anew."""
        piece = as_dict(step.get("delta") or (step["event"] == "content-block-start" and step["content"]))
        text = piece.get("text") or piece.get("reasoning")
        return hash(str(text)) not in self._said if text else bool(piece.get("args"))

    def _finish(self, message: _Message, step: Json) -> _Events:
        came_whole = "responseMetadata" in step and not step.get("reason")
        if came_whole and message.held is not None:
            return  # if it is a reply, the state has all of it
        yield from self._release(message)
        self._said |= {
            hash(joined([block], kind)) for block in message.blocks.values() for kind in ("text", "reasoning")
        }
        yield from self._events(message, [step | {"metadata": step.get("responseMetadata")}])

    def _release(self, message: _Message) -> _Events:
        held = message.held
        message.held = None
        return self._events(message, held or [])

    def _events(self, message: _Message, steps: list[Json]) -> _Events:
        params = {"node": message.task.partition(":")[0]}
        for step in steps:
            event = event_from(self._stamps.head(message.namespace), "messages", params, Snapshot(step))
            if isinstance(event, MessageEvent) and type(event) is not MessageEvent:
                event.message_id = message.id
                yield event


def _standard(block: Json) -> Json:
    """A block in LangChain's standard form. It is empty for a provider's own copy of a tool call."""
    blocks = [block] if block.get("type") in _CALLS else content_blocks({"content": [block]})
    return {name: value for standard in blocks for name, value in standard.items() if name != "index"}
