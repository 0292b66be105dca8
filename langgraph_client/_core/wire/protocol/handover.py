"""Carries a run over from the thread's connection to the run's own stream, without repeating an event.

The two give an event different ids. What they share is the order of each channel in each namespace, and the millisecond
at which the server logged the event. So once it is known where the own stream's replay begins, the rest is counting.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from langgraph_client._core.codec import as_dict
from langgraph_client._core.events import CHANNELS, Custom, Event, InterruptRaised, Lifecycle, Lost, Stamp
from langgraph_client._core.rendering import rendered
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.times import position_of


class Handover:
    """`taken` is what the thread's connection brought of the run, on `channels`."""

    def __init__(self, taken: Sequence[Event], channels: frozenset[str]) -> None:
        self._taken = [event for event in taken if _is_counted(event)]
        self._left_out = CHANNELS - channels
        self._expected: Counter[object] = Counter()
        self._repeats_left = 0

    @property
    def is_repeating(self) -> bool:
        return self._repeats_left > 0

    @property
    def read_to(self) -> int | None:
        """When the server logged the latest event that was taken, in milliseconds."""
        last_of_each_channel = {event.channel: event for event in self._taken}
        return max(filter(None, map(logged_at, last_of_each_channel.values())), default=None)

    def begin(self, at: int | None) -> None:
        """The replay begins with a frame that was logged at this time."""
        repeated = [event for event in self._taken if at is None or (logged_at(event) or at) >= at]
        self._expected = Counter(map(_key, repeated))
        self._repeats_left = sum(not isinstance(event, Custom) for event in repeated)

    def is_new(self, event: Event) -> bool:
        if event.channel in self._left_out:
            return False
        if not _is_counted(event) or self._expected[key := _key(event)] <= 0:
            return True
        self._expected[key] -= 1
        self._repeats_left -= not isinstance(event, Custom)
        return False


def logged_at(event: Event) -> int | None:
    """When the server logged an event of a thread's connection, in milliseconds, if its id says so."""
    origin = event.origin
    if isinstance(origin, Stamp):
        return None
    envelope = origin.view() if isinstance(origin, Snapshot) else rendered(event)
    position = position_of(str(as_dict(envelope).get("event_id")).encode(errors="replace"))
    return position[0] if position else None


def _is_counted(event: Event) -> bool:
    """The others say what they are about, so the intake knows them again."""
    return not isinstance(event, Lifecycle | InterruptRaised | Lost)


def _key(event: Event) -> object:
    if not isinstance(event, Custom):
        return event.channel, event.namespace
    # A replay leaves the transformer channels out, so counting would drop their later events. Time tells them apart.
    name = str(as_dict(event.data.view()).get("name"))
    return event.channel, event.namespace, name, str(rendered(event)["params"].get("timestamp"))
