# Generated from langgraph_client/_async/server.py by scripts/generate-sync. Do not edit.
"""The way to one server, which a client shares with those that `with_options` makes from it."""

from __future__ import annotations

import ssl
from functools import partial
from typing import Protocol

import httpx

from langgraph_client._core.rest.pool_shapes import Shape
from langgraph_client._core.rest.proxies import Proxies
from langgraph_client._sync.bodies import bound
from langgraph_client._sync.native.concurrency import Monitor
from langgraph_client._sync.native.in_process import InProcessTransport
from langgraph_client._sync.native.network import new_transport, pool_shape
from langgraph_client._sync.pools import Pools
from langgraph_client._sync.users_client import Home
from langgraph_client.errors import InvalidInputError


class Server:
    """What is known of the server, and how it is reached. It holds no connection, so any process or loop can use it."""

    def __init__(
        self, url: httpx.URL, users_client: httpx.Client | None, max_reply_bytes: int, *, is_this_process: bool
    ) -> None:
        self.url = url.copy_with(userinfo=b"")  # httpx logs its URLs
        self.users_client = users_client
        self.max_reply_bytes = max_reply_bytes
        self.is_this_process = is_this_process
        self.has_answered = False
        self.users_home = Home(users_client, self.url) if users_client else None
        self.proxies = Proxies()
        self.proxy = self.proxies.for_url(self.url)
        self._tls: dict[str, ssl.SSLContext] = {}
        if not users_client:
            self.transport_to(self.url, httpx.Limits())  # imports the HTTP stack, too slow to leave to a request

    def note_answer(self, response: httpx.Response) -> None:
        self.has_answered = True
        if self.users_home:
            self.users_home.note_answer(response)

    def _tls_for(self, url: httpx.URL) -> ssl.SSLContext:
        """Loading the certificates takes longer than a local run does, so plain HTTP gets a context with none."""
        if url.scheme not in self._tls:
            is_secure = url.scheme == "https"
            self._tls[url.scheme] = httpx.create_ssl_context() if is_secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return self._tls[url.scheme]

    def transport_to(self, url: httpx.URL, limits: httpx.Limits) -> httpx.BaseTransport:
        if self.is_this_process and url.netloc == self.url.netloc:
            return InProcessTransport()
        tls, proxy = self._tls_for(url), self.proxies.for_url(url)
        try:
            return new_transport(tls, limits, proxy)
        except (ValueError, httpx.InvalidURL):  # its text may have the proxy's password
            raise InvalidInputError("The proxy variable must look like http://host:port.") from None


class _Router(httpx.BaseTransport):
    """Picks the transport for each origin, since an auth flow may ask another one for a token."""

    def __init__(self, server: Server, limits: httpx.Limits) -> None:
        self._server, self._limits = server, limits
        self._transports: dict[tuple[str, bytes], httpx.BaseTransport] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        origin = request.url.scheme, request.url.netloc
        if origin not in self._transports:
            self._transports.setdefault(origin, self._server.transport_to(request.url, self._limits))
        response = self._transports[origin].handle_request(request)
        return bound(response, request, self._server.max_reply_bytes)

    def close(self) -> None:
        for transport in list(self._transports.values()):
            transport.close()


class Stream(Protocol):
    def close(self) -> None: ...


class Connections:
    """All that one process, or one event loop, has open to the server. No other may touch it.

    Attributes:
        streams: The open thread streams, each with the client that opened it.
        closing: Wakes the requests that are waiting to be retried.
    """

    def __init__(self, server: Server) -> None:
        self._server = server
        self._pools: dict[Shape, Pools] = {}
        self.streams: dict[Stream, object] = {}
        self.closing = Monitor()

    def pools_for(self, request: httpx.Request) -> Pools:
        shape = pool_shape(request, self._server.proxy)
        return self._pools.get(shape) or self._pools.setdefault(shape, Pools(shape, partial(_Router, self._server)))

    def close(self) -> None:
        for pools in list(self._pools.values()):
            pools.close()
