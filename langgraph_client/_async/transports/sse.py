"""A thread's events, as server-sent events."""

from __future__ import annotations

from collections.abc import Sequence

from langgraph_client._async.transports.base import EventSink
from langgraph_client._async.transports.endpoint import Endpoint
from langgraph_client._core.codec import loads
from langgraph_client._core.rest.run_replies import stream_error
from langgraph_client._core.wire.sse import Frame


class SseTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    async def listen(self, channels: Sequence[str], sink: EventSink) -> None:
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
        stream = await self._endpoint.http.open_events(request, None, self._endpoint.options.limits.max_event_bytes)
        try:
            sink.deliver(())
            await stream.read_all(deliver)
        finally:
            await stream.aclose()

    async def aclose(self) -> None:
        pass
