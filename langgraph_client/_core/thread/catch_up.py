"""Compares what was read of a run with what the server stored, and mends the difference.

The stored state is the truth, and the stream is a preview of it. This one procedure serves events that have expired, a
hole in the stream, a late join, a worker's retry, and a channel that was left out. It feeds the run's checkpoints to
the same folds as streamed states, and the folds add whatever they have not seen. So it is safe to repeat.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, pairwise
from typing import Any

from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.events import UNSTAMPED, Lifecycle, Namespace, ToolStarted
from langgraph_client._core.outcome import author_of
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.snapshots import Snapshot, SnapshotParser
from langgraph_client._core.states import (
    RUNS_TOOLS,
    as_on_thread_protocol,
    conversation_in,
    is_prefix,
    is_same,
    keyed_messages,
    kind_of,
    messages_in,
)
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure
from langgraph_client._core.thread.endings import learn_output_keys, matches_stored, output_keys_of, visible
from langgraph_client._core.thread.run import RunState, ServerRun
from langgraph_client._core.thread.server.history import RunHistory, Step, Walk
from langgraph_client._core.wire.runs.tasks import EDITS_KEY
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
    if intake.doubtful_start is not None:
        yield from _CatchUp(ctx, run, server_run).check_start()
    has_worked = server_run.outcome and server_run.outcome.status in ("completed", "interrupted")
    if has_worked and server_run.is_own and "values" in intake.channels and not (intake.has_begun or intake.is_holding):
        intake.lose_events()  # it streamed at least its first state
    if intake.is_holding or not (yield from matches_stored(ctx, run, server_run)):
        intake.hold()
    elif not intake.has_streamed_state and server_run.stored:
        _CatchUp(ctx, run, server_run).take_ends()
    has_read_writes = "updates" in intake.channels and "values" not in intake.channels
    may_resume_subgraph = not intake.follows_user and len(run.projections.scopes.under(())) > 1
    if not intake.has_streamed_state and (may_resume_subgraph or not has_read_writes):
        run.skip("subgraphs")  # their messages that no model streamed, and the calls that no update showed
    if "tools" not in intake.channels and as_dict(server_run.stored).get("tasks"):
        run.skip("tools")  # the calls that have no result yet
    while intake.is_holding:
        yield from catch_up(ctx, run, server_run)
    if server_run.stored:
        run.projections.messages.take_stored(server_run.stored.get("values"))
    if server_run.stored and "tasks" not in intake.channels:
        _end_finished_subgraphs(run, server_run)
    if server_run.on_protocol and as_dict(server_run.state_view).keys() - {ctx.options.messages_key}:
        server_run.show_only((yield from output_keys_of(ctx, run, server_run)))  # that wire streams private keys too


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
                list(self._take_steps((), Walk([self._step_of(state)], has_start=False)))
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
        """Take the first and last state of a run that streamed none, and whose replies were all read."""
        self._wants_values = False
        stored = as_dict(self._server_run.stored)
        values = stored.get("values")
        is_unchanged = self._server_run.state_before is None and author_of(stored) != self._server_run.id
        before = values if is_unchanged else self._guess_first_state(values)
        if () not in self._intake.last_states:
            self._projections.harvest((), before or {}, is_live=False)
        self._advance((), self._step_of(stored), before)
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
        for step in self._take_steps(namespace, walk):
            for child in step.tasks:
                yield from self._rebuild_subgraphs(namespace, child, is_over=child.get("id") not in last_tasks)
        return True

    def _walk(self, history: RunHistory, namespace: Namespace, last: Json) -> Procedure[Walk]:
        read = self._intake.last_states.get(namespace)
        if read and self._is_unlisted(namespace):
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

    def _take_steps(self, namespace: Namespace, walk: Walk) -> Iterator[Step]:
        """Feed each unread step to the folds. Gives every step in turn, so that its subgraphs come in their place."""
        read = self._intake.last_states.get(namespace)
        before = read.view() if read else None
        views = self._views_of(walk.steps, before)
        known = self._count_read(views, before, walk) if read else 0
        is_ahead = self._is_final and not namespace and is_prefix(views[-1], before, self._key)
        if is_ahead and self._is_ahead_by_writes(before, views[-1], walk.steps[-1]):
            known = len(views)
        if read and self._is_unlisted(namespace):
            self._list_earlier(namespace, walk.steps[:known], read)
        if not (read or walk.has_start):
            before = self._guess_first_state(views[-1])
            self._projections.harvest(namespace, before, is_live=False)
        is_unnoticed = self._intake.has_streamed_state and self._is_final and not self._projections.gap
        # A last state that differs outside its conversation shows no loss: a node may have changed a value in place.
        says_the_same = is_same(conversation_in(before, self._key), conversation_in(views[-1], self._key))
        is_only_last = read is not None and known == len(views) - 1
        is_whole = known == len(views) or (is_only_last and says_the_same and not self._intake.is_mid_step)
        if is_unnoticed and not (is_whole or namespace):
            self._projections.mark_gap()
        for index, (step, view) in enumerate(zip(walk.steps, views, strict=True)):
            if index >= known and (step.values is None or view != before):
                self._advance(namespace, step, before, view, is_next=is_only_last and walk.has_start)
                before = view
            if index >= known or is_same(before, view):
                self._start_calls(namespace, step, view, is_last=step is walk.steps[-1])
            yield step

    def _is_ahead_by_writes(self, read: Any, last: Any, step: Step) -> bool:
        """Whether `read`, which has more messages than the run's last checkpoint, owes them to that step's tasks.

        If not, a thread's connection has lost this run's end and the next one's start, and they are the next run's.
        """
        written = [key for task in step.tasks for key, _, _ in messages_in(task.get("result"))]
        more = (conversation_in(read, self._key) or [])[len(conversation_in(last, self._key) or []) :]
        outcome = self._server_run.outcome
        has_worked = outcome and outcome.status in ("completed", "interrupted") and step.metadata.get("run_id")
        if has_worked and len(more) > len(written):
            self._projections.messages.disown({key for key, _, _ in keyed_messages(more)}.difference(written))
        return len(more) <= len(written)

    def _count_read(self, views: list[Any], read: Any, walk: Walk) -> int:
        """How many steps come before the first that is newer than `read`."""
        are_read = (is_same(read, view) or is_prefix(view, read, self._key) for view in views)
        known = max((number for number, is_read in enumerate(are_read, 1) if is_read), default=0)
        if not known and walk.has_start and walk.steps[0].values:
            known = len(views)  # the stream is ahead of the checkpoints, or the two spell a value differently
        if self._is_final and not is_same(conversation_in(read, self._key), conversation_in(views[-1], self._key)):
            known = min(known, len(views) - 1)
        if self._is_final and self._projections.messages.disagrees_with(views[-1]):
            known = min(known, len(views) - 1)
        return known

    def _advance(
        self, namespace: Namespace, step: Step, before: Any, view: Any = None, *, is_next: bool = False
    ) -> None:
        """Feed one step to the folds. After skipped steps, go a reply at a time, to keep calls and replies in order.

        `is_next`: no step lies between this one and the last that was read.
        """
        view = step.values.view() if step.values else view
        items = conversation_in(view, self._key) or []
        if isinstance(view, dict) and before is not None and is_prefix(before, view, self._key):
            start = len(conversation_in(before, self._key) or [])
            replies = [place for place in range(start, len(items)) if kind_of(items[place]) == "ai"]
            for _, end in pairwise(replies):
                self._projections.harvest(namespace, {self._key: items[:end]}, is_live=False)
        if step.values:
            self._intake.take_rebuilt(namespace, step.values, may_list=self._wants_values or is_next)
        else:
            self._projections.harvest(namespace, view, is_live=False)

    def _views_of(self, steps: list[Step], before: Any) -> list[Any]:
        """Each step's state. One that was not downloaded is the last conversation, as far as tasks had written it."""
        last = steps[-1].values
        items = conversation_in(last and last.view(), self._key) or []
        ends = {key: end for end, item in enumerate(items, 1) for key, _, _ in keyed_messages([item])}
        views: list[Any] = []
        written = [before]
        end = 0
        for step in steps:
            if step.values:
                views.append(step.values.view())
                written = [views[-1]]
            else:
                end = max([end, *(ends.get(key, 0) for state in written for key, _, _ in messages_in(state))])
                views.append({self._key: items[:end]})
                written = []
            written += [task.get("result") for task in step.tasks]
        return views

    def _guess_first_state(self, last: Any) -> Any:
        """With no checkpoint to go by, a run's own messages are those after the user's message that started it."""
        before = self._server_run.state_before
        items = conversation_in(last, self._key) or []
        ends = [end for end, item in enumerate(items, 1) if kind_of(item) == "human"]
        if before is None:  # a node may add a user's message too, but not before a reply that this run streamed
            streamed = {record.id for record in self._projections.messages.records if record.is_streamed}
            own = next((place for place, item in enumerate(items) if as_dict(item).get("id") in streamed), len(items))
            return {self._key: items[: max((end for end in ends if end <= own), default=0)]}
        if not (self._intake.follows_user and is_prefix(before, last, self._key)):
            return before
        start = len(conversation_in(before, self._key) or [])
        return {self._key: items[: next((end for end in ends if end > start), start)]}

    def _is_unlisted(self, namespace: Namespace) -> bool:
        """Whether readers of `values` are owed states that the other folds have had."""
        read = self._intake.last_states.get(namespace)
        return self._wants_values and any(state is read for state in self._projections.scopes[namespace].unlisted())

    def _list_earlier(self, namespace: Namespace, steps: list[Step], read: Snapshot) -> None:
        scope = self._projections.scopes[namespace]
        for state in (*(step.values for step in steps if step.values), read):
            is_repeat = scope.last_listed is not None and is_same(scope.last_listed.view(), state.view())
            self._projections.scopes.list_state(namespace, state, is_repeat=is_repeat)

    def _start_calls(self, namespace: Namespace, step: Step, view: Any, *, is_last: bool) -> None:
        """A task that runs tools has begun the open calls of the last reply, unless a breakpoint came before it."""
        tasks = [task for task in step.tasks if RUNS_TOOLS.fullmatch(str(task.get("name")))]
        outcome = self._server_run.outcome
        if is_last and outcome and outcome.status == "interrupted":
            tasks = [task for task in tasks if task.get("interrupts") or task.get("result")]
        calls: dict[object, Json] = {}
        for _, kind, message in messages_in(view) if tasks else ():
            if kind == "ai":
                calls = {call.get("id"): call for call in dicts_in(message.get("tool_calls"))}
            calls.pop(message.get("tool_call_id"), None)
        for call_id, call in calls.items():
            run = as_dict(as_dict(as_dict(view).get(EDITS_KEY)).get(str(call_id))) or call
            start = ToolStarted(UNSTAMPED, 0, namespace, str(call_id), str(run.get("name") or ""), run.get("args"))
            self._projections.tools.take_rebuilt_start(start, self._projections.gap)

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
