"""URLs and headers, built so that a user's text stays where it was put."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import httpx

from langgraph_client._core.options import require_type
from langgraph_client._core.rest.ids import canonical_id
from langgraph_client.errors import InvalidInputError

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")


def trimmed(text: str) -> str:
    """A key or a URL without what a file or a shell leaves round it: spaces, line ends, a BOM, quotes."""
    return text.removeprefix("\ufeff").strip().strip("\"'").strip()


def url_from_environment() -> str:
    return trimmed(os.environ.get("LANGGRAPH_API_URL", ""))


def server_url(url: object) -> httpx.URL:
    """`url` is text, or an object that prints as one."""
    text = trimmed(str(url)) if url else url_from_environment()
    if not text:
        raise InvalidInputError("There is no server to talk to. Pass url=..., or set LANGGRAPH_API_URL.")
    try:
        parsed = httpx.URL(text)
    except (httpx.InvalidURL, TypeError, ValueError):
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or (parsed.port or 0) > 65535:
        # The URL may hold a password, so it is not quoted.
        raise InvalidInputError("The server's URL must look like http://host:port or https://host/base-path.")
    return parsed


def checked_headers(headers: Mapping[str, str] | None) -> dict[str, str]:
    require_type("headers", headers or {}, Mapping)
    checked = {}
    for name, value in (headers or {}).items():
        if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
            raise InvalidInputError("A header's name may hold only letters, digits and marks such as '-'.")
        if not isinstance(value, str) or not _HEADER_VALUE.fullmatch(value.strip()):
            raise InvalidInputError(f"The value of header {name!r} must be one line of printable ASCII.")
        checked[name.lower()] = value.strip()
    return checked


def url_of(server: httpx.URL, path: str, params: Any) -> httpx.URL:
    base, _, base_query = server.raw_path.decode().partition("?")
    path, _, query = path.partition("?")
    if base_query or params:
        query = str(httpx.QueryParams(query).merge(base_query).merge(params))
    return _parsed(server.scheme, server.raw_host, server.port, f"{base.rstrip('/')}{path}?{query}".removesuffix("?"))


@lru_cache(256)  # parsing is among a request's larger costs, and each turn on a thread asks for the same few
def _parsed(scheme: str, host: bytes, port: int | None, target: str) -> httpx.URL:
    return httpx.URL(scheme=scheme, host=host.decode(), port=port, raw_path=target.encode())


def route(*segments: object) -> str:
    """A path in which each argument is exactly one segment: `route("threads", thread_id, "runs")`."""
    return "".join(f"/{_segment(segment)}" for segment in segments)


def _segment(value: object) -> str:
    text = "" if value is None else canonical_id(str(value))
    if not text.strip("."):  # proxies resolve dot segments even when they are percent-encoded
        raise InvalidInputError(f"{value!r} cannot be used as an id.")
    return quote(text, safe="", errors="backslashreplace")


def describe(request: httpx.Request) -> str:
    """The request, without the parts of its URL that may hold a credential."""
    url = request.url
    return f"{request.method} {url.scheme}://{url.netloc.decode()}{url.raw_path.decode().partition('?')[0]}"
