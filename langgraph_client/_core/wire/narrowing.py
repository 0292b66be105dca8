"""Leaving the states out of a run's own stream while nobody reads them, since their bytes grow with the run's square.

A run is started with every stream mode, so that any reader can come late. A join can ask for fewer, but then lacks the
frames that mark the run's start. So every run is read whole at first, and joined narrowly only once it proves long. If
more is wanted after all, or a step does more than add to the conversation, the reading goes back to that place, and
passes over the frames that it has had.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from langgraph_client._core.codec import as_dict, loads
from langgraph_client._core.events import CHANNELS, channels_for
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.timings import LEAST_EVENTS_KEPT
from langgraph_client._core.wire.intake import Intake
from langgraph_client._core.wire.protocol.handover import GONE
from langgraph_client._core.wire.runs.cursor import position_of
from langgraph_client._core.wire.runs.feed import FrameFeed
from langgraph_client._core.wire.sse import Frame
from langgraph_client.errors import StreamGapError

NARROW_CHANNELS = channels_for(["messages", "updates"])
NARROW_MODES = '["messages-tuple","updates","custom"]'
LONG_RUN_STATES, LONG_RUN_BYTES = 8, 1 << 16  # short of either, the further joins would cost more than they save

_KEPT, _LEFT_OUT = (b"messages", b"updates", b"custom"), (b"values", b"tasks", b"tools")

_Phase = Literal["short", "long", "due", "narrow", "catching_up", "wide"]
"""In this order. `wide` is for good, and can follow any."""


class Narrowing:
    """Stands before a `FrameFeed`. When it wants another join, it halts the feed's cursor."""

    def __init__(self, feed: FrameFeed, intake: Intake) -> None:
        self.feed = feed
        self.phase: _Phase = "short"
        self._intake, self._cursor = intake, feed.cursor
        self._states = self._bytes = 0
        self._narrowed_at = self._widened_at = feed.cursor.mark()
        self._had_until = self._narrowed_at.position  # of the last frame that was kept while narrow
        self._had: list[Frame] = []  # those kept at that position, until a wide join repeats them

    def allow(self) -> None:
        """The server is one whose narrow joins can be trusted."""
        if self.phase == "long":
            self.phase = "due"

    def widen(self) -> None:
        if self.phase == "narrow":
            self.phase, self._widened_at = "catching_up", self._cursor.mark()
            self._cursor.go_back(self._narrowed_at)
            self._intake.rewind(CHANNELS)
            self.feed.decoder.has_ended = False
        elif self.phase != "catching_up":
            self.phase = "wide"

    def take(self, frames: list[Frame]) -> bool:
        """As `FrameFeed.take`."""
        if self.phase == "catching_up":
            return self._catch_up(frames)
        if self.phase in ("short", "long", "due"):
            self._weigh(frames)
        if self.phase not in ("due", "narrow"):
            return self.feed.take(frames)
        has_news = False
        for part in _cut_after_updates(frames):
            has_news |= self._take_narrow(part) if self.phase == "narrow" else self._take_due(part)
            if self._cursor.in_doubt:
                break
        return has_news

    def _weigh(self, frames: list[Frame]) -> None:
        for name, payload, _ in frames:
            if b"|" in name:  # a subgraph, whose start and end only the tasks show
                self.phase = "wide"
            elif name in _LEFT_OUT:
                self._states += name == b"values"
                self._bytes += len(payload)
        if self.phase == "short" and self._states >= LONG_RUN_STATES and self._bytes >= LONG_RUN_BYTES:
            self.phase = "long"

    def _take_due(self, frames: list[Frame]) -> bool:
        """A narrow join must repeat the last frame that was read, to show that nothing lies between."""
        has_news = self.feed.take(frames)
        if has_news and frames[-1][0] == b"updates" and self._can_narrow_at(frames[-1]):
            self.phase, self._narrowed_at = "narrow", self._cursor.mark()
            self._intake.narrow(NARROW_CHANNELS)
            self._cursor.halt()
        return has_news

    def _can_narrow_at(self, update: Frame) -> bool:
        steps, is_last = self.feed.decoder.steps, self._cursor.mark().frames[-1:] == [update]
        is_unwanted = self._intake.projections.promised_channels <= NARROW_CHANNELS
        is_replayed = is_last and self._cursor.lag < LEAST_EVENTS_KEPT / 2
        is_settled = not (steps.is_mid_step or self.feed.seam) and self._only_adds(update)
        return is_unwanted and is_replayed and is_settled and not steps.private_keys  # they hide how the run ends

    def _only_adds(self, update: Frame) -> bool:
        fold = self._intake.projections.messages
        return all(fold.only_adds(node, writes) for node, writes in as_dict(loads(update[1])).items())

    def _take_narrow(self, frames: list[Frame]) -> bool:
        subgraph_at = next((index for index, frame in enumerate(frames) if b"|" in frame[0]), None)
        new = self._admit(frames[:subgraph_at])
        for frame in new:
            if frame[0] == b"values":  # a join after the run's end is wide, for its last state
                self._intake.take_last_state(Snapshot(loads(frame[1])))
            elif frame[0] in _KEPT and (position := position_of(frame[2])):
                self._had, self._had_until = self._had if position == self._had_until else [], position
                self._had.append(frame)
        self.feed.fold([frame for frame in new if frame[0] not in _LEFT_OUT])
        self.feed.decoder.has_ended &= self._intake.has_state
        needs_state = bool(new) and new[-1][0] == b"updates" and not self._only_adds(new[-1])
        if needs_state or (subgraph_at is not None and not self._cursor.in_doubt):
            self.widen()
        return bool(new)

    def _catch_up(self, frames: list[Frame]) -> bool:
        intake, seen, new = self._intake, self._cursor.seen, self._admit(frames)
        if self._cursor.landing or (self._cursor.seen > seen and not intake.is_joined):
            intake.rejoin_wide(NARROW_CHANNELS, is_whole=not self._cursor.landing)
        for frame in new:
            position = position_of(frame[2])
            if position and position > self._had_until:
                self._had.clear()
            intake.is_behind = bool(position and self._had)
            if not (intake.is_behind and frame[0] in _KEPT and self._passes_over(frame)):
                self.feed.fold([frame])
        intake.is_behind = False
        if not self._had and self._cursor.mark().position >= self._widened_at.position:
            self.phase = "wide"
        return bool(new)

    def _passes_over(self, frame: Frame) -> bool:
        if position_of(frame[2]) != self._had_until:
            return True
        if is_had := frame in self._had:
            self._had.remove(frame)
        return is_had

    def _admit(self, frames: list[Frame]) -> list[Frame]:
        new = self.feed.admit(frames)
        if self.feed.seam:  # only the states on both sides could close it
            raise StreamGapError(GONE)
        return new


def _cut_after_updates(frames: list[Frame]) -> Iterator[list[Frame]]:
    ends = [end for end, frame in enumerate(frames[:-1], 1) if frame[0] == b"updates"]
    return (frames[start:end] for start, end in pairwise([0, *ends, len(frames)]))
