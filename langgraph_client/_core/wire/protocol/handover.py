"""Tells a replay's old events from its new ones.

Neither `seq` nor `event_id` can: both shift between connections on a thread that has had a rollback or a transformer
channel, and a run's own stream has others again. What stays is the order of each channel in each namespace, and the
millisecond at which the server logged an event. So once it is known where a replay begins, the rest is counting.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import Custom, Event, InterruptRaised, Lifecycle, MessageStarted, Stamp
from langgraph_client._core.rendering import rendered
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.states import same_state
from langgraph_client._core.wire.runs.cursor import position_of
from langgraph_client.errors import StreamGapError

GONE = "The server no longer has the events that came while the connection was down."


class Replay:
    """`repeated` is the events that were taken, from the one with which the replay begins."""

    def __init__(self, repeated: Sequence[Event]) -> None:
        self._expected: Counter[object] = Counter()
        self._first_of: dict[str, Json] = {}  # by channel, until the replay's start has been checked
        self._message_ids = {event.message_id for event in repeated if isinstance(event, MessageStarted)}
        self._keeps_times = True
        self._left = sum(not isinstance(event, Custom) for event in repeated)
        for event in repeated:
            self._expected.update({_key(event, timed=True), _key(event, timed=False)})
            if event.channel in ("values", "updates", "messages", "tools") and event.channel not in self._first_of:
                self._first_of[event.channel] = rendered(event)["params"]

    @property
    def has_caught_up(self) -> bool:
        return self._left <= 0

    def is_new(self, event: Event) -> bool:
        if first := self._first_of.get(event.channel):
            params = rendered(event)["params"]
            self._keeps_times = params.get("timestamp") == first.get("timestamp")
            if not (self._keeps_times or same_state(params.get("data"), first.get("data"))):
                raise StreamGapError(GONE)
            self._first_of.clear()
        key = _key(event, timed=self._keeps_times)
        if self._expected[key] <= 0:
            return True
        # Where ids tell no time, this is what gives away another attempt at the same run.
        if isinstance(event, MessageStarted) and event.role != "tool" and event.message_id not in self._message_ids:
            raise StreamGapError("The server has run the run again, and no longer has the attempt that was being read.")
        self._expected[key] -= 1
        self._left -= not isinstance(event, Custom)
        return False


def counted(events: Iterable[Event]) -> list[Event]:
    """Those that only their place in a replay tells from a repeat. The others say what they are about."""
    return [event for event in events if not isinstance(event, Lifecycle | InterruptRaised)]


def logged_at(event: Event) -> int | None:
    """When the server logged an event of a thread's connection, in milliseconds, if its id says so."""
    origin = event.origin
    if isinstance(origin, Stamp):
        return None
    envelope = origin.view() if isinstance(origin, Snapshot) else rendered(event)
    position = position_of(str(as_dict(envelope).get("event_id")))
    return position[0] if position else None


def _key(event: Event, *, timed: bool) -> object:
    if not isinstance(event, Custom):
        return event.channel, event.namespace
    # A replay leaves the transformer channels out, so counting would drop their later events. Time tells them apart.
    name = str(as_dict(event.data.view()).get("name"))
    return event.channel, event.namespace, name, str(rendered(event)["params"].get("timestamp")) if timed else None
