"""Checks on a request that come before its meaning: its size, and the site that sent it."""

from __future__ import annotations

from starlette.requests import Request
from starlette.types import Message

from ._ask import Refusal


def bounded(request: Request, limit: int) -> Request:
    """The same request, which refuses to read past `limit`, whoever reads it."""
    too_large = Refusal(413, f"The request is larger than {limit} bytes.")
    declared = request.headers.get("content-length", "")
    size = 0
    if declared.isdecimal() and float(declared) > limit:
        raise too_large

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise too_large
        return message

    return Request(request.scope, receive)


def require_json_from_browsers(request: Request) -> None:
    """Another site can post any other type with the user's cookies, and no preflight."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if "origin" in request.headers and media_type != "application/json":
        raise Refusal(415, "Content-Type must be application/json.")


def may_be_cross_site(request: Request) -> bool:
    """Browsers send `Sec-Fetch-Site` only over HTTPS and to localhost. Elsewhere there is only `Origin`."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "cross-site"
    return request.headers.get("origin", "").partition("://")[2] != request.headers.get("host")
