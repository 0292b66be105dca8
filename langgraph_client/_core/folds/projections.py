"""Folds a run's events, once each, into append-only lists. Nothing here waits for a reader."""

from __future__ import annotations

from functools import reduce
from itertools import pairwise
from typing import Any

from langgraph_client._core.codec import as_dict
from langgraph_client._core.events import (
    Event,
    InterruptRaised,
    Lifecycle,
    MessageEvent,
    Namespace,
    Payload,
    State,
    ToolEvent,
    Unknown,
    Update,
)
from langgraph_client._core.folds.message import add_usage
from langgraph_client._core.folds.message_fold import MessageFold
from langgraph_client._core.folds.part_fold import PartFold
from langgraph_client._core.folds.scopes import Scopes, SubgraphStatus
from langgraph_client._core.folds.tool_fold import ToolFold
from langgraph_client._core.options import exceeded
from langgraph_client._core.states import by_node, messages_in
from langgraph_client._core.wire.rendering import rendered
from langgraph_client.errors import LangGraphError, RunFailedError, StreamClosedError


class Projections:
    def __init__(self, max_bytes: int, paused_at: dict[Namespace, Any] | None = None) -> None:
        """`paused_at` has each scope's state at the pause. Their messages are not this run's."""
        self.events: list[Event] = []
        self.scopes = Scopes()
        earlier = [key for state in (paused_at or {}).values() for key, _, _ in messages_in(state)]
        self.messages = MessageFold(self.scopes, earlier)
        self.tools = ToolFold(self.scopes, paused_at or {})
        self.parts = PartFold(self.scopes.journal)
        self._max_bytes = max_bytes
        self._bytes = 0
        self._pausing = False
        self._turns: list[tuple[str, int]] = []  # each server run that has been read into `events`, and from where

    @property
    def usage(self) -> Any:
        return reduce(add_usage, (message.usage for message in self.messages.records), None)

    @property
    def last_seq(self) -> int:
        seq = rendered(self.events[-1]).get("seq") if self.events else 0
        return seq if isinstance(seq, int) else 0

    def turn_to(self, run_id: str) -> list[Event]:
        """The events from here on are this server run's. Gives those that it has had so far."""
        self._turns.append((run_id, len(self.events)))
        spans = (slice(start, end) for (owner, start), (_, end) in pairwise(self._turns) if owner == run_id)
        return [event for span in spans for event in self.events[span]]

    def take(self, event: Event) -> None:
        self._bytes += event.size
        if self._bytes > self._max_bytes:
            raise exceeded("max_buffer_bytes", self._max_bytes)
        self.events.append(event)
        if isinstance(event, MessageEvent):
            self.messages.take(event)
        elif isinstance(event, ToolEvent):
            self.tools.take(event)
        elif isinstance(event, Lifecycle):
            self.take_lifecycle(event)
        elif isinstance(event, InterruptRaised):
            self._pausing = True
        elif isinstance(event, Payload) and not isinstance(event, Unknown):
            data = event.data
            if isinstance(event, State):
                self.scopes[event.namespace].states.append(data)
            elif isinstance(event, Update):
                data = data.finished_by(by_node)
                self.messages.take_update(as_dict(by_node(data.view())))
            self.scopes.publish(event.channel, event.namespace, data)

    def harvest(self, channel: str, namespace: Namespace, state: Any) -> None:
        """Let the fold of `messages` or `tools` see a state."""
        fold = self.messages if channel == "messages" else self.tools
        # A state ends a step, except that each interrupt brings one while the other nodes are still running.
        fold.take_state(namespace, state, step_is_over=not self._pausing)

    def take_lifecycle(self, event: Lifecycle) -> None:
        """Safe to repeat. A child that is `interrupted` is left open, since the run may yet be carried on."""
        namespace, status = event.namespace, event.status
        if not namespace:
            return
        if status == "started":
            self.scopes.announce(namespace, event)
        elif status == "failed":
            failure = event.error or "the server gave no reason"
            self.seal("failed", RunFailedError(f"Subgraph {namespace[-1]!r} failed: {failure}"), namespace, failure)
        elif status == "completed" and not (self.messages.is_busy(namespace) or self.tools.is_busy(namespace)):
            self.seal("completed", None, namespace)  # the server also says this of children that a cancel cut short

    def pause(self) -> None:
        """One server run is over, and another carries this run on."""
        self.messages.end((), "abandoned", None)
        self._pausing = False

    def seal(
        self, status: SubgraphStatus, error: LangGraphError | None, under: Namespace = (), failure: str | None = None
    ) -> None:
        """End a scope, and everything still open in it."""
        failed = error is not None and not isinstance(error, StreamClosedError)
        self.messages.end(under, "failed" if failed else "abandoned", error)
        self.tools.end(under, None if isinstance(error, RunFailedError) else error)
        for scope in sorted(self.scopes.under(under), key=lambda scope: -len(scope.namespace)):
            if scope.status == "started":
                scope.status, scope.failure = status, failure or (str(error) if failed else None)
                self.scopes.journal.append(("subgraph_end", scope))
            if not scope.sealed:
                scope.error, scope.sealed = error, True

    def unseal(self) -> None:
        """A replay with more channels is coming."""
        self._pausing = False
        for scope in self.scopes.under(()):
            scope.sealed = False
