"""Every private name of another library that we touch. Each does without, if a release renames what it looks for."""

from __future__ import annotations

from base64 import b64decode
from ssl import SSLContext
from typing import Any

import httpx


def tls_and_proxy_of(client: Any, url: httpx.URL) -> tuple[SSLContext | None, str | None] | None:
    """The settings with which an httpx client reaches `url`. `None` if they cannot be told."""
    try:
        pool = client._transport_for_url(url)._pool
        tls = pool._ssl_context
        proxy_url = getattr(pool, "_proxy_url", None)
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


def withheld_by(reader: Any) -> bytes:
    """What reached an aiohttp reader before it failed. Without it, a resumable stream asks for those bytes again."""
    try:
        return b"".join(reader._buffer)
    except (AttributeError, TypeError):
        return b""
