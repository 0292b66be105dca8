"""Sorts the events of one connection to a thread into runs.

A connection replays the thread from its first run and then goes on live, with no mark between the two. Only the
events that the server makes up itself, such as each run's first, say which run they belong to.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Sequence

from langgraph_client._core.events import Event, Lifecycle
from langgraph_client._core.options import Limits
from langgraph_client._core.wire.leg import Leg
from langgraph_client._core.wire.protocol_decoder import ProtocolDecoder
from langgraph_client._core.wire.rendering import rendered

_RUN_IN_EVENT_ID = re.compile(r"synth:([^:]+):|([0-9a-f-]{36})[:_]")  # LangGraph's form, and Aegra's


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
        self._legs: dict[str, Leg] = {}
        self._shown: deque[str] = deque(maxlen=16)
        self._showing: Leg | Stranger | None = None

    @property
    def has_named_a_run(self) -> bool:
        return bool(self._shown)

    def can_show(self, run_id: str) -> bool:
        stranger = self.stranger
        return stranger.room >= 0 if stranger and stranger.id == run_id else run_id not in self._shown

    def attach(self, leg: Leg) -> None:
        leg.rewind(self.channels)
        self._legs[leg.id] = leg
        stranger = self.stranger
        if stranger and stranger.id == leg.id:
            self.stranger, self._showing = None, leg
            for event in stranger.backlog:
                leg.require_start(event)
                leg.take(event)

    def detach(self, leg: Leg) -> None:
        self._legs.pop(leg.id, None)
        if self._showing is leg:
            self._showing = None

    def feed(self, batch: Sequence[bytes | str]) -> None:
        for text in batch:
            if (event := self._decoder.decode(text)) is None:
                continue
            target = self._route(event) if type(event) is Lifecycle else self._showing
            if target is not None:
                if isinstance(target, Leg) and not target.has_begun:
                    target.require_start(event)
                target.take(event)

    def _route(self, event: Lifecycle) -> Leg | Stranger | None:
        named = _RUN_IN_EVENT_ID.match(str(rendered(event).get("event_id")))
        if named is None:
            return self._showing
        run_id = named[1] or named[2]
        if not event.namespace:
            if event.status == "running":
                self._begin(run_id)
            elif run_id == self._latest_run or self._latest_run in self._shown:
                self.is_live = True
        return self._owner(run_id)

    def _begin(self, run_id: str) -> None:
        if run_id not in self._shown:  # a cancelled run's last events can come after the next run's first
            for leg in self._legs.values():
                leg.is_passed = leg.is_shown
            self._shown.append(run_id)
            self._decoder = ProtocolDecoder()
            self.stranger = None if run_id in self._legs else Stranger(run_id, self._limits.max_buffer_bytes)
        self._showing = self._owner(run_id)

    def _owner(self, run_id: str) -> Leg | Stranger | None:
        return self.stranger if self.stranger and self.stranger.id == run_id else self._legs.get(run_id)
