"""A replay of a run's own stream lacks the protocol's `lifecycle` events, so subgraphs' starts and ends are inferred.

The server keeps only the stream modes that a run was started with, and the run routes refuse that one.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from langgraph_client._core.codec import as_dict
from langgraph_client._core.events import (
    Event,
    InterruptRaised,
    Lifecycle,
    Namespace,
    State,
    ToolFailed,
    ToolFinished,
    ToolStarted,
)
from langgraph_client._core.states import messages_in, same_state
from langgraph_client._core.wire.stamps import Stamps


class SubgraphTracker:
    def __init__(self, stamps: Stamps) -> None:
        self._stamps = stamps
        self._states: dict[Namespace, Any] = {}
        self._started: set[Namespace] = {()}
        self._open: dict[Namespace, str | None] = {}  # with the tool call that spawned each
        self._calls: dict[str, ToolStarted] = {}  # those that are running, and have spawned nothing yet
        self._failures: dict[str | None, str] = {}  # by call id
        self._asked_in: set[Namespace] = set()

    def before(self, event: Event) -> Iterator[Lifecycle]:
        """The events that the server would have sent ahead of this one."""
        namespace = event.namespace
        if isinstance(event, Lifecycle):
            self._note(event)
            return
        # A subgraph's first state comes before its start.
        if namespace in self._states and namespace not in self._started and ":" in namespace[-1]:
            yield self._note(self._start(namespace))
        if isinstance(event, State):
            yield from self._end_children(namespace, event.data.view())
        elif isinstance(event, ToolStarted):
            self._calls[event.call_id] = event
        elif isinstance(event, ToolFinished | ToolFailed):
            self._calls.pop(event.call_id, None)
        elif isinstance(event, InterruptRaised):
            self._asked_in.add(namespace)
        if isinstance(event, ToolFailed):
            self._failures[event.call_id] = event.reason

    def _start(self, namespace: Namespace) -> Lifecycle:
        """A subgraph's start. Of several running calls, its own has the subgraph's first message as an argument."""
        node, _, task_id = namespace[-1].partition(":")
        calls = [call for call in self._calls.values() if call.namespace in (namespace[:-1], namespace)]
        prompts = [message.get("content") for _, _, message in messages_in(self._states[namespace])]
        if len(calls) > 1:
            calls = [call for call in calls if any(value in prompts for value in as_dict(call.input).values())]
        call_id = calls[0].call_id if calls else None
        return Lifecycle(*self._stamps.head(namespace), "started", None, node, task_id, call_id)

    def _end_children(self, parent: Namespace, state: Any) -> Iterator[Lifecycle]:
        """A new state ends a step. A pause ends only the children that asked, and a worker's retry ends none."""
        is_new = parent in self._states and not same_state(self._states[parent], state)
        self._states[parent] = state
        for child, call_id in list(self._open.items()):
            if child[:-1] == parent and {child, parent} <= self._asked_in:
                yield self._note(Lifecycle(*self._stamps.head(child), "interrupted"))
            elif child[:-1] == parent and is_new and not self._asked_in:
                reason = self._failures.get(call_id)
                yield self._note(Lifecycle(*self._stamps.head(child), "failed" if reason else "completed", reason))

    def _note(self, event: Lifecycle) -> Lifecycle:
        if event.status == "started":
            self._started.add(event.namespace)
            self._open[event.namespace] = event.tool_call_id
            self._calls.pop(str(event.tool_call_id), None)
        else:
            self._open.pop(event.namespace, None)
        return event
