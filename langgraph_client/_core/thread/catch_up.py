"""Compares what was read of a run with what the server stored, and mends the difference.

The stored state is the truth, and the stream is a preview of it. This one procedure serves events that have expired, a
hole in the stream, a late join, a worker's retry, and a channel that was left out. It feeds the run's checkpoints to
the same folds as streamed states, and the folds add whatever they have not seen. So it is safe to repeat.
"""

from __future__ import annotations

import json
from contextlib import suppress
from itertools import count
from typing import Any

from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.events import UNSTAMPED, Lifecycle, Namespace
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.snapshots import Snapshot, SnapshotParser
from langgraph_client._core.states import (
    RUNS_TOOLS,
    as_on_thread_protocol,
    conversation_in,
    is_prefix,
    is_same,
    messages_in,
)
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure
from langgraph_client._core.thread.endings import learn_output_keys, matches_stored, output_keys_of, visible
from langgraph_client._core.thread.run import RunState, ServerRun
from langgraph_client._core.thread.server.history import RunHistory, Step, Walk
from langgraph_client._core.thread.steps import StepFeed
from langgraph_client.errors import APIError, APIStatusError, ProtocolError


def catch_up(ctx: Context, run: RunState, server_run: ServerRun) -> Procedure[None]:
    """Rebuild what the stream has not brought, and whatever an earlier catch-up skipped that a reader now wants."""
    overdue = run.take_overdue()
    earlier = run.server_runs[: run.server_runs.index(server_run)] if overdue else []
    for each in (*earlier, server_run):
        each.intake.hold()
        yield from _CatchUp(ctx, run, each, redoes_subgraphs="subgraphs" in overdue).rebuild()
        each.intake.resume()


def reconcile(ctx: Context, run: RunState, server_run: ServerRun) -> Procedure[None]:
    """Compare and mend, at a server run's end. The state is fetched by then, so a healthy run pays no request."""
    intake = server_run.intake
    messages = run.projections.messages
    if intake.doubtful_start is not None:
        yield from _CatchUp(ctx, run, server_run).check_start()
    was_silent = server_run.is_own and "values" in intake.channels and not (intake.has_begun or intake.is_holding)
    if was_silent and server_run.has_succeeded:
        intake.lose_events()  # it streamed at least its first state
    # A pause lets the other nodes of its step finish, so a message that is still open may have lost its end.
    is_cut = server_run.outcome and server_run.outcome.status == "interrupted" and messages.is_busy(())
    if intake.is_holding or is_cut or not (yield from matches_stored(ctx, run, server_run)):
        intake.hold()
    elif not intake.has_streamed_state and server_run.stored:
        _CatchUp(ctx, run, server_run).take_ends()
    _note_left_out(run, server_run)
    while intake.is_holding:
        yield from catch_up(ctx, run, server_run)
    if server_run.stored:
        messages.take_stored(server_run.stored.get("values"))
    if server_run.stored and "tasks" not in intake.channels:
        _end_finished_subgraphs(run, server_run)
    if is_cut:
        messages.withdraw_unfinished(())
    if server_run.on_protocol and as_dict(server_run.state_view).keys() - {ctx.options.messages_key}:
        server_run.show_only((yield from output_keys_of(ctx, run, server_run)))  # that wire streams private keys too


def _note_left_out(run: RunState, server_run: ServerRun) -> None:
    """Note what is to be rebuilt if a reader asks, because the run's channels did not carry it."""
    intake = server_run.intake
    has_read_writes = "updates" in intake.channels and "values" not in intake.channels
    may_resume_subgraph = not intake.follows_user and len(run.projections.scopes.under(())) > 1
    if not intake.has_streamed_state and (may_resume_subgraph or not has_read_writes):
        run.skip("subgraphs")  # their messages that no model streamed, and the calls that no update showed
    if "tools" not in intake.channels and as_dict(server_run.stored).get("tasks"):
        run.skip("tools")  # the calls that have no result yet


