"""Sorts the events of one connection to a thread into runs.

A connection replays the thread from its first run and then goes on live, with no mark between the two. Only the
lifecycle events that the server makes up itself, such as each run's first, say which run they belong to.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from langgraph_client._core.events import Event, Lifecycle
from langgraph_client._core.rendering import rendered
from langgraph_client._core.wire.protocol.decoder import ProtocolDecoder

_RUN_IN_EVENT_ID = re.compile(r"synth:([^:]+):")


class UnclaimedRunBuffer:
    """Keeps the events of a run that may be a command's own, since they can outrun the command's reply."""

    def __init__(self, run_id: str, room: int) -> None:
        self.run_id = run_id
        self.events: list[Event] = []
        self.room = room  # in bytes

    def take(self, event: Event) -> None:
        self.room -= event.size
        if self.room >= 0:
            self.events.append(event)


class Demux:
    """`last_known_run` is the thread's latest run when the connection opens.

    Attributes:
        is_live: The replay is over, so a run that starts now is sent whole.
        latest_run: The last run whose start has come.
    """

    def __init__(self, channels: frozenset[str], last_known_run: str | None) -> None:
        self.channels = channels
        self.is_live = last_known_run is None
        self.latest_run: str | None = None
        self._last_known_run = last_known_run
        self._decoder = ProtocolDecoder()
        self._seen: set[str] = set()
        self._room = 0
        self._buffer: UnclaimedRunBuffer | None = None
        self._reader: tuple[str, Callable[[Event], None]] | None = None
        self._take: Callable[[Event], None] | None = None  # for the events of `latest_run`

    def end_replay(self) -> None:
        self.is_live = True

    def expect_run(self, room: int) -> None:
        """Buffer the next run, up to `room` bytes."""
        self._room = room

    def buffered(self, run_id: str) -> list[Event] | None:
        """The events that have come of a run, or `None` if some were dropped."""
        buffer = self._buffer
        if buffer and buffer.run_id == run_id:
            return buffer.events if buffer.room >= 0 else None
        return None if run_id in self._seen else []

    def attach(self, run_id: str, take: Callable[[Event], None]) -> None:
        backlog = self.buffered(run_id) or []
        self.detach()
        self._reader = run_id, take
        self._take = self._taker_for(self.latest_run)
        for event in backlog:
            take(event)

    def detach(self) -> None:
        self._room = 0
        self._buffer = self._reader = self._take = None

    def feed(self, batch: Sequence[bytes | str]) -> None:
        for text in batch:
            event = self._decoder.decode(text)
            take = self._route(event) if type(event) is Lifecycle else self._take
            if event and take:
                take(event)

    def _route(self, event: Lifecycle) -> Callable[[Event], None] | None:
        named = _RUN_IN_EVENT_ID.match(str(rendered(event).get("event_id")))
        if named is None:
            return self._take
        run_id = named[1]
        if not event.namespace and event.status == "running":
            self._begin(run_id)
        elif not event.namespace and self._last_known_run in self._seen:
            self.is_live = True
        return self._taker_for(run_id)

    def _begin(self, run_id: str) -> None:
        if run_id not in self._seen:  # a cancelled run's last events can come after the next run's first
            self._seen.add(run_id)
            self.latest_run = run_id
            self._decoder = ProtocolDecoder()
            self._buffer = UnclaimedRunBuffer(run_id, self._room) if self._room else None
        self._take = self._taker_for(run_id)

    def _taker_for(self, run_id: str | None) -> Callable[[Event], None] | None:
        if self._reader and self._reader[0] == run_id:
            return self._reader[1]
        return self._buffer.take if self._buffer and self._buffer.run_id == run_id else None
