"""HTTP connections whose blocked reads can be ended from another thread, by shutting their socket down.

httpcore shows a connection's socket in two places: to the `trace` extension as it connects, and in a response's
`network_stream`. Neither helps while a request on a reused connection waits for its response. So each of our own pools
has one connection, and its transport remembers the socket. On a user's client, that wait lasts until the read timeout.
"""

from __future__ import annotations

import os
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any, cast

import httpx

from langgraph_client._core.rest.pool_shapes import ONE_EACH, Shape
from langgraph_client._sync.native.concurrency import on_cancel


def new_transport(tls: ssl.SSLContext, limits: httpx.Limits, proxy: str | None) -> httpx.BaseTransport:
    return _Transport(tls, limits, proxy)


def pool_shape(request: httpx.Request, proxy: str | None) -> Shape:
    return ONE_EACH


def send(client: httpx.Client, request: httpx.Request, auth: httpx.Auth | None, *, is_ours: bool) -> httpx.Response:
    """Get a response's head. Redirects are not followed, since they would take the key with them."""
    send = partial(client.send, auth=auth or httpx.USE_CLIENT_DEFAULT, stream=True, follow_redirects=False)
    return send(request) if is_ours else _Exchange(None).carry_out(send, request)


def cancellable(network_stream: Any) -> AbstractContextManager[None]:
    """Around a blocking call on an upgraded connection."""
    return on_cancel(_Exchange(network_stream.get_extra_info("socket")).abort)


class _Transport(httpx.HTTPTransport):
    """It gets one request at a time, so a connection that is reused is that of the request before."""

    def __init__(self, tls: ssl.SSLContext, limits: httpx.Limits, proxy: str | None) -> None:
        super().__init__(verify=tls, limits=limits, proxy=proxy)
        self._latest = _Exchange(None)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        self._latest = _Exchange(self._latest.socket)
        return self._latest.carry_out(super().handle_request, request)

    def close(self) -> None:
        self._latest.abort()
        super().close()


class _Exchange:
    """One request's use of a socket. Once the socket may serve another request, `abort` leaves it alone."""

    def __init__(self, sock: socket.socket | None) -> None:
        self.socket = sock
        self._is_sole_user = True
        self._is_aborted = False
        self._lock = threading.Lock()
        self._process = os.getpid()

    def carry_out(self, send: Callable[[httpx.Request], httpx.Response], request: httpx.Request) -> httpx.Response:
        request.extensions["trace"] = self._trace
        response = None
        try:
            with on_cancel(self.abort):
                response = send(request)
        except BaseException:
            if response:  # the cancel came together with it
                response.close()
            raise
        if not response.is_closed:
            if response.http_version != "HTTP/2" and (stream := response.extensions.get("network_stream")):
                self._take(stream)
            response.stream = _Body(cast(httpx.SyncByteStream, response.stream), self)
        return response

    def abort(self) -> None:
        if self._process != os.getpid():  # a shutdown would end the parent's connection too
            return
        with self._lock:
            self._is_aborted = True
            if self._is_sole_user:
                _shut_down(self.socket)

    def release(self) -> None:
        with self._lock:
            self._is_sole_user = False

    def _take(self, network_stream: Any) -> None:
        with self._lock:
            self.socket = network_stream.get_extra_info("socket")
            self._is_sole_user = True
            if self._is_aborted:
                _shut_down(self.socket)

    def _trace(self, step: str, details: dict[str, Any]) -> None:
        if step.endswith((".connect_tcp.complete", ".start_tls.complete")):
            self._take(details["return_value"])
        elif step.endswith(".response_closed.started") or step.startswith("http2."):  # HTTP/2 shares its socket
            self.release()


class _Body(httpx.SyncByteStream):
    def __init__(self, raw: httpx.SyncByteStream, exchange: _Exchange) -> None:
        self._raw = raw
        self._exchange = exchange

    def __iter__(self) -> Iterator[bytes]:
        chunks = iter(self._raw)
        while True:
            with on_cancel(self._exchange.abort):
                chunk = next(chunks, None)
            if chunk is None:
                self._exchange.release()
                return
            yield chunk

    def close(self) -> None:
        self._exchange.abort()  # unless it was read to its end. Another thread may be reading it.
        self._raw.close()


def _shut_down(sock: socket.socket | None) -> None:
    """Closing a socket does not wake a thread that is reading it. Shutting it down does."""
    if sock:
        with suppress(OSError):
            socket.socket.shutdown(sock, socket.SHUT_RDWR)  # an SSLSocket's own method would race with the reader
