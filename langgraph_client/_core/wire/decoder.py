"""From the frames of a run's own stream to events, in whichever dialect they come.

Nothing announces the dialect, so each frame's shape decides. The usual one is in `runs/`. A run of the thread protocol
has envelopes (`protocol/`), and a JavaScript graph has frames of its own among the usual ones (`js/`).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from langgraph_client._core.codec import as_dict
from langgraph_client._core.events import Event, Lifecycle, Namespace
from langgraph_client._core.snapshots import SnapshotParser
from langgraph_client._core.wire.checks import MalformedError
from langgraph_client._core.wire.js.decoder import JsDecoder
from langgraph_client._core.wire.protocol.envelopes import EnvelopeDecoder
from langgraph_client._core.wire.sse import Frame
from langgraph_client._core.wire.stamps import Stamps


class FrameDecoder:
    """`is_on_protocol` says that the frames have been the thread protocol's envelopes."""

    def __init__(self, run_id: str, graph_name: str, date: Callable[[], float], last_seq: int = 0) -> None:
        self.is_on_protocol = False
        self._stamps = Stamps(run_id, last_seq, date)
        self._parser = SnapshotParser()
        self._runs = JsDecoder(self._stamps, graph_name)
        self._envelopes = EnvelopeDecoder(self._stamps)

    @property
    def has_ended(self) -> bool:
        return self._runs.has_ended

    def root(self, status: str, error: str | None = None) -> Lifecycle:
        return self._runs.root(status, error)

    def decode(self, frame: Frame) -> list[Event]:
        name, payload, frame_id = frame
        self._stamps.turn_to(frame_id)
        if token := self._runs.chunks.token_in(payload) or self._envelopes.token_in(payload):
            return [token]
        mode, *segments = name.decode(errors="replace").split("|")
        try:
            return list(self._decode(mode, tuple(segments), payload))
        except MalformedError as error:
            raise error.of(mode) from None

    def _decode(self, mode: str, namespace: Namespace, payload: bytes) -> Iterator[Event]:
        if mode == "messages" and not payload.startswith(b"{"):
            return self._runs.decode_message(namespace, payload)
        data, size = self._parser.parse(payload or b"null")
        self._stamps.charge(size)
        fields = as_dict(data.view())
        if fields.get("type") == "event" and "params" in fields:
            self.is_on_protocol = True
            return self._envelopes.decode(str(fields.get("method")), data.field("params"))
        return self._runs.decode(mode, namespace, data)
