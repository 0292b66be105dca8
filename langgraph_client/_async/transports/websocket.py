"""Events over a WebSocket. Commands stay on HTTP: on the socket, a start that follows a cancel is taken as a resume."""

from __future__ import annotations

import re
from collections.abc import Sequence

import httpx
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from langgraph_client._async.http import Http
from langgraph_client._async.native.websocket import Socket, open_socket
from langgraph_client._async.transports.base import EventSink
from langgraph_client._async.transports.sse import SseTransport
from langgraph_client._core.codec import as_dict, dumps, loads
from langgraph_client._core.options import HEARTBEAT, exceeded
from langgraph_client._core.rest.handshake import handshake_options
from langgraph_client._core.rest.responses import connection_error, refusal, status_error, unexpected_content
from langgraph_client._core.thread.commands import stream_error
from langgraph_client.errors import LangGraphError

_LOOKS_LIKE_AN_EVENT = re.compile(rb'\{\s*"type":\s*"event"').match


class WebSocketTransport(SseTransport):
    async def listen(self, channels: Sequence[str], sink: EventSink) -> None:
        request, options = self._api.request("GET", "stream", "events"), self._api.options
        socket = await self._connect(request)
        try:
            subscribe = {"id": 1, "method": "subscription.subscribe", "params": {"channels": channels}}
            await socket.send(dumps(subscribe).decode())
            # The server sends no heartbeat here, so pongs are the signs of life.
            socket.keep_pinging(min(HEARTBEAT, (options.idle_timeout or 3 * HEARTBEAT) / 3), lambda: sink.deliver(()))
            while True:
                message = await socket.receive()
                fields = {} if _LOOKS_LIKE_AN_EVENT(message) else as_dict(loads(message))
                if fields.get("type") == "error":
                    raise stream_error("error", fields, request)
                sink.deliver([message])
        except ConnectionClosed as closed:
            raise self._error_for(closed, request) from closed
        finally:
            await socket.aclose()

    async def _connect(self, request: httpx.Request) -> Socket:
        """The handshake goes through an httpx client, so that any `auth` flow works as it does for a request."""
        http = self._api.http
        handshake = _Handshake(http, request.url, self._api.options.limits.max_event_bytes)
        auth = http.auth or (http.users_client.auth if http.users_client else None)
        try:
            async with httpx.AsyncClient(transport=handshake, auth=auth, trust_env=False) as client:
                response = await client.send(request)
        except BaseException:
            if handshake.socket:
                await handshake.socket.aclose()
            raise
        http.has_answered = True
        if handshake.socket:
            return handshake.socket
        raise (
            unexpected_content(response, "a WebSocket")
            if response.is_success
            else status_error(response, response.content)
        )

    def _error_for(self, closed: ConnectionClosed, request: httpx.Request) -> LangGraphError:
        if closed.sent and closed.sent.code == 1009:
            return exceeded("max_event_bytes", self._api.options.limits.max_event_bytes)
        if closed.rcvd and 4400 <= closed.rcvd.code < 4600:
            return refusal(closed.rcvd.code - 4000, closed.rcvd.reason, request)
        return connection_error(closed, request)


class _Handshake(httpx.AsyncBaseTransport):
    def __init__(self, http: Http, url: httpx.URL, max_size: int) -> None:
        self.socket: Socket | None = None
        self._http, self._url, self._max_size = http, url, max_size

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if request.url.path != self._url.path:  # a step of the auth flow, such as fetching a token
            response = await self._http.send(request, httpx.Auth())
            headers = [header for header in response.headers.multi_items() if header[0] != "content-encoding"]
            return httpx.Response(response.status_code, headers=headers, content=response.content)
        try:
            self.socket = await open_socket(
                **handshake_options(request, self._http.tls, self._http.users_client), max_size=self._max_size
            )
        except InvalidStatus as refused:
            answer = refused.response
            return httpx.Response(
                answer.status_code, headers=list(answer.headers.raw_items()), content=bytes(answer.body or b"")
            )
        except (OSError, EOFError, WebSocketException) as error:
            raise connection_error(error, request) from httpx.ConnectError(type(error).__name__)
        return httpx.Response(101)
