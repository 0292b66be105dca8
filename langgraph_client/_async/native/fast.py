"""The `fast` extra: aiohttp moves the bytes, at a third of httpcore's CPU. All else stays with httpx.

Each name of aiohttp's is imported here at the top, so that a release that lacks one is passed over.
"""

from __future__ import annotations

import asyncio
import ssl
import sys
import weakref
from collections.abc import AsyncIterator, Callable
from functools import cached_property
from types import FunctionType
from typing import Any

import httpcore
import httpx
from aiohttp import (
    ClientConnectorError,
    ClientError,
    ClientHandlerType,
    ClientPayloadError,
    ClientRequest,
    ClientResponse,
    ClientResponseError,
    ClientSession,
    ClientTimeout,
    ConnectionTimeoutError,
    DummyCookieJar,
    Payload,
    ServerDisconnectedError,
    SocketTimeoutError,
    TCPConnector,
    ThreadedResolver,
)
from aiohttp.abc import AbstractStreamWriter
from aiohttp.http import HttpProcessingError
from aiohttp.streams import StreamReader
from yarl import URL

_LONGEST_HEADER = 100 * 1024  # as in httpcore
_FAILURES = (ClientError, HttpProcessingError, OSError, RuntimeError, ValueError)
_IN_HTTPX: dict[type[Exception], type[httpx.TransportError]] = {  # the first that fits
    ConnectionTimeoutError: httpx.ConnectTimeout,
    ClientConnectorError: httpx.ConnectError,
    SocketTimeoutError: httpx.ReadTimeout,
    ServerDisconnectedError: httpx.RemoteProtocolError,
    ClientPayloadError: httpx.RemoteProtocolError,
    ClientResponseError: httpx.RemoteProtocolError,
    HttpProcessingError: httpx.RemoteProtocolError,
    TimeoutError: httpx.WriteTimeout,
    ValueError: httpx.LocalProtocolError,
    Exception: httpx.ReadError,
}

_Aborts = set[Callable[[], None]]


class FastTransport(httpx.AsyncHTTPTransport):
    def __init__(self, tls: ssl.SSLContext, limits: httpx.Limits) -> None:
        super().__init__(verify=tls, limits=limits)
        self._tls, self._limits = tls, limits
        self._aborts: _Aborts = set()  # aiohttp's own close would leave readers waiting, and wait for writers

    @staticmethod
    def is_stood_down() -> bool:
        """Whether a mock (respx, pytest-httpx, VCR.py) or a tracer expects to see the requests that httpx sends."""
        for owner in (httpx.AsyncHTTPTransport, httpcore.AsyncConnectionPool):
            method = owner.handle_async_request
            if type(method) is not FunctionType or method.__globals__["__name__"] != owner.__init__.__module__:
                return True
        return False

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self.is_stood_down() or request.extensions.get("upgrade"):  # a WebSocket needs httpcore's `network_stream`
            return await super().handle_async_request(request)
        headers, encoding = request.headers.raw, request.headers.encoding
        timeout, content = request.extensions.get("timeout", {}), await request.aread()
        response = await self._session.request(
            request.method,
            URL(str(request.url), encoded=True),
            headers=[(sys.intern(name.decode()), value.decode(encoding)) for name, value in headers],
            data=_Upload(content, timeout.get("write"), self._aborts) if content else None,
            timeout=ClientTimeout(connect=timeout.get("connect"), sock_read=timeout.get("read")),
            allow_redirects=False,
        )
        download = _Download(response, timeout, self._aborts)
        extensions = {"reason_phrase": (response.reason or "").encode(errors="replace")}
        return httpx.Response(response.status, headers=response.raw_headers, stream=download, extensions=extensions)

    async def aclose(self) -> None:
        for abort in list(self._aborts):
            abort()
        if "_session" in vars(self):
            await self._session.close()
        await super().aclose()

    @cached_property
    def _session(self) -> ClientSession:
        keeps_alive = self._limits.max_keepalive_connections != 0
        reuse: Any = {"keepalive_timeout": self._limits.keepalive_expiry} if keeps_alive else {"force_close": True}
        session = ClientSession(
            connector=_Connector(ssl=self._tls, limit=0, resolver=ThreadedResolver(), use_dns_cache=False, **reuse),
            middlewares=[_send_once],
            cookie_jar=DummyCookieJar(),
            skip_auto_headers=["accept", "accept-encoding", "content-type", "user-agent"],
            auto_decompress=False,
            max_line_size=_LONGEST_HEADER,
            max_field_size=_LONGEST_HEADER,
        )
        weakref.finalize(self, session.detach)  # a client that is never closed goes quietly, as httpx's does
        return session


class _Connector(TCPConnector):
    def __del__(self, *_: Any) -> None:
        """Say nothing of idle connections."""


class _Upload(Payload):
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
    def __init__(self, response: ClientResponse, timeouts: dict[str, float | None], aborts: _Aborts) -> None:
        self._response, self._timeouts, self._aborts = response, timeouts, aborts
        aborts.add(self._abort)
        protocol = response.connection.protocol if response.connection else None
        self._closed = None if protocol is None else protocol.closed
        if self._closed:
            self._closed.add_done_callback(self._on_closed)
        else:
            self._on_closed()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        content = self._response.content
        self._renew_timeout()
        try:
            while chunk := await content.readany():
                yield chunk
        except _FAILURES as error:
            yield _unread_in(content)
            raise _in_httpx(error) from None

    async def aclose(self) -> None:
        self._abort()

    def _renew_timeout(self) -> None:
        """It may have changed since the head, as httpcore allows."""
        if (connection := self._response.connection) and connection.protocol is not None:
            connection.protocol.read_timeout = self._timeouts.get("read")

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
            content.set_exception(ClientPayloadError("the response's body is malformed"))


def _ignore_error(closed: asyncio.Future[None]) -> None:
    if not closed.cancelled():
        closed.exception()


async def _send_once(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """aiohttp resends some requests when it sees one of its own errors. Here it sees none."""
    try:
        return await send(request)
    except _FAILURES as error:
        raise _in_httpx(error) from None


def _unread_in(content: StreamReader) -> bytes:
    """The bytes that came before a failure. aiohttp withholds them until its error is cleared."""
    content.set_exception(None)  # type: ignore[arg-type]
    try:
        return content.read_nowait()
    except _FAILURES:
        return b""


def _in_httpx(error: Exception) -> httpx.TransportError:
    """Some of aiohttp's errors quote the URL or the headers, so they are not chained, and their text is picked."""
    kind = next(ours for theirs, ours in _IN_HTTPX.items() if isinstance(error, theirs))
    if issubclass(kind, httpx.TimeoutException):
        return kind("")
    text = getattr(error, "message", str(error))
    return kind(text if isinstance(text, str) and "://" not in text else type(error).__name__)
