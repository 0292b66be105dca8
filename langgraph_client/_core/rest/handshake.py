"""The settings of an HTTP request, as the websockets library takes them."""

from __future__ import annotations

import ssl
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx

_SET_BY_THE_HANDSHAKE = ("host", "connection", "accept-encoding", "content-length", "user-agent")


def handshake_options(request: httpx.Request, tls: ssl.SSLContext, users_client: object) -> dict[str, Any]:
    is_secure = request.url.scheme == "https"
    proxy = _proxy_from_environment(request.url)
    if users_client:
        # httpx offers no public way to ask a client for its TLS and proxy settings.
        transport = getattr(users_client, "_transport_for_url", lambda _: None)(request.url)
        pool = getattr(transport, "_pool", None)
        if pool:
            tls, proxy = getattr(pool, "_ssl_context", tls), _proxy_of(pool)
        elif is_secure:
            tls = httpx.create_ssl_context()
    return {
        "uri": str(request.url.copy_with(scheme="wss" if is_secure else "ws")),
        "additional_headers": [item for item in request.headers.multi_items() if item[0] not in _SET_BY_THE_HANDSHAKE],
        "user_agent_header": request.headers.get("user-agent"),
        "ssl": tls if is_secure else None,
        "proxy": proxy,
        "compression": None,
        "ping_interval": None,
        "open_timeout": request.extensions["timeout"]["read"],  # no other thread can end a connect or a TLS handshake
    }


def _proxy_from_environment(url: httpx.URL) -> str | None:
    """The one that requests go through. Left to itself, websockets would choose by other variables."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _proxy_of(pool: object) -> str | None:
    url = getattr(pool, "_proxy_url", None)
    if url is None:
        return None
    proxy = httpx.URL(bytes(url).decode()).copy_with(path="")
    for name, value in getattr(pool, "_proxy_headers", ()):
        if name.lower() == b"proxy-authorization":
            from base64 import b64decode

            username, _, password = b64decode(value.split()[-1]).decode().partition(":")
            proxy = proxy.copy_with(username=username, password=password)
    return str(proxy)
