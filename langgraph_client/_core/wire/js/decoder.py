"""The frames that only the JavaScript server puts on a run's own stream.

A run that the thread protocol started has that protocol's data there, with no envelope. Its messages and tools come
under the namespace of their node, which has a `lifecycle` as if it were a subgraph. So subgraphs are read out of the
tasks, as on any other run stream.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import Event, Namespace, ToolOutput
from langgraph_client._core.provider_blocks import parse_arguments
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.wire.js.chunks import JsChunks, is_js_chunk
from langgraph_client._core.wire.js.messages import JsMessages
from langgraph_client._core.wire.payloads import transformer_event
from langgraph_client._core.wire.runs.decoder import RunDecoder, is_model_call
from langgraph_client._core.wire.stamps import Stamps

_Events = Iterator[Event]


class JsDecoder(RunDecoder):
    """A Python graph's frames pass through it unchanged."""

    def __init__(self, stamps: Stamps, graph_name: str) -> None:
        super().__init__(stamps, graph_name)
        self._js_chunks = JsChunks(self.chunks)
        self._messages = JsMessages(stamps)
        self._is_on_protocol = False
        self._graphs: set[Namespace] = {()}
        self._depths: Counter[tuple[Namespace, str]] = Counter()  # a tool that runs another lends it its call's id

    def decode(self, mode: str, namespace: Namespace, data: Snapshot) -> _Events:
        fields = as_dict(data.view())
        if mode in ("messages", "tools", "lifecycle") and isinstance(fields.get("event"), str):
            yield from self._step(mode, namespace, fields)
            return
        if self._is_on_protocol:
            mode, data = _as_on_run_routes(mode, data)
        yield from self._ends_in(mode, namespace, as_dict(data.view()))
        yield from super().decode(mode, namespace, data)

    def _ai_message(self, namespace: Namespace, message: Json, metadata: Json, payload: bytes) -> _Events:
        if is_js_chunk(message, metadata):
            yield from self._js_chunks.decode(namespace, message, metadata, payload)
            return
        if not is_model_call(metadata):
            yield from self._js_chunks.note_return(metadata.get("langgraph_checkpoint_ns"))
        yield from super()._ai_message(namespace, message, metadata, payload)

    def _step(self, mode: str, namespace: Namespace, fields: Json) -> _Events:
        task = "".join(namespace[-1:])
        if mode == "lifecycle":
            self._is_on_protocol |= not namespace and fields["event"] == "running"
        elif mode == "messages":
            yield from self._messages.decode(self._graph_around(namespace), task, fields)
        elif self._is_on_protocol:
            yield from self._tool(self._graph_around(namespace), task.partition(":")[2], fields)
        else:
            yield from self._tool(namespace, None, fields)

    def _ends_in(self, mode: str, namespace: Namespace, fields: Json) -> _Events:
        """The ends of messages that a frame of another kind implies."""
        if mode == "values" and "__interrupt__" not in fields:
            self._graphs.add(namespace)
            yield from self._js_chunks.end_step(namespace, fields)
        elif mode == "tasks" and "input" not in fields:
            task_id = str(fields.get("id"))
            writes = fields.get("result")
            yield from self._js_chunks.end_task(task_id, writes, has_failed=bool(fields.get("error")))
            yield from self._messages.end_task(task_id)
        elif mode == "tasks":
            self._graphs.add(namespace)
        elif mode == "end" and fields.get("status") == "success":
            yield from self._js_chunks.end_run()

    def _graph_around(self, task: Namespace) -> Namespace:
        graph = task[:-1]
        while graph not in self._graphs:
            graph = graph[:-1]
        return graph

    def _tool(self, namespace: Namespace, task_id: str | None, fields: Json) -> _Events:
        call_id = str(fields.get("toolCallId") or fields.get("tool_call_id") or "")
        kind = fields["event"]
        key = namespace, call_id
        if not call_id:
            return  # a node has run a tool that no model asked for
        if kind in ("on_tool_start", "tool-started"):
            self._depths[key] += 1
            name = fields.get("name") or fields.get("tool_name")
            given = fields.get("input")
            arguments = parse_arguments(given) if isinstance(given, str) else None
            call = {"id": call_id, "name": name, "args": given if arguments is None else arguments}
            yield from self._tasks.start_call(namespace, task_id, call)
        elif kind in ("on_tool_event", "tool-output-delta"):
            yield ToolOutput(*self._stamps.head(namespace), call_id, fields.get("data", fields.get("delta")))
        elif kind in ("on_tool_end", "tool-finished", "on_tool_error", "tool-error") and self._depths[key]:
            self._depths[key] -= 1
            # An error has no text on the run routes. It follows, in the tool's message or in its task's failure.
            if not self._depths[key] and kind in ("on_tool_end", "tool-finished"):
                yield from self._tasks.finish_call(namespace, call_id, fields.get("output"))
            elif not self._depths[key] and kind == "tool-error":
                yield from self._tasks.fail_call(namespace, call_id, str(fields.get("message")))


def _as_on_run_routes(mode: str, data: Snapshot) -> tuple[str, Snapshot]:
    """The mode and data of a frame of a run that the thread protocol started."""
    fields = as_dict(data.view())
    if mode == "updates" and "node" in fields:
        return mode, Snapshot({str(fields["node"]): fields.get("values")})
    if mode == "custom" and fields.keys() == {"payload"}:  # the server has wrapped an event that has no name
        return mode, data.field("payload")
    if mode.startswith("custom:"):
        return "custom", transformer_event(mode, data)
    return mode, data
