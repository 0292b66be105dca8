"""Which proxy the environment names for a URL. Requests and WebSockets both ask here, so they take the same way."""

from __future__ import annotations

from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx

from langgraph_client._core.rest.requests import trimmed


class Proxies:
    """`HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` as they are now, read as httpx reads them."""

    def __init__(self) -> None:
        self._by_scheme = {scheme: trimmed(value) for scheme, value in getproxies().items()}
        self._exceptions = [entry.strip() for entry in self._by_scheme.get("no", "").split(",")]

    def for_url(self, url: httpx.URL) -> str | None:
        proxy = self._by_scheme.get(url.scheme) or self._by_scheme.get("all")
        if not proxy or any(_covers(entry, url) for entry in self._exceptions):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, url: httpx.URL) -> bool:
    """Whether an entry of `NO_PROXY` names the URL's host, or a domain above it."""
    if entry == "*" or entry.partition("/")[0] == url.host:  # a bare IPv6 address does not parse as a URL's
        return True
    try:
        named = urlsplit(entry if "://" in entry else f"//{entry}")
        host = named.hostname
        port = named.port
    except ValueError:
        return False
    if not host or named.scheme not in ("", "all", url.scheme):
        return False
    if port not in (None, url.port or (443 if url.scheme == "https" else 80)):
        return False
    if named.scheme and not host.startswith("*"):
        return url.host == host
    domain = host.removeprefix("*")
    return not domain or url.host == domain or url.host.endswith("." + domain.removeprefix("."))
