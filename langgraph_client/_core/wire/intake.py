"""Takes the events of one server run into the projections, each once, from the stream or from its checkpoints."""

from __future__ import annotations

from typing import Any

from langgraph_client._core.codec import Json, as_dict, copy_of
from langgraph_client._core.events import (
    CHANNELS,
    UNSTAMPED,
    BlockDelta,
    Event,
    InterruptRaised,
    Lifecycle,
    MessageEvent,
    MessageFinished,
    MessageStarted,
    Namespace,
    State,
    Task,
    ToolStarted,
    Update,
)
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.outcome import PendingInterrupt
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.states import by_node, conversation_in, is_prefix, is_same, kind_of, messages_in
from langgraph_client._core.wire.protocol.handover import Handover


class Intake:
    """After a gap, the intake holds events back until a catch-up has filled the gap and calls `resume`.

    Attributes:
        channels: Those that the stream carries.
        asked: The interrupts that the stream has shown, by id.
        hint: The root graph's last lifecycle event, once that is not `running`.
        error: The reason that came with that event.
        private_keys: Keys that nodes have read or written, and that the graph's output schema keeps out of `values`.
        last_states: By namespace, whether streamed or rebuilt.
        doubtful_start: The first state that came, if it ends with a reply or a result that may be the run's own.
        handover: Drops what a run's own stream repeats of the thread's connection.
        step_count: Grows whenever a step may have ended.
    """

    def __init__(self, run_id: str, projections: Projections) -> None:
        self.id = run_id
        self.projections = projections
        self.channels = CHANNELS
        self.asked: dict[str, PendingInterrupt] = {}
        self.hint: str | None = None
        self.error: str | None = None
        self.private_keys: set[str] = set()
        self.last_states: dict[Namespace, Snapshot] = {}
        self.doubtful_start: Any = None
        self.handover: Handover | None = None
        self.step_count = 0
        self.has_begun = False
        self.has_streamed_state = False
        self._last_input: str | None = None
        self._held: list[Event | None] | None = None  # `None` in it is a further gap
        self._audible: set[Namespace] | None = None  # after a gap, the graphs that have begun a step since
        self._rebuilt: dict[Namespace, list[Snapshot]] = {}  # until the stream has got past them
        self._lifecycles: set[tuple[Namespace, str]] = set()
        self._touched_keys: set[str] = set()
        self._open_children: set[Namespace] = set()
        self._open_tasks: dict[object, object] = {}  # the root graph's, with their nodes
        self._started_tasks: set[object] = set()
        self._last_was_interrupt = False
        self._has_heard_message = False
        self._heard_in: set[Namespace] = set()

    @property
    def is_holding(self) -> bool:
        return self._held is not None

    @property
    def follows_user(self) -> bool:
        """Whether the run's input ends with a user's message, so that its first state does too."""
        return self._last_input == "human"

    @property
    def is_mid_step(self) -> bool:
        """Whether more events are due: a task or a subgraph has not ended, or no state has followed an interrupt."""
        return bool(self._open_children or self._open_tasks) or (self._last_was_interrupt and "values" in self.channels)

    def expect(self, given: object, channels: frozenset[str] = CHANNELS) -> None:
        """`given` is the run's input, as far as it is known. Run streams always carry `updates`."""
        self.channels = channels if "updates" in channels else channels | {"updates"}
        for item in (conversation_in(as_dict(given), self.projections.messages_key) or [])[-1:]:
            self._last_input = "human" if isinstance(item, str) else kind_of(item) or "unknown"
        self.projections.messages.expect(follows_user=self.follows_user)

    def read_from_thread(self, channels: frozenset[str]) -> None:
        self.channels = channels

    def hand_over(self, start: int) -> None:
        """The thread's connection brought the events from `start` on, and the run's own stream brings the rest."""
        self.handover = Handover(self.projections.events[start:], self.channels)

    def take(self, event: Event) -> None:
        if self.handover and not self.handover.is_new(event):
            return
        if type(event) is BlockDelta and self._held is None and self._audible is None:
            self.projections.take(event)
        else:
            self._take(event)

    def lose_events(self, *, cuts_messages: bool = True) -> None:
        """Events are missing here. Tokens are ignored until the next step begins, since their start may be missing."""
        if self._held is not None:
            self._held.append(None)
            return
        self.projections.mark_gap()
        self._audible = set() if cuts_messages else self._audible
        self._open_children.clear()
        self._open_tasks.clear()
        self.hold()

    def hold(self) -> None:
        self._held = self._held or []

    def resume(self) -> None:
        held = self._held or []
        self._held = None
        self.projections.count(-sum(event.size for event in held if event))
        for event in held:
            if event is None:
                self.lose_events()
            else:
                self._take(event)

    def is_past_first_state(self, state: Any) -> bool:
        """Whether a state ends with a reply or a result that the run's input cannot explain."""
        return bool(self._has_own_ending(state))

    def take_rebuilt(self, namespace: Namespace, state: Snapshot, *, may_list: bool) -> None:
        """A state from a checkpoint, which is newer than any that was taken."""
        self._rebuilt.setdefault(namespace, []).append(state)
        self.last_states[namespace] = state
        self.projections.take_state(State(UNSTAMPED, 0, namespace, state), may_list=may_list, is_live=False)

    def _has_own_ending(self, state: Any) -> bool | None:
        """Whether the first state that came ends with the run's own message. `None` if only checkpoints can tell."""
        last = (conversation_in(state, self.projections.messages_key) or [None])[-1]
        if kind_of(last) not in ("ai", "tool"):
            return False
        if self.follows_user or self.step_count > 0 or self._has_heard_message:
            return True
        return self.projections.messages.is_new(last) if self._last_input is None else False

    def _take(self, event: Event) -> None:
        if isinstance(event, Task) and self._follows_lost_events(as_dict(event.data.view())):
            self.lose_events(cuts_messages=False)
        if self._held is not None:
            self.projections.count(event.size)
            self._held.append(event)
        elif isinstance(event, Lifecycle):
            self._take_lifecycle(event)
        elif isinstance(event, InterruptRaised):
            self._take_interrupt(event)
        elif isinstance(event, State):
            self._take_state(event)
        elif self._is_outdated(event):
            self.projections.keep(event)
        else:
            self.has_begun = True
            self.projections.take(event)
            self._note_step(event)

    def _follows_lost_events(self, task: Json) -> bool:
        """A server can lose events with no sign. It has, if a task ends whose start or whose interrupt never came."""
        if "input" in task or self.is_holding or self.projections.gap:
            return False
        has_unseen_question = task.get("interrupts") and self.has_streamed_state and not self.asked
        return task.get("id") not in self._started_tasks or bool(has_unseen_question)

    def _take_lifecycle(self, event: Lifecycle) -> None:
        namespace = event.namespace
        status = event.status
        if not namespace and status != "running":
            self.hint = status
            self.error = self.error or event.error
            status = "ended"  # a second connection may name another ending, going by today's state
        elif status == "started" and (namespace, status) not in self._lifecycles:
            self._open_children.add(namespace)
        elif status not in ("started", "running"):
            self._open_children.discard(namespace)
        if (namespace, status) not in self._lifecycles:
            self._lifecycles.add((namespace, status))
            self.projections.take(event)
        elif not (self.handover and self.handover.is_repeating):
            self.projections.subgraphs.take(event)  # a subgraph that is retried fails or ends again

    def _take_interrupt(self, event: InterruptRaised) -> None:
        self._last_was_interrupt = True
        if event.interrupt_id not in self.asked:  # a subgraph's interrupt comes again from each of its parents
            self.asked[event.interrupt_id] = PendingInterrupt(
                interrupt_id=event.interrupt_id, value=copy_of(event.value), namespace=list(event.namespace)
            )
            self.projections.take(event)

    def _take_state(self, event: State) -> None:
        namespace = event.namespace
        state = event.data.view()
        is_first = not (namespace or () in self.last_states or () in self._rebuilt)
        has_own_ending = is_first and self._has_own_ending(state)
        if has_own_ending is None:
            self.doubtful_start = state
        elif has_own_ending:
            self._rebuilt[()] = []  # only the checkpoints can tell which of its replies are the run's own
            self._held = [event]
            self.projections.count(event.size)
            return
        parent = self.last_states.get(namespace[:-1])
        is_late = namespace in self._heard_in and namespace not in self.last_states and self.follows_user
        if is_late and parent and is_prefix(parent.view(), state, self.projections.messages_key):
            self.projections.harvest(namespace, parent.view(), is_live=False)  # in place of its lost first state
        self.has_begun = True
        self._hear(namespace)
        self.projections.keep(event)
        if not namespace:
            self.has_streamed_state = True
            self._last_was_interrupt = False
            self._open_tasks.clear()
            self.private_keys = self._touched_keys - as_dict(state).keys()
        rebuilt = [earlier.view() for earlier in self._rebuilt.get(namespace, ())]
        if rebuilt and is_same(state, rebuilt[-1]):
            self.projections.harvest(namespace, state, is_live=True)  # it may open a worker's second attempt
        elif not any(
            is_same(state, other) or is_prefix(state, other, self.projections.messages_key) for other in rebuilt
        ):
            self._rebuilt.pop(namespace, None)
            self.last_states[namespace] = event.data
            self.projections.take_state(event, may_list=True)

    def _is_outdated(self, event: Event) -> bool:
        """Whether it is the tail of a message that a gap has cut, or the start of a call that a catch-up has ended."""
        if isinstance(event, ToolStarted):
            # A handoff's result is in the state of the graph above.
            states = (self._rebuilt.get(namespace) for namespace in (event.namespace, event.namespace[:-1]))
            stored = (message for rebuilt in states if rebuilt for _, _, message in messages_in(rebuilt[-1].view()))
            return any(message.get("tool_call_id") == event.call_id for message in stored)
        if self._audible is None or not isinstance(event, MessageEvent):
            return False
        if isinstance(event, MessageStarted) and not event.is_inferred:
            self._audible.add(event.namespace)
        return not any(event.namespace[:depth] in self._audible for depth in range(len(event.namespace) + 1))

    def _note_step(self, event: Event) -> None:
        self._has_heard_message |= isinstance(event, MessageEvent)
        self._heard_in.add(event.namespace)
        if isinstance(event, Task):
            self._note_task(event.namespace, as_dict(event.data.view()))
        elif isinstance(event, Update):
            self._note_update(event.namespace, as_dict(by_node(event.data.view())))
        elif isinstance(event, MessageFinished) and self.channels.isdisjoint({"values", "updates"}):
            self.step_count += 1

    def _note_task(self, namespace: Namespace, task: Json) -> None:
        if "input" in task:
            self._started_tasks.add(task.get("id"))
            self._hear(namespace)
        if namespace:
            return
        self._touched_keys.update(as_dict(task.get("input")), as_dict(task.get("result")))
        if "input" in task:
            self._open_tasks[task.get("id")] = task.get("name")
        else:
            self._open_tasks.pop(task.get("id"), None)

    def _note_update(self, namespace: Namespace, writes_by_node: Json) -> None:
        if not namespace:  # a task whose writes were cached has an update, but no end
            self._open_tasks = {task: node for task, node in self._open_tasks.items() if node not in writes_by_node}
            self.step_count += 1
        if "values" not in self.channels:
            self.step_count += 1
            self._hear(namespace)
            for writes in writes_by_node.values():
                self.projections.tools.take_writes(namespace, writes)

    def _hear(self, namespace: Namespace) -> None:
        """A step of this graph begins, so its messages come whole from here on."""
        if self._audible is not None:
            self._audible = self._audible | {namespace} if namespace else None
