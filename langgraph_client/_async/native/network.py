"""HTTP connections on asyncio."""

from __future__ import annotations

import os
import ssl
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any

import httpx

from langgraph_client._core.rest.pool_shapes import ONE_EACH, ONE_FOR_ALL, Shape

if TYPE_CHECKING:
    from langgraph_client._async.native.fast import FastTransport

OLDEST_AIOHTTP, NEXT_AIOHTTP = (3, 13), (4, 0)


def new_transport(tls: ssl.SSLContext, limits: httpx.Limits, proxy: str | None) -> httpx.AsyncBaseTransport:
    if fast := _fast_transport(proxy):
        return fast(tls, limits)
    return httpx.AsyncHTTPTransport(verify=tls, limits=limits, proxy=proxy)


def pool_shape(request: httpx.Request, proxy: str | None) -> Shape:
    is_upgrade = request.extensions.get("upgrade")  # httpcore carries these, even with aiohttp installed
    return ONE_FOR_ALL if can_pool_many(proxy) and not is_upgrade else ONE_EACH


def can_pool_many(proxy: str | None) -> bool:
    """Whether a request costs no more in a pool of hundreds of connections."""
    fast = _fast_transport(proxy)
    return fast is not None and not fast.is_stood_down()


def _fast_transport(proxy: str | None) -> type[FastTransport] | None:
    return None if proxy or os.environ.get("LANGGRAPH_CLIENT_FAST") == "0" else _import_fast()


@cache
def _import_fast() -> type[FastTransport] | None:
    """`None` unless the aiohttp that is installed, perhaps by something else, is one that we can use."""
    try:
        from aiohttp import __version__

        if not OLDEST_AIOHTTP <= tuple(map(int, __version__.split(".")[:2])) < NEXT_AIOHTTP:
            return None
        from langgraph_client._async.native.fast import FastTransport
    except ImportError:
        return None
    return FastTransport


async def send(
    client: httpx.AsyncClient, request: httpx.Request, auth: httpx.Auth | None, *, is_ours: bool
) -> httpx.Response:
    """Get a response's head. Redirects are not followed, since they would take the key with them."""
    request.extensions["trace"] = _closing_failed_handshakes()
    return await client.send(request, auth=auth or httpx.USE_CLIENT_DEFAULT, stream=True, follow_redirects=False)


def _closing_failed_handshakes() -> Callable[[str, dict[str, Any]], Awaitable[None]]:
    """A `trace` callback. httpcore leaves a socket open if its task is cancelled during the TLS handshake."""
    connected: list[Any] = []

    async def trace(step: str, details: dict[str, Any]) -> None:
        if step.endswith(".connect_tcp.complete"):
            connected.append(details["return_value"])
        elif step.endswith(".start_tls.failed") and connected:
            await connected.pop().aclose()

    return trace


def cancellable(network_stream: object) -> AbstractContextManager[None]:
    """asyncio can cancel any wait."""
    return nullcontext()
