"""The `fast` extra: aiohttp moves the bytes, at a third of httpcore's CPU. All else stays with httpx."""

from __future__ import annotations

import asyncio
import ssl
import weakref
from collections.abc import AsyncIterator, Callable
from types import FunctionType
from typing import Any

import aiohttp
import httpcore
import httpx
from aiohttp.abc import AbstractStreamWriter
from aiohttp.http import HttpProcessingError
from yarl import URL

_LONGEST_HEADER = 100 * 1024  # as in httpcore
_TLS_BUFFER = 16 * 1024
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError, RuntimeError, ValueError)
_IN_HTTPX: dict[type[Exception], type[httpx.TransportError]] = {  # the first that fits
    aiohttp.ConnectionTimeoutError: httpx.ConnectTimeout,
    aiohttp.ClientConnectorError: httpx.ConnectError,
    aiohttp.SocketTimeoutError: httpx.ReadTimeout,
    aiohttp.ServerDisconnectedError: httpx.RemoteProtocolError,
    aiohttp.ClientPayloadError: httpx.RemoteProtocolError,
    aiohttp.ClientResponseError: httpx.RemoteProtocolError,
    HttpProcessingError: httpx.RemoteProtocolError,
    TimeoutError: httpx.WriteTimeout,
    ValueError: httpx.LocalProtocolError,
    Exception: httpx.ReadError,
}

_Aborts = set[Callable[[], None]]


class FastClient(httpx.AsyncClient):
    def _init_transport(self, *_: Any, **options: Any) -> httpx.AsyncBaseTransport:
        # Given `transport=`, httpx would ignore the proxy variables. This way it keeps the proxied requests.
        return _Transport(options["verify"], options["limits"])


class _Transport(httpx.AsyncHTTPTransport):
    def __init__(self, tls: ssl.SSLContext, limits: httpx.Limits) -> None:
        super().__init__(verify=tls, limits=limits)
        self._tls, self._limits = tls, limits
        self._sessions: dict[asyncio.AbstractEventLoop, aiohttp.ClientSession] = {}
        self._aborts: _Aborts = set()  # aiohttp's own close would leave readers waiting, and wait for writers

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if _httpx_is_patched():
            return await super().handle_async_request(request)
        timeout, content = request.extensions.get("timeout", {}), await request.aread()
        response = await self._session().request(
            request.method,
            URL(str(request.url), encoded=True),
            headers=[(name.decode(), value.decode(request.headers.encoding)) for name, value in request.headers.raw],
            data=_Upload(content, timeout.get("write"), self._aborts) if content else None,
            timeout=aiohttp.ClientTimeout(connect=timeout.get("connect"), sock_read=timeout.get("read")),
            allow_redirects=False,
        )
        if response.connection:
            _shrink_tls_buffer(response.connection.transport)
        return httpx.Response(
            response.status,
            headers=response.raw_headers,
            stream=_Download(response, self._aborts),
            extensions={"reason_phrase": (response.reason or "").encode(errors="replace")},
        )

    async def aclose(self) -> None:
        for abort in list(self._aborts):
            abort()
        if session := self._sessions.pop(asyncio.get_running_loop(), None):
            await session.close()
        await super().aclose()

    def _session(self) -> aiohttp.ClientSession:
        """A session belongs to one event loop, and a client can be made outside any."""
        loop = asyncio.get_running_loop()
        if loop not in self._sessions:
            self._sessions = {other: session for other, session in self._sessions.items() if not other.is_closed()}
            keeps_alive = self._limits.max_keepalive_connections != 0
            reuse: Any = {"keepalive_timeout": self._limits.keepalive_expiry} if keeps_alive else {"force_close": True}
            session = self._sessions[loop] = aiohttp.ClientSession(
                connector=_Connector(
                    ssl=self._tls, limit=0, resolver=aiohttp.ThreadedResolver(), use_dns_cache=False, **reuse
                ),
                middlewares=[_send_once],
                cookie_jar=aiohttp.DummyCookieJar(),
                skip_auto_headers=["accept", "accept-encoding", "content-type", "user-agent"],
                auto_decompress=False,
                max_line_size=_LONGEST_HEADER,
                max_field_size=_LONGEST_HEADER,
            )
            weakref.finalize(self, session.detach)  # a client that is never closed goes quietly, as httpx's does
        return self._sessions[loop]


