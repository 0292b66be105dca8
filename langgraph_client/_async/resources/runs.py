"""Runs: one execution of a graph, on a thread or without one."""

# mypy: disable-error-code="no-any-return"

from __future__ import annotations

import builtins
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, TypedDict, Unpack, overload

import httpx

from langgraph_client._async.resources.base import Headers, Params, Resource
from langgraph_client._async.resources.paging import PAGE_SIZE, walk
from langgraph_client._async.resources.parts import Parts, resuming
from langgraph_client._async.resources.results import run_result
from langgraph_client._core.codec import dumps, without_none
from langgraph_client._core.options import require_choice
from langgraph_client._core.rest.bodies import listed, run_body, without_empty
from langgraph_client._core.rest.ids import with_canonical_ids
from langgraph_client._core.rest.requests import route
from langgraph_client._core.rest.run_replies import OnRunCreated, as_v2, raise_if_failed, run_named_by
from langgraph_client.errors import NotFoundError
from langgraph_client.schema import (
    All,
    BulkCancelRunsStatus,
    CancelAction,
    Checkpoint,
    Command,
    Config,
    Context,
    DisconnectMode,
    Durability,
    IfNotExists,
    Input,
    LangSmithTracing,
    MultitaskStrategy,
    OnCompletionBehavior,
    Run,
    RunCreate,
    RunCreateMetadata,
    RunSelectField,
    RunStatus,
    StreamMode,
    StreamPart,
    StreamPartV2,
    StreamVersion,
)


class _StreamOptions(TypedDict, total=False):
    input: Input | None
    command: Command | None
    stream_mode: StreamMode | Sequence[StreamMode]
    stream_subgraphs: bool
    stream_resumable: bool
    metadata: Mapping[str, Any] | None
    config: Config | None
    context: Context | None
    checkpoint: Checkpoint | None
    checkpoint_id: str | None
    checkpoint_during: bool | None
    interrupt_before: All | Sequence[str] | None
    interrupt_after: All | Sequence[str] | None
    feedback_keys: Sequence[str] | None
    on_disconnect: DisconnectMode | None
    on_completion: OnCompletionBehavior | None
    webhook: str | None
    multitask_strategy: MultitaskStrategy | None
    if_not_exists: IfNotExists | None
    after_seconds: int | None
    langsmith_tracing: LangSmithTracing | None
    durability: Durability | None
    strict_resume: bool | None
    on_run_created: OnRunCreated
    headers: Headers
    params: Params


