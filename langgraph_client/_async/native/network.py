"""HTTP connections on asyncio."""

from __future__ import annotations

import os
import ssl
from functools import cache

import httpx

OLDEST_AIOHTTP = (3, 13)


def new_http_client(tls: ssl.SSLContext, limits: httpx.Limits) -> httpx.AsyncClient:
    kind = httpx.AsyncClient if os.environ.get("LANGGRAPH_CLIENT_FAST") == "0" else _fastest_client()
    return kind(verify=tls, limits=limits)


@cache
def _fastest_client() -> type[httpx.AsyncClient]:
    try:
        import aiohttp
    except ImportError:
        return httpx.AsyncClient
    if tuple(map(int, aiohttp.__version__.split(".")[:2])) < OLDEST_AIOHTTP:  # something else installed it
        return httpx.AsyncClient
    from langgraph_client._async.native.fast import FastClient

    return FastClient


async def send(client: httpx.AsyncClient, request: httpx.Request, auth: httpx.Auth | None) -> httpx.Response:
    """Get a response's head. Redirects are not followed, since they would take the key with them."""
    return await client.send(request, auth=auth or httpx.USE_CLIENT_DEFAULT, stream=True, follow_redirects=False)
