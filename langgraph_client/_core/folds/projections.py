"""Folds a run's events, once each, into append-only lists. Nothing here waits for a reader."""

from __future__ import annotations

from functools import reduce
from itertools import pairwise
from typing import Any

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import (
    NO_CHANNELS,
    BlockDelta,
    Event,
    InterruptRaised,
    Lifecycle,
    MessageEvent,
    MessageStarted,
    Namespace,
    Payload,
    Stamp,
    State,
    Task,
    ToolEvent,
    ToolFinished,
    Unknown,
    Update,
)
from langgraph_client._core.folds.message import MessageRecord, add_usage
from langgraph_client._core.folds.message_fold import MessageFold
from langgraph_client._core.folds.part_fold import PartFold
from langgraph_client._core.folds.scopes import Scopes, SubgraphStatus
from langgraph_client._core.folds.subgraph_fold import SubgraphFold
from langgraph_client._core.folds.tokens import Tokens, unpacked
from langgraph_client._core.folds.tool_fold import ToolFold
from langgraph_client._core.options import exceeded
from langgraph_client._core.rendering import rendered
from langgraph_client._core.states import by_node, same_state
from langgraph_client.errors import StreamGapError


class Projections:
    def __init__(
        self, max_bytes: int, paused_at: dict[Namespace, Any] | None = None, messages_key: str = "messages"
    ) -> None:
        """`paused_at` has each scope's state at the pause. Their messages are not this run's."""
        self.events: list[Event] = []
        """To be read through an `Unpacker`, as a message's are."""
        self.scopes = Scopes()
        self.messages = MessageFold(self.scopes, messages_key, (paused_at or {}).values())
        self.tools = ToolFold(self.scopes, paused_at or {})
        self.subgraphs = SubgraphFold(self.scopes, self.messages, self.tools)
        self.promised_channels = NO_CHANNELS
        """Those that a reader may be relying on."""
        self.lost_channels = NO_CHANNELS
        """Those that were asked for when the run's start had expired."""
        self._parts: PartFold | None = None
        self._max_bytes = max_bytes
        self._bytes = 0
        self._pausing = False
        self._failed_in: set[Namespace] = set()  # the graphs that have had a task fail since their last state
        self._turns: list[tuple[str, int]] = []  # each server run that has been read into `events`, and from where

    @property
    def parts(self) -> PartFold:
        self._parts = self._parts or PartFold(self.scopes.journal)
        return self._parts

    @property
    def usage(self) -> Any:
        return reduce(add_usage, (message.usage for message in self.messages.records if not message.is_copy), None)

    @property
    def last_seq(self) -> int:
        seq = rendered(self.events[-1]).get("seq") if self.events else 0
        return seq if isinstance(seq, int) else 0

    def turn_to(self, run_id: str) -> None:
        """The events from here on are this server run's."""
        self._turns.append((run_id, len(self.events)))

    def events_of(self, run_id: str) -> list[Event]:
        """Those that a server run has had, up to the last `turn_to`."""
        spans = (slice(start, end) for (owner, start), (_, end) in pairwise(self._turns) if owner == run_id)
        return unpacked(event for span in spans for event in self.events[span])  # no message spans two server runs

    def promise(self, channels: frozenset[str]) -> None:
        if lost := channels & self.lost_channels:
            raise StreamGapError(f"The {min(lost)!r} channel was asked for after the run's first events had expired.")
        self.promised_channels |= channels

    def lose_channels(self, channels: frozenset[str]) -> None:
        if channels & self.promised_channels:
            raise StreamGapError("The server no longer has the start of this run.")
        self.lost_channels |= channels

    def take(self, event: Event) -> None:
        self._bytes += event.size
        if self._bytes > self._max_bytes:
            raise exceeded("max_buffer_bytes", self._max_bytes)
        if type(event) is BlockDelta:
            self.events.append(self.messages.take_delta(event))
            return
        self.events.append(event)
        if isinstance(event, MessageEvent):
            if type(event) is MessageStarted:
                self.subgraphs.take_sign_of_life(event.namespace)
            self.messages.take(event)
        elif isinstance(event, ToolEvent):
            self.tools.take(event)
            if isinstance(event, ToolFinished):
                self.subgraphs.take_tool_result(event.call_id)
        elif isinstance(event, Lifecycle):
            self.take_lifecycle(event)
        elif isinstance(event, InterruptRaised):
            self.take_interrupt()
        elif isinstance(event, Payload) and not isinstance(event, Unknown):
            self._take_payload(event)

    def growing_row(self) -> tuple[MessageRecord, Tokens] | None:
        """The row that has the last two events, and its message."""
        if type(row := self.events[-1]) is not Tokens or self.events[-2] is not row:
            return None
        record = self.messages.sole_in(row.namespace)
        return (record, row) if record else None

    def lengthen(self, record: MessageRecord, row: Tokens, stamp: Stamp, piece: str, size: int) -> None:
        """As `take`, for a delta that is like the last of the `growing_row`."""
        self._bytes += size
        if self._bytes > self._max_bytes:
            raise exceeded("max_buffer_bytes", self._max_bytes)
        row.add_stamp(stamp)
        record.text.append(piece)  # first, since a reader on another thread may unpack the row at once
        record.events.append(row)
        self.scopes.journal.append(record)
        self.events.append(row)

    def harvest(self, channel: str, namespace: Namespace, state: Any, late_at: int | None = None) -> None:
        """Let the fold of `messages` or `tools` see a state. `late_at` is its time, if later messages have come."""
        fold = self.messages if channel == "messages" else self.tools
        # A state ends a step, except that each interrupt brings one while the other nodes are still running.
        if fold is self.messages and late_at is not None:
            self.messages.take_late_state(state, late_at)
        else:
            fold.take_state(namespace, state, step_is_over=not self._pausing)
        self.subgraphs.settle()

    def take_lifecycle(self, event: Lifecycle) -> None:
        """Safe to repeat."""
        self.subgraphs.take(event)

    def take_interrupt(self) -> None:
        """Safe to repeat. The states that follow come with the pause, and end no step."""
        self._pausing = True

    def pause(self) -> None:
        """One server run is over, and another carries this run on."""
        self.messages.end((), "abandoned", None)
        self._pausing = False

    def seal(self, status: SubgraphStatus, error: Exception | None) -> None:
        """End the run, and everything still open in it."""
        self.subgraphs.end((), status, error)

    def unseal(self) -> None:
        """A replay with more channels is coming."""
        self._pausing = False
        for scope in self.scopes.under(()):
            scope.sealed = False

    def _take_payload(self, event: Payload) -> None:
        namespace, data = event.namespace, event.data
        if isinstance(event, State):
            self.subgraphs.take_state(event, step_is_over=not self._pausing)
            states = self.scopes[namespace].states
            if namespace in self._failed_in and states and same_state(states[-1].view(), data.view()):
                self.messages.retry(namespace)  # the server has taken the run up again, from its last state
            self._failed_in.discard(namespace)
            states.append(data)
        elif isinstance(event, Update):
            for node, writes in as_dict(by_node(data.view())).items():
                self.messages.take_writes(namespace, node, writes)
            data = data.finished_by(by_node)
        elif isinstance(event, Task):
            self._take_task(namespace, as_dict(data.view()))
        self.scopes.publish(event.channel, namespace, data)

    def _take_task(self, namespace: Namespace, task: Json) -> None:
        if task.get("error"):
            self._failed_in.add(namespace)
        elif "result" in task:
            self.messages.take_writes(namespace, str(task.get("name")), task["result"])
