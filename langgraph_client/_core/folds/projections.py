"""Folds a run's events, once each, into append-only lists. Nothing here waits for a reader."""

from __future__ import annotations

from functools import reduce
from itertools import pairwise
from typing import Any

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import Namespace, Stored
from langgraph_client._core.folds.message import add_usage
from langgraph_client._core.folds.message_fold import MessageFold
from langgraph_client._core.folds.part_fold import PartFold
from langgraph_client._core.folds.scopes import Scopes, SubgraphStatus
from langgraph_client._core.folds.tool_fold import ToolFold
from langgraph_client._core.options import exceeded
from langgraph_client._core.states import by_node, messages_in
from langgraph_client.errors import LangGraphError, RunFailedError, StreamClosedError


class Projections:
    def __init__(self, max_bytes: int, paused_at: dict[Namespace, Any] | None = None) -> None:
        """`paused_at` has each scope's state at the pause. Their messages are not this run's."""
        self.events: list[Stored] = []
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

    def turn_to(self, run_id: str) -> list[Stored]:
        """The events from here on are this server run's. Gives those that it has had so far."""
        self._turns.append((run_id, len(self.events)))
        spans = (slice(start, end) for (owner, start), (_, end) in pairwise(self._turns) if owner == run_id)
        return [event for span in spans for event in self.events[span]]

    def take(self, event: Json, raw: bytes | str) -> None:
        self._bytes += len(raw)
        if self._bytes > self._max_bytes:
            raise exceeded("max_buffer_bytes", self._max_bytes)
        method, params = event["method"], event["params"]
        namespace, data = tuple(params.get("namespace") or ()), params.get("data")
        if method == "messages" and isinstance(data, dict):
            self.events.append(raw)
            self.messages.take(namespace, params, data, raw)
            return
        self.events.append(event)
        if method == "tools":
            self.tools.take(namespace, as_dict(data))
        elif method == "lifecycle":
            self.take_lifecycle(namespace, as_dict(data))
        elif method == "input.requested":
            self._pausing = True
        elif method in ("values", "custom", "updates", "tasks", "checkpoints"):
            if method == "values":
                self.scopes[namespace].states.append(data)
            elif method == "updates":
                data = by_node(data)
                self.messages.take_update(as_dict(data))
            self.scopes.publish(method, namespace, data)

    def harvest(self, channel: str, namespace: Namespace, state: Any) -> None:
        """Let the fold of `messages` or `tools` see a state."""
        fold = self.messages if channel == "messages" else self.tools
        # A state ends a step, except that each interrupt brings one while the other nodes are still running.
        fold.take_state(namespace, state, step_is_over=not self._pausing)

    def take_lifecycle(self, namespace: Namespace, data: Json) -> None:
        """Safe to repeat. A child that is `interrupted` is left open, since the run may yet be carried on."""
        status = data.get("event")
        if not namespace:
            return
        if status == "started":
            self.scopes.announce(namespace, data)
        elif status == "failed":
            failure = str(data.get("error") or "the server gave no reason")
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
