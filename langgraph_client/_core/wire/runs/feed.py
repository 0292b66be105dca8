"""From the frames of a run's own stream to its intake, over any number of connections."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from langgraph_client._core.codec import as_dict, loads
from langgraph_client._core.events import CHANNELS, Event, InterruptRaised, Lifecycle, State
from langgraph_client._core.options import Limits, exceeded
from langgraph_client._core.states import same_state
from langgraph_client._core.wire.intake import Intake
from langgraph_client._core.wire.runs.cursor import FrameCursor, Landing, position_of
from langgraph_client._core.wire.runs.decoder import RunDecoder
from langgraph_client._core.wire.runs.silence import Silence
from langgraph_client._core.wire.seam import Seam
from langgraph_client._core.wire.sse import Frame
from langgraph_client._core.wire.token_lane import TokenLane
from langgraph_client.errors import StreamGapError


class FrameFeed:
    """`silence` is that of the thread's connection, if the run has been read from there so far.

    Attributes:
        seam: Holds the events that came after a possible gap, until `close_seam`.
        started_at: When the server logged the frame that a join took for the run's first, in milliseconds.
        failure: An `error` frame with no id, which only the run's record can tell from a failure to read the run.
    """

    def __init__(
        self,
        intake: Intake,
        graph_name: str,
        limits: Limits,
        clock: Callable[[], float],
        date: Callable[[], float],
        *,
        resumable: bool,
        silence: Silence | None,
    ) -> None:
        self.cursor = FrameCursor(clock, is_replayed=resumable, wants_start=resumable)
        self.decoder = RunDecoder(intake.id, graph_name, date, intake.projections.last_seq)
        self.seam: Seam | None = None
        self.failure: Frame | None = None
        self.started_at: int | None = None
        self._intake, self._limits, self.is_resumable = intake, limits, resumable
        self._stored_states: list[Any] | None = None  # in place of a start that was missed and is not replayed
        self._lane: TokenLane | None = None
        intake.rewind(CHANNELS)
        self._takes_over = intake.has_begun
        if not self._takes_over:
            intake.join(None, is_start=True)  # the cursor sees to that
        elif (read_to := intake.read_to()) is not None:
            self.cursor.take_over(read_to, silence or self.cursor.silence)
        self.pass_on([self.decoder.root("running")])

    @property
    def has_stored_states(self) -> bool:
        return self._stored_states is not None

    def take(self, frames: list[Frame]) -> bool:
        """Says whether any was new."""
        self.fold(new := self.admit(frames))
        return bool(new)

    def take_token(self, frame: Frame) -> bool:
        """The short way, for a frame that only adds to a reply's text. Any other is left to `take`."""
        lane = self._lane
        if lane and (piece := lane.piece_in(frame)) and (not self.is_resumable or self.cursor.admit_token(frame)):
            lane.add(piece, frame[2])
            return True
        return False

    def admit(self, frames: list[Frame]) -> list[Frame]:
        if frames and not frames[-1][2] and frames[-1][0] == b"error":
            self.failure = frames[-1]
        if self.is_resumable:
            frames = self.cursor.admit(frames)
            if self.cursor.landing:
                self._land(self.cursor.landing)
        return frames

    def fold(self, frames: list[Frame]) -> None:
        for frame in frames:
            if self._lane and (piece := self._lane.piece_in(frame)):
                self._lane.add(piece, frame[2])
            elif self.seam is None and self._stored_states is None and (token := self.decoder.token_in(frame)):
                self._lane = self.decoder.lane_to(self._intake.projections) if self._intake.take(token) else None
            elif frame is not self.failure:
                events = self.decoder.decode(frame)
                if self.seam:
                    self._hold(self.seam, events, frame[2])
                else:
                    self.pass_on(events if self._stored_states is None else filter(self._adds_to_stored, events))

    def take_stored(self, states: list[Any]) -> None:
        self._stored_states = states
        self.pass_on([self.decoder.state(state) for state in states])

    def close_seam(self) -> None:
        """Nothing was missing after all."""
        seam, self.seam = self.seam, None
        self.pass_on(seam.held if seam else ())

    def pass_on(self, events: Iterable[Event]) -> None:
        self._lane = None
        for event in events:
            self._intake.take(event)

    def _land(self, landing: Landing) -> None:
        self._lane = None
        name, payload, _ = landing.frame
        opens_attempt = name == b"metadata"
        is_start = opens_attempt and as_dict(loads(payload or b"null")).get("attempt") in (1, None)
        if self.seam:
            return  # a second seam in one step is examined with the first
        if landing.is_first and (not landing.is_proven or (opens_attempt and not is_start)):
            raise StreamGapError("The server no longer has the start of this run.")
        if landing.is_first and opens_attempt:
            self.started_at = landing.logged_at
        if self._takes_over:
            self._intake.join(landing.logged_at, is_start=is_start or landing.logged_at is None)
        if not landing.is_proven:
            self.seam = Seam(self._intake.taken(), is_new_attempt=opens_attempt)

    def _hold(self, seam: Seam, events: list[Event], frame_id: bytes) -> None:
        for event in events:
            seam.hold(event, (position_of(frame_id) or (0, 0))[0])
        if seam.size > self._limits.max_buffer_bytes:
            raise exceeded("max_buffer_bytes", self._limits.max_buffer_bytes)

    def _adds_to_stored(self, event: Event) -> bool:
        """Half of a message would be a silent loss, so only whole states count."""
        if isinstance(event, State) and not event.namespace:
            return not any(same_state(event.data.view(), state) for state in self._stored_states or ())
        return isinstance(event, InterruptRaised) or (isinstance(event, Lifecycle) and not event.namespace)
