"""Keeping a message's tokens in less memory.

A run keeps its events, and nearly all are text deltas that differ from the one before only in their text and their
envelope. So a row of them is kept as one `Tokens`, which stands in each list of events once for each of them.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from itertools import count
from typing import TypeVar, cast

from langgraph_client._core.events import BlockDelta, Event, Origin, Stamp

E = TypeVar("E", bound=Event)

_STAMP = struct.Struct("qq")
_ENVELOPE_END = b"\n"


class Tokens(BlockDelta):
    """Its `origin` is that of its last delta. The pieces of them all are those of `text` from `start` on.

    They come out with the `size` of the first, since that has been counted by then.
    """

    text: list[str]
    start: int
    origins: bytearray

    @classmethod
    def first_of(cls, delta: BlockDelta, text: list[str]) -> BlockDelta:
        """A new row with `delta` in it, or else `delta` itself."""
        place = delta.namespace, delta.message_id, delta.node, delta.index, delta.field
        row = cls(delta.origin, delta.size, *place, "", text, len(text), bytearray())
        return row if row.add(delta) else delta

    def add(self, delta: BlockDelta) -> bool:
        """Says whether it fits. If so, the caller adds its piece to `text`."""
        origin, last = delta.origin, self.origin
        if delta.index != self.index or delta.node != self.node or delta.message_id != self.message_id:
            return False
        if type(origin) is Stamp and type(last) is Stamp and origin.run_id == last.run_id:
            try:
                self.origins.extend(_STAMP.pack(origin.seq, origin.time))
            except struct.error:
                return False
        elif type(origin) is bytes and type(last) is bytes and _ENVELOPE_END not in origin:
            self.origins.extend(origin + _ENVELOPE_END)
        else:
            return False
        self.origin = origin
        return True

    def add_stamp(self, stamp: Stamp) -> None:
        """As `add`, for a delta that is known to fit."""
        self.origins += _STAMP.pack(stamp.seq, stamp.time)
        self.origin = stamp

    def deltas(self) -> Iterator[BlockDelta]:
        """It has no end, since the row may grow. Take one for each time that the row stands in a list."""
        place = self.namespace, self.message_id, self.node, self.index, self.field
        for position, origin in enumerate(self._each_origin(), self.start):
            yield BlockDelta(origin, self.size, *place, self.text[position])

    def _each_origin(self) -> Iterator[Origin]:
        if isinstance(last := self.origin, Stamp):
            for start in count(0, _STAMP.size):  # a slice, since another thread cannot grow what is being viewed
                yield Stamp(last.run_id, *_STAMP.unpack(self.origins[start : start + _STAMP.size]))
        end = -1
        while True:
            start, end = end + 1, self.origins.index(_ENVELOPE_END, end + 1)
            yield bytes(self.origins[start:end])


class Unpacker:
    """Call it on each event of a list in turn, from the first. It gives that event as it came."""

    def __init__(self) -> None:
        self._rows: dict[int, Iterator[BlockDelta]] = {}

    def __call__(self, event: E) -> E:
        if not isinstance(event, Tokens):
            return event
        if id(event) not in self._rows:
            self._rows[id(event)] = event.deltas()
        return cast(E, next(self._rows[id(event)]))


def unpacked(events: Iterable[E]) -> list[E]:
    return list(map(Unpacker(), events))
