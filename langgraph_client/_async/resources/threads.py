"""Threads: the stored state of a conversation."""

# mypy: disable-error-code="no-any-return"

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, Literal, Required, TypedDict, Unpack, overload

from langgraph_client._async.resources.base import Headers, Params, Resource
from langgraph_client._async.resources.paging import PAGE_SIZE, by_offset, walk
from langgraph_client._async.resources.parts import Parts, resuming
from langgraph_client._async.stream.opener import StreamOpener
from langgraph_client._core.codec import without_none
from langgraph_client._core.rest.bodies import history_bound, listed, time_to_live, without_empty
from langgraph_client._core.rest.requests import route
from langgraph_client.schema import (
    Checkpoint,
    Json,
    OnConflictBehavior,
    PruneStrategy,
    SortOrder,
    StreamPart,
    Thread,
    ThreadSelectField,
    ThreadSortBy,
    ThreadState,
    ThreadStateSelectField,
    ThreadStatus,
    ThreadStorage,
    ThreadStreamMode,
    ThreadUpdateStateResponse,
)


class _UpdateOptions(TypedDict, total=False):
    metadata: Required[Mapping[str, Any]]
    ttl: int | Mapping[str, Any] | None
    headers: Headers
    params: Params


class ThreadsClient(StreamOpener, Resource):
    """`client.threads`. A thread keeps a graph's state from one run to the next."""

    async def create(
        self,
        *,
        metadata: Json = None,
        thread_id: str | None = None,
        if_exists: OnConflictBehavior | None = None,
        supersteps: Sequence[dict[str, Sequence[dict[str, Any]]]] | None = None,
        graph_id: str | None = None,
        ttl: int | Mapping[str, Any] | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> Thread:
        """Make a thread.

        Args:
            metadata: What searches can filter by.
            thread_id: A UUID of your choice.
            if_exists: If that id is taken, `"do_nothing"` returns the thread that has it.
            supersteps: A history to begin with, as `[{"updates": [{"values": ..., "as_node": ...}]}]`.
            graph_id: The graph whose state it holds, which `supersteps` needs.
            ttl: Minutes until it is deleted, or `{"ttl": minutes, "strategy": ...}`.
        """
        metadata = {**(metadata or {}), **without_empty(graph_id=graph_id)}
        body = without_empty(
            thread_id=thread_id, metadata=metadata, if_exists=if_exists, supersteps=supersteps, ttl=time_to_live(ttl)
        )
        idempotent = bool(thread_id) and if_exists == "do_nothing" and not supersteps
        return await self._post("/threads", headers, params, body, idempotent=idempotent)

    async def get(
        self, thread_id: str, *, include: Sequence[str] | None = None, headers: Headers = None, params: Params = None
    ) -> Thread:
        """A thread. `include` asks for fields that are otherwise left out, such as `"ttl"`."""
        return await self._get(route("threads", thread_id), headers, params, include=",".join(listed(include)) or None)

    @overload
    async def update(
        self, thread_id: str, *, return_minimal: Literal[False] = False, **options: Unpack[_UpdateOptions]
    ) -> Thread: ...

    @overload
    async def update(
        self, thread_id: str, *, return_minimal: Literal[True], **options: Unpack[_UpdateOptions]
    ) -> None: ...

    @overload
    async def update(
        self, thread_id: str, *, return_minimal: bool, **options: Unpack[_UpdateOptions]
    ) -> Thread | None: ...

    async def update(
        self,
        thread_id: str,
        *,
        metadata: Mapping[str, Any],
        ttl: int | Mapping[str, Any] | None = None,
        return_minimal: bool = False,
        headers: Headers = None,
        params: Params = None,
    ) -> Thread | None:
        """Merge `metadata` into the thread's. `return_minimal` spares the server sending the thread back."""
        if return_minimal:
            headers = {**(headers or {}), "prefer": "return=minimal"}
        body = without_none(metadata=metadata, ttl=time_to_live(ttl))
        return await self._http.call(self._build("PATCH", route("threads", thread_id), headers, params, body))

    async def copy(self, thread_id: str, *, headers: Headers = None, params: Params = None) -> Thread:
        """Make a new thread with the same history."""
        return await self._post(route("threads", thread_id, "copy"), headers, params, None, idempotent=False)

    async def delete(self, thread_id: str, *, headers: Headers = None, params: Params = None) -> None:
        """Delete a thread, with its runs and checkpoints."""
        await self._remove(self._build("DELETE", route("threads", thread_id), headers, params))

    async def prune(
        self,
        thread_ids: Sequence[str],
        *,
        strategy: PruneStrategy = "delete",
        headers: Headers = None,
        params: Params = None,
    ) -> dict[str, Any]:
        """Delete threads or, with `"keep_latest"`, all but their last checkpoints. Gives `pruned_count`."""
        body = {"thread_ids": listed(thread_ids), "strategy": strategy}
        return await self._post("/threads/prune", headers, params, body, idempotent=True)

    async def search(
        self,
        *,
        metadata: Json = None,
        exclude_metadata: Json | list[dict[str, Any]] = None,
        values: Json = None,
        ids: Sequence[str] | None = None,
        status: ThreadStatus | None = None,
        limit: int = 10,
        offset: int = 0,
        sort_by: ThreadSortBy | None = None,
        sort_order: SortOrder | None = None,
        select: list[ThreadSelectField] | None = None,
        extract: dict[str, str] | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> list[Thread]:
        """One page of the threads that match.

        `exclude_metadata` leaves out those that match it, or any of a list; servers before 0.18 may ignore it.
        `extract` maps names to paths, as in `{"last": "values.log[-1]"}`.
        """
        body = without_empty(
            metadata=metadata,
            exclude_metadata=exclude_metadata,
            values=values,
            ids=ids,
            status=status,
            limit=limit,
            offset=offset,
            sort_by=sort_by,
            sort_order=sort_order,
            select=select,
            extract=extract,
        )
        return await self._post("/threads/search", headers, params, body, idempotent=True)

    def iter_search(
        self,
        *,
        metadata: Json = None,
        exclude_metadata: Json | list[dict[str, Any]] = None,
        values: Json = None,
        ids: Sequence[str] | None = None,
        status: ThreadStatus | None = None,
        sort_by: ThreadSortBy | None = None,
        sort_order: SortOrder | None = None,
        select: list[ThreadSelectField] | None = None,
        extract: dict[str, str] | None = None,
        page_size: int = PAGE_SIZE,
        headers: Headers = None,
        params: Params = None,
    ) -> AsyncIterator[Thread]:
        """Every thread that `search` finds, fetched a page at a time."""
        return by_offset(self.search, locals(), "thread_id")

    async def count(
        self,
        *,
        metadata: Json = None,
        exclude_metadata: Json | list[dict[str, Any]] = None,
        values: Json = None,
        status: ThreadStatus | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> int:
        """How many threads match."""
        body = without_empty(metadata=metadata, exclude_metadata=exclude_metadata, values=values, status=status)
        return await self._post("/threads/count", headers, params, body, idempotent=True)

    async def get_storage(self, thread_id: str, *, headers: Headers = None, params: Params = None) -> ThreadStorage:
        """How many bytes the thread's checkpoints take. A server that cannot tell answers 501."""
        return await self._get(route("threads", thread_id, "storage"), headers, params)

    async def get_state(
        self,
        thread_id: str,
        checkpoint: Checkpoint | None = None,
        checkpoint_id: str | None = None,
        *,
        subgraphs: bool = False,
        select: list[ThreadStateSelectField] | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> ThreadState:
        """The latest state, or that of a checkpoint. `subgraphs` fills in the `state` of each task."""
        path, options = route("threads", thread_id, "state"), without_empty(subgraphs=subgraphs or None, select=select)
        if checkpoint:
            body = {"checkpoint": checkpoint, **options}
            respelled = {"subgraphs": "true"} if subgraphs else {}
            return await self._ask(f"{path}/checkpoint", headers, params, body, respelled)
        return await self._get(path + route(checkpoint_id) if checkpoint_id else path, headers, params, **options)

    async def update_state(
        self,
        thread_id: str,
        values: dict[str, Any] | Sequence[dict[str, Any]] | None,
        *,
        as_node: str | None = None,
        checkpoint: Checkpoint | None = None,
        checkpoint_id: str | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> ThreadUpdateStateResponse:
        """Write `values` as if `as_node` had returned them, after the latest checkpoint or the one given."""
        body = {"values": values, **without_empty(as_node=as_node, checkpoint=checkpoint, checkpoint_id=checkpoint_id)}
        return await self._post(route("threads", thread_id, "state"), headers, params, body, idempotent=False)

    async def get_history(
        self,
        thread_id: str,
        *,
        limit: int = 10,
        before: str | Checkpoint | None = None,
        metadata: Mapping[str, Any] | None = None,
        checkpoint: Checkpoint | None = None,
        select: list[ThreadStateSelectField] | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> list[ThreadState]:
        """One page of past states, newest first. `before` is a checkpoint or its id; `checkpoint` picks a subgraph."""
        path, bound = route("threads", thread_id, "history"), history_bound(before)
        body = without_empty(limit=limit, before=bound, metadata=metadata, checkpoint=checkpoint, select=select)
        respelled = without_none(before=bound and bound.get("checkpoint_id"))
        return await self._ask(path, headers, params, body, respelled)

    def iter_history(
        self,
        thread_id: str,
        *,
        before: str | Checkpoint | None = None,
        metadata: Mapping[str, Any] | None = None,
        checkpoint: Checkpoint | None = None,
        select: list[ThreadStateSelectField] | None = None,
        page_size: int = PAGE_SIZE,
        headers: Headers = None,
        params: Params = None,
    ) -> AsyncIterator[ThreadState]:
        """Every state that `get_history` finds, fetched a page at a time. Each has its `checkpoint`."""
        if select and "checkpoint" not in select:
            select = [*select, "checkpoint"]

        async def page(_: int, last: ThreadState | None) -> list[ThreadState]:
            return await self.get_history(
                thread_id,
                limit=page_size,
                before=last["checkpoint"] if last else before,
                metadata=metadata,
                checkpoint=checkpoint,
                select=select,
                headers=headers,
                params=params,
            )

        return walk(page, page_size, lambda state: state["checkpoint"]["checkpoint_id"])

    async def join_stream(
        self,
        thread_id: str,
        *,
        last_event_id: str | None = None,
        stream_mode: ThreadStreamMode | Sequence[ThreadStreamMode] = "run_modes",
        headers: Headers = None,
        params: Params = None,
    ) -> AsyncIterator[StreamPart]:
        """An endless iterator of the events of all the thread's runs, from now or from after `last_event_id`."""
        modes = listed(stream_mode)
        path = route("threads", thread_id, "stream")
        request = self._build("GET", path, resuming(headers, last_event_id), params, stream_modes=",".join(modes))
        replayed = False if "state_update" in modes else None
        return Parts(self, request, headers, params, endless=True, replayed=replayed).read()
