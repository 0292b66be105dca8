"""What a client sends with each request, checked as it is given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import EllipsisType
from typing import Any, TypeAlias

import httpx

from langgraph_client._core.options import RetryPolicy, require_number, require_type
from langgraph_client._core.rest.requests import checked_headers, trimmed
from langgraph_client.errors import InvalidInputError

DEFAULT_TIMEOUT = httpx.Timeout(300, connect=5, pool=5)
_NO_AUTH = httpx.Auth()  # given `None`, httpx would apply that of an `http_client`

_Seconds: TypeAlias = float | None
Timeout: TypeAlias = (
    httpx.Timeout | _Seconds | tuple[_Seconds, _Seconds] | tuple[_Seconds, _Seconds, _Seconds, _Seconds]
)


@dataclass(frozen=True, repr=False)
class ClientOptions:
    headers: Mapping[str, str] = field(default_factory=lambda: {"user-agent": "langgraph-client"})
    auth: httpx.Auth | None = None
    timeout: httpx.Timeout = field(default_factory=lambda: DEFAULT_TIMEOUT)
    retry: RetryPolicy = field(default_factory=RetryPolicy)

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

    def auth_after(
        self, given: httpx.Auth | EllipsisType | None, headers: Mapping[str, str] | None
    ) -> httpx.Auth | None:
        """That of a derived client. An inherited one would overwrite a user's token, and so act as someone else."""
        if given is ...:
            return _NO_AUTH if "authorization" in checked_headers(headers) else self.auth
        return given or _NO_AUTH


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
    if auth and not isinstance(auth, httpx.Auth) and not callable(auth):
        raise wrong_class("auth", auth, "httpx.Auth")
    return auth or None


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
