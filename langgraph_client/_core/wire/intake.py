"""Takes the events of one run on the server into the projections, each once, whichever connection brings them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from typing import Any

from langgraph_client._core.codec import as_dict, copy_of
from langgraph_client._core.events import (
    CHANNELS,
    NO_CHANNELS,
    BlockDelta,
    Event,
    InterruptRaised,
    Lifecycle,
    Namespace,
    State,
    time_of,
)
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.outcome import Outcome, PendingInterrupt, author_of
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.states import same_state
from langgraph_client._core.wire.protocol.handover import Replay, counted, logged_at


class Intake:
    def __init__(self, run_id: str, projections: Projections) -> None:
        self.id = run_id
        self.projections = projections
        self.channels = NO_CHANNELS
        """What is being read, or has been."""
        self.joined_channels = NO_CHANNELS
        """Those of them that are known to be read from the run's start."""
        self.asked: dict[str, PendingInterrupt] = {}
        self.error: str | None = None
        self.hint: str | None = None
        """The root's last lifecycle event, once that is not `running`."""
        self.is_shown = False
        self.is_passed = False
        """The connection has gone on to a later run."""
        self.is_joined = False
        """It is known where the connection's events begin."""
        self.is_adrift = False
        """They begin too late, and are not taken."""
        self.is_behind = False
        """The states that come are from before messages that have been taken."""
        self.has_state = False
        self._streamed_state = Snapshot(None)
        self._replay: Replay | None = None
        self._wanted = NO_CHANNELS
        self._caught_up = NO_CHANNELS  # the channels that had been read in full before that replay
        self._once: set[tuple[Namespace, str]] = set()
        self._open_children: set[Namespace] = set()
        self._state_is_due = False
        self.has_begun = False
        self._states_seen = 0
        self._states_harvested: Counter[str] = Counter()

    def rewind(self, channels: frozenset[str]) -> None:
        """Prepare for another connection. `join` is to say where its events begin."""
        self.projections.turn_to(self.id)
        if self.channels and not channels <= self.channels:
            self.projections.unseal()
        self.channels, self._wanted = (
            channels,
            channels - lost if (lost := self.projections.lost_channels) else channels,
        )
        self.hint, self._states_seen = None, 0
        self.is_shown = self.is_passed = self.is_joined = self.is_adrift = False

    def taken(self) -> list[Event]:
        self.projections.turn_to(self.id)
        return self.projections.events_of(self.id)

    def read_to(self) -> int | None:
        """When the server logged the latest event that a thread's connection has brought, if its ids tell."""
        last_of_each_channel = {event.channel: event for event in counted(self.taken())}
        return max(filter(None, map(logged_at, last_of_each_channel.values())), default=None)

    def reaches_back(self, at: int | None, *, is_start: bool) -> bool:
        """Whether a replay has all that is still wanted, if it begins as `join` describes."""
        read_to = self.read_to()
        if at is None or read_to is None:
            return is_start
        return at <= read_to and (is_start or self._wanted <= self._caught_up_channels())

    def join(self, at: int | None, *, is_start: bool) -> None:
        """The next event was logged `at` this time, if ids tell. `is_start`: it is the first of an attempt."""
        taken = counted(self.taken())
        times = [logged_at(event) or 0 for event in taken]
        is_whole = is_start and (at is None or not any(times) or at <= min(filter(None, times)))
        self._caught_up = self._caught_up_channels()
        if not is_whole:  # a channel that was added late cannot be filled in
            self.projections.lose_channels(self._wanted - self._caught_up)
            self._wanted -= self.projections.lost_channels
            taken = [event for event, time in zip(taken, times, strict=True) if at is not None and time >= at]
        self._replay = Replay(taken) if taken else None
        self.joined_channels, self.is_joined = self._wanted, True

    def narrow(self, channels: frozenset[str]) -> None:
        """From here on, the other channels are left out."""
        self.channels = self._wanted = self.joined_channels = channels
        self.has_state = self._state_is_due = False

    def rejoin_wide(self, kept: frozenset[str], *, is_whole: bool) -> None:
        """As `join`, where the events are those that `narrow` left out. `is_whole`: none of them has expired."""
        if not is_whole:
            self.projections.lose_channels(self._wanted - kept)  # to readers. The folds can do with the rest.
        self.joined_channels, self.is_joined = self._wanted, True

    def take_last_state(self, state: Snapshot) -> None:
        """Of a run whose states are not wanted."""
        self._streamed_state, self.has_state = state, True

    def take(self, event: Event) -> bool:
        """Says whether it was a token that needed no check, as will be true of the next on this connection."""
        if type(event) is BlockDelta and self._replay is None and self.has_begun and "messages" in self._wanted:
            self.projections.take(event)  # keep this path short
            return True
        if event.channel in self._wanted or event.channel not in CHANNELS:
            self._take(event)
        return False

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
        return "values" not in self._wanted or (self.has_state and same_state(self.streamed_state, stored))

    def lacks_messages_of(self, outcome: Outcome) -> bool:
        """Proof that events are missing, where an unequal state is only a sign."""
        # A step that was cut short stores writes that it never streamed, and anyone can edit a state afterwards.
        if outcome.status in ("failed", "cancelled") or author_of(outcome.state) != self.id:
            return False
        stored = as_dict(as_dict(outcome.state).get("values")).get("messages")
        streamed = as_dict(self.streamed_state).get("messages") if self.has_state else None
        return isinstance(stored, list) and isinstance(streamed, list) and len(stored) > len(streamed)

    def _caught_up_channels(self) -> frozenset[str]:
        return self.joined_channels if self._replay is None or self._replay.has_caught_up else self._caught_up

    def _take(self, event: Event) -> None:
        if isinstance(event, Lifecycle):
            is_new = self._take_lifecycle(event)
        elif isinstance(event, InterruptRaised):
            is_new = self._take_interrupt(event)
        else:
            is_new = self._replay is None or self._replay.is_new(event)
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
        # A failure that is replayed may have been retried since.
        if not is_new and not (status == "failed" and self._replay and not self._replay.has_caught_up):
            self.projections.take_lifecycle(event)
        return is_new

    def _take_interrupt(self, event: InterruptRaised) -> bool:
        is_new = event.interrupt_id not in self.asked
        if is_new:  # a subgraph's interrupt comes again from each of its parents
            self.asked[event.interrupt_id] = PendingInterrupt(
                interrupt_id=event.interrupt_id, value=copy_of(event.value), namespace=list(event.namespace)
            )
        else:  # a fold whose channel was added late needs it from the replay
            self.projections.take_interrupt()
        self._state_is_due = "values" in self._wanted
        return is_new

    def _take_state(self, event: State, is_new: bool) -> None:
        if not event.namespace:
            self._state_is_due = False
            if is_new and not self.is_behind:
                self._streamed_state, self.has_state = event.data, True
        # A fold whose channel was added late sees the old states as they are replayed.
        self._states_seen += 1
        for channel in ("messages", "tools"):
            if channel in self._wanted and (is_new or self._states_harvested[channel] < self._states_seen):
                self._states_harvested[channel] += 1
                late_at = time_of(event) if self.is_behind else None
                self.projections.harvest(channel, event.namespace, event.data.view(), late_at)
