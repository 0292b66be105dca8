"""Gives each message event to the unfinished message that it belongs to.

On run streams every event names its message. On the thread protocol only the first does, so a delta belongs to the one
message that is open. Once two are open (parallel nodes, or a retry after an attempt that never finished), the deltas
are dropped. The events that finish a message repeat its whole text, so each message gets the rest of its text at once,
as soon as it is clear which ending is whose.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from langgraph_client._core.blocks import all_blocks, joined
from langgraph_client._core.codec import Json
from langgraph_client._core.events import BlockFinished, MessageEvent, MessageFinished, time_of
from langgraph_client._core.folds.message import MessageRecord
from langgraph_client._core.times import creation_ms

_LEAST_SILENCE_MS = 600  # more than a model's usual pause, and about what a provider takes to answer again
_MISSED_TOKENS = 5  # a slow model gets this many of its usual gaps
_LOGGING_LAG_MS = 100  # the server logs a token a little after the model has sent it


class _Content(NamedTuple):
    text: str
    reasoning: str
    call_ids: set[str]

    @classmethod
    def of(cls, blocks: list[Json]) -> _Content:
        calls = {str(block["id"]) for block in blocks if block.get("id") and "tool_call" in str(block.get("type"))}
        return cls(joined(blocks, "text"), joined(blocks, "reasoning"), calls)


class _Ending:
    """The events that finish one message. `owner` is known if they began while that message was the only one open."""

    def __init__(self, owner: MessageRecord | None = None) -> None:
        self.owner = owner
        self.events: list[MessageEvent] = []
        self.blocks: dict[int, Json] = dict(owner.finished_blocks) if owner else {}

    @property
    def is_whole(self) -> bool:
        return bool(self.events) and isinstance(self.events[-1], MessageFinished)

    @cached_property
    def content(self) -> _Content:
        return _Content.of([self.blocks[index] for index in sorted(self.blocks)])

    def has_room_for(self, event: MessageEvent) -> bool:
        return not (self.is_whole or (isinstance(event, BlockFinished) and event.index in self.blocks))

    def add(self, event: MessageEvent) -> None:
        self.events.append(event)
        if isinstance(event, BlockFinished):
            self.blocks[event.index] = event.block

    def could_end(self, message: MessageRecord) -> bool:
        if self.owner or not self.is_whole:
            return self.is_whole and message is self.owner
        return (
            self.content.text.startswith("".join(message.text))
            and self.content.reasoning.startswith("".join(message.reasoning))
            and _Content.of(list(message.started_blocks.values())).call_ids <= self.content.call_ids
        )


class OpenMessages:
    """The unfinished messages of one namespace."""

    def __init__(self) -> None:
        self.open: list[MessageRecord] = []
        self.sole: MessageRecord | None = None
        """The message that gets unnamed deltas: the only one open, if it has missed none."""
        self._endings: list[_Ending] = []
        self._has_dropped = False

    def start(self, message: MessageRecord) -> None:
        if len(self.open) == 1 and self.open[0].finished_blocks and not self._endings:
            self._endings.append(_Ending(self.open[0]))
        self.open.append(message)
        self._find_sole()

    def take(self, event: MessageEvent) -> MessageRecord | None:
        """Gives the message that took the event, if that is known."""
        owner = self._owner_of(event)
        if owner is None:
            if self.open and event.message_id is None:
                self._take_unnamed(event)
            return None
        owner.apply(event)
        for older in self.open[: self.open.index(owner)]:
            if _is_retry_of(older, owner):
                older.withdraw("retried")
                self._remove(older)
        if owner.sealed:
            self._remove(owner)
        return owner

    def match(self, stored: Mapping[object, Json]) -> None:
        """Use a state's messages, by id, to tell the endings apart."""
        for message in [message for message in self.open if message.id in stored]:
            content = _Content.of(all_blocks(stored[message.id]))
            fitting = [ending for ending in self._endings if ending.could_end(message) and ending.content == content]
            if fitting:
                self._give(message, fitting[0])
        self._eliminate()

    def finish_stored(self, stored: Mapping[object, Json]) -> None:
        """A message that is stored is over, whether or not its last events came."""
        for message in [message for message in self.open if message.id in stored]:
            message.finish_as(stored[message.id])
            self._remove(message)

    def drain(self) -> list[MessageRecord]:
        """No more events will come. Gives the messages that never finished."""
        for ending in list(self._endings):
            if candidates := list(filter(ending.could_end, self.open)):
                self._give(candidates[0], ending)  # no state has these, so only their order is left to go by
        unfinished = list(self.open)
        for message in unfinished:
            self._remove(message)
        return unfinished

    def _owner_of(self, event: MessageEvent) -> MessageRecord | None:
        if event.message_id:
            return next((message for message in reversed(self.open) if message.id == event.message_id), None)
        return self.sole

    def _take_unnamed(self, event: MessageEvent) -> None:
        if not isinstance(event, BlockFinished | MessageFinished):
            self._has_dropped = True
            return
        with_room = (ending for ending in self._endings if ending.has_room_for(event))
        ending = min(with_room, key=lambda ending: ending.owner is not None, default=None)
        if ending is None:
            ending = _Ending()
            self._endings.append(ending)
        ending.add(event)
        if ending.is_whole:
            self._eliminate()

    def _eliminate(self) -> None:
        """Give away each ending that only one message could have."""
        for ending in self._endings:
            candidates = list(filter(ending.could_end, self.open))
            if len(candidates) == 1:
                self._give(candidates[0], ending)
                self._eliminate()
                return

    def _give(self, message: MessageRecord, ending: _Ending) -> None:
        for event in ending.events:
            message.apply(event)
        ending.owner = message
        self._remove(message)

    def _remove(self, message: MessageRecord) -> None:
        self.open.remove(message)
        self._endings = [ending for ending in self._endings if self.open and ending.owner is not message]
        self._has_dropped &= bool(self.open)
        self._find_sole()

    def _find_sole(self) -> None:
        self.sole = self.open[0] if len(self.open) == 1 and not self._has_dropped else None


def may_be_retry_of(older: MessageRecord, newer: MessageRecord) -> bool:
    """Whether `newer` was called in the same task, after the last token of the unfinished `older`.

    Only run streams give each token's task and time. The times are the server's, so a replay comes to the same answer.
    """
    if older.start.task is None or older.start.task != newer.start.task:
        return False
    first = time_of(older.start)
    last = time_of(older.events[-1])
    called = creation_ms(str(newer.id)[-36:])  # LangChain's ids end in a UUID that it makes at the call
    was_called_later = called > max(first, last - _LOGGING_LAG_MS) if called else older.is_streamed
    return was_called_later and last <= time_of(newer.start)


def _is_retry_of(older: MessageRecord, newer: MessageRecord) -> bool:
    """Guess from its silence that `older` has failed. No wire says so when a model call is retried: its tokens stop."""
    if not may_be_retry_of(older, newer):
        return False
    last = time_of(older.events[-1])
    silence = max(_LEAST_SILENCE_MS, _MISSED_TOKENS * (last - time_of(older.start)) / len(older.events))
    return time_of(newer.events[-1]) - last >= silence
