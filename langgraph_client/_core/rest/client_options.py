"""What a client sends with each request, checked as it is given."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from types import EllipsisType
from typing import Any, TypeAlias

import httpx

from langgraph_client._core.options import RetryPolicy, require_number, require_type
from langgraph_client._core.rest.cookies import user_digest
from langgraph_client._core.rest.credentials import NO_AUTH, FunctionAuth, is_credential
from langgraph_client._core.rest.requests import checked_headers, trimmed
from langgraph_client.errors import InvalidInputError

DEFAULT_TIMEOUT = httpx.Timeout(300, connect=5, pool=5)
_NOT_INHERITED = (
    "The client's own credentials were not sent, because a user's took their place. If the server needs both, give "
    "both to with_options, or in a front end's options."
)

_Seconds: TypeAlias = float | None
Timeout: TypeAlias = (
    httpx.Timeout | _Seconds | tuple[_Seconds, _Seconds] | tuple[_Seconds, _Seconds, _Seconds, _Seconds]
)


@dataclass(frozen=True, repr=False)
class ClientOptions:
    """The options of `get_client`, and what `with_options` has changed.

    Attributes:
        refusal_advice: Added to a 401 or 403, to name a credential that was not sent.
        kept_headers: The names of the headers that `with_options` was given. `auth` may not overwrite them.
        has_own_credentials: Whether `with_options` was given a credential, so that an `http_client`'s are not sent.
        cookie_scopes: What tells users apart besides their headers.
    """

    headers: Mapping[str, str] = field(default_factory=lambda: {"user-agent": "langgraph-client"})
    auth: httpx.Auth | None = None
    timeout: httpx.Timeout = field(default_factory=lambda: DEFAULT_TIMEOUT)
    retry: RetryPolicy = field(default_factory=RetryPolicy)
    as_server: bool = False
    refusal_advice: str = ""
    kept_headers: frozenset[str] = frozenset()
    has_own_credentials: bool = False
    cookie_scopes: tuple[Hashable, ...] = ()

    def changed(
        self,
        headers: Mapping[str, str] | None,
        api_key: str | EllipsisType | None,
        auth: httpx.Auth | None,
        timeout: Timeout,
        retry: RetryPolicy | None,
    ) -> ClientOptions:
        """These options, but for what is given. `...` keeps the key, and `None` drops it."""
        added = checked_headers(headers)
        if "x-api-key" in added:
            raise InvalidInputError("Pass the key as api_key=..., not in headers.")
        merged = {**self.headers, **added}
        if api_key is not ...:
            merged.pop("x-api-key", None)
            merged |= _key_header(api_key)
        if retry is not None:
            require_type("retry", retry, RetryPolicy)
        return replace(
            self,
            headers=merged,
            auth=_checked_auth(auth),
            timeout=self.timeout if timeout is None else _checked_timeout(timeout),
            retry=retry or self.retry,
        )

    def derived(
        self,
        headers: Mapping[str, str] | None,
        api_key: str | EllipsisType | None,
        auth: httpx.Auth | EllipsisType | None,
        timeout: Timeout,
        retry: RetryPolicy | None,
        cookie_scope: str | None,
    ) -> ClientOptions:
        """The options of a client that `with_options` makes.

        A credential of any kind replaces all that are inherited, since a server that got a user's and the service's
        might pick the service's. `None` counts too: a user who has no key must not get the service's `auth`.
        """
        added = checked_headers(headers)
        has_credential = api_key is not ... or auth is not ... or any(map(is_credential, added))
        base = self._without_credentials() if has_credential else self
        scopes = base.cookie_scopes
        if cookie_scope is not None:
            require_type("cookie_scope", cookie_scope, str)
            scopes += (cookie_scope,)
        own_auth = base.auth
        if auth is not ... and auth:
            own_auth = auth
            scopes += (object(),)  # whom an `auth` signs in cannot be seen, so this client shares no jar
        options = base.changed(added, api_key, own_auth, timeout, retry)
        return replace(options, kept_headers=base.kept_headers.union(added), cookie_scopes=scopes)

    def cookie_owner(self, call_headers: Mapping[str, str]) -> Hashable:
        """Equal for two requests only if they may share cookies."""
        return self.cookie_scopes, self.has_own_credentials, user_digest({**self.headers, **call_headers})

    def _without_credentials(self) -> ClientOptions:
        headers = {name: value for name, value in self.headers.items() if not is_credential(name)}
        had_any = headers != self.headers or self.auth not in (None, NO_AUTH)
        return replace(
            self,
            headers=headers,
            auth=NO_AUTH,
            as_server=False,
            refusal_advice=_NOT_INHERITED if had_any else "",
            kept_headers=self.kept_headers.intersection(headers),
            has_own_credentials=True,
        )


def wrong_class(name: str, value: object, expected: str) -> InvalidInputError:
    kinds = [f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(value).__mro__]
    if twin := next((kind for kind in kinds if kind.startswith("httpx2.")), None):
        return InvalidInputError(f"{name} must be an {expected}, not an {twin}. Make it with httpx instead.")
    return InvalidInputError(f"{name} must be an {expected}, not {kinds[0].removeprefix('builtins.')}.")


def _key_header(api_key: str | None) -> dict[str, str]:
    require_type("api_key", api_key or "", str)
    key = trimmed(api_key or "")
    return checked_headers({"x-api-key": key}) if key else {}


def _checked_auth(auth: Any) -> httpx.Auth | None:
    """httpx also takes a function, or a name and a password."""
    if isinstance(auth, tuple) and len(auth) == 2 and all(isinstance(part, str | bytes) for part in auth):
        return httpx.BasicAuth(*auth)
    if not auth or isinstance(auth, httpx.Auth):
        return auth or None
    if not callable(auth):
        raise wrong_class("auth", auth, "httpx.Auth")
    return FunctionAuth(auth)


def _checked_timeout(given: Any) -> httpx.Timeout:
    if hasattr(given, "as_dict"):  # httpx's, or httpx2's
        timeout = httpx.Timeout(**given.as_dict())
    elif isinstance(given, tuple) and not 2 <= len(given) <= 4:
        raise InvalidInputError("timeout, as a tuple, is (connect, read) or (connect, read, write, pool).")
    else:
        timeout = httpx.Timeout(given)
    for seconds in timeout.as_dict().values():
        if seconds is not None:
            require_number("timeout", seconds)
    return timeout
