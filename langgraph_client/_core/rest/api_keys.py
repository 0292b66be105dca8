"""Which API key of the environment a server may be sent.

LangSmith's key is often set only for tracing, and it opens a whole workspace. So it does not go to just any server.
"""

from __future__ import annotations

import os
from ipaddress import ip_address

import httpx

from langgraph_client._core.rest.requests import trimmed

_LANGSMITH_KEYS = ("LANGSMITH_API_KEY", "LANGCHAIN_API_KEY")
_LANGSMITH_ENDPOINTS = ("LANGSMITH_ENDPOINT", "LANGCHAIN_ENDPOINT")
_LANGSMITH_DOMAINS = ("smith.langchain.com", "host.langchain.com", "langgraph.app")  # API, control plane, deployments


def key_from_environment(url: httpx.URL, *, has_proxy: bool) -> tuple[str | None, str]:
    """The key to send to `url`. If one is held back, also the advice for a 401 or 403."""
    if key := _value_of("LANGGRAPH_API_KEY"):
        return key, ""
    variable = next(filter(_value_of, _LANGSMITH_KEYS), None)
    if variable is None:
        return None, ""
    is_this_machine = _is_loopback(url.host) and not has_proxy
    if is_this_machine or _is_langsmith(url) or _is_own_endpoint(url):
        return _value_of(variable), ""
    return None, (
        f"{variable} was held back: it goes only to LangSmith over https, to the host of LANGSMITH_ENDPOINT, and to "
        "this machine with no proxy. To send it to this server, pass it as api_key=..., or set LANGGRAPH_API_KEY."
    )


def _value_of(variable: str) -> str:
    return trimmed(os.environ.get(variable, ""))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_langsmith(url: httpx.URL) -> bool:
    labels = f".{url.host}"
    return url.scheme == "https" and any(labels.endswith(f".{domain}") for domain in _LANGSMITH_DOMAINS)


def _is_own_endpoint(url: httpx.URL) -> bool:
    """Whether `url` is on a self-hosted LangSmith. Plain http counts only if tracing sends the key that way too."""
    try:
        endpoint = httpx.URL(next(filter(None, map(_value_of, _LANGSMITH_ENDPOINTS)), ""))
    except httpx.InvalidURL:
        return False
    return url.host == endpoint.host and url.scheme in ("https", endpoint.scheme)
