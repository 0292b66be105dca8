"""Opening a WebSocket through an httpx client, so that any `auth` flow works as it does for a request."""

from __future__ import annotations

import httpx
from websockets.exceptions import InvalidProxy, InvalidProxyStatus, InvalidStatus, SecurityError, WebSocketException

from langgraph_client._async.bodies import bound, read_error_body
from langgraph_client._async.http import Http
from langgraph_client._async.native.network import send
from langgraph_client._async.native.pace import wait_for_turn
from langgraph_client._async.native.websocket import Socket, open_socket
from langgraph_client._core.rest.credentials import NO_AUTH, sender_of
from langgraph_client._core.rest.handshake import NOT_FORWARDED, handshake_error, handshake_options
from langgraph_client._core.rest.internals import tls_and_proxy_of
from langgraph_client._core.rest.requests import describe
from langgraph_client._core.rest.responses import connection_error, with_advice
from langgraph_client.errors import InvalidInputError, LangGraphError, LimitExceededError


async def shake_hands(http: Http, request: httpx.Request, max_message_bytes: int) -> Socket:
    await wait_for_turn()
    handshake = _Handshake(http, request.url, max_message_bytes)
    try:
        async with httpx.AsyncClient(transport=handshake, trust_env=False) as client:
            response = await send(client, request, sender_of(request).auth)
    except BaseException:
        if handshake.socket:
            await handshake.socket.aclose()
        raise
    http.server.has_answered = True
    if handshake.socket:
        return handshake.socket
    raise handshake_error(response, await read_error_body(response), request)


class _Handshake(httpx.AsyncBaseTransport):
    def __init__(self, http: Http, url: httpx.URL, max_size: int) -> None:
        self.socket: Socket | None = None
        self._http, self._url, self._max_size = http, url, max_size

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if request.url.path != self._url.path:  # a step of the auth flow, such as fetching a token
            response = await self._http.send(request, NO_AUTH)
            return httpx.Response(response.status_code, headers=response.headers, content=response.content)
        server = self._http.server
        tls, proxy = tls_and_proxy_of(server.users_client, request.url) or (None, server.proxies.for_url(request.url))
        options = handshake_options(request, tls or server.tls_for(request.url), proxy)
        try:
            self.socket = await open_socket(**options, max_size=self._max_size)
        except InvalidStatus as refused:
            answer = refused.response
            body = httpx.ByteStream(bytes(answer.body or b""))
            response = httpx.Response(answer.status_code, headers=list(answer.headers.raw_items()), stream=body)
            return bound(response, request, server.max_reply_bytes)
        except (InvalidProxy, ImportError):  # the first one's text has the proxy's password
            raise InvalidInputError(f"A WebSocket cannot use this proxy. {NOT_FORWARDED}") from None
        except (OSError, EOFError, WebSocketException) as error:
            raise _failure(error, request) from httpx.ConnectError(type(error).__name__)
        return httpx.Response(101)


def _failure(error: Exception, request: httpx.Request) -> LangGraphError:
    if isinstance(error, SecurityError) or isinstance(error.__cause__, SecurityError):
        return LimitExceededError(f"The answer to the WebSocket handshake {describe(request)} is too large.")
    failure = connection_error(error, request)
    if isinstance(error, InvalidProxyStatus):
        failure.retryable = error.response.status_code in (502, 503, 504)
        return with_advice(failure, NOT_FORWARDED)
    return failure