class RunsClient(Resource):
    """`client.runs`. `create`, `stream` and `wait` each start one run, and take the same arguments.

    The request that starts a run is repeated only if it never reached the server.
    """

    async def create(
        self,
        thread_id: str | None,
        assistant_id: str,
        *,
        input: Input | None = None,
        command: Command | None = None,
        stream_mode: StreamMode | Sequence[StreamMode] = "values",
        stream_subgraphs: bool = False,
        stream_resumable: bool = False,
        metadata: Mapping[str, Any] | None = None,
        config: Config | None = None,
        context: Context | None = None,
        checkpoint: Checkpoint | None = None,
        checkpoint_id: str | None = None,
        checkpoint_during: bool | None = None,
        interrupt_before: All | Sequence[str] | None = None,
        interrupt_after: All | Sequence[str] | None = None,
        on_completion: OnCompletionBehavior | None = None,
        webhook: str | None = None,
        multitask_strategy: MultitaskStrategy | None = None,
        if_not_exists: IfNotExists | None = None,
        after_seconds: int | None = None,
        langsmith_tracing: LangSmithTracing | None = None,
        durability: Durability | None = None,
        strict_resume: bool | None = None,
        on_run_created: OnRunCreated = None,
        headers: Headers = None,
        params: Params = None,
    ) -> Run:
        """Start a run in the background.

        Args:
            thread_id: `None` runs it on a thread of its own, which `on_completion` deletes or keeps.
            assistant_id: An assistant's id, or a graph's name.
            input: What the graph starts from. It may hold messages, pydantic models and dataclasses.
            command: In place of `input`: an answer to an interrupt, a state update or a jump.
            stream_mode: The kinds of event that the run sends.
            stream_subgraphs: Send those of subgraphs too.
            stream_resumable: Have the server keep the events, so that a stream survives a broken connection.
            checkpoint: Fork from here. So does `checkpoint_id`.
            checkpoint_during: The older form of `durability`, which says when checkpoints are written.
            interrupt_before: Nodes to pause before, or `"*"`. Likewise `interrupt_after`.
            webhook: A URL that the server calls when the run ends.
            multitask_strategy: What happens if the thread is busy.
            if_not_exists: What happens if there is no such thread.
            after_seconds: Begin this much later.
            on_run_created: Called with the run's ids as soon as they are known.
        """
        request = self._start(locals())
        responses: builtins.list[httpx.Response] = []
        run = await self._http.call(request, on_response=responses.append)
        run_named_by(responses[-1], on_run_created)
        return run

    async def create_batch(
        self, payloads: builtins.list[RunCreate], *, headers: Headers = None, params: Params = None
    ) -> builtins.list[Run]:
        """Start several background runs, each on a thread of its own."""
        body = [without_none(**payload) for payload in payloads]
        return await self._post("/runs/batch", headers, params, body, idempotent=False)

    @overload
    def stream(
        self,
        thread_id: str | None,
        assistant_id: str,
        *,
        version: Literal["v1"] = "v1",
        **options: Unpack[_StreamOptions],
    ) -> AsyncIterator[StreamPart]: ...

    @overload
    def stream(
        self, thread_id: str | None, assistant_id: str, *, version: Literal["v2"], **options: Unpack[_StreamOptions]
    ) -> AsyncIterator[StreamPartV2]: ...

    def stream(
        self,
        thread_id: str | None,
        assistant_id: str,
        *,
        input: Input | None = None,
        command: Command | None = None,
        stream_mode: StreamMode | Sequence[StreamMode] = "values",
        stream_subgraphs: bool = False,
        stream_resumable: bool = False,
        metadata: Mapping[str, Any] | None = None,
        config: Config | None = None,
        context: Context | None = None,
        checkpoint: Checkpoint | None = None,
        checkpoint_id: str | None = None,
        checkpoint_during: bool | None = None,
        interrupt_before: All | Sequence[str] | None = None,
        interrupt_after: All | Sequence[str] | None = None,
        feedback_keys: Sequence[str] | None = None,
        on_disconnect: DisconnectMode | None = None,
        on_completion: OnCompletionBehavior | None = None,
        webhook: str | None = None,
        multitask_strategy: MultitaskStrategy | None = None,
        if_not_exists: IfNotExists | None = None,
        after_seconds: int | None = None,
        langsmith_tracing: LangSmithTracing | None = None,
        durability: Durability | None = None,
        strict_resume: bool | None = None,
        on_run_created: OnRunCreated = None,
        headers: Headers = None,
        params: Params = None,
        version: StreamVersion = "v1",
    ) -> AsyncIterator[StreamPart | StreamPartV2]:
        """Start a run when the first part is asked for, and yield its events. A failed run's last part is `error`.

        On a thread and with `stream_resumable=True`, a broken connection is resumed with no part lost or repeated.
        Otherwise it raises `StreamGapError`. `version="v2"` yields dicts with a `type`, in place of tuples.
        """
        request = self._start(locals(), "stream")
        require_choice("version", version, ("v1", "v2"))

        def announce(response: httpx.Response) -> None:
            run_named_by(response, on_run_created)

        cancels = on_disconnect == "cancel"
        parts = Parts(self, request, headers, params, replayed=stream_resumable, cancels=cancels, on_response=announce)
        return parts.read(as_v2 if version == "v2" else None)

    async def wait(
        self,
        thread_id: str | None,
        assistant_id: str,
        *,
        input: Input | None = None,
        command: Command | None = None,
        metadata: Mapping[str, Any] | None = None,
        config: Config | None = None,
        context: Context | None = None,
        checkpoint: Checkpoint | None = None,
        checkpoint_id: str | None = None,
        checkpoint_during: bool | None = None,
        interrupt_before: All | Sequence[str] | None = None,
        interrupt_after: All | Sequence[str] | None = None,
        on_disconnect: DisconnectMode | None = None,
        on_completion: OnCompletionBehavior | None = None,
        webhook: str | None = None,
        multitask_strategy: MultitaskStrategy | None = None,
        if_not_exists: IfNotExists | None = None,
        after_seconds: int | None = None,
        langsmith_tracing: LangSmithTracing | None = None,
        durability: Durability | None = None,
        strict_resume: bool | None = None,
        on_run_created: OnRunCreated = None,
        headers: Headers = None,
        params: Params = None,
        raise_error: bool = True,
    ) -> dict[str, Any] | builtins.list[dict[str, Any]]:
        """Start a run and give the state that it ends or pauses with. After a broken connection, the run is joined.

        A failed run raises `RunFailedError` or, with `raise_error=False`, gives `{"__error__": ...}`.
        """
        request = self._start(locals(), "wait")
        result, run = await run_result(self, request, headers, params, on_run_created)
        if raise_error:
            raise_if_failed(result, run)
        return result

    async def join(
        self,
        thread_id: str,
        run_id: str,
        *,
        cancel_on_disconnect: bool = False,
        headers: Headers = None,
        params: Params = None,
    ) -> dict[str, Any]:
        """Wait for a run to end, and give its thread's state. A failed run gives `{"__error__": ...}`."""
        path = route("threads", thread_id, "runs", run_id, "join")
        request = self._build("GET", path, headers, params, cancel_on_disconnect=cancel_on_disconnect or None)
        result, _ = await run_result(self, request, headers, params)
        return result

    def join_stream(
        self,
        thread_id: str,
        run_id: str,
        *,
        cancel_on_disconnect: bool = False,
        stream_mode: StreamMode | Sequence[StreamMode] | None = None,
        last_event_id: str | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> AsyncIterator[StreamPart]:
        """A run's events, from now or from after `last_event_id`, which is `"-1"` for all of a resumable run.

        `stream_mode` narrows the modes that the run was started with. A broken connection is handled as in `stream`.
        """
        modes = listed(stream_mode)
        request = self._build(
            "GET",
            route("threads", thread_id, "runs", run_id, "stream"),
            resuming(headers, last_event_id),
            params,
            cancel_on_disconnect=cancel_on_disconnect,
            stream_mode=dumps(modes).decode() if len(modes) > 1 else modes,  # of a repeated key, the server reads one
        )
        run = RunCreateMetadata(thread_id=thread_id, run_id=run_id)
        return Parts(self, request, headers, params, run=run, cancels=cancel_on_disconnect).read()

    async def get(self, thread_id: str, run_id: str, *, headers: Headers = None, params: Params = None) -> Run:
        """A run's record."""
        return await self._get(route("threads", thread_id, "runs", run_id), headers, params)

    async def list(
        self,
        thread_id: str,
        *,
        limit: int = 10,
        offset: int = 0,
        status: RunStatus | None = None,
        select: builtins.list[RunSelectField] | None = None,
        headers: Headers = None,
        params: Params = None,
    ) -> builtins.list[Run]:
        """One page of a thread's runs, newest first. The JavaScript server gives the oldest first."""
        query = without_empty(limit=limit, offset=offset, status=status, select=select)
        return await self._get(route("threads", thread_id, "runs"), headers, params, **query)

    def iter_list(
        self,
        thread_id: str,
        *,
        status: RunStatus | None = None,
        select: builtins.list[RunSelectField] | None = None,
        page_size: int = PAGE_SIZE,
        headers: Headers = None,
        params: Params = None,
    ) -> AsyncIterator[Run]:
        """Every run that `list` finds, fetched a page at a time."""
        fetch = partial(self.list, thread_id, status=status, select=select, headers=headers, params=params)
        limit_is_an_end = False  # the JavaScript server reads it as the index to stop at, so its second page is empty

        async def page(offset: int, _: object) -> builtins.list[Run]:
            nonlocal limit_is_an_end
            if not limit_is_an_end:
                runs = await fetch(offset=offset, limit=page_size)
                if runs or offset != page_size:
                    return runs
                limit_is_an_end = True
            return await fetch(offset=offset, limit=offset + page_size)

        return walk(page, page_size, lambda run: run.get("run_id"))

    async def cancel(
        self,
        thread_id: str,
        run_id: str,
        *,
        wait: bool = False,
        action: CancelAction = "interrupt",
        headers: Headers = None,
        params: Params = None,
    ) -> None:
        """Stop a run. `wait` returns only once it has stopped, and `"rollback"` also deletes what it wrote."""
        path = route("threads", thread_id, "runs", run_id, "cancel")
        query = {"wait": 1 if wait else None, "action": action}  # to the JavaScript server, "0" is true
        confirmed = await self._remove(self._build("POST", path, headers, params, **query))
        if wait and not confirmed:
            with suppress(NotFoundError):
                await self.join(thread_id, run_id, headers=headers, params=params)

    async def cancel_many(
        self,
        *,
        thread_id: str | None = None,
        run_ids: Sequence[str] | None = None,
        status: BulkCancelRunsStatus | None = None,
        action: CancelAction = "interrupt",
        headers: Headers = None,
        params: Params = None,
    ) -> None:
        """Stop the given runs of one thread, or every run on the server that has `status`."""
        body = without_empty(thread_id=thread_id, run_ids=listed(run_ids), status=status)
        request = self._build("POST", "/runs/cancel", headers, params, with_canonical_ids(body), action=action)
        if status:
            await self._http.call(request, idempotent=False)  # a repeat would stop runs that began in between
        else:
            await self._remove(request)

    async def delete(self, thread_id: str, run_id: str, *, headers: Headers = None, params: Params = None) -> None:
        """Delete a run's record."""
        await self._remove(self._build("DELETE", route("threads", thread_id, "runs", run_id), headers, params))

    def _start(self, arguments: Mapping[str, Any], *action: str) -> httpx.Request:
        thread = () if arguments["thread_id"] is None else ("threads", arguments["thread_id"])
        path = route(*thread, "runs", *action)
        return self._build(
            "POST", path, arguments["headers"], arguments["params"], with_canonical_ids(run_body(arguments))
        )
