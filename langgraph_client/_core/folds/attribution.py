"""Whose token is this?

The thread protocol's deltas name no message. While one message of a namespace is open, they are its own. Once two
are (parallel nodes, or a retry after an attempt that never finished), the deltas are held. The events that finish a
message carry its whole text, and the next state says which id has that text; each message then gets the held deltas
that spell it.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeGuard

from langgraph_client._core.blocks import all_blocks, joined
from langgraph_client._core.codec import Json
from langgraph_client._core.events import (
    UNSTAMPED,
    BlockDelta,
    BlockFinished,
    BlockStarted,
    MessageEvent,
    MessageFinished,
)
from langgraph_client._core.folds.message import MessageRecord, steps_of
from langgraph_client._core.folds.retries import is_replaced


class _Spelling(NamedTuple):
    text: str
    reasoning: str
    call_ids: set[str]

    @classmethod
    def of(cls, blocks: list[Json]) -> _Spelling:
        calls = {str(block["id"]) for block in blocks if block.get("id") and "tool_call" in str(block.get("type"))}
        return cls(joined(blocks, "text"), joined(blocks, "reasoning"), calls)


class _Ending:
    """The events that finish some message."""

    def __init__(self, owner: MessageRecord | None = None) -> None:
        self.owner = owner  # known if it began while its message was alone
        self.steps: list[MessageEvent] = []
        self.blocks: dict[int, Json] = dict(owner.finished_blocks) if owner else {}
        self.is_whole = False

    @cached_property
    def spelling(self) -> _Spelling:
        return _Spelling.of([self.blocks[index] for index in sorted(self.blocks)])

    def has_room_for(self, event: MessageEvent) -> bool:
        return not (self.is_whole or (isinstance(event, BlockFinished) and event.index in self.blocks))

    def add(self, event: MessageEvent) -> None:
        self.steps.append(event)
        if isinstance(event, BlockFinished):
            self.blocks[event.index] = event.block
        else:
            self.is_whole = True

    def could_end(self, message: MessageRecord) -> bool:
        if self.owner or not self.is_whole:
            return self.is_whole and message is self.owner
        return (
            self.spelling.text.startswith("".join(message.text))
            and self.spelling.reasoning.startswith("".join(message.reasoning))
            and _Spelling.of(list(message.started_blocks.values())).call_ids <= self.spelling.call_ids
        )

    def has_block_begun_by(self, event: BlockStarted) -> bool:
        start, block = event.block, self.blocks.get(event.index, {})
        is_bare = not any(map(start.get, ("text", "reasoning", "args")))
        return is_bare and (start.get("id"), str(start.get("type")).removesuffix("_chunk")) == (
            block.get("id"),
            block.get("type"),
        )


class OpenMessages:
    """The unfinished messages of one namespace."""

    def __init__(self) -> None:
        self.open: list[MessageRecord] = []
        self.sole: MessageRecord | None = None
        """The one whose deltas need no name, since it is alone and none are held."""
        self._held: list[MessageEvent] = []
        self._held_at_start: dict[MessageRecord, int] = {}
        self._endings: list[_Ending] = []
        self._size = 0
        self._given: list[str] = []  # the parts of finished messages that came while deltas were held

    @property
    def is_unsure(self) -> bool:
        """Whether deltas are held that only a state can give to their messages."""
        return bool(self._held)

    def has_grown(self) -> bool:
        """Since this was last asked."""
        before, self._size = self._size, len(self._held) + sum(len(message.events) for message in self.open)
        return self._size != before

    def start(self, message: MessageRecord) -> None:
        if len(self.open) == 1 and self.open[0].finished_blocks and not self._endings:
            self._endings.append(_Ending(self.open[0]))
        self.open.append(message)
        self._find_sole()
        self._held_at_start[message] = len(self._held)

    def take(self, event: MessageEvent) -> bool:
        """Says whether it is, or may be, an open message's."""
        is_alone = self.sole is not None and event.message_id in (None, self.sole.id)
        owner = self.sole if is_alone else self._named_by(event)
        if owner is None:
            if is_held := bool(self.open) and event.message_id is None:
                self._hold(event)
            return is_held
        owner.apply(event)
        if not is_alone:
            for dead in [older for older in self.open[: self.open.index(owner)] if is_replaced(older, owner)]:
                dead.withdraw("retried")
                self._remove(dead)
        if owner.status != "streaming":
            self._remove(owner)
        return True

    def match(self, stored: Mapping[object, Json]) -> None:
        """Use a state's messages, by id, to tell the endings apart."""
        for message in [message for message in self.open if message.id in stored]:
            spelling = _Spelling.of(all_blocks(stored[message.id]))
            if ending := next((e for e in self._endings if e.could_end(message) and e.spelling == spelling), None):
                self._give(message, ending)
        self._eliminate()

    def drain(self, stored: Mapping[object, Json]) -> list[MessageRecord]:
        """No more events will come for the open messages. Gives those that never finished."""
        for ending in list(self._endings):
            # These reached no state, so all that is left to go by is which delta came first after each start.
            if candidates := list(filter(ending.could_end, self.open)):
                likely = (
                    message for message in candidates if ending.spelling.text.startswith(self._first_text(message))
                )
                self._give(next(likely, candidates[0]), ending)
        for message in [message for message in self.open if message.id in stored]:
            ending = _Ending()
            for step in steps_of(stored[message.id], None, lambda: (UNSTAMPED, 0, ()))[1]:
                ending.add(step)
            self._give(message, ending)
        if len(self.open) == 1:
            self._give_the_rest(self.open[0])
        unfinished = list(self.open)
        for message in unfinished:
            self._remove(message)
        return unfinished

    def _named_by(self, event: MessageEvent) -> MessageRecord | None:
        if event.message_id:
            return next((message for message in reversed(self.open) if message.id == event.message_id), None)
        if event.node and not self._held:
            candidates = [message for message in self.open if message.node in (event.node, None)]
            return candidates[0] if len(candidates) == 1 else None
        return None

    def _hold(self, event: MessageEvent) -> None:
        if not isinstance(event, BlockFinished | MessageFinished):
            self._held.append(event)
            self._find_sole()
            return
        with_room = (ending for ending in self._endings if ending.has_room_for(event))
        ending = min(with_room, key=lambda ending: ending.owner is not None, default=None)
        if ending is None:
            self._endings.append(ending := _Ending())
        ending.add(event)
        if ending.is_whole:
            self._eliminate()

    def _eliminate(self) -> None:
        """Give away each ending that only one message could have."""
        count = None
        while count != (count := len(self._endings)):
            for ending in list(self._endings):
                candidates = list(islice(filter(ending.could_end, self.open), 2))
                if len(candidates) == 1:
                    self._give(candidates[0], ending)

    def _give(self, message: MessageRecord, ending: _Ending) -> None:
        whole = {"text": ending.spelling.text, "reasoning": ending.spelling.reasoning}
        offsets = {"text": sum(map(len, message.text)), "reasoning": sum(map(len, message.reasoning))}
        self._given += [whole[field][offset:] for field, offset in offsets.items()]
        for event in self._held[self._held_at_start[message] :]:
            if isinstance(event, BlockStarted):
                if event.index not in message.started_blocks and ending.has_block_begun_by(event):
                    message.apply(event)
            elif _is_prose(event) and whole[event.field].startswith(event.piece, offsets[event.field]):
                offsets[event.field] += len(event.piece)
                message.apply(event)
        for step in ending.steps:
            message.apply(step)
        ending.owner = message
        self._remove(message)

    def _give_the_rest(self, message: MessageRecord) -> None:
        """If the deltas that could be the finished messages' add up to just those, the others are the last one's."""
        deltas = list(filter(_is_prose, self._held))
        theirs = {piece for piece in {delta.piece for delta in deltas} if any(piece in text for text in self._given)}
        their_length = sum(len(delta.piece) for delta in deltas if delta.piece in theirs)
        if not self._endings and their_length == sum(map(len, self._given)):
            for delta in deltas:
                if delta.piece not in theirs:
                    message.apply(delta)

    def _first_text(self, message: MessageRecord) -> str:
        deltas = filter(_is_prose, islice(self._held, self._held_at_start[message], None))
        return "".join(message.text) or next((delta.piece for delta in deltas if delta.field == "text"), "")

    def _remove(self, message: MessageRecord) -> None:
        self.open.remove(message)
        del self._held_at_start[message]
        self._endings = [ending for ending in self._endings if self.open and ending.owner is not message]
        if not self.open:
            self._held, self._given, self._size = [], [], 0
        self._find_sole()

    def _find_sole(self) -> None:
        self.sole = self.open[0] if len(self.open) == 1 and not self._held else None


def _is_prose(event: MessageEvent) -> TypeGuard[BlockDelta]:
    return isinstance(event, BlockDelta) and event.field != "args"
