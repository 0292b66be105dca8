# Generated from langgraph_client/_async/resources/crons.py by scripts/generate-sync. Do not edit.
"""Crons: runs on a schedule."""

# mypy: disable-error-code="no-any-return"

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from types import EllipsisType
from typing import Any

from langgraph_client._core.rest.bodies import run_body, without_empty
from langgraph_client._core.rest.requests import route
from langgraph_client._sync.resources.base import Headers, Params, Resource
from langgraph_client._sync.resources.paging import PAGE_SIZE, by_offset
from langgraph_client.schema import (
    All,
    Config,
    Context,
    Cron,
    CronSelectField,
    CronSortBy,
    Durability,
    Input,
    Json,
    OnCompletionBehavior,
    SortOrder,
    StreamMode,
)


class SyncCronClient(Resource):
    """`client.crons`. Arguments that describe each run mean what they do in `runs.create`."""

    def create(
        self,
        assistant_id: str,
        *,
        schedule: str,
        input: Input | None = None,
        metadata: Mapping[str, Any] | None = None,
        config: Config | None = None,
        context: Context | None = None,
        checkpoint_during: bool | None = None,
        interrupt_before: All | Sequence[str] | None = None,
        interrupt_after: All | Sequence[str] | None = None,
        webhook: str | None = None,
        on_run_completed: OnCompletionBehavior | None = None,
        multitask_strategy: str | None = None,
        end_time: datetime | None = None,
        enabled: bool | None = None,
        timezone: str | tzinfo | None = None,
        stream_mode: StreamMode | Sequence[StreamMode] | None = None,
        stream_subgraphs: bool | None = None,
        stream_resumable: bool | None = None,
        durability: Durability | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> Cron:
        """Schedule runs that each get a new thread.

        Args:
            schedule: A cron expression, such as `"0 9 * * 1"`.
            timezone: The zone in which it is read. By default, UTC.
            end_time: When to stop.
            enabled: `False` keeps the schedule without running it.
            on_run_completed: Whether each thread is deleted or kept.
        """
        return self._post("/runs/crons", headers, params, run_body(locals()), idempotent=False)

    def create_for_thread(
        self,
        thread_id: str,
        assistant_id: str,
        *,
        schedule: str,
        input: Input | None = None,
        metadata: Mapping[str, Any] | None = None,
        config: Config | None = None,
        context: Context | None = None,
        checkpoint_during: bool | None = None,
        interrupt_before: All | Sequence[str] | None = None,
        interrupt_after: All | Sequence[str] | None = None,
        webhook: str | None = None,
        multitask_strategy: str | None = None,
        end_time: datetime | None = None,
        enabled: bool | None = None,
        timezone: str | tzinfo | None = None,
        stream_mode: StreamMode | Sequence[StreamMode] | None = None,
        stream_subgraphs: bool | None = None,
        stream_resumable: bool | None = None,
        durability: Durability | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> Cron:
        """Like `create`, with every run on the one thread."""
        body = run_body(locals())
        return self._post(route("threads", thread_id, "runs", "crons"), headers, params, body, idempotent=False)

    def get(self, cron_id: str, *, headers: Headers = None, params: Params = None) -> Cron:
        """A schedule."""
        return self._get(route("runs", "crons", cron_id), headers, params)

    def update(
        self,
        cron_id: str,
        *,
        schedule: str | None = None,
        input: Input | None = None,
        metadata: Mapping[str, Any] | None = None,
        config: Config | None = None,
        context: Context | None = None,
        interrupt_before: All | Sequence[str] | None = None,
        interrupt_after: All | Sequence[str] | None = None,
        webhook: str | None = None,
        on_run_completed: OnCompletionBehavior | None = None,
        end_time: datetime | EllipsisType | None = ...,
        enabled: bool | None = None,
        timezone: str | tzinfo | None = None,
        stream_mode: StreamMode | Sequence[StreamMode] | None = None,
        stream_subgraphs: bool | None = None,
        stream_resumable: bool | None = None,
        durability: Durability | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> Cron:
        """Change the fields that are given. `end_time=None` removes the end."""
        body = run_body(locals()) | {"end_time": end_time}
        if end_time is ...:
            del body["end_time"]
        return self._http.call(self._build("PATCH", route("runs", "crons", cron_id), headers, params, body))

    def delete(self, cron_id: str, *, headers: Headers = None, params: Params = None) -> None:
        """Delete a schedule."""
        self._remove(self._build("DELETE", route("runs", "crons", cron_id), headers, params))

    def search(
        self,
        *,
        assistant_id: str | None = None,
        thread_id: str | None = None,
        enabled: bool | None = None,
        metadata: Json = None,
        limit: int = 10,
        offset: int = 0,
        sort_by: CronSortBy | None = None,
        sort_order: SortOrder | None = None,
        select: list[CronSelectField] | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> list[Cron]:
        """One page of the schedules that match."""
        body = without_empty(
            assistant_id=assistant_id,
            thread_id=thread_id,
            enabled=enabled,
            metadata=metadata,
            limit=limit,
            offset=offset,
            sort_by=sort_by,
            sort_order=sort_order,
            select=select,
        )
        return self._post("/runs/crons/search", headers, params, body, idempotent=True)

    def iter_search(
        self,
        *,
        assistant_id: str | None = None,
        thread_id: str | None = None,
        enabled: bool | None = None,
        metadata: Json = None,
        sort_by: CronSortBy | None = None,
        sort_order: SortOrder | None = None,
        select: list[CronSelectField] | None = None,
        page_size: int = PAGE_SIZE,
        headers: Headers = None,
        params: Params = None,
    ) -> Iterator[Cron]:
        """Every schedule that `search` finds, fetched a page at a time."""
        return by_offset(self.search, locals(), "cron_id")

    def count(
        self,
        *,
        assistant_id: str | None = None,
        thread_id: str | None = None,
        metadata: Json = None,
        headers: Headers = None,
        params: Params = None,
    ) -> int:
        """How many schedules match."""
        body = without_empty(assistant_id=assistant_id, thread_id=thread_id, metadata=metadata)
        return self._post("/runs/crons/count", headers, params, body, idempotent=True)
