"""Sorts the events of one connection to a thread into runs.

A connection replays the thread from its first run and then goes on live, with no mark between the two. Only the
events that the server makes up itself, such as each run's first, say which run they belong to. It makes that one up
even when the run's real start has expired.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from langgraph_client._core.events import Event, Lifecycle, State
from langgraph_client._core.options import Limits
from langgraph_client._core.rendering import rendered
from langgraph_client._core.times import creation_ms
from langgraph_client._core.timings import LEAST_EVENTS_KEPT
from langgraph_client._core.wire.intake import Intake
from langgraph_client._core.wire.protocol.decoder import ProtocolDecoder
from langgraph_client._core.wire.protocol.handover import logged_at

_RUN_IN_EVENT_ID = re.compile(r"synth:([^:]+):|([0-9a-f-]{36})[:_]")  # LangGraph's form, and Aegra's
_RUNS_REMEMBERED = 16
_SUBSCRIBE_LAG_MS = 100  # a thread's connection notices a new run by polling, and misses what came before


class Stranger:
    """The run now on the connection, kept in case it is wanted: its events can outrun a command's reply."""

    def __init__(self, run_id: str, room: int) -> None:
        self.id = run_id
        self.room = room  # in bytes. Past it, the run can be read only from its own stream.
        self.backlog: list[Event] = []
        self.is_checked = False

    def take(self, event: Event) -> None:
        self.room -= event.size
        if self.room >= 0:
            self.backlog.append(event)


class Demux:
    def __init__(self, channels: frozenset[str], latest_run: str | None, limits: Limits) -> None:
        self.channels = channels
        self.is_live = latest_run is None
        """The replay is over, so a run that starts now is sent whole."""
        self.stranger: Stranger | None = None
        self._latest_run, self._limits = latest_run, limits
        self._decoder = ProtocolDecoder()
        self._intakes: dict[str, Intake] = {}
        self._shown: dict[str, bool | None] = {}  # whether each run comes from its start, if that is known
        self._showing: Intake | Stranger | None = None

    @property
    def has_named_a_run(self) -> bool:
        return bool(self._shown)

    def can_show(self, run_id: str) -> bool:
        stranger = self.stranger
        return stranger.room >= 0 if stranger and stranger.id == run_id else run_id not in self._shown

    def attach(self, intake: Intake) -> None:
        intake.rewind(self.channels)
        self._intakes[intake.id] = intake
        stranger = self.stranger
        if stranger and stranger.id == intake.id:
            self.stranger, self._showing = None, intake
            for event in stranger.backlog:
                self._hand(intake, event)

    def detach(self, intake: Intake) -> None:
        self._intakes.pop(intake.id, None)
        if self._showing is intake:
            self._showing = None

    def feed(self, batch: Sequence[bytes | str], open_for: float = math.inf) -> None:
        """`open_for`: seconds since the connection opened."""
        for text in batch:
            if (event := self._decoder.decode(text)) is None:
                continue
            target = self._route(event, open_for) if type(event) is Lifecycle else self._showing
            if type(target) is Intake and not target.is_joined:
                self._hand(target, event)
            elif target is not None:
                target.take(event)

    def _hand(self, intake: Intake, event: Event) -> None:
        """The first real event of a run shows whether this connection can carry it on."""
        is_made_up = isinstance(event, Lifecycle) and not event.namespace and event.status == "running"
        if not (intake.is_joined or intake.is_adrift or is_made_up):
            at, is_start = logged_at(event), self._is_start(intake.id, event)
            if intake.reaches_back(at, is_start=is_start):
                intake.join(at, is_start=is_start)
            else:
                intake.is_adrift = True
        if not intake.is_adrift:
            intake.take(event)

    def _is_start(self, run_id: str, event: Event) -> bool:
        is_whole = self._shown.get(run_id)
        if "values" not in self.channels or (isinstance(event, State) and not event.namespace):
            return is_whole is not False
        # A run begins with its state. Anything else so soon after its creation may be the server's polling gap.
        age = _age_ms(run_id, event)
        return bool(is_whole) and (isinstance(event, Lifecycle) or age is None or not 0 <= age < _SUBSCRIBE_LAG_MS)

    def _route(self, event: Lifecycle, open_for: float) -> Intake | Stranger | None:
        named = _RUN_IN_EVENT_ID.match(str(rendered(event).get("event_id")))
        if named is None:
            return self._showing
        run_id = named[1] or named[2]
        if not event.namespace:
            if event.status == "running":
                self._begin(run_id, event, open_for)
            elif run_id == self._latest_run or self._latest_run in self._shown:
                self.is_live = True
        return self._owner(run_id)

    def _begin(self, run_id: str, running: Lifecycle, open_for: float) -> None:
        if run_id not in self._shown:  # a cancelled run's last events can come after the next run's first
            for intake in self._intakes.values():
                intake.is_passed = intake.is_shown
            # A run that is news to us, but older than the connection, is replayed and not sent as it happens.
            age, is_news = _age_ms(run_id, running), run_id != self._latest_run
            is_replayed = age is not None and age > 1000 * open_for + _SUBSCRIBE_LAG_MS
            room = -1 if is_news and is_replayed and self._shown else self._limits.max_buffer_bytes
            is_new = is_news and self.is_live and not is_replayed
            self._shown[run_id] = is_new or (None if age is None else age < 1000 * LEAST_EVENTS_KEPT)
            if len(self._shown) > _RUNS_REMEMBERED:
                del self._shown[next(iter(self._shown))]
            self._decoder = ProtocolDecoder()
            self.stranger = None if run_id in self._intakes else Stranger(run_id, room)
        self._showing = self._owner(run_id)

    def _owner(self, run_id: str) -> Intake | Stranger | None:
        return self.stranger if self.stranger and self.stranger.id == run_id else self._intakes.get(run_id)


def _age_ms(run_id: str, event: Event) -> int | None:
    """How old a run was at an event, by the server's clock, if its id holds the time of its creation."""
    created, timestamp = creation_ms(run_id), rendered(event)["params"].get("timestamp")
    return timestamp - created if created and isinstance(timestamp, int) else None