def _end_finished_subgraphs(run: RunState, server_run: ServerRun) -> None:
    """With no tasks in the stream, only the stored ones show which subgraphs a pause or a failure has cut short."""
    if server_run.outcome and server_run.outcome.status in ("interrupted", "failed"):
        tasks = dicts_in(as_dict(server_run.stored).get("tasks"))
        unfinished = {task.get("id") for task in tasks if not task.get("result")}
        for scope in run.projections.scopes.under(()):
            if len(scope.namespace) == 1 and scope.task_id and scope.task_id not in unfinished:
                run.projections.subgraphs.take(Lifecycle(UNSTAMPED, 0, scope.namespace, "completed"))


class _CatchUp:
    def __init__(self, ctx: Context, run: RunState, server_run: ServerRun, *, redoes_subgraphs: bool = False) -> None:
        self._ctx = ctx
        self._run = run
        self._server_run = server_run
        self._intake = server_run.intake
        self._projections = run.projections
        self._key = ctx.options.messages_key
        self._wants_values = "values" in run.wanted
        self._wants_all = bool(run.wanted & {"values", "subgraphs"})
        self._lacks_calls = "tools" in run.wanted - server_run.intake.channels
        self._redoes_subgraphs = redoes_subgraphs
        self._is_final = server_run.outcome is not None
        self._steps = StepFeed(server_run, wants_values=self._wants_values)
        self._parser = SnapshotParser()

    def rebuild(self) -> Procedure[None]:
        try:
            yield from self._rebuild_graph((), None)
        except (APIStatusError, ProtocolError) as error:
            if error.retryable and getattr(error, "status_code", None) != 500:
                raise
            logger.info("run %s: its checkpoints cannot be read (%s)", self._server_run.id, type(error).__name__)
            state = self._server_run.stored if self._is_final else (yield from self._ctx.api.state())
            if state:
                list(self._steps.take((), Walk([self._step_of(state)], has_start=False)))
        if not self._wants_values:
            self._run.skip("values")

    def check_start(self) -> Procedure[None]:
        """Someone else's run may have lost its first state, and the replies between that and the one that came."""
        history = RunHistory(self._ctx.api, self._server_run.id, (), lambda values: self._keep((), values))
        came = self._intake.doubtful_start
        before = self._server_run.state_before
        took_no_step = self._server_run.stored and not history.is_own(self._server_run.stored)
        if took_no_step or (before is not None and not is_prefix(before, came, self._key)):
            return
        with suppress(APIError):
            first = yield from history.first_step()
            if first and first.values and is_prefix(first.values.view(), came, self._key):
                start = len(conversation_in(first.values.view(), self._key) or [])
                self._projections.take_missed(came, start)

    def take_ends(self) -> None:
        StepFeed(self._server_run, wants_values=False).take_ends(self._step_of(as_dict(self._server_run.stored)))
        self._run.skip("values")

    def _rebuild_graph(self, namespace: Namespace, task: Json | None) -> Procedure[bool]:
        """Rebuild one graph, and say whether the run has checkpoints there. `task` is the one that runs it."""
        history = RunHistory(
            self._ctx.api, self._server_run.id, namespace, lambda values: self._keep(namespace, values)
        )
        stored = None if namespace else self._server_run.stored
        if stored and history.is_own(stored) and not stored.get("tasks"):
            last: Json | None = stored
        else:
            last = yield from history.last_checkpoint(is_replaced=self._is_final and not self._server_run.stored)
        if last is None or (namespace and not history.is_own(last)):
            return False
        own_name = as_dict(last.get("checkpoint")).get("checkpoint_ns")
        if namespace and own_name and ":" not in own_name.rpartition("|")[2] and not namespace[-1].isdigit():
            namespace = tuple(own_name.split("|"))  # a subgraph with its own checkpointer streams under that name
        if not namespace:
            yield from learn_output_keys(self._ctx, self._run, self._server_run, last.get("values"))
        walk = yield from self._walk(history, namespace, last)
        if stored and stored is not last:
            walk.steps.append(self._step_of(stored))  # a pause or a failure shows the writes of the tasks that finished
        if task is not None:
            self._start_subgraph(namespace, task, walk.steps[-1].metadata)
        last_tasks = [child.get("id") for child in walk.steps[-1].tasks]  # the stored state may repeat the last step
        for step in self._steps.take(namespace, walk):
            for child in step.tasks:
                yield from self._rebuild_subgraphs(namespace, child, is_over=child.get("id") not in last_tasks)
        return True

    def _walk(self, history: RunHistory, namespace: Namespace, last: Json) -> Procedure[Walk]:
        read = self._intake.last_states.get(namespace)
        if read and self._steps.is_unlisted(namespace):
            read = self._projections.scopes[namespace].last_listed
        stop = None if self._redoes_subgraphs else read

        def is_read(step: Step) -> bool:
            return bool(stop and step.values and is_same(stop.view(), step.values.view()))

        with_values = self._wants_values or stop is not None
        walk = yield from history.walk(last, is_read, with_values=with_values, is_bounded=not self._wants_all)
        if walk.has_skipped:
            self._run.skip("subgraphs")
        if not walk.has_start and namespace not in self._intake.last_states:
            with suppress(APIError):
                if first := (yield from history.first_step()):
                    return Walk([first, *walk.steps], has_skipped=walk.has_skipped)
        return walk

    def _rebuild_subgraphs(self, parent: Namespace, task: Json, *, is_over: bool) -> Procedure[None]:
        """A checkpoint names the subgraph that a node is, but not those that a tool invokes, so these are tried."""
        named = as_dict(task.get("checkpoint")).get("checkpoint_ns")
        path = tuple(named.split("|")) if named else (*parent, f"{task.get('name')}:{task.get('id')}")
        may_have_one = named or task.get("state") or RUNS_TOOLS.fullmatch(str(task.get("name")))
        is_wanted = self._projections.gap or self._wants_all or (self._lacks_calls and not is_over)
        is_wanted = is_wanted or bool(task.get("interrupts"))  # only its checkpoints show what preceded its pause
        if not (may_have_one and is_wanted and self._needs_rebuilding(path)):
            return
        for number in count():  # a task's further subgraphs have a counter in their namespace
            if not (yield from self._rebuild_graph((*path, str(number)) if number else path, task)):
                break
        if number and task.get("error") and not task.get("interrupts") and "CancelledError" not in str(task["error"]):
            self._projections.subgraphs.take(Lifecycle(UNSTAMPED, 0, path, "failed", str(task["error"])))
        elif number and (is_over or task.get("result")):
            self._projections.subgraphs.take(Lifecycle(UNSTAMPED, 0, path, "completed"))

    def _needs_rebuilding(self, path: Namespace) -> bool:
        """A subgraph that was read to its end, with its states, needs no rebuilding."""
        scopes = self._projections.scopes.under(path)
        if not scopes or scopes[0].status == "started" or not scopes[0].states:
            return True
        return self._redoes_subgraphs or (self._wants_values and any(scope.unlisted() for scope in scopes))

    def _start_subgraph(self, namespace: Namespace, task: Json, metadata: Json) -> None:
        scope = self._projections.scopes[namespace]
        if scope.is_announced:
            return
        name = metadata.get("lc_agent_name") or task.get("name")
        is_tools = RUNS_TOOLS.fullmatch(str(task.get("name")))
        results = [message.get("tool_call_id") for _, _, message in messages_in(task.get("result"))]
        call_id = (metadata.get("lc_tool_call_id") or (len(results) == 1 and results[0]) or None) if is_tools else None
        self._projections.subgraphs.take(
            Lifecycle(UNSTAMPED, 0, namespace, "started", None, name, task.get("id"), call_id)
        )
        if self._projections.gap:
            scope.timeline.append(("gap", scope.namespace, self._projections.gap))

    def _step_of(self, state: Json) -> Step:
        return Step(self._keep((), state.get("values")), dicts_in(state.get("tasks")), as_dict(state.get("metadata")))

    def _keep(self, namespace: Namespace, values: Any) -> Snapshot:
        if not namespace:
            values = visible(self._ctx, self._run, self._server_run, values)
        snapshot, size = self._parser.parse(
            json.dumps(as_on_thread_protocol(values) if self._server_run.on_protocol else values)
        )
        self._projections.count(size)
        return snapshot
