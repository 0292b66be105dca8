"""Tells a replay's old events from its new ones.

Neither `seq` nor `event_id` can: both shift between connections on a thread that has had a rollback or a transformer
channel, and a run's own stream has others again. What stays is the order of each channel in each namespace, so a
replay that is shown to begin at the run's start is de-duplicated by counting.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import Custom, Event
from langgraph_client._core.states import same_state
from langgraph_client._core.wire.rendering import rendered
from langgraph_client.errors import StreamGapError


class Overlap:
    def __init__(self, taken: Iterable[Event]) -> None:
        self._expected: Counter[object] = Counter()
        self._first_of: dict[str, Json] = {}  # by channel, until the replay's start has been checked
        self._keeps_times = True
        for event in taken:
            self._expected.update({_key(event, timed=True), _key(event, timed=False)})
            if event.channel in ("values", "updates", "messages", "tools") and event.channel not in self._first_of:
                self._first_of[event.channel] = rendered(event)["params"]

    def is_new(self, event: Event) -> bool:
        if first := self._first_of.get(event.channel):
            params = rendered(event)["params"]
            self._keeps_times = params.get("timestamp") == first.get("timestamp")
            if not (self._keeps_times or same_state(params.get("data"), first.get("data"))):
                raise StreamGapError("The server no longer has the events that came while the connection was down.")
            self._first_of.clear()
        key = _key(event, timed=self._keeps_times)
        self._expected[key] -= 1
        return self._expected[key] < 0


def _key(event: Event, *, timed: bool) -> object:
    if not isinstance(event, Custom):
        return event.channel, event.namespace
    # A replay leaves the transformer channels out, so counting would drop their later events. Time tells them apart.
    name = str(as_dict(event.data.view()).get("name"))
    return event.channel, event.namespace, name, str(rendered(event)["params"].get("timestamp")) if timed else None
