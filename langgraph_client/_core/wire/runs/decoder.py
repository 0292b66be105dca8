"""From the frames of a Python graph's run stream to events."""

from __future__ import annotations

from collections.abc import Iterator

from langgraph_client._core.codec import Json, as_dict, loads
from langgraph_client._core.events import Event, Lifecycle, Namespace, State, Update
from langgraph_client._core.folds.message import steps_of
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.states import kind_of
from langgraph_client._core.wire.checks import MalformedError, optional, required
from langgraph_client._core.wire.payloads import interrupts_in, payload_from, without_interrupts
from langgraph_client._core.wire.runs.chunks import ChunkDecoder
from langgraph_client._core.wire.runs.tasks import TaskDecoder
from langgraph_client._core.wire.stamps import Stamps

_Events = Iterator[Event]


class RunDecoder:
    """`has_ended` says that the server has marked the end of the stream, which only newer ones do."""

    def __init__(self, stamps: Stamps, graph_name: str) -> None:
        self.has_ended = False
        self.chunks = ChunkDecoder(stamps)
        self._stamps = stamps
        self._graph_name = graph_name
        self._tasks = TaskDecoder(stamps)
        self._states: dict[Namespace, Snapshot] = {}

    def root(self, status: str, error: str | None = None) -> Lifecycle:
        """The root graph's start or end, for which the stream has no frame."""
        return Lifecycle(*self._stamps.head(()), status, error, self._graph_name)

    def decode(self, mode: str, namespace: Namespace, data: Snapshot) -> _Events:
        """Any frame but a message."""
        fields = as_dict(data.view())
        if mode != "checkpoints":  # a subgraph's first checkpoint comes before any frame that names the subgraph
            yield from self._tasks.notice(namespace, mode, fields)
        match mode:
            case "values" | "updates":
                yield from interrupts_in(self._stamps, namespace, fields.get("__interrupt__"))
                yield from self._state_or_update(mode, namespace, data)
            case "tasks":
                yield from self._tasks.decode(namespace, fields)
                if "input" not in fields:
                    self.chunks.forget(fields["id"])
                yield payload_from(self._stamps.head(namespace), mode, data)
            case "error":
                yield self.root("failed", str(fields.get("message") or fields.get("error") or data.view()))
            case "end":
                self.has_ended = True
            case "messages":
                raise MalformedError("it is not a message and its metadata")
            case _ if not mode.startswith(("messages/", "metadata")):
                yield payload_from(self._stamps.head(namespace), mode, data)

    def decode_message(self, namespace: Namespace, payload: bytes) -> _Events:
        pair = required(loads(payload), list, "data")
        if len(pair) != 2:
            raise MalformedError("it is not a message and its metadata")
        message = required(pair[0], dict, "message")
        metadata = required(pair[1], dict, "metadata")
        yield from self._tasks.notice(namespace, "messages", {"metadata": metadata})
        kind = kind_of(message)
        if kind == "ai":
            yield from self._ai_message(namespace, message, metadata, payload)
        elif kind == "tool":
            self._stamps.charge(len(payload))
            yield from self._tasks.finish_call(namespace, str(message.get("tool_call_id")), message)

    def _ai_message(self, namespace: Namespace, message: Json, metadata: Json, payload: bytes) -> _Events:
        if message.get("type") == "AIMessageChunk":
            yield from self.chunks.decode(namespace, message, metadata, payload)
            return
        self._stamps.charge(len(payload))
        node = optional(metadata.get("langgraph_node"), str, "node")
        start, rest = steps_of(message, node, lambda: self._stamps.head(namespace))
        start.note_caller(metadata, is_model_call=is_model_call(metadata))
        yield from (start, *rest)

    def _state_or_update(self, mode: str, namespace: Namespace, data: Snapshot) -> _Events:
        rest = without_interrupts(data)
        has_only_interrupts = rest is not data and rest.view() == {}
        if mode == "values":
            if not has_only_interrupts:  # with an interrupt, a state that is no dict is left out
                self._states[namespace] = rest
            yield State(*self._stamps.head(namespace), self._states.get(namespace, Snapshot(None)))
        elif not has_only_interrupts:
            yield Update(*self._stamps.head(namespace), rest)


def is_model_call(metadata: Json) -> bool:
    """Whether a message that came whole is a model's, and not one that a node returned."""
    return "ls_model_type" in metadata or "ls_provider" in metadata
