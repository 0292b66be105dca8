"""HTTP connections on asyncio."""

from __future__ import annotations

import ssl

import httpx


def new_http_client(tls: ssl.SSLContext, limits: httpx.Limits) -> httpx.AsyncClient:
    return httpx.AsyncClient(verify=tls, limits=limits)


async def send(client: httpx.AsyncClient, request: httpx.Request, auth: httpx.Auth | None) -> httpx.Response:
    """Get a response's head. Redirects are not followed, since they would take the key with them."""
    return await client.send(request, auth=auth or httpx.USE_CLIENT_DEFAULT, stream=True, follow_redirects=False)
