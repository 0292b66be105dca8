"""What the resources share: building a request, deleting, and paging."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, TypeAlias, TypeVar

import httpx

from langgraph_client._async.http import Http
from langgraph_client._core.codec import without_none
from langgraph_client._core.options import require_number
from langgraph_client._core.rest.retry import never_sent
from langgraph_client.errors import APIError, NotFoundError, RateLimitError
from langgraph_client.schema import QueryParamTypes

T = TypeVar("T")

Headers: TypeAlias = Mapping[str, str] | None
Params: TypeAlias = QueryParamTypes | None
OnResponse: TypeAlias = Callable[[httpx.Response], None] | None

PAGE_SIZE = 100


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
        return await self._http.call(self._build("POST", path, headers, params, body), idempotent=idempotent)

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


async def walk(page: Callable[[int, T | None], Awaitable[list[T]]], page_size: int) -> AsyncIterator[T]:
    """The items of every page. `page` gets the count of items so far, and the last of them."""
    require_number("page_size", page_size, above=0)
    offset, last = 0, None
    while True:
        items = await page(offset, last)
        for item in items:
            yield item
        if len(items) < page_size:
            return
        offset, last = offset + len(items), items[-1]


def by_offset(search: Callable[..., Awaitable[list[T]]], arguments: Mapping[str, Any]) -> AsyncIterator[T]:
    """Walk `search`, given the `locals()` of a method that has its filters and a `page_size`."""
    filters = {name: value for name, value in arguments.items() if name != "self"}
    page_size = filters.pop("page_size")
    return walk(lambda offset, _: search(limit=page_size, offset=offset, **filters), page_size)
