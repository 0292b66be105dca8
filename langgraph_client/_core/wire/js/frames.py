"""A reader's place in a run stream of the JavaScript server, which numbers its frames from 0 and sends no heartbeat.

A join asks for the last frame again. That it comes shows the network to be sound, however long the run then stays
silent, and the stream to be the same one: a server that restarts numbers the run's next attempt from 0 too.
"""

from __future__ import annotations

import re

from langgraph_client._core.wire.sse import Frame

_IDENTITIES = re.compile(rb'"(?:id|run_id|run_attempt)":(?:"[^"]*"|\d+)').findall


class NumberedFrames:
    def __init__(self, first: Frame) -> None:
        self.is_heard = True
        """The latest connection has brought a frame."""
        self._last = first

    def rejoin(self) -> str:
        self.is_heard = False
        return str(int(self._last[2]) - 1)

    def goes_on_with(self, first: Frame) -> bool:
        """Whether a join's first frame is the last one that was read, or the next."""
        self.is_heard = True
        step = self._step_to(first)
        if step == 1 or (step == 0 and _is_repeat(first, self._last)):
            return True
        if step is not None:
            self._last = (b"", b"", b"%d" % (int(first[2]) - 1))
        return False

    def is_new(self, frame: Frame) -> bool:
        step = self._step_to(frame)
        if step is not None and step > 0:
            self._last = frame
        return step is None or step > 0

    def _step_to(self, frame: Frame) -> int | None:
        return int(frame[2]) - int(self._last[2]) if frame[2].isdigit() and len(frame[2]) < 20 else None


def _is_repeat(frame: Frame, earlier: Frame) -> bool:
    """The server writes a frame out anew each time, from objects that the graph may have added to since."""
    is_of_message = frame[0].startswith(b"messages")
    return frame[0] == earlier[0] and not (is_of_message and set(_IDENTITIES(earlier[1])) - set(_IDENTITIES(frame[1])))
