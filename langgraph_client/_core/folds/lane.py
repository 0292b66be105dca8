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
from typing import NamedTuple

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import Stored
from langgraph_client._core.folds.message import MessageRecord, joined, stored_ending_of
from langgraph_client._core.states import all_blocks


class _Held(NamedTuple):
    field: str  # "text" or "reasoning", if it is a delta of either
    piece: str
    data: Json
    event: Stored


class _Spelling(NamedTuple):
    text: str
    reasoning: str
    call_ids: set[object]

    @classmethod
    def of(cls, blocks: list[Json]) -> _Spelling:
        calls = {block["id"] for block in blocks if block.get("id") and "tool_call" in str(block.get("type"))}
        return cls(joined(blocks, "text"), joined(blocks, "reasoning"), calls)


class _Ending:
    """The events that finish some message."""

    def __init__(self, owner: MessageRecord | None = None) -> None:
        self.owner = owner  # known if it began while its message was alone
        self.steps: list[tuple[Json, Stored]] = []
        self.blocks: dict[int, Json] = dict(owner.finished_blocks) if owner else {}
        self.is_whole = False

    @cached_property
    def spelling(self) -> _Spelling:
        return _Spelling.of([block for _, block in sorted(self.blocks.items())])

    def has_room_for(self, data: Json) -> bool:
        return not self.is_whole and (data["event"] == "message-finish" or data.get("index", 0) not in self.blocks)

    def add(self, data: Json, event: Stored) -> None:
        self.steps.append((data, event))
        if data["event"] == "message-finish":
            self.is_whole = True
        else:
            self.blocks[data.get("index", 0)] = as_dict(data.get("content"))

    def could_end(self, message: MessageRecord) -> bool:
        if self.owner or not self.is_whole:
            return self.is_whole and message is self.owner
        return (
            self.spelling.text.startswith("".join(message.text))
            and self.spelling.reasoning.startswith("".join(message.reasoning))
            and _Spelling.of(list(message.started_blocks.values())).call_ids <= self.spelling.call_ids
        )

    def has_block_begun_by(self, data: Json) -> bool:
        start, block = as_dict(data.get("content")), self.blocks.get(data.get("index", 0), {})
        is_bare = data.get("event") == "content-block-start" and not any(map(start.get, ("text", "reasoning", "args")))
        return is_bare and (start.get("id"), str(start.get("type")).removesuffix("_chunk")) == (
            block.get("id"),
            block.get("type"),
        )


class Lane:
    """The unfinished messages of one namespace."""

    def __init__(self) -> None:
        self.open: list[MessageRecord] = []
        self._held: list[_Held] = []
        self._held_at_start: dict[MessageRecord, int] = {}
        self._endings: list[_Ending] = []
        self._given: list[str] = []  # the parts of finished messages that came while deltas were held

    def start(self, message: MessageRecord) -> None:
        if len(self.open) == 1 and self.open[0].finished_blocks and not self._endings:
            self._endings.append(_Ending(self.open[0]))
        self.open.append(message)
        self._held_at_start[message] = len(self._held)

    def take(self, params: Json, data: Json, event: Stored) -> None:
        is_alone = len(self.open) == 1 and not self._held and "message_id" not in params
        owner = self.open[0] if is_alone else self._named_by(params)
        if owner:
            owner.apply(data, event)
            if owner.status != "streaming":
                self._remove(owner)
        elif self.open and "message_id" not in params:
            self._hold(data, event)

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
            for data in stored_ending_of(stored[message.id]):
                ending.add(data, {"params": {"data": data}})
            self._give(message, ending)
        if len(self.open) == 1:
            self._give_the_rest(self.open[0])
        unfinished = list(self.open)
        for message in unfinished:
            self._remove(message)
        return unfinished

    def _named_by(self, params: Json) -> MessageRecord | None:
        if "message_id" in params:
            return next((message for message in reversed(self.open) if message.id == params["message_id"]), None)
        if (node := params.get("node")) and not self._held:
            candidates = [message for message in self.open if message.node in (node, None)]
            return candidates[0] if len(candidates) == 1 else None
        return None

    def _hold(self, data: Json, event: Stored) -> None:
        if data.get("event") not in ("content-block-finish", "message-finish"):
            delta = as_dict(data.get("delta"))
            field = next((field for field in ("text", "reasoning") if delta.get(field)), "")
            self._held.append(_Held(field, delta.get(field, ""), data, event))
            return
        with_room = (ending for ending in self._endings if ending.has_room_for(data))
        ending = min(with_room, key=lambda ending: ending.owner is not None, default=None)
        if ending is None:
            self._endings.append(ending := _Ending())
        ending.add(data, event)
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
        for field, piece, data, event in self._held[self._held_at_start[message] :]:
            if not field:
                if data.get("index", 0) not in message.started_blocks and ending.has_block_begun_by(data):
                    message.apply(data, event)
            elif whole[field].startswith(piece, offsets[field]):
                offsets[field] += len(piece)
                message.apply(data, event)
        for step in ending.steps:
            message.apply(*step)
        ending.owner = message
        self._remove(message)

    def _give_the_rest(self, message: MessageRecord) -> None:
        """If the deltas that could be the finished messages' add up to just those, the others are the last one's."""
        theirs = {piece for piece in {held.piece for held in self._held} if any(piece in text for text in self._given)}
        if not self._endings and sum(len(held.piece) for held in self._held if held.piece in theirs) == sum(
            map(len, self._given)
        ):
            for held in self._held:
                if held.piece and held.piece not in theirs:
                    message.apply(held.data, held.event)

    def _first_text(self, message: MessageRecord) -> str:
        pieces = (held.piece for held in islice(self._held, self._held_at_start[message], None) if held.field == "text")
        return "".join(message.text) or next(pieces, "")

    def _remove(self, message: MessageRecord) -> None:
        self.open.remove(message)
        del self._held_at_start[message]
        self._endings = [ending for ending in self._endings if self.open and ending.owner is not message]
        if not self.open:
            self._held, self._given = [], []
