"""Feeds one graph's checkpoints to the folds, from the first that is newer than what the stream has brought."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.events import UNSTAMPED, Namespace, ToolStarted
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.states import (
    RUNS_TOOLS,
    conversation_in,
    is_prefix,
    is_same,
    keyed_messages,
    kind_of,
    messages_in,
)
from langgraph_client._core.thread.run import ServerRun
from langgraph_client._core.thread.server.history import Step, Walk
from langgraph_client._core.wire.runs.tasks import EDITS_KEY


class StepFeed:
    """`wants_values`: readers of `values` are to get each state, and not only the other folds."""

    def __init__(self, server_run: ServerRun, *, wants_values: bool) -> None:
        self._server_run = server_run
        self._intake = server_run.intake
        self._projections = server_run.intake.projections
        self._key = self._projections.messages_key
        self._wants_values = wants_values
        self._is_final = server_run.outcome is not None

    def take_ends(self, last: Step) -> None:
        """Take the first and last state of a run that streamed none, and whose replies were all read."""
        values = as_dict(self._server_run.stored).get("values")
        is_unchanged = self._server_run.state_before is None and last.metadata.get("run_id") != self._server_run.id
        before = values if is_unchanged else self._guess_first_state(values)
        if () not in self._intake.last_states:
            self._projections.harvest((), before or {}, is_live=False)
        self._advance((), last, before)

    def take(self, namespace: Namespace, walk: Walk) -> Iterator[Step]:
        """Feed each unread step to the folds. Gives every step in turn, so that its subgraphs come in their place."""
        read = self._intake.last_states.get(namespace)
        before = read.view() if read else None
        views = self._views_of(walk.steps, before)
        known = self._count_read(views, before, walk) if read else 0
        is_ahead = self._is_final and not namespace and is_prefix(views[-1], before, self._key)
        if is_ahead and self._is_ahead_by_writes(before, views[-1], walk.steps[-1]):
            known = len(views)
        if read and self.is_unlisted(namespace):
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
        if self._server_run.has_succeeded and step.metadata.get("run_id") and len(more) > len(written):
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

    def is_unlisted(self, namespace: Namespace) -> bool:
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
