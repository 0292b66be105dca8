"""A thread's events, over a WebSocket."""

from __future__ import annotations

import re
from collections.abc import Sequence

import httpx
from websockets.exceptions import ConnectionClosed

from langgraph_client._async.handshake import shake_hands
from langgraph_client._async.transports.base import EventSink
from langgraph_client._async.transports.sse import SseTransport
from langgraph_client._core.codec import as_dict, dumps, loads
from langgraph_client._core.options import exceeded
from langgraph_client._core.rest.responses import connection_error, refusal
from langgraph_client._core.rest.run_replies import stream_error
from langgraph_client._core.timings import HEARTBEAT
from langgraph_client.errors import LangGraphError

_LOOKS_LIKE_AN_EVENT = re.compile(rb'\{\s*"type":\s*"event"').match


class WebSocketTransport(SseTransport):
    async def listen(self, channels: Sequence[str], sink: EventSink) -> None:
        if self._endpoint.http.server.is_this_process:  # there is no socket to upgrade
            return await super().listen(channels, sink)
        request, options = self._endpoint.request("GET", "stream", "events"), self._endpoint.options
        socket = await shake_hands(self._endpoint.http, request, options.limits.max_event_bytes)
        try:
            subscribe = {"id": 1, "method": "subscription.subscribe", "params": {"channels": channels}}
            await socket.send(dumps(subscribe).decode())
            # The server sends no heartbeat here, so pongs are the signs of life.
            socket.keep_pinging(min(HEARTBEAT, (options.idle_timeout or 3 * HEARTBEAT) / 3), lambda: sink.deliver(()))
            while True:
                message = await socket.receive()
                if not _LOOKS_LIKE_AN_EVENT(message) and (fields := as_dict(loads(message))).get("type") == "error":
                    raise stream_error("error", fields, request)
                sink.deliver([message])
        except ConnectionClosed as closed:
            raise self._error_for(closed, request) from closed
        finally:
            await socket.aclose()

    def _error_for(self, closed: ConnectionClosed, request: httpx.Request) -> LangGraphError:
        if closed.sent and closed.sent.code == 1009:
            return exceeded("max_event_bytes", self._endpoint.options.limits.max_event_bytes)
        if closed.rcvd and 4400 <= closed.rcvd.code < 4600:
            status = closed.rcvd.code - 4000  # the route exists, or the handshake would have failed
            return refusal(status, closed.rcvd.reason or ("Thread not found" if status == 404 else "Refused"), request)
        return connection_error(closed, request)
