"""A cookie jar for each user. A cookie may be a session, so sending it for another user would sign that user in."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from functools import lru_cache
from hashlib import sha256
from http.cookiejar import CookieJar
from typing import TypeVar

import httpx

_MOST_JARS = 4096  # past this, the user who has been away longest starts again with no cookies

# Any other header may name a user, as `x-user-id` does.
_NAME_NO_USER = {
    "accept",
    "baggage",
    "content-type",
    "idempotency-key",
    "langsmith-trace",
    "last-event-id",
    "prefer",
    "traceparent",
    "tracestate",
    "x-request-id",
}

_Client = TypeVar("_Client", httpx.Client, httpx.AsyncClient)


class NoCookies(CookieJar):
    """The jar of an httpx client that all users share. It stays empty."""

    def extract_cookies(self, response: object, request: object) -> None:
        pass


def new_jars() -> Callable[[Hashable], httpx.Cookies]:
    """A function that gives the same jar for the same owner."""
    return lru_cache(_MOST_JARS)(lambda owner: httpx.Cookies())


def user_digest(headers: Mapping[str, str]) -> bytes:
    """The same for headers that must be one user's. It is a digest, so that no token is kept as a jar's key."""
    telling = sorted(item for item in headers.items() if item[0] not in _NAME_NO_USER)
    return sha256(repr(telling).encode()).digest()


def without_cookies(http_client: _Client) -> _Client:
    """A copy on the same connections, with an empty jar. httpx puts each response's cookies in its client's jar."""
    twin = copy(http_client)
    twin.cookies = httpx.Cookies()
    return twin
