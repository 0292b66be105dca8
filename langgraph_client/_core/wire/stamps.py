"""Numbers the events of a run's own stream, whose frames have no envelope."""

from __future__ import annotations

from collections.abc import Callable

from langgraph_client._core.events import Head, Namespace, Stamp

OVERHEAD = 240  # bytes: an event, its stamp, and its places in lists


class Stamps:
    """`date` gives seconds since the epoch, for the events of a frame whose id tells no time."""

    def __init__(self, run_id: str, last_seq: int, date: Callable[[], float]) -> None:
        self._time = 0  # of the frame being decoded
        self._unclaimed = 0
        self._run_id = run_id
        self._seq = last_seq
        self._date = date

    def turn_to(self, frame_id: bytes) -> None:
        logged = frame_id[:13]  # milliseconds, unless the server only numbers its frames
        self._time = int(logged if len(logged) == 13 and logged.isdigit() else self._date() * 1000)
        self._unclaimed = 0

    def note_time(self, timestamp: object) -> None:
        """An envelope has a time of its own."""
        if isinstance(timestamp, int) and timestamp.bit_length() < 63:
            self._time = timestamp

    def charge(self, size: int) -> None:
        """These bytes are kept, so the next event counts them."""
        self._unclaimed += size

    def next(self) -> Stamp:
        self._seq += 1
        return Stamp(self._run_id, self._seq, self._time)

    def claim(self) -> int:
        size = OVERHEAD + self._unclaimed
        self._unclaimed = 0
        return size

    def head(self, namespace: Namespace) -> Head:
        return self.next(), self.claim(), namespace
