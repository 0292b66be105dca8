"""Which frames are new, on a server whose frame ids are `<milliseconds>-<n>`.

On some servers every frame of one millisecond has the same id. So a join asks for the millisecond before, and skips
what was taken. Such a server also sends the frames that were written during the replay a second time. If they span
several milliseconds, the ids run backwards and give it away. If not, they look just like a model repeating itself, and
only a later replay of that millisecond can tell.
"""

from __future__ import annotations

import math
from collections import Counter

from langgraph_client._core.times import Position
from langgraph_client._core.wire.sse import Frame

START: Position = (-1, 0)


class TimedIds:
    """Without `doubts`, a frame that only a further join could tell from a repeat is taken as new.

    Attributes:
        position: That of the last frame that was taken.
        in_doubt: A frame could be a repeat, so the stream must be joined again.
    """

    def __init__(self, *, doubts: bool) -> None:
        self.position = START
        self.in_doubt = False
        self._doubts = doubts
        self._here: list[Frame] = []  # the frames taken at `position`
        self._anchor = START  # the position of the last frame that a replay will have
        self._to_skip: Counter[Frame] = Counter()
        self._may_repeat = False
        self._settled_ms = 0.0  # frames up to this time were written before this connection began
        self._clock_offset = -math.inf  # a lower bound on the server's clock minus ours, in milliseconds

    def rejoin(self, now: float) -> str | None:
        """The `Last-Event-ID` for a new connection, once a frame has been taken that a replay will have."""
        self.in_doubt = False
        self._may_repeat = self._doubts
        self._settled_ms = 1000 * now + self._clock_offset - 2
        self._to_skip = Counter(self._here)
        return None if self._anchor == START else f"{self._anchor[0] - 1}-0"

    def note_server_time(self, milliseconds: float) -> None:
        self._settled_ms = max(self._settled_ms, milliseconds)

    def note_arrival(self, now: float) -> None:
        if self.position is not START:
            self._clock_offset = max(self._clock_offset, self.position[0] - 1000 * now)

    def is_new(self, frame: Frame, position: Position) -> bool:
        if position > self.position:
            self.position = position
            self._here = []
            self._to_skip.clear()
        elif position < self.position:
            self._may_repeat &= bool(self._to_skip)  # a connection repeats itself only once
            self._to_skip = Counter(self._here)
            return False
        elif self._to_skip and self._to_skip[frame]:
            self._to_skip[frame] -= 1
            return False
        elif self._may_repeat and position[0] > self._settled_ms and frame in self._here:
            self.in_doubt = True
            return False
        self._here.append(frame)
        if not frame[0].startswith((b"custom:", b"error")):  # a replay may lack those
            self._anchor = position
        return True
