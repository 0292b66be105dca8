# Generated from langgraph_client/_async/stream/own_stream.py by scripts/generate-sync. Do not edit.
"""Reads one server run from its own stream."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing
from typing import Any

from langgraph_client._core.events import CHANNELS, Event, InterruptRaised, Lifecycle, State
from langgraph_client._core.states import same_state
from langgraph_client._core.thread.outcome import Outcome, author_of
from langgraph_client._core.thread.run_state import RunState
from langgraph_client._core.wire.leg import Leg
from langgraph_client._core.wire.run_decoder import RunDecoder
from langgraph_client._core.wire.sse import Frame
from langgraph_client._sync.http import EventStream
from langgraph_client._sync.native.concurrency import Monitor
from langgraph_client._sync.run_stream import RunStream
from langgraph_client._sync.stream.thread_api import ThreadApi
from langgraph_client.errors import NotFoundError, StreamGapError

EMPTY_REPLAYS = 2  # in a row, before a finished run's events count as gone
STALE_REPLAYS = 3  # in a row, before a run that its stored state does not vouch for counts as read


class OwnStreamReader:
    def __init__(
        self, api: ThreadApi, monitor: Monitor, run: RunState, leg: Leg, stream: EventStream | None, was_away: bool
    ) -> None:
        self._api, self._monitor, self._run, self._leg, self._was_away = api, monitor, run, leg, was_away
        options = api.options
        self._decoder = RunDecoder(leg.id, options.assistant_id, leg.projections.last_seq)
        self._frames = RunStream(
            api.http,
            join=lambda: api.request("GET", "runs", leg.id, "stream"),
            is_complete=self._is_complete,
            idle_timeout=options.idle_timeout,
            max_event_bytes=options.limits.max_event_bytes,
            stream=stream,
            resumable=leg.resumable,
            on_rejoin=self._count_rejoin,
        )
        self._may_have_expired = leg.outcome is not None and (leg.is_read or not leg.has_begun)
        self._is_done = False
        self._empty_replays = self._stale_replays = 0
        self._counts = (0, 0)  # the cursor's, when the connection began
        self._stored_states: list[Any] | None = None  # in place of a start that was missed and is not replayed

    def read(self) -> None:
        leg = self._leg
        with closing(self._frames):
            if leg.outcome and not leg.resumable:
                raise StreamGapError("The run has ended, and was not started with stream_resumable.")
            with self._monitor:
                leg.rewind(CHANNELS)
            self._take([self._decoder.root("running")])
            try:
                while not self._is_done:
                    if frames := self._frames.read():
                        self._take_frames(frames)
            except NotFoundError as error:
                raise StreamGapError(f"The server has forgotten run {leg.id}.") from error
        if leg.outcome:
            self._finish(leg.outcome)

    def _take_frames(self, frames: list[Frame]) -> None:
        if not (self._leg.resumable or self._decoder.has_started or frames[0][0] == b"metadata"):
            self._take_stored_states()
        events = (event for frame in frames for event in self._decoder.decode(frame))
        self._take(events if self._stored_states is None else filter(self._adds_to_stored, events))

    def _take_stored_states(self) -> None:
        if self._stored_states is None:
            self._stored_states = self._api.states_of(self._leg.id)
            self._take([self._decoder.state(state) for state in self._stored_states])

    def _adds_to_stored(self, event: Event) -> bool:
        """Half of a message would be a silent loss, so only whole states count."""
        if isinstance(event, State) and not event.namespace:
            return not any(same_state(event.data.view(), state) for state in self._stored_states or ())
        return isinstance(event, InterruptRaised) or (isinstance(event, Lifecycle) and not event.namespace)

    def _take(self, events: Iterable[Event]) -> None:
        with self._monitor:
            for event in events:
                self._leg.take(event)

    def _finish(self, outcome: Outcome) -> None:
        leg = self._leg
        if not leg.on_protocol and outcome.status in ("completed", "interrupted"):
            if not leg.has_state:  # its creator did not ask for `values`
                self._take_stored_states()
            if outcome.state and not leg.resumable and not same_state(leg.streamed_state, outcome.state.get("values")):
                self._take([self._decoder.state(outcome.state.get("values"))])
        status = "interrupted" if outcome.status == "cancelled" else outcome.status
        self._take([self._decoder.root(status, outcome.error if status == "failed" else None)])

    def _count_rejoin(self) -> None:
        with self._monitor:
            self._run.stats.reconnects += 1
        self._was_away = True
        self._counts = self._frames.cursor.taken, self._frames.cursor.seen

    def _is_complete(self) -> bool:
        """A proxy can end a stream as cleanly as the server does. True but not done means: join again at once."""
        leg, cursor = self._leg, self._frames.cursor
        had_ended = leg.outcome is not None
        outcome = leg.outcome or self._api.outcome(leg, was_away=self._was_away)
        with self._monitor:
            leg.outcome = outcome
        if outcome is None:
            return False
        never_ran = outcome.status == "cancelled" and not cursor.seen and author_of(outcome.state) != leg.id
        steps = self._decoder.steps
        is_accounted_for = leg.matches_outcome(steps.private_keys) and not steps.is_mid_step and cursor.seen
        if is_accounted_for or never_ran or outcome.is_erased or self._decoder.has_ended or not leg.resumable:
            self._is_done = True
        elif not had_ended or cursor.taken > self._counts[0]:
            self._stale_replays = 0
        elif cursor.seen > self._counts[1]:  # a replay, after the end, that had nothing new
            if leg.lacks_messages() or (outcome.status == "completed" and steps.is_mid_step):
                return False
            self._stale_replays += 1
            self._is_done = self._stale_replays >= STALE_REPLAYS
        elif not self._may_have_expired:
            return False
        else:
            self._empty_replays += 1
            if self._empty_replays >= EMPTY_REPLAYS:
                raise StreamGapError("The server no longer has this run's events.")
        return True
