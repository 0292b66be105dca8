"""Every private name of another library that we touch. Each does without, if a release renames what it looks for."""

from __future__ import annotations

from base64 import b64decode
from collections import deque
from contextlib import suppress
from functools import cache
from ssl import SSLContext
from typing import Any

import httpx

_TLS_BUFFER = 16 * 1024  # the largest TLS record


def tls_and_proxy_of(client: Any, url: httpx.URL) -> tuple[SSLContext | None, str | None] | None:
    """The settings with which an httpx client reaches `url`. `None` if they cannot be told."""
    try:
        pool = client._transport_for_url(url)._pool
        tls, proxy_url = pool._ssl_context, getattr(pool, "_proxy_url", None)
    except AttributeError:
        return None
    if proxy_url is None:
        return tls, None
    proxy = httpx.URL(bytes(proxy_url).decode()).copy_with(path="")
    for name, value in getattr(pool, "_proxy_headers", ()):
        if name.lower() == b"proxy-authorization" and value.startswith(b"Basic "):
            username, _, password = b64decode(value.split()[-1]).decode().partition(":")
            proxy = proxy.copy_with(username=username, password=password)
    return tls, str(proxy)


def forget_connections(client: Any) -> None:
    """Have an httpx client open new connections. Closing the old ones would need their own process and loop."""
    for transport in [getattr(client, "_transport", None), *getattr(client, "_mounts", {}).values()]:
        pool: Any = getattr(transport, "_pool", None)
        if isinstance(getattr(pool, "_connections", None), list):
            pool._connections = []


def socket_under(stream: object) -> object:
    """The anyio stream that one of httpcore's wraps."""
    return getattr(stream, "_stream", None) if type(stream).__name__ == "AnyIOStream" else None


def wrap_transport(socket: Any, wrapper: Any) -> None:
    """Put `wrapper`, a class, between an anyio stream and asyncio's transport, unless it is there already."""
    while hasattr(socket, "transport_stream"):  # TLS
        socket = socket.transport_stream
    if hasattr(transport := getattr(socket, "_transport", None), "pause_reading") and type(transport) is not wrapper:
        socket._transport = wrapper(transport)


def withheld_by(reader: Any) -> bytes:
    """What reached an aiohttp reader before it failed. Without it, a resumable stream asks for those bytes again."""
    try:
        return b"".join(reader._buffer)
    except (AttributeError, TypeError):
        return b""


def divert(reader: Any, pieces: list[bytes]) -> bool:
    """Have an empty aiohttp reader only append to `pieces`, and never pause the socket. Says whether it will."""
    with suppress(AttributeError, TypeError):
        if isinstance(reader._buffer, deque) and hasattr(reader, "_http_chunk_splits"):
            reader.__class__ = _diverted(reader.__class__)
            reader._buffer, reader._http_chunk_splits = pieces, None
            return True
    return False


@cache
def _diverted(reader_class: type) -> type:
    class DivertedReader(reader_class):  # type: ignore[misc]
        __slots__ = ()
        # The parser calls these for each token. A built-in does nothing at less cost than an empty method.
        begin_http_chunk_receiving = end_http_chunk_receiving = tuple

        def feed_data(self, data: bytes, size: int = 0) -> None:
            self._buffer.append(data)

    return DivertedReader


def shrink_tls_buffer(transport: Any) -> None:
    """asyncio keeps 256 KB for each TLS connection, which is four times all else that an idle stream holds."""
    with suppress(AttributeError):
        tls = transport._ssl_protocol
        if min(tls.max_size, len(tls._ssl_buffer), len(tls._ssl_buffer_view)) > _TLS_BUFFER:
            tls.max_size, tls._ssl_buffer = _TLS_BUFFER, bytearray(_TLS_BUFFER)
            tls._ssl_buffer_view = memoryview(tls._ssl_buffer)
