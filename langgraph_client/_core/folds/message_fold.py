"""From `messages` events and states to a record of each AI message."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from langgraph_client._core.codec import Json
from langgraph_client._core.events import UNSTAMPED, MessageEvent, MessageStarted, Namespace, is_within
from langgraph_client._core.folds.attribution import OpenMessages
from langgraph_client._core.folds.message import MessageRecord, MessageStatus, steps_of
from langgraph_client._core.folds.scopes import Scopes
from langgraph_client._core.states import messages_in
from langgraph_client.errors import LangGraphError


class MessageFold:
    def __init__(self, scopes: Scopes, earlier: Iterable[object]) -> None:
        self.records: list[MessageRecord] = []
        self._scopes = scopes
        self._open: dict[Namespace, OpenMessages] = {}
        self._earlier = set(earlier)  # the keys of messages that this run did not write
        self._published: dict[object, MessageRecord] = {}
        self._has_state: set[Namespace] = set()

    def take(self, event: MessageEvent) -> None:
        if type(event) is not MessageStarted:
            if messages := self._open.get(event.namespace):
                messages.take(event)
            return
        message = MessageRecord(event, self._scopes.journal)
        self._open.setdefault(event.namespace, OpenMessages()).start(message)
        # Other roles are followed but not published, so that their deltas go to no AI message.
        if event.role in ("ai", "assistant") and message.id not in self._earlier:
            self._publish(message.id, message)

    def take_state(self, namespace: Namespace, state: Any, *, step_is_over: bool) -> None:
        stored = {key: message for key, kind, message in messages_in(state) if kind == "ai"}
        if messages := self._open.get(namespace):
            messages.match(stored)
            for unfinished in messages.drain(stored) if step_is_over else ():
                unfinished.end("abandoned", None)
        if namespace not in self._has_state:
            self._has_state.add(namespace)
            self._earlier |= stored.keys() - self._published.keys()
        for key, message in stored.items():
            if key not in self._earlier and key not in self._published:
                start, *rest = steps_of(message, None, lambda: (UNSTAMPED, 0, namespace))
                assert isinstance(start, MessageStarted)
                record = MessageRecord(start, self._scopes.journal)
                for step in rest:
                    record.apply(step)
                self._publish(key, record)

    def take_update(self, update: Json) -> None:
        """The thread protocol's message events name no node, but an update says which node returned which message."""
        nodes = {key: node for node, writes in update.items() for key, _, _ in messages_in(writes)}
        for key in nodes.keys() & self._published.keys():
            self._published[key].node = self._published[key].node or nodes[key]

    def is_busy(self, under: Namespace) -> bool:
        return any(messages.open for namespace, messages in self._open.items() if is_within(namespace, under))

    def end(self, under: Namespace, status: MessageStatus, error: LangGraphError | None) -> None:
        for namespace in [namespace for namespace in self._open if is_within(namespace, under)]:
            for message in self._open.pop(namespace).drain({}):
                message.end(status, error)

    def _publish(self, key: object, message: MessageRecord) -> None:
        self._published[key] = message
        self.records.append(message)
        self._scopes.publish("messages", message.namespace, message)
