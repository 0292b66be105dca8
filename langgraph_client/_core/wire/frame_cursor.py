"""Where a reader is in a run's own stream, so that joining it again repeats and loses nothing.

Frame ids are `<milliseconds>-<n>`, and on some servers every frame of one millisecond has the same id. So a join
asks for the millisecond before, and skips what was taken. Such a server also sends the frames that were written
during the replay a second time. If they span several milliseconds, the ids run backwards and give it away. If not,
they look just like a model repeating itself, and only a later replay of that millisecond can tell.
"""

from __future__ import annotations

import time
from collections import Counter
from contextlib import suppress
from email.utils import parsedate_to_datetime

from langgraph_client._core.wire.sse import Frame
from langgraph_client.errors import StreamGapError

_Position = tuple[int, int]
_START: _Position = (-1, 0)


class FrameCursor:
    def __init__(self, after: str = "-1", *, doubts: bool = True) -> None:
        """Without `doubts`, a frame that only a further join could tell from a repeat is taken as new."""
        self.taken = 0
        self.seen = 0  # frames with an id, new or not
        self.in_doubt = False
        """A frame could be a repeat. Nothing more is admitted until the next `rejoin`."""
        self._after = after
        self._doubts = doubts
        self._id = b""
        self._position = _START
        self._here: list[Frame] = []  # the frames taken at `_position`
        self._anchor = _START  # the position of the last frame that a replay will have
        self._opaque_ids: set[bytes] = set()
        self._to_skip: Counter[Frame] = Counter()
        self._needs_overlap = False
        self._may_repeat = False
        self._settled_ms = 0.0  # frames up to this time were written before this connection began
        self._clock_offset = float("-inf")  # a lower bound on the server's clock minus ours

    @property
    def awaits_overlap(self) -> bool:
        """Whether the latest connection has yet to replay a frame that was taken, and so show that none is missing."""
        return self._needs_overlap

    def rejoin(self) -> str:
        """Prepare for a new connection, and give its `Last-Event-ID`."""
        self.in_doubt = False
        self._may_repeat = self._doubts
        self._settled_ms = _now_ms() + self._clock_offset - 2
        self._to_skip = Counter(self._here)
        self._needs_overlap = self._anchor != _START
        if self._opaque_ids:
            return self._id.decode(errors="replace")
        return f"{self._anchor[0] - 1}-0" if self._needs_overlap else self._after

    def note_date(self, header: str | None) -> None:
        """Take the response's `Date` as evidence of which frames are old."""
        with suppress(ValueError, OverflowError):
            self._settled_ms = max(self._settled_ms, 1000 * (parsedate_to_datetime(header or "").timestamp() - 1))

    def admit(self, frames: list[Frame]) -> list[Frame]:
        """Those of `frames` that are new."""
        new = [frame for frame in frames if not self.in_doubt and self._is_new(frame)]
        self.taken += sum(1 for frame in new if frame[2])
        if new and self._position != _START:
            self._clock_offset = max(self._clock_offset, self._position[0] - _now_ms())
        return new

    def _is_new(self, frame: Frame) -> bool:
        name, _, frame_id = frame
        if not frame_id:
            return True
        self.seen += 1
        position = self._position if frame_id == self._id and not self._opaque_ids else _parse(frame_id)
        if position is None:
            return self._is_new_opaque(frame_id)
        if self._needs_overlap:
            if position > self._position:
                raise StreamGapError("The server no longer has the events that came while the connection was down.")
            self._needs_overlap = False
        if position > self._position:
            self._id, self._position, self._here = frame_id, position, []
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
        if not name.startswith((b"custom:", b"error")):  # these are live only
            self._anchor = position
        return True

    def _is_new_opaque(self, frame_id: bytes) -> bool:
        if frame_id in self._opaque_ids:
            return False
        self._opaque_ids.add(frame_id)
        self._id = frame_id
        return True


def _parse(frame_id: bytes) -> _Position | None:
    milliseconds, _, count = frame_id.partition(b"-")
    return (int(milliseconds), int(count)) if milliseconds.isdigit() and count.isdigit() else None


def _now_ms() -> float:
    return 1000 * time.monotonic()
