"""Folds a run's events, once each, into append-only lists. Nothing here waits for a reader."""

from __future__ import annotations

from functools import reduce
from typing import Any

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import (
    UNSTAMPED,
    BlockDelta,
    Event,
    InterruptRaised,
    Lifecycle,
    Lost,
    MessageEvent,
    MessageStarted,
    Namespace,
    Payload,
    State,
    Task,
    ToolEvent,
    ToolFinished,
    Unknown,
    Update,
)
from langgraph_client._core.folds.ledger import Ledger
from langgraph_client._core.folds.message import add_usage
from langgraph_client._core.folds.message_fold import MessageFold
from langgraph_client._core.folds.part_fold import PartFold
from langgraph_client._core.folds.replies import Replies
from langgraph_client._core.folds.scopes import Scopes, SubgraphStatus
from langgraph_client._core.folds.subgraph_fold import SubgraphFold
from langgraph_client._core.folds.tool_fold import ToolFold
from langgraph_client._core.options import exceeded
from langgraph_client._core.rendering import rendered
from langgraph_client._core.states import by_node, conversation_in, same_state
from langgraph_client.errors import StreamGapError


class Projections:
    """`paused_at` has each scope's state at the pause that the run goes on from. Their messages are not this run's.

    Attributes:
        events: All that the stream brought. What is rebuilt from checkpoints goes to the folds alone.
        gap: What readers of unstored things raise, once events have been lost.
    """

    def __init__(
        self,
        max_bytes: int,
        paused_at: dict[Namespace, Any] | None = None,
        messages_key: str = "messages",
        reply_nodes: frozenset[str] | None = None,
    ) -> None:
        self.events: list[Event] = []
        self.gap: StreamGapError | None = None
        self.messages_key = messages_key
        self.scopes = Scopes()
        self.replies = Replies(self.scopes, reply_nodes)
        self.ledger = Ledger(self.scopes, self.replies)
        self.messages = MessageFold(self.scopes, self.replies, self.ledger, messages_key, (paused_at or {}).values())
        self.tools = ToolFold(self.scopes, paused_at or {})
        self.subgraphs = SubgraphFold(self.scopes, self.messages, self.tools)
        self._parts: PartFold | None = None
        self._max_bytes = max_bytes
        self._bytes = 0
        self._is_pausing = False  # each interrupt brings a state, while the other nodes of its step still run
        self._failed_in: set[Namespace] = set()  # the graphs that have had a task fail since their last state

    @property
    def parts(self) -> PartFold:
        self._parts = self._parts or PartFold(self.scopes.journal)
        return self._parts

    @property
    def usage(self) -> Any:
        return reduce(add_usage, (message.usage for message in self.messages.records if not message.is_copy), None)

    @property
    def last_seq(self) -> int:
        last = next((event for event in reversed(self.events) if not isinstance(event, Lost)), None)
        seq = rendered(last).get("seq") if last else 0
        return seq if isinstance(seq, int) else 0

    def take(self, event: Event) -> None:
        """Any event but a state, which goes to `take_state`."""
        self.keep(event)
        if type(event) is BlockDelta:
            self.messages.take_delta(event)
        elif type(event) is MessageStarted:
            self.subgraphs.take_sign_of_life(event.namespace)
            self.messages.start(event, is_tool_running=self.tools.is_running_in(event.namespace))
        elif isinstance(event, MessageEvent):
            self.messages.take(event)
        elif isinstance(event, ToolEvent):
            self.tools.take(event)
            if isinstance(event, ToolFinished):
                self.subgraphs.take_tool_result(event.call_id)
        elif isinstance(event, Lifecycle):
            self.subgraphs.take(event)
        elif isinstance(event, InterruptRaised):
            self._is_pausing = True
        elif isinstance(event, Payload) and not isinstance(event, Unknown):
            self._take_payload(event)

    def keep(self, event: Event) -> None:
        """Add it to `events`, and show it to no fold."""
        self.count(event.size)
        self.events.append(event)

    def count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > self._max_bytes:
            raise exceeded("max_buffer_bytes", self._max_bytes)

    def take_state(self, event: State, *, may_list: bool, is_live: bool = True) -> None:
        """Readers of `values` get it only if `may_list`, and if they have had every state before it."""
        state = event.data.view()
        self.subgraphs.take_state(event, step_is_over=not self._is_pausing)
        scope = self.scopes[event.namespace]
        is_listed = may_list and (not scope.states or scope.last_listed is scope.states[-1])
        if event.namespace in self._failed_in and scope.states and same_state(scope.states[-1].view(), state):
            self.messages.retry(event.namespace)  # the server has taken the run up again, from its last state
        self._failed_in.discard(event.namespace)
        scope.states.append(event.data)
        self.scopes.journal.append(("values", ("values", scope.namespace, event.data)))
        if is_listed:
            self.scopes.list_state(event.namespace, event.data)
        self.harvest(event.namespace, state, is_live=is_live)

    def harvest(self, namespace: Namespace, state: Any, *, is_live: bool) -> None:
        """Take the messages and the tool results out of a state."""
        self.messages.take_state(namespace, state, step_is_over=not self._is_pausing, is_live=is_live)
        self.tools.take_state(namespace, state, None if is_live else self.gap)
        self.subgraphs.settle()
        if is_live and not self._is_pausing:
            self.messages.end_step(namespace)

    def take_missed(self, first: Any, start: int) -> None:
        """The state that was taken for the run's first was a later one, with the run's messages from `start` on."""
        items = conversation_in(first, self.messages_key) or []
        self.mark_gap()
        self.messages.take_missed(items, start)
        self.tools.take_writes((), items[start:])

    def mark_gap(self) -> StreamGapError:
        """Tell the readers of unstored things, at their present place, that they may have missed some."""
        self.gap = self.gap or StreamGapError(
            "Some of the run's events were lost or have expired. Messages, tool calls, subgraphs and states are "
            "rebuilt from what the server stored, but raw events, custom events and tool deltas are stored nowhere."
        )
        self.events.append(Lost(UNSTAMPED, 0, (), self.gap))
        self.scopes.journal.append(("gap", ("gap", (), self.gap)))
        for scope in self.scopes.under(()):
            if scope.status == "started":
                scope.timeline.append(("gap", scope.namespace, self.gap))
        self.tools.lose_deltas(self.gap)
        self.ledger.note_resumed()
        return self.gap

    def pause(self) -> None:
        """One server run is over, and another carries this run on."""
        self.messages.end((), "abandoned", None)
        self._is_pausing = False

    def seal(self, status: SubgraphStatus, error: Exception | None) -> None:
        """End the run, and everything still open in it."""
        self.subgraphs.end((), status, error)  # first, since it finishes the messages that overlapped
        if status == "completed" and error is None:
            self.messages.end_run()

    def _take_payload(self, event: Payload) -> None:
        namespace = event.namespace
        data = event.data
        if isinstance(event, Update):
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
            if not task.get("interrupts"):
                self.messages.end_task(namespace, str(task.get("id")), task["result"])
