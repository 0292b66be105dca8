"""HTTP connections on asyncio."""

from __future__ import annotations

import os
import ssl
from collections.abc import Callable
from functools import cache

import httpx

OLDEST_AIOHTTP, NEXT_AIOHTTP = (3, 13), (4, 0)


def new_transport(tls: ssl.SSLContext, limits: httpx.Limits, proxy: str | None) -> httpx.AsyncBaseTransport:
    if not proxy and os.environ.get("LANGGRAPH_CLIENT_FAST") != "0" and (fast := _fast_transport()):
        return fast(tls, limits)
    from langgraph_client._async.native.plain import PlainTransport  # as in httpx, httpcore is imported late

    return PlainTransport(verify=tls, limits=limits, proxy=proxy)


@cache
def _fast_transport() -> Callable[[ssl.SSLContext, httpx.Limits], httpx.AsyncBaseTransport] | None:
    """`None` unless the aiohttp that is installed, perhaps by something else, is one that we can use."""
    try:
        from aiohttp import __version__

        if not OLDEST_AIOHTTP <= tuple(map(int, __version__.split(".")[:2])) < NEXT_AIOHTTP:
            return None
        from langgraph_client._async.native.fast import FastTransport
    except ImportError:
        return None
    return FastTransport


async def send(client: httpx.AsyncClient, request: httpx.Request, auth: httpx.Auth | None) -> httpx.Response:
    """Get a response's head. Redirects are not followed, since they would take the key with them."""
    return await client.send(request, auth=auth or httpx.USE_CLIENT_DEFAULT, stream=True, follow_redirects=False)
