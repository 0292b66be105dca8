"""Takes the events of one run on the server into the projections, each once, whichever connection brings them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from typing import Any

from langgraph_client._core.codec import as_dict, copy_of
from langgraph_client._core.events import CHANNELS, Event, InterruptRaised, Lifecycle, MessageEvent, Namespace, State
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.states import same_state
from langgraph_client._core.thread.outcome import Outcome, PendingInterrupt, author_of
from langgraph_client._core.times import creation_ms
from langgraph_client._core.wire.overlap import Overlap
from langgraph_client._core.wire.rendering import rendered
from langgraph_client.errors import StreamGapError

_SUBSCRIBE_LAG_MS = 100  # a thread's connection notices a new run by polling, and misses what came before


class Leg:
    def __init__(self, run_id: str, projections: Projections) -> None:
        self.id = run_id
        self.projections = projections
        self.channels: frozenset[str] = frozenset()
        """What is being read, or has been."""
        self.asked: dict[str, PendingInterrupt] = {}
        self.error: str | None = None
        self.hint: str | None = None
        """The root's last lifecycle event, once that is not `running`."""
        self.is_shown = False
        self.is_passed = False
        """The connection has gone on to a later run."""
        self.has_state = False
        self._streamed_state = Snapshot(None)
        self._overlap: Overlap | None = None
        self._once: set[tuple[Namespace, str]] = set()
        self._open_children: set[Namespace] = set()
        self._state_is_due = False
        self.has_begun = False
        self._states_seen = 0
        self._states_harvested: Counter[str] = Counter()

    def rewind(self, channels: frozenset[str]) -> None:
        """Prepare to be sent the run from its start."""
        taken = self.projections.turn_to(self.id)
        self._overlap = Overlap(taken) if self.has_begun else None
        if self.channels and not channels <= self.channels:
            self.projections.unseal()
        self.channels = channels
        self.hint, self.is_shown, self.is_passed, self._states_seen = None, False, False, 0

    def take(self, event: Event) -> None:
        if isinstance(event, MessageEvent) and self._overlap is None and self.has_begun and "messages" in self.channels:
            self.projections.take(event)  # a token: keep this path short
        elif event.channel in self.channels or event.channel not in CHANNELS:
            self._take(event)

    def require_start(self, event: Event) -> None:
        """A run begins with its state. Anything else so soon after its creation may be the server's polling gap."""
        if self.has_begun or isinstance(event, State | Lifecycle) or "values" not in self.channels:
            return
        created, timestamp = creation_ms(self.id), rendered(event)["params"].get("timestamp")
        if created and isinstance(timestamp, int) and 0 <= timestamp - created < _SUBSCRIBE_LAG_MS:
            raise StreamGapError("The connection missed the start of the run.")

    @property
    def streamed_state(self) -> Any:
        """To be compared, and not handed on."""
        return self._streamed_state.view()

    def copy_of_state(self) -> Any:
        return self._streamed_state.copy()

    def has_ended_on_thread(self, outcome: Outcome) -> bool:
        """Whether the thread's connection has sent the run's last event. After a pause nothing marks that."""
        if self.hint == "interrupted" and outcome.status != "cancelled":
            return self.is_passed or self.matches(outcome)
        return self.is_passed or self.hint is not None

    def matches(self, outcome: Outcome, private_keys: Container[str] = ()) -> bool:
        """Whether the events so far account for all that the server has stored."""
        if outcome.status in ("failed", "cancelled"):
            return self.hint == "failed"  # older servers say this of a cancel too
        if self._state_is_due or self._open_children:
            return False
        if outcome.state is None or any(pending["interrupt_id"] not in self.asked for pending in outcome.interrupts):
            return False
        if outcome.interrupts and outcome.has_silent_task:
            return False
        stored = outcome.state.get("values")
        if isinstance(stored, dict):
            stored = {key: value for key, value in stored.items() if key not in private_keys}
        return "values" not in self.channels or (self.has_state and same_state(self.streamed_state, stored))

    def lacks_messages_of(self, outcome: Outcome) -> bool:
        """Proof that events are missing, where an unequal state is only a sign."""
        # A step that was cut short stores writes that it never streamed, and anyone can edit a state afterwards.
        if outcome.status in ("failed", "cancelled") or author_of(outcome.state) != self.id:
            return False
        stored = as_dict(as_dict(outcome.state).get("values")).get("messages")
        streamed = as_dict(self.streamed_state).get("messages") if self.has_state else None
        return isinstance(stored, list) and isinstance(streamed, list) and len(stored) > len(streamed)

    def _take(self, event: Event) -> None:
        if isinstance(event, Lifecycle):
            is_new = self._take_lifecycle(event)
        elif isinstance(event, InterruptRaised):
            is_new = self._take_interrupt(event)
        else:
            is_new = self._overlap is None or self._overlap.is_new(event)
            self.has_begun = True
        if is_new:
            self.projections.take(event)
        if isinstance(event, State):
            self._take_state(event, is_new)

    def _take_lifecycle(self, event: Lifecycle) -> bool:
        namespace, status = event.namespace, event.status
        if not namespace:
            self.is_shown = True
            if status in ("completed", "failed", "interrupted"):
                self.hint, self.error = status, self.error or event.error
                status = "ended"  # a replay may name another ending, going by today's state
        elif (namespace, "interrupted") in self._once:
            return False  # Aegra goes on to call a paused child completed
        elif status == "started":
            self._open_children.add(namespace)
        elif status != "running":
            self._open_children.discard(namespace)
        is_new = (namespace, status) not in self._once
        self._once.add((namespace, status))
        if not is_new:
            self.projections.take_lifecycle(event)
        return is_new

    def _take_interrupt(self, event: InterruptRaised) -> bool:
        is_new = event.interrupt_id not in self.asked
        if is_new:  # a subgraph's interrupt comes again from each of its parents
            self.asked[event.interrupt_id] = PendingInterrupt(
                interrupt_id=event.interrupt_id, value=copy_of(event.value), namespace=list(event.namespace)
            )
        self._state_is_due = "values" in self.channels
        return is_new

    def _take_state(self, event: State, is_new: bool) -> None:
        if not event.namespace:
            self._state_is_due = False
            if is_new:
                self._streamed_state, self.has_state = event.data, True
        # A fold whose channel was added late sees the old states as they are replayed.
        self._states_seen += 1
        for channel in ("messages", "tools"):
            if channel in self.channels and (is_new or self._states_harvested[channel] < self._states_seen):
                self._states_harvested[channel] += 1
                self.projections.harvest(channel, event.namespace, event.data.view())
