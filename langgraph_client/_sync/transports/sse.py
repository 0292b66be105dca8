# Generated from langgraph_client/_async/transports/sse.py by scripts/generate-sync. Do not edit.
"""A thread's events, as server-sent events."""

from __future__ import annotations

from collections.abc import Sequence

from langgraph_client._core.codec import loads
from langgraph_client._core.rest.run_replies import stream_error
from langgraph_client._core.wire.sse import Frame
from langgraph_client._sync.transports.base import EventSink
from langgraph_client._sync.transports.endpoint import Endpoint


class SseTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def listen(self, channels: Sequence[str], sink: EventSink) -> None:
        request = self._endpoint.request("POST", "stream", "events", json={"channels": channels})

        def deliver(frames: list[Frame]) -> None:
            events: list[bytes] = []
            for name, data, _ in frames:
                if name in (b"error", b"gap"):
                    sink.deliver(events)
                    raise stream_error(name.decode(), loads(data or b"{}"), request)
                if data and name != b"control":
                    events.append(data)
            sink.deliver(events)

        # Silence is timed above the transport, which spares httpx a timer for each read.
        stream = self._endpoint.http.open_events(request, None, self._endpoint.options.limits.max_event_bytes)
        try:
            sink.deliver(())
            stream.read_all(deliver)
        finally:
            stream.close()

    def close(self) -> None:
        pass
