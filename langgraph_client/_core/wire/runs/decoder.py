"""From the frames of a run's own stream to events. A server's dialect belongs in the method for its stream mode."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from langgraph_client._core.codec import as_dict, loads
from langgraph_client._core.events import BlockDelta, Event, Lifecycle, Namespace, State, Update
from langgraph_client._core.folds.message import steps_of
from langgraph_client._core.snapshots import Snapshot, SnapshotParser
from langgraph_client._core.states import kind_of
from langgraph_client._core.wire.checks import MalformedError, optional, required
from langgraph_client._core.wire.js.chunks import is_js_chunk
from langgraph_client._core.wire.js.decoder import JsDecoder, as_on_run_routes, is_js_step
from langgraph_client._core.wire.protocol.decoder import payload_from, token_in
from langgraph_client._core.wire.protocol.envelopes import decode_envelope, interrupts_in, without_interrupts
from langgraph_client._core.wire.protocol.subgraphs import SubgraphTracker
from langgraph_client._core.wire.runs.chunks import ChunkDecoder
from langgraph_client._core.wire.runs.tasks import TaskDecoder
from langgraph_client._core.wire.sse import Frame
from langgraph_client._core.wire.stamps import Stamps

_Events = Iterator[Event]


class RunDecoder:
    def __init__(self, run_id: str, graph_name: str, date: Callable[[], float], last_seq: int = 0) -> None:
        self.has_ended = False
        """The server has marked the end of the stream, which only newer ones do."""
        self.is_on_protocol = False
        """The frames are the thread protocol's envelopes."""
        self._graph_name = graph_name
        self._stamps = Stamps(run_id, last_seq, date)
        self._parser = SnapshotParser()
        self._chunks = ChunkDecoder(self._stamps)
        self._tasks = TaskDecoder(self._stamps)
        self._js = JsDecoder(self._stamps, self._chunks, self._tasks)
        self._subgraphs = SubgraphTracker(self._stamps)
        self._states: dict[Namespace, Snapshot] = {}

    def root(self, status: str, error: str | None = None) -> Lifecycle:
        """The root graph's start or end, for which the stream has no frame."""
        return Lifecycle(*self._stamps.head(()), status, error, self._graph_name)

    def _token_in(self, frame: Frame) -> BlockDelta | None:
        """The short way, for a frame that is nothing but a token."""
        _, payload, frame_id = frame
        self._stamps.turn_to(frame_id)
        token = self._chunks.token_in(payload)
        if token is None and payload.startswith(b"{") and (token := token_in(payload)):
            token.origin = self._stamps.next()
        return token

    def decode(self, frame: Frame) -> list[Event]:
        if token := self._token_in(frame):
            return [token]
        name, payload, _ = frame
        mode, *segments = name.decode(errors="replace").split("|")
        try:
            return list(self._decode(mode, tuple(segments), payload))
        except MalformedError as error:
            raise error.of(mode) from None

    def _decode(self, mode: str, namespace: Namespace, payload: bytes) -> _Events:
        if mode == "messages" and not payload.startswith(b"{"):
            yield from self._message(namespace, payload)
            return
        data, self._stamps.unclaimed = self._parser.parse(payload or b"null")
        fields = as_dict(data.view())
        if fields.get("type") == "event" and "params" in fields:
            self.is_on_protocol = True
            for event in decode_envelope(self._stamps, str(fields.get("method")), data.field("params")):
                yield from self._subgraphs.before(event)
                yield event
            return
        if is_js_step(mode, fields):
            yield from self._js.step(mode, namespace, fields)
            return
        if self._js.is_on_protocol:
            mode, data = as_on_run_routes(mode, data)
            fields = as_dict(data.view())
        yield from self._js.ends_in(mode, namespace, fields)
        if mode != "checkpoints":  # a subgraph's first comes before all that could name it
            yield from self._tasks.notice(namespace, mode, fields)
        match mode:
            case "values" | "updates":
                yield from interrupts_in(self._stamps, namespace, fields.get("__interrupt__"))
                yield from self._state_or_update(mode, namespace, data)
            case "tasks":
                yield from self._tasks.decode(namespace, fields)
                if "input" not in fields:
                    self._chunks.forget(fields["id"])
                yield payload_from(self._stamps.head(namespace), mode, data)
            case "error":
                yield self.root("failed", str(fields.get("message") or fields.get("error") or data.view()))
            case "end":
                self.has_ended = True
            case "metadata":
                pass
            case "messages":
                raise MalformedError("it is not a message and its metadata")
            case _ if not mode.startswith("messages/"):
                yield payload_from(self._stamps.head(namespace), mode, data)

    def _state_or_update(self, mode: str, namespace: Namespace, data: Snapshot) -> _Events:
        rest = without_interrupts(data)
        has_only_interrupts = rest is not data and rest.view() == {}
        if mode == "values":  # with an interrupt, a state that is no dict is left out
            state = self._states[namespace] = (
                self._states.get(namespace, Snapshot(None)) if has_only_interrupts else rest
            )
            yield State(*self._stamps.head(namespace), state)
        elif not has_only_interrupts:
            yield Update(*self._stamps.head(namespace), rest)

    def _message(self, namespace: Namespace, payload: bytes) -> _Events:
        pair = required(loads(payload), list, "data")
        if len(pair) != 2:
            raise MalformedError("it is not a message and its metadata")
        message = required(pair[0], dict, "message")
        metadata = required(pair[1], dict, "metadata")
        yield from self._tasks.notice(namespace, "messages", {"metadata": metadata})
        kind = kind_of(message)
        is_python_chunk = message.get("type") == "AIMessageChunk"
        if kind == "ai" and (is_python_chunk or is_js_chunk(message, metadata)):
            self._stamps.unclaimed = len(str(message["content"]))
            chunks = self._chunks if is_python_chunk else self._js.chunks
            yield from chunks.decode(namespace, message, metadata, payload)
            return
        self._stamps.unclaimed = len(payload)
        if kind == "tool":
            yield from self._tasks.result(namespace, message)
        elif kind == "ai":
            node = optional(metadata.get("langgraph_node"), str, "node")
            if not (is_model_call := "ls_model_type" in metadata or "ls_provider" in metadata):
                yield from self._js.chunks.note_return(metadata.get("langgraph_checkpoint_ns"))
            start, rest = steps_of(message, node, lambda: self._stamps.head(namespace))
            start.is_model_call = is_model_call
            start.note_caller(metadata)
            yield from (start, *rest)