class _Connector(aiohttp.TCPConnector):
    def __del__(self, *_: Any) -> None:
        """Say nothing of idle connections."""


class _Upload(aiohttp.Payload):
    """A request's body, with the write timeout that aiohttp lacks."""

    def __init__(self, content: bytes, timeout: float | None, aborts: _Aborts) -> None:
        super().__init__(content)
        self._content, self._timeout, self._aborts = content, timeout, aborts

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return self._content.decode(encoding, errors)

    async def write(self, writer: AbstractStreamWriter) -> None:
        abort = writer.transport.abort  # type: ignore[union-attr]
        self._aborts.add(abort)
        try:
            async with asyncio.timeout(self._timeout):
                await writer.write(self._content)
        except BaseException:
            abort()  # a plain close waits until the rest has been sent
            raise
        finally:
            self._aborts.discard(abort)


class _Download(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse, aborts: _Aborts) -> None:
        self._response, self._aborts = response, aborts
        aborts.add(self._abort)
        protocol = response.connection.protocol if response.connection else None
        self._closed = None if protocol is None else protocol.closed
        if self._closed:
            self._closed.add_done_callback(self._on_closed)
        else:
            self._on_closed()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        content = self._response.content
        try:
            while chunk := await content.readany():
                yield chunk
        except _FAILURES as error:
            yield b"".join(getattr(content, "_buffer", ()))  # aiohttp withholds what came before a failure
            raise _in_httpx(error) from None

    async def aclose(self) -> None:
        self._abort()

    def _abort(self) -> None:
        self._aborts.discard(self._abort)
        if self._closed:  # the connection may outlive this response
            self._closed.remove_done_callback(self._on_closed)
            self._closed.remove_done_callback(_ignore_error)
            self._closed.add_done_callback(_ignore_error)
        connection = self._response.connection  # back in the pool already, if the body was whole
        if connection and connection.transport:
            connection.transport.abort()  # a TLS goodbye would wait for a server that may be stalled
        self._response.close()

    def _on_closed(self, *_: object) -> None:
        """After a malformed chunk, aiohttp closes the connection and leaves the reader waiting."""
        content = self._response.content
        if not (content.is_eof() or content.exception()):
            content.set_exception(aiohttp.ClientPayloadError("the response's body is malformed"))


def _shrink_tls_buffer(transport: asyncio.Transport | None) -> None:
    """asyncio keeps 256 KB for each TLS connection, which is four times all else that an idle stream holds."""
    tls: Any = getattr(transport, "_ssl_protocol", None)
    if len(getattr(tls, "_ssl_buffer", b"")) > _TLS_BUFFER:
        tls.max_size, tls._ssl_buffer = _TLS_BUFFER, bytearray(_TLS_BUFFER)
        tls._ssl_buffer_view = memoryview(tls._ssl_buffer)


def _ignore_error(closed: asyncio.Future[None]) -> None:
    if not closed.cancelled():
        closed.exception()


async def _send_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp resends some requests when it sees one of its own errors. Here it sees none."""
    try:
        return await send(request)
    except _FAILURES as error:
        raise _in_httpx(error) from None


def _in_httpx(error: Exception) -> httpx.TransportError:
    """Some of aiohttp's errors quote the URL or the headers, so they are not chained, and their text is picked."""
    kind = next(ours for theirs, ours in _IN_HTTPX.items() if isinstance(error, theirs))
    if issubclass(kind, httpx.TimeoutException):
        return kind("")
    text = getattr(error, "message", str(error))
    return kind(text if isinstance(text, str) and "://" not in text else type(error).__name__)


def _httpx_is_patched() -> bool:
    """Whether a mock (respx, pytest-httpx, VCR.py) or a tracer expects to see the requests that httpx sends."""
    for owner in (httpx.AsyncHTTPTransport, httpcore.AsyncConnectionPool):
        method = owner.handle_async_request
        if type(method) is not FunctionType or method.__globals__["__name__"] != owner.__init__.__module__:
            return True
    return False
