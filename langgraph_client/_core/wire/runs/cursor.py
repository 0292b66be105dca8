"""Where a reader is in a run's own stream, so that joining it again repeats and loses nothing.

Frame ids are `<milliseconds>-<n>`, and on some servers every frame of one millisecond has the same id. So a join
asks for the millisecond before, and skips what was taken. Such a server also sends the frames that were written
during the replay a second time. If they span several milliseconds, the ids run backwards and give it away. If not,
they look just like a model repeating itself, and only a later replay of that millisecond can tell.

A server replays the newest part of a run, so a replay that overlaps with what was read has all the rest.
"""

from __future__ import annotations

import math
import operator
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from langgraph_client._core.times import Position, position_of
from langgraph_client._core.wire.js.frames import NumberedFrames
from langgraph_client._core.wire.runs.silence import Silence
from langgraph_client._core.wire.sse import Frame
from langgraph_client.errors import APITimeoutError

_START: Position = (-1, 0)
_IS_REFUSAL = re.compile(rb'HTTPException(?!.*"(5\d\d|429|408): )', re.DOTALL).search
_NOT_THE_RUNS = (b"end", b"error", b"gap")  # with no id, these are the server's remarks about the stream
_ZEROED = bytes.maketrans(b"123456789", b"000000000")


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
        doubts: Without it, a frame that only a further join could tell from a repeat is taken as new.
        is_replayed: The run is known to be resumable, before any frame's id has shown it.
        wants_start: A join that has taken nothing must be given the run's first frame.

    Attributes:
        in_doubt: A frame could be a repeat. Nothing more is admitted until the next `rejoin`.
        is_broken: The server has failed to read the run's events, and the run goes on. Likewise.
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
        self.seen = 0  # frames with an id, new or not
        self.in_doubt = self.is_broken = False
        self.landing: Landing | None = None
        self.gap: Frame | None = None
        self.silence = Silence(clock)
        self._clock = clock
        self._after = after
        self._doubts = doubts
        self.is_replayed = is_replayed
        self._wants_start = wants_start
        self._id = b""
        self._shape = b""  # `_id` with zeros for its digits, if the ids of that shape sort as their places do
        self._position = _START
        self._here: list[Frame] = []  # the frames taken at `_position`
        self._anchor = _START  # the position of the last frame that a replay will have
        self._read_elsewhere = _START
        self._opaque_ids: set[bytes] = set()
        self._numbered: NumberedFrames | None = None
        self._to_skip: Counter[Frame] = Counter()
        self._needs_proof = False
        self._may_repeat = False
        self._settled_ms = 0.0  # frames up to this time were written before this connection began
        self._clock_offset = float("-inf")  # a lower bound on the server's clock minus ours

    @property
    def may_have_gap(self) -> bool:
        """Whether nothing shows yet that the latest connection takes up where the reading left off."""
        return self._needs_proof and not (self.silence.is_certain and self._reach != _START)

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
        self.silence = silence

    def expect_start(self) -> None:
        """The first connection is the one that created the run, so it must begin with the run's first frame."""
        self._needs_proof = True

    def rejoin(self) -> str:
        """Prepare for a new connection, and give its `Last-Event-ID`."""
        self.in_doubt = False
        self.is_broken = False
        self.gap = None
        self._may_repeat = self._doubts
        self._settled_ms = 1000 * self._clock() + self._clock_offset - 2
        self._to_skip = Counter(self._here)
        if self._numbered:
            self._needs_proof = True
            return self._numbered.rejoin()
        if self._opaque_ids:
            self._needs_proof = False
            return self._id.decode(errors="replace")
        self._needs_proof = self._wants_start or max(self._anchor, self._read_elsewhere) != _START
        return f"{self._anchor[0] - 1}-0" if self._anchor != _START else self._after

    def note_open(self, date: str | None) -> None:
        """The response's `Date` is evidence of which frames are old, and of how long the run has been silent."""
        server_age = 0.0
        with suppress(ValueError, OverflowError):
            server_ms = 1000 * (parsedate_to_datetime(date or "").timestamp() - 1)
            self._settled_ms = max(self._settled_ms, server_ms)
            server_age = (server_ms - self._reach[0]) / 1000 if self._reach != _START else 0.0
        self.silence.resume(server_age)

    def admit(self, frames: list[Frame]) -> list[Frame]:
        """Those of `frames` that are new. No frames are a sign of life."""
        self.landing = None
        new = []
        unsure = frames
        taken = self.taken
        if len(frames) > 1 and (count := self._count_in_order(frames)):
            new = frames[:count]
            unsure = frames[count:]
            self.taken = taken + count
            self.seen = self.seen + count
        for frame in unsure:
            if self.in_doubt or self.is_broken:
                break
            if self._is_new(frame):
                new.append(frame)
                self.taken += bool(frame[2])
        if self.taken > taken:
            self.silence.begin(now := self._clock())
            self._compare_clocks(now)
        elif not frames and self._reach != _START:
            self.silence.hear(self._clock())
        return new

    def leave(self, ended_at: float = math.inf, *, cleanly: bool = False) -> None:
        """`ended_at`: when the connection ended, if it has. The time since then was not watched."""
        at = min(ended_at, self._clock())
        if cleanly and self._reach != _START:
            self.silence.hear(at)
        self.silence.lose(at)

    @property
    def _reach(self) -> Position:
        return max(self._position, self._read_elsewhere)

    def _compare_clocks(self, came_at: float) -> None:
        if self._position is not _START and (offset := self._position[0] - 1000 * came_at) > self._clock_offset:
            self._clock_offset = offset

    def _count_in_order(self, frames: list[Frame]) -> int:
        """The short way, for a burst. If its ids never fall, only the frames with its last id need a closer look."""
        is_unsettled = self._needs_proof or self._to_skip or self.in_doubt or self.is_broken
        if is_unsettled or self._opaque_ids or self._numbered or frames[-1][0] != b"messages":
            return 0
        ids = [frame[2] for frame in frames]
        is_alike = self._shape and b"\n".join([b"", *ids]).translate(_ZEROED) == (b"\n" + self._shape) * len(ids)
        precedes = operator.lt if self._may_repeat else operator.le
        return ids.index(ids[-1]) if is_alike and all(map(precedes, [self._id, *ids], ids)) else 0

    def _is_new(self, frame: Frame) -> bool:
        name, data, frame_id = frame
        if name == b"control":  # a server's note to its own workers, which is no JSON
            return False
        if self._needs_proof and name == b"gap" and b"too_large" not in data:
            self.gap = frame  # it may mean only what was read, since a join asks for some of that again
            return False
        if not frame_id:
            if name == b"end" and self._numbered and self._needs_proof:
                self._weigh_first(frame, None)
            if self._needs_proof and self._reach == _START and not self.seen and name not in _NOT_THE_RUNS:
                self._weigh_first(frame, None)
            # A run's own failure has an id. A refusal, such as of an unknown run, is an `HTTPException` that will last.
            is_replayed = self.is_replayed or self.seen > 0
            self.is_broken = name == b"error" and is_replayed and not _IS_REFUSAL(data)
            return not self.is_broken
        self.seen += 1
        position = self._position if frame_id == self._id and not self._opaque_ids else position_of(frame_id)
        if self._needs_proof:
            self._weigh_first(frame, position)
        if position is None:
            return self._numbered.is_new(frame) if self._numbered else self._is_new_opaque(frame)
        if position > self._position:
            self._id = frame_id
            self._position = position
            self._here = []
            self._shape = b"" if b"." in frame_id else frame_id.translate(_ZEROED)
            if self._to_skip:
                self._to_skip.clear()
        elif position < self._position:
            self._may_repeat = self._may_repeat and bool(self._to_skip)  # a connection repeats itself only once
            self._to_skip = Counter(self._here)
            return False
        elif self._to_skip[frame]:
            self._to_skip[frame] -= 1
            return False
        elif self._may_repeat and position[0] > self._settled_ms and frame in self._here:
            self.in_doubt = True
            return False
        self._here.append(frame)
        if name == b"messages" or not name.startswith((b"custom:", b"error")):  # these may be live only
            self._anchor = position
        return True

    def _weigh_first(self, frame: Frame, position: Position | None) -> None:
        self._needs_proof = False
        if self._numbered:
            self.landing = None if self._numbered.goes_on_with(frame) else Landing(frame, None, False, False)
        elif position is None:
            is_start = frame[0] in (b"metadata", b"error") or self._opens_numbered_stream(frame)
            self.landing = Landing(frame, None, True, is_start)
        elif self._reach == _START:  # a run that fails as its graph is built has nothing but its error
            self.landing = Landing(frame, position[0], True, frame[0] in (b"metadata", b"error"))
        else:
            if position <= self._reach:
                self.silence.confirm()
            if position > self._position:
                self.landing = Landing(frame, position[0], False, self.silence.is_certain)

    def _opens_numbered_stream(self, frame: Frame) -> bool:
        """The JavaScript server's frame 0 is the run's `metadata`, which a join after "0" does without."""
        return (frame[0], frame[2]) == (b"metadata", b"0") or (self._after, frame[2], self.seen) == ("0", b"1", 1)

    def _is_new_opaque(self, frame: Frame) -> bool:
        if self._opens_numbered_stream(frame):
            self._numbered = NumberedFrames(frame)
            return True
        if (frame_id := frame[2]) in self._opaque_ids:
            return False
        self._opaque_ids.add(frame_id)
        self._id = frame_id
        self._shape = b""
        return True
