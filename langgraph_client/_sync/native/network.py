"""HTTP connections whose blocked reads can be ended from another thread."""

from __future__ import annotations

import socket
import ssl
from contextlib import suppress
from typing import Any

import httpx

from langgraph_client._sync.native.concurrency import on_cancel


def new_transport(tls: ssl.SSLContext, limits: httpx.Limits, proxy: str | None) -> httpx.BaseTransport:
    return httpx.HTTPTransport(verify=tls, limits=limits, proxy=proxy)


def can_pool_many(proxy: str | None) -> bool:
    return False


def send(client: httpx.Client, request: httpx.Request, auth: httpx.Auth | None) -> httpx.Response:
    """Get a response's head. Redirects are not followed, since they would take the key with them."""
    request.extensions["trace"] = _trace
    response = client.send(request, auth=auth or httpx.USE_CLIENT_DEFAULT, stream=True, follow_redirects=False)
    _make_abortable(response.extensions.get("network_stream"))  # a user's client may have connected without us
    return response


def abort(sock: socket.socket) -> None:
    """Closing a socket does not wake a thread that is reading it. Shutting it down does."""
    with suppress(OSError):
        socket.socket.shutdown(sock, socket.SHUT_RDWR)  # an SSLSocket's own method would race with the reader


def _trace(step: str, details: dict[str, Any]) -> None:
    if step.endswith((".connect_tcp.complete", ".start_tls.complete")):
        _make_abortable(details["return_value"])


def _make_abortable(stream: Any) -> None:
    """Wrap the public methods of httpcore's stream. One that takes no attributes is left to its read timeout."""
    sock = hasattr(stream, "__dict__") and "read" not in vars(stream) and stream.get_extra_info("socket")
    if not sock:
        return
    read, close = stream.read, stream.close

    def abortable_read(max_bytes: int, timeout: float | None = None) -> Any:
        with on_cancel(lambda: abort(sock)):
            return read(max_bytes, timeout)

    def abort_and_close() -> None:
        abort(sock)
        close()

    stream.read, stream.close = abortable_read, abort_and_close
