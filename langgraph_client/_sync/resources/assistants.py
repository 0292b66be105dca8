# Generated from langgraph_client/_async/resources/assistants.py by scripts/generate-sync. Do not edit.
"""Assistants: graphs with settings, and their versions."""

# mypy: disable-error-code="no-any-return"

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, TypedDict, Unpack, overload

import httpx

from langgraph_client._core.codec import without_none
from langgraph_client._core.options import require_choice
from langgraph_client._core.rest.bodies import listed, without_empty
from langgraph_client._core.rest.requests import route
from langgraph_client._sync.resources.base import Headers, Params, Resource
from langgraph_client._sync.resources.paging import PAGE_SIZE, by_offset, walk
from langgraph_client.errors import NotFoundError
from langgraph_client.schema import (
    Assistant,
    AssistantSelectField,
    AssistantSortBy,
    AssistantsSearchResponse,
    AssistantVersion,
    Config,
    Context,
    GraphSchema,
    Json,
    OnConflictBehavior,
    SortOrder,
    Subgraphs,
)


class _SearchOptions(TypedDict, total=False):
    metadata: Json
    graph_id: str | None
    name: str | None
    limit: int
    offset: int
    sort_by: AssistantSortBy | None
    sort_order: SortOrder | None
    select: list[AssistantSelectField] | None
    headers: Headers
    params: Params


