"""Whom a request is sent as: which headers are credentials, and which `auth` and cookies go with it."""

from __future__ import annotations

import re
from collections.abc import AsyncGenerator, Callable, Generator, Set
from contextlib import aclosing, closing, suppress
from dataclasses import dataclass

import httpx

NO_AUTH = httpx.Auth()  # given `None`, httpx would apply the `auth` of an `http_client`

_CREDENTIAL = re.compile("auth|key|token|secret|cookie|password|session|jwt")
_SENDER = "langgraph_client.sender"


def is_credential(header: str) -> bool:
    """Judged by the lower-case name, since a server's own auth may read any header."""
    return header != "idempotency-key" and _CREDENTIAL.search(header) is not None


@dataclass(frozen=True, repr=False)
class Sender:
    """What a request needs besides its headers. It travels in the request's extensions.

    Attributes:
        auth: Applied to each attempt.
        cookies: The jar that takes the response's cookies. With `None` they are dropped.
        as_server: Whether a call from inside the server has the server's own rights.
        refusal_advice: Added to a 401 or 403, to name a credential that was not sent.
    """

    auth: httpx.Auth | None = None
    cookies: httpx.Cookies | None = None
    as_server: bool = False
    refusal_advice: str = ""

    def mark(self, request: httpx.Request) -> None:
        request.extensions[_SENDER] = self


def sender_of(request: httpx.Request) -> Sender:
    """A request that an auth flow made, such as one for a token, has a sender with nothing."""
    sender: Sender = request.extensions.get(_SENDER) or Sender()
    return sender


class FunctionAuth(httpx.Auth):
    def __init__(self, function: Callable[[httpx.Request], httpx.Request]) -> None:
        self._function = function

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        yield self._function(request)


class AuthKeepingHeaders(httpx.Auth):
    """An `auth` that cannot overwrite the named headers.

    httpx applies `auth` last. A service's `auth` that sets `x-user` would so replace the `x-user` given for one user.
    The flow is not shown a WebSocket's 101 either: reading that response would close the connection.
    """

    def __init__(self, auth: httpx.Auth, names: Set[str]) -> None:
        self._auth = auth
        self._names = names

    def sync_auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        restore = self._restorer(request)
        with closing(self._auth.sync_auth_flow(request)) as flow, suppress(StopIteration):
            step = next(flow)
            while True:
                response = yield restore(step)
                if response.status_code == 101:
                    return
                step = flow.send(response)

    async def async_auth_flow(self, request: httpx.Request) -> AsyncGenerator[httpx.Request, httpx.Response]:
        restore = self._restorer(request)
        async with aclosing(self._auth.async_auth_flow(request)) as flow:
            with suppress(StopAsyncIteration):
                step = await anext(flow)
                while True:
                    response = yield restore(step)
                    if response.status_code == 101:
                        return
                    step = await flow.asend(response)

    def _restorer(self, request: httpx.Request) -> Callable[[httpx.Request], httpx.Request]:
        kept = {name: value for name, value in request.headers.items() if name in self._names}
        target = request.url.netloc, request.url.path

        def restore(step: httpx.Request) -> httpx.Request:
            if (step.url.netloc, step.url.path) == target:  # a token endpoint must not get the user's headers
                step.headers.update(kept)
            return step

        return restore
