"""What the resources share: building a request, and deleting."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import httpx

from langgraph_client._async.http import Http
from langgraph_client._core.codec import Json, without_none
from langgraph_client._core.rest.ids import with_canonical_ids
from langgraph_client._core.rest.retry import never_sent
from langgraph_client.errors import APIError, BadRequestError, NotFoundError, RateLimitError
from langgraph_client.schema import QueryParamTypes

Headers: TypeAlias = Mapping[str, str] | None
Params: TypeAlias = QueryParamTypes | None
OnResponse: TypeAlias = Callable[[httpx.Response], None] | None


class Resource:
    def __init__(self, http: Http) -> None:
        self._http = http

    def _build(
        self, method: str, path: str, headers: Headers, params: Params, body: object = None, /, **query: Any
    ) -> httpx.Request:
        """The caller's `params` win over the method's own `query`."""
        merged = httpx.QueryParams(without_none(**query)).merge(params)
        return self._http.build(method, path, json=body, params=merged, headers=headers)

    async def _get(self, path: str, headers: Headers, params: Params, /, **query: Any) -> Any:
        return await self._http.call(self._build("GET", path, headers, params, **query))

    async def _post(self, path: str, headers: Headers, params: Params, body: object, *, idempotent: bool) -> Any:
        request = self._build("POST", path, headers, params, with_canonical_ids(body))
        return await self._http.call(request, idempotent=idempotent)

    async def _ask(self, path: str, headers: Headers, params: Params, body: Json, respelled: Json) -> Any:
        """A read by POST. The JavaScript server refuses some fields with a 400, and takes them `respelled`."""
        try:
            return await self._post(path, headers, params, body, idempotent=True)
        except BadRequestError:
            if not respelled:
                raise
        return await self._post(path, headers, params, body | respelled, idempotent=True)

    async def _remove(self, request: httpx.Request, on_response: OnResponse = None) -> bool:
        """Delete or cancel something. Says whether the server confirmed it.

        A 404 is no error after an attempt whose reply was lost, since that attempt may be the cause.
        """
        may_be_done = False

        async def attempt() -> bool:
            nonlocal may_be_done
            try:
                await self._http.call_once(request, on_response)
            except APIError as error:
                if may_be_done and isinstance(error, NotFoundError):
                    return False
                may_be_done = may_be_done or not (never_sent(error) or isinstance(error, RateLimitError))
                raise
            return True

        return await self._http.retrying(request, attempt, repeatable=True)
