"""When each subgraph starts, and how it ends."""

from __future__ import annotations

from collections.abc import Callable

from langgraph_client._core.events import Lifecycle, Namespace, State, is_within
from langgraph_client._core.folds.message_fold import MessageFold
from langgraph_client._core.folds.scopes import Scopes, SubgraphStatus, path_of
from langgraph_client._core.folds.tool_fold import ToolFold
from langgraph_client._core.states import same_state
from langgraph_client.errors import RunFailedError, StreamClosedError


class SubgraphFold:
    def __init__(self, scopes: Scopes, messages: MessageFold, tools: ToolFold) -> None:
        self._scopes = scopes
        self._messages = messages
        self._tools = tools
        # A failure counts once its parent has gone on. Until then a retry may run the same subgraph again.
        self._failing: dict[Namespace, str] = {}
        self._retried: set[Namespace] = set()
        # No wire marks the ends of a subgraph with a checkpointer of its own, whose namespace names no task.
        self._unmarked: set[Namespace] = set()
        # Said to have completed while a call was running. That of a handoff has its result in the parent's state.
        self._leaving: set[Namespace] = set()

    def take(self, event: Lifecycle) -> None:
        """Safe to repeat. A child that is `interrupted` is left open, since the run may yet be carried on."""
        namespace = event.namespace
        if not namespace:
            return
        if event.status == "started":
            self._scopes.announce(namespace, event)
        elif event.status == "failed":
            self._failing[namespace] = event.error or "the server gave no reason"
        elif event.status == "completed":
            if namespace in self._retried:
                self._failing.pop(namespace, None)  # a replay has repeated the first attempt's
            self._leaving.add(namespace)
            self.settle()

    def settle(self) -> None:
        """The server also calls a child completed that a cancel cut short, so one with anything unfinished is not."""
        for child in sorted(self._leaving, key=len, reverse=True):
            if not (self._messages.is_busy(child) or self._tools.is_busy(child)):
                self.end(child, "completed", None)

    def take_state(self, event: State, *, step_is_over: bool) -> None:
        """Start and end the subgraphs that a state implies. Call it before the state is published."""
        namespace = event.namespace
        path = path_of(event.namespace)
        self.take_sign_of_life(namespace)
        if path and ":" not in path[-1] and path not in self._unmarked:
            self._unmarked.add(path)
            self._scopes.announce_anew(path)
        children = [child for child in (*self._failing, *self._unmarked) if is_within(path_of(child)[:-1], path)]
        states = self._scopes[namespace].states
        if children and step_is_over and states and not same_state(states[-1].view(), event.data.view()):
            for child in children:
                self.end(child, "completed", None)

    def take_sign_of_life(self, namespace: Namespace) -> None:
        self._leaving = {child for child in self._leaving if not is_within(namespace, child)}
        for child in [child for child in self._failing if is_within(namespace, child)]:
            del self._failing[child]
            self._retried.add(child)
            self._messages.retry(child)

    def take_tool_result(self, call_id: str) -> None:
        self._fail(lambda child: self._scopes[child].tool_call_id == call_id)

    def end(self, under: Namespace, status: SubgraphStatus, error: Exception | None) -> None:
        """End a scope, and everything still open in it."""
        self._fail(lambda child: is_within(child, under))
        self._seal(under, status, error, None)

    def _fail(self, is_final: Callable[[Namespace], bool]) -> None:
        for child in sorted(filter(is_final, self._failing), key=len, reverse=True):
            reason = self._failing.pop(child)
            self._seal(child, "failed", RunFailedError(f"Subgraph {child[-1]!r} failed: {reason}"), reason)

    def _seal(self, under: Namespace, status: SubgraphStatus, error: Exception | None, reason: str | None) -> None:
        self._leaving = {child for child in self._leaving if not is_within(child, under)}
        failed = error is not None and not isinstance(error, StreamClosedError)
        if status == "completed" and not error:
            self._messages.withdraw_unfinished(under)
        else:
            self._messages.end(under, "failed" if failed else "abandoned", error)
        self._tools.end(under, None if isinstance(error, RunFailedError) else error)
        self._unmarked = {child for child in self._unmarked if not is_within(child, path_of(under))}
        self._scopes.end(under, status, reason or (str(error) if failed else None), error)