class SyncAssistantsClient(Resource):
    """`client.assistants`. The server makes one assistant for each of its graphs; these calls add and manage more."""

    def create(
        self,
        graph_id: str | None,
        config: Config | None = None,
        *,
        context: Context | None = None,
        metadata: Json = None,
        assistant_id: str | None = None,
        if_exists: OnConflictBehavior | None = None,
        name: str | None = None,
        description: str | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> Assistant:
        """Make an assistant. If `assistant_id` is taken, `if_exists="do_nothing"` returns the one that has it."""
        body = without_empty(
            graph_id=graph_id,
            config=config,
            context=context,
            metadata=metadata,
            assistant_id=assistant_id,
            if_exists=if_exists,
            name=name,
            description=description,
        )
        idempotent = bool(assistant_id) and if_exists == "do_nothing"
        return self._post("/assistants", headers, params, body, idempotent=idempotent)

    def get(self, assistant_id: str, *, headers: Headers = None, params: Params = None) -> Assistant:
        """An assistant, at its current version."""
        return self._get(route("assistants", assistant_id), headers, params)

    def get_graph(
        self, assistant_id: str, *, xray: int | bool = False, headers: Headers = None, params: Params = None
    ) -> dict[str, list[dict[str, Any]]]:
        """The graph's `nodes` and `edges`. `xray` opens up subgraphs: all of them, or to that depth."""
        return self._get(route("assistants", assistant_id, "graph"), headers, params, xray=xray)

    def get_schemas(self, assistant_id: str, *, headers: Headers = None, params: Params = None) -> GraphSchema:
        """The JSON Schemas of the graph's input, output, state, config and context."""
        return self._get(route("assistants", assistant_id, "schemas"), headers, params)

    def get_subgraphs(
        self,
        assistant_id: str,
        namespace: str | None = None,
        recurse: bool = False,
        *,
        headers: Headers = None,
        params: Params = None,
    ) -> Subgraphs:
        """The schemas of the graph's subgraphs, or of the one at `namespace`. `recurse` adds the nested ones."""
        path = route("assistants", assistant_id, "subgraphs", *listed(namespace))
        return self._get(path, headers, params, recurse=recurse)

    def update(
        self,
        assistant_id: str,
        *,
        graph_id: str | None = None,
        config: Config | None = None,
        context: Context | None = None,
        metadata: Json = None,
        name: str | None = None,
        description: str | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> Assistant:
        """Make a new version with these changes, and make it current. `metadata` is merged into the old."""
        body = without_empty(graph_id=graph_id, metadata=metadata, name=name, description=description)
        body |= without_none(config=config, context=context)
        request = self._build("PATCH", route("assistants", assistant_id), headers, params, body)
        return self._http.call(request, idempotent=False)

    def delete(
        self, assistant_id: str, *, delete_threads: bool = False, headers: Headers = None, params: Params = None
    ) -> None:
        """Delete an assistant and its versions. With `delete_threads`, also the threads whose metadata names it."""
        path = route("assistants", assistant_id)
        self._remove(self._build("DELETE", path, headers, params, delete_threads=delete_threads or None))

    @overload
    def search(
        self, *, response_format: Literal["array"] = "array", **options: Unpack[_SearchOptions]
    ) -> list[Assistant]: ...

    @overload
    def search(
        self, *, response_format: Literal["object"], **options: Unpack[_SearchOptions]
    ) -> AssistantsSearchResponse: ...

    def search(
        self,
        *,
        metadata: Json = None,
        graph_id: str | None = None,
        name: str | None = None,
        limit: int = 10,
        offset: int = 0,
        sort_by: AssistantSortBy | None = None,
        sort_order: SortOrder | None = None,
        select: list[AssistantSelectField] | None = None,
        response_format: Literal["array", "object"] = "array",
        headers: Headers = None,
        params: Params = None,
    ) -> list[Assistant] | AssistantsSearchResponse:
        """One page of the assistants that match. `response_format="object"` also tells where the next begins."""
        require_choice("response_format", response_format, ("array", "object"))
        body = without_empty(
            metadata=metadata,
            graph_id=graph_id,
            name=name,
            limit=limit,
            offset=offset,
            sort_by=sort_by,
            sort_order=sort_order,
            select=select,
        )
        responses: list[httpx.Response] = []
        request = self._build("POST", "/assistants/search", headers, params, body)
        assistants = self._http.call(request, idempotent=True, on_response=responses.append)
        if response_format == "array":
            return assistants
        return {"assistants": assistants, "next": responses[-1].headers.get("x-pagination-next")}

    def iter_search(
        self,
        *,
        metadata: Json = None,
        graph_id: str | None = None,
        name: str | None = None,
        sort_by: AssistantSortBy | None = None,
        sort_order: SortOrder | None = None,
        select: list[AssistantSelectField] | None = None,
        page_size: int = PAGE_SIZE,
        headers: Headers = None,
        params: Params = None,
    ) -> Iterator[Assistant]:
        """Every assistant that `search` finds, fetched a page at a time."""
        return by_offset(self.search, locals(), "assistant_id")

    def count(
        self,
        *,
        metadata: Json = None,
        graph_id: str | None = None,
        name: str | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> int:
        """How many assistants match."""
        body = without_empty(metadata=metadata, graph_id=graph_id, name=name)
        return self._post("/assistants/count", headers, params, body, idempotent=True)

    def get_versions(
        self,
        assistant_id: str,
        metadata: Json = None,
        limit: int = 10,
        offset: int = 0,
        *,
        headers: Headers = None,
        params: Params = None,
    ) -> list[AssistantVersion]:
        """One page of an assistant's versions, newest first."""
        body = without_empty(metadata=metadata, limit=limit, offset=offset)
        return self._post(route("assistants", assistant_id, "versions"), headers, params, body, idempotent=True)

    def iter_versions(
        self,
        assistant_id: str,
        metadata: Json = None,
        *,
        page_size: int = PAGE_SIZE,
        headers: Headers = None,
        params: Params = None,
    ) -> Iterator[AssistantVersion]:
        """Every version that `get_versions` finds, fetched a page at a time."""

        def page(offset: int, _: object) -> list[AssistantVersion]:
            try:
                return self.get_versions(assistant_id, metadata, page_size, offset, headers=headers, params=params)
            except NotFoundError:
                if not offset:
                    raise
                return []  # the server's answer for a page past the last

        return walk(page, page_size, lambda version: version["version"])

    def set_latest(
        self, assistant_id: str, version: int, *, headers: Headers = None, params: Params = None
    ) -> Assistant:
        """Make `version` the one that runs use."""
        path = route("assistants", assistant_id, "latest")
        return self._post(path, headers, params, {"version": version}, idempotent=True)
