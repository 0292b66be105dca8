"""The store: documents that outlive a thread."""

# mypy: disable-error-code="no-any-return"

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, Literal

from langgraph_client._async.resources.base import Headers, Params, Resource
from langgraph_client._async.resources.paging import PAGE_SIZE, walk
from langgraph_client._core.codec import without_none
from langgraph_client._core.rest.bodies import store_labels
from langgraph_client.schema import (
    Item,
    ListNamespaceResponse,
    SearchItem,
    SearchItemsResponse,
)


class StoreClient(Resource):
    """`client.store`. A document has a key within a namespace, which is a list of labels without dots."""

    async def put_item(
        self,
        namespace: Sequence[str],
        /,
        key: str,
        value: Mapping[str, Any],
        index: Literal[False] | list[str] | None = None,
        ttl: int | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> None:
        """Write a document. `index` names the fields that a `query` searches, and `ttl` is in minutes."""
        body = without_none(namespace=store_labels(namespace), key=key, value=value, index=index, ttl=ttl)
        await self._http.call(self._build("PUT", "/store/items", headers, params, body))

    async def get_item(
        self,
        namespace: Sequence[str],
        /,
        key: str,
        *,
        refresh_ttl: bool | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> Item:
        """A document. For one that is missing, servers give `None` or raise `NotFoundError`."""
        dotted = ".".join(store_labels(namespace))
        return await self._get("/store/items", headers, params, namespace=dotted, key=key, refresh_ttl=refresh_ttl)

    async def delete_item(
        self, namespace: Sequence[str], /, key: str, headers: Headers = None, params: Params = None
    ) -> None:
        """Delete a document."""
        body = {"namespace": store_labels(namespace), "key": key}
        await self._remove(self._build("DELETE", "/store/items", headers, params, body))

    async def search_items(
        self,
        namespace_prefix: Sequence[str],
        /,
        filter: Mapping[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        query: str | None = None,
        refresh_ttl: bool | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> SearchItemsResponse:
        """One page of the documents under a prefix. `filter` matches their fields, and `query` their meaning."""
        body = without_none(
            namespace_prefix=namespace_prefix,
            filter=filter,
            limit=limit,
            offset=offset,
            query=query,
            refresh_ttl=refresh_ttl,
        )
        return await self._post("/store/items/search", headers, params, body, idempotent=True)

    def iter_items(
        self,
        namespace_prefix: Sequence[str],
        /,
        filter: Mapping[str, Any] | None = None,
        *,
        query: str | None = None,
        refresh_ttl: bool | None = None,
        page_size: int = PAGE_SIZE,
        headers: Headers = None,
        params: Params = None,
    ) -> AsyncIterator[SearchItem]:
        """Every document that `search_items` finds, fetched a page at a time."""

        async def page(offset: int, _: object) -> list[SearchItem]:
            found = await self.search_items(
                namespace_prefix, filter, page_size, offset, query, refresh_ttl, headers, params
            )
            return found["items"]

        return walk(page, page_size, lambda item: (*item["namespace"], item["key"]))

    async def list_namespaces(
        self,
        prefix: list[str] | None = None,
        suffix: list[str] | None = None,
        max_depth: int | None = None,
        limit: int = 100,
        offset: int = 0,
        headers: Headers = None,
        params: Params = None,
    ) -> ListNamespaceResponse:
        """One page of the namespaces that match, cut to `max_depth` labels."""
        body = without_none(prefix=prefix, suffix=suffix, max_depth=max_depth, limit=limit, offset=offset)
        return await self._post("/store/namespaces", headers, params, body, idempotent=True)

    def iter_namespaces(
        self,
        prefix: list[str] | None = None,
        suffix: list[str] | None = None,
        max_depth: int | None = None,
        *,
        page_size: int = PAGE_SIZE,
        headers: Headers = None,
        params: Params = None,
    ) -> AsyncIterator[list[str]]:
        """Every namespace that `list_namespaces` finds, fetched a page at a time."""

        async def page(offset: int, _: object) -> list[list[str]]:
            found = await self.list_namespaces(prefix, suffix, max_depth, page_size, offset, headers, params)
            return found["namespaces"]

        return walk(page, page_size, tuple)
