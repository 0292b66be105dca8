"""From the frames of a run's own stream to its intake, over any number of connections."""

from __future__ import annotations

from collections.abc import Callable

from langgraph_client._core.codec import as_dict, loads
from langgraph_client._core.outcome import Outcome
from langgraph_client._core.wire.cursor import FrameCursor, Landing
from langgraph_client._core.wire.decoder import FrameDecoder
from langgraph_client._core.wire.intake import Intake
from langgraph_client._core.wire.sse import Frame

FROM_THE_START = "0"
"""The `Last-Event-ID` that every server takes. Redis refuses "-1", and the JavaScript server ignores "0-0"."""


class FrameFeed:
    """Feeds frames to the intake, and reports a gap wherever a join does not take up where the reading left off.

    Attributes:
        failure: An `error` frame with no id. Only the run's record can tell whether the run failed, or the reading.
        started_at: When the server logged the frame that a join took for the run's first, in milliseconds.
    """

    def __init__(self, intake: Intake, graph_name: str, clock: Callable[[], float], date: Callable[[], float]) -> None:
        self.cursor = FrameCursor(clock, FROM_THE_START, is_replayed=True, wants_start=True)
        self.decoder = FrameDecoder(intake.id, graph_name, date, intake.projections.last_seq)
        self.failure: Frame | None = None
        self.started_at: int | None = None
        self._intake = intake
        self._has_landed = False
        intake.take(self.decoder.root("running"))

    def rejoin(self) -> str:
        """Prepare for a new connection, and give its `Last-Event-ID`."""
        self.failure = None
        return self.cursor.rejoin()

    def take_start(self) -> int:
        started_at = self.started_at or 0
        self.started_at = None
        return started_at

    def take(self, frames: list[Frame]) -> bool:
        """Says whether any frame was new."""
        new = self.cursor.admit(frames)
        if self.cursor.is_broken or (new and new[-1][0] == b"error"):
            self.failure = next((frame for frame in frames if frame[0] == b"error" and not frame[2]), self.failure)
        if self.cursor.landing:
            self._land(self.cursor.landing)
        for frame in new:
            if frame[0] == b"gap":  # only a state is ever too large to send
                self._intake.lose_events(cuts_messages=b"too_large" not in frame[1])
            elif frame is not self.failure:
                for event in self.decoder.decode(frame):
                    self._intake.take(event)
        return bool(new)

    def end(self, outcome: Outcome) -> None:
        """The stream has no frame for the run's end."""
        if self.failure and outcome.status == "failed":
            for event in self.decoder.decode(self.failure):
                self._intake.take(event)
        status = "interrupted" if outcome.status == "cancelled" else outcome.status
        self._intake.take(self.decoder.root(status, outcome.error if status == "failed" else None))

    def _land(self, landing: Landing) -> None:
        name, payload, _ = landing.frame
        if self._intake.handover and not self._has_landed:
            self._intake.handover.begin(landing.logged_at)
        self._has_landed = True
        is_later_attempt = name == b"metadata" and as_dict(loads(payload or b"null")).get("attempt") not in (1, None)
        if not landing.is_proven or (landing.is_first and is_later_attempt):
            self._intake.lose_events()
        elif landing.is_first:
            self.started_at = landing.logged_at
