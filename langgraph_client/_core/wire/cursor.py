"""Where a reader is in a run's own stream, so that joining it again repeats nothing and a gap is noticed.

A server replays the newest part of a run, so a replay that overlaps with what was read has all the rest. What overlaps
follows from the frames' ids. They are times (`runs/ids.py`), numbers (`js/frames.py`), or mean nothing, as on Aegra.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from langgraph_client._core.times import Position, position_of
from langgraph_client._core.wire.js.frames import NumberedFrames
from langgraph_client._core.wire.runs.ids import START, TimedIds
from langgraph_client._core.wire.silence import Silence
from langgraph_client._core.wire.sse import Frame
from langgraph_client.errors import APITimeoutError

_IS_REFUSAL = re.compile(rb'HTTPException(?!.*"(5\d\d|429|408): )', re.DOTALL).search
_REMARKS = (b"end", b"error", b"gap")  # with no id, these are about the stream, and are not the run's
_OPENINGS = (b"metadata", b"error")  # a run that fails as its graph is built has nothing but its error


class Landing(NamedTuple):
    """The first frame of a join that does not overlap with an earlier one.

    Attributes:
        is_first: The cursor knows of nothing that was read before it.
        is_proven: Nothing is missing before it.
    """

    frame: Frame
    logged_at: int | None
    is_first: bool
    is_proven: bool


class FrameCursor:
    """Call `rejoin` before each connection, `note_open` on its response, `admit` on each read, and then `leave`.

    Args:
        clock: Gives seconds, and never goes back.
        after: The `Last-Event-ID` to join with until a frame has been taken.
        doubts: See `TimedIds`.
        is_replayed: The run is known to be resumable, before any frame's id has shown it.
        wants_start: A join that has taken nothing must be given the run's first frame.

    Attributes:
        taken: New frames with an id.
        seen: Frames with an id, new or not.
        is_broken: The server has failed to read the run's events, and the run goes on.
        landing: Where the frames that were admitted last begin, if they begin a join with no overlap.
        gap: What the server said of the latest join, if it warned that something may be missing.
    """

    def __init__(
        self,
        clock: Callable[[], float],
        after: str = "-1",
        *,
        doubts: bool = True,
        is_replayed: bool = False,
        wants_start: bool = False,
    ) -> None:
        self.taken = 0
        self.seen = 0
        self.is_broken = False
        self.is_replayed = is_replayed
        self.landing: Landing | None = None
        self.gap: Frame | None = None
        self._clock = clock
        self._after = after
        self._wants_start = wants_start
        self._silence = Silence(clock)
        self._timed = TimedIds(doubts=doubts)
        self._numbered: NumberedFrames | None = None
        self._opaque: dict[bytes, None] = {}
        self._read_elsewhere = START
        self._awaits_first = False  # the frame that shows where the latest connection begins

    @property
    def in_doubt(self) -> bool:
        """A frame could be a repeat. As with `is_broken`, nothing more is admitted until the next `rejoin`."""
        return self._timed.in_doubt

    @property
    def may_have_gap(self) -> bool:
        """Whether nothing shows yet that the latest connection takes up where the reading left off."""
        return self._awaits_first and not (self._silence.is_certain and self._reach != START)

    @property
    def expects_end(self) -> bool:
        """Whether the server is one that marks the end of every stream."""
        return self._numbered is not None

    def is_only_silent(self, error: Exception) -> bool:
        """Whether `error` may be just a quiet run's, on a server with no heartbeat. The next join will show."""
        return isinstance(error, APITimeoutError) and self._numbered is not None and self._numbered.is_heard

    def take_over(self, milliseconds: int, silence: Silence) -> None:
        """Another wire has read the run up to this time, so the replay need reach back no further."""
        self._read_elsewhere = (milliseconds, 1 << 62)
        self._silence = silence

    def expect_start(self) -> None:
        """The first connection is the one that created the run, so it must begin with the run's first frame."""
        self._awaits_first = True

    def rejoin(self) -> str:
        """Prepare for a new connection, and give its `Last-Event-ID`."""
        self.is_broken = False
        self.gap = None
        self._awaits_first = not self._opaque
        after = self._timed.rejoin(self._clock())
        if self._numbered:
            return self._numbered.rejoin()
        if self._opaque:
            return next(reversed(self._opaque)).decode(errors="replace")
        self._awaits_first = self._wants_start or after is not None or self._read_elsewhere != START
        return after or self._after

    def note_open(self, date: str | None) -> None:
        """The response's `Date` is evidence of which frames are old, and of how long the run has been silent."""
        server_age = 0.0
        with suppress(ValueError, OverflowError):
            server_ms = 1000 * (parsedate_to_datetime(date or "").timestamp() - 1)
            self._timed.note_server_time(server_ms)
            server_age = (server_ms - self._reach[0]) / 1000 if self._reach != START else 0.0
        self._silence.resume(server_age)

    def admit(self, frames: list[Frame]) -> list[Frame]:
        """The frames that are new. An empty list of frames is a sign of life."""
        self.landing = None
        new = []
        taken = self.taken
        for frame in frames:
            if self._timed.in_doubt or self.is_broken:
                break
            if self._is_new(frame):
                new.append(frame)
                self.taken += frame[2] != b""
        now = self._clock()
        if self.taken > taken:
            self._silence.begin(now)
            self._timed.note_arrival(now)
        elif not frames and self._reach != START:
            self._silence.hear(now)
        return new

    def leave(self, ended_at: float = math.inf, *, cleanly: bool = False) -> None:
        """`ended_at`: when the connection ended, if it has. The time since then was not watched."""
        at = min(ended_at, self._clock())
        if cleanly and self._reach != START:
            self._silence.hear(at)
        self._silence.lose(at)

    @property
    def _reach(self) -> Position:
        return max(self._timed.position, self._read_elsewhere)

    def _is_new(self, frame: Frame) -> bool:
        name, data, frame_id = frame
        if name == b"control":  # a server's note to its own workers, which is no JSON
            return False
        if self._awaits_first and name == b"gap" and b"too_large" not in data:
            self.gap = frame  # it may mean only what was read, since a join asks for some of that again
            return False
        if not frame_id:
            return self._takes_unnumbered(frame)
        self.seen += 1
        position = position_of(frame_id)
        if self._awaits_first:
            self._land(frame, position)
        if position:
            return self._timed.is_new(frame, position)
        if self._numbered:
            return self._numbered.is_new(frame)
        if self._opens_numbered_stream(frame):
            self._numbered = NumberedFrames(frame)
            return True
        is_new = frame_id not in self._opaque
        self._opaque[frame_id] = None
        return is_new

    def _takes_unnumbered(self, frame: Frame) -> bool:
        name, data, _ = frame
        is_runs_first = self._reach == START and not self.seen and name not in _REMARKS
        if self._awaits_first and (is_runs_first or (name == b"end" and self._numbered)):
            self._land(frame, None)
        # A run's own failure has an id. A refusal, such as of an unknown run, is an `HTTPException` that will last.
        self.is_broken = name == b"error" and (self.is_replayed or self.seen > 0) and not _IS_REFUSAL(data)
        return not self.is_broken

    def _land(self, frame: Frame, position: Position | None) -> None:
        self._awaits_first = False
        if self._numbered:
            self.landing = None if self._numbered.goes_on_with(frame) else Landing(frame, None, False, False)
        elif position is None or self._reach == START:
            is_start = frame[0] in _OPENINGS or self._opens_numbered_stream(frame)
            self.landing = Landing(frame, position and position[0], True, is_start)
        else:
            if position <= self._reach:
                self._silence.confirm()
            if position > self._timed.position:
                self.landing = Landing(frame, position[0], False, self._silence.is_certain)

    def _opens_numbered_stream(self, frame: Frame) -> bool:
        """The JavaScript server's frame 0 is the run's `metadata`, which a join after "0" does without."""
        return (frame[0], frame[2]) == (b"metadata", b"0") or (self._after, frame[2], self.seen) == ("0", b"1", 1)
