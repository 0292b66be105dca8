"""Leaving the states out of a run's own stream while nobody reads them, since their bytes grow with the run's square.

A run is started with every stream mode, so that any reader can come late. A join can ask for fewer, but then lacks the
frames that mark the run's start. So every run is read whole at first, and joined narrowly only once it proves long. If
more is wanted after all, the reading goes back to that place, and passes over the frames that it has had.
"""

from __future__ import annotations

from collections import Counter
from typing import Any, Literal

from langgraph_client._core.codec import loads
from langgraph_client._core.events import CHANNELS, channels_for
from langgraph_client._core.states import same_state
from langgraph_client._core.timings import LEAST_EVENTS_KEPT
from langgraph_client._core.wire.frame_cursor import position_of
from langgraph_client._core.wire.frame_feed import FrameFeed
from langgraph_client._core.wire.intake import Intake
from langgraph_client._core.wire.replay import GONE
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
        self._narrowed_at = self._read_to = feed.cursor.mark()
        self._had: Counter[Frame] = Counter()  # the frames at `_read_to` that a wide join has yet to repeat
        self._last_state = b""

    def allow(self) -> None:
        """The server is one whose narrow joins can be trusted."""
        if self.phase == "long":
            self.phase = "due"

    def widen(self) -> None:
        if self.phase == "narrow":
            self.phase, self._read_to = "catching_up", self._cursor.mark()
            self._had = Counter(self._read_to.frames)
            self._cursor.go_back(self._narrowed_at)
            self._intake.rewind(CHANNELS)
            self._intake.projections.messages.expect_late_states()
        elif self.phase != "catching_up":
            self.phase = "wide"

    def ends_as(self, stored: Any) -> bool:
        """Whether the run's last state has come, as it does on a wide join after the run's end."""
        return bool(self._last_state) and same_state(loads(self._last_state), stored)

    def take(self, frames: list[Frame]) -> bool:
        """As `FrameFeed.take`."""
        match self.phase:
            case "narrow":
                return self._take_narrow(frames)
            case "catching_up":
                return self._catch_up(frames)
            case "short" | "long" | "due":
                self._weigh(frames)
        return self._take_until_step_ends(frames) if self.phase == "due" else self.feed.take(frames)

    def _weigh(self, frames: list[Frame]) -> None:
        for name, payload, _ in frames:
            if b"|" in name:  # a subgraph, whose start and end only the tasks show
                self.phase = "wide"
            elif name in _LEFT_OUT:
                self._states += name == b"values"
                self._bytes += len(payload)
        if self.phase == "short" and self._states >= LONG_RUN_STATES and self._bytes >= LONG_RUN_BYTES:
            self.phase = "long"

    def _take_until_step_ends(self, frames: list[Frame]) -> bool:
        """A narrow join must repeat the last frame that was read, to show that nothing lies between."""
        has_news, start = False, 0
        for end, frame in enumerate(frames, 1):
            if frame[0] == b"updates":
                has_news, start = self.feed.take(frames[start:end]) or has_news, end
                if self._can_narrow_at(frame):
                    self.phase, self._narrowed_at = "narrow", self._cursor.mark()
                    self._intake.narrow(NARROW_CHANNELS)
                    self._cursor.halt()
                    return True
        return self.feed.take(frames[start:]) or has_news

    def _can_narrow_at(self, frame: Frame) -> bool:
        steps, is_last = self.feed.decoder.steps, self._cursor.mark().frames[-1:] == [frame]
        is_unwanted = self._intake.projections.promised_channels <= NARROW_CHANNELS
        is_replayed = is_last and self._cursor.lag < LEAST_EVENTS_KEPT / 2
        # The stored state would stand in for the last one, and it has the private keys too.
        return is_unwanted and is_replayed and not (steps.is_mid_step or steps.private_keys or self.feed.seam)

    def _take_narrow(self, frames: list[Frame]) -> bool:
        subgraph_at = next((index for index, frame in enumerate(frames) if b"|" in frame[0]), None)
        new = self._admit(frames[:subgraph_at])
        self._last_state = next((frame[1] for frame in reversed(new) if frame[0] == b"values"), self._last_state)
        self.feed.fold([frame for frame in new if frame[0] not in _LEFT_OUT])
        if subgraph_at is not None and not self._cursor.in_doubt:
            self.widen()
        return bool(new)

    def _catch_up(self, frames: list[Frame]) -> bool:
        seen, new = self._cursor.seen, self._admit(frames)
        if self._cursor.landing or (self._cursor.seen > seen and not self._intake.is_joined):
            self._intake.rejoin_wide(NARROW_CHANNELS, is_whole=not self._cursor.landing)
        self.feed.fold([frame for frame in new if not self._has_had(frame)])
        if self._cursor.mark().position > self._read_to.position:
            self.phase = "wide"
        return bool(new)

    def _admit(self, frames: list[Frame]) -> list[Frame]:
        new = self.feed.admit(frames)
        if self.feed.seam:  # only the states on both sides could close it
            raise StreamGapError(GONE)
        return new

    def _has_had(self, frame: Frame) -> bool:
        if frame[0] not in _KEPT or not (position := position_of(frame[2])):
            return False
        if position == self._read_to.position and self._had[frame]:
            self._had[frame] -= 1
            return True
        return position < self._read_to.position
