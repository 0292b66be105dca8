"""Whose token is this?

The thread protocol's deltas name no message. While one message of a namespace is open, they are its own. Once two
are (parallel nodes, or a retry after an attempt that never finished), the deltas are held. The events that finish a
message carry its whole text, and the next state says which id has that text; each message then gets the held deltas
that spell it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import Stored
from langgraph_client._core.message import MessageRecord, joined, stored_ending_of
from langgraph_client._core.states import all_blocks

_Step = tuple[Json, Stored]


class _Ending:
    """The events that finished some message."""

    def __init__(self) -> None:
        self.steps: list[_Step] = []
        self.blocks: dict[int, Json] = {}
        self.whole = False

    def spelling(self) -> tuple[str, str, set[object]]:
        return _spelling([block for _, block in sorted(self.blocks.items())])

    def could_end(self, message: MessageRecord) -> bool:
        text, reasoning, call_ids = self.spelling()
        begun = _call_ids(list(message.started_blocks.values()))
        return (
            text.startswith("".join(message.text))
            and reasoning.startswith("".join(message.reasoning))
            and begun <= call_ids
        )


class Lane:
    """The unfinished messages of one namespace."""

    def __init__(self) -> None:
        self.open: list[MessageRecord] = []
        self._held: list[_Step] = []
        self._given: list[str] = []  # the held deltas that have found their message
        self._endings: list[_Ending] = []
        self._held_at_start: dict[MessageRecord, int] = {}

    def start(self, message: MessageRecord) -> None:
        self.open.append(message)
        self._held_at_start[message] = len(self._held)

    def take(self, params: Json, data: Json, event: Stored) -> None:
        sole = len(self.open) == 1 and not self._held and "message_id" not in params
        owner = self.open[0] if sole else self._named_by(params)
        if owner:
            owner.apply(data, event)
            if owner.status != "streaming":
                self._remove(owner)
        elif self.open and "message_id" not in params:
            self._hold(data, event)

    def match(self, stored: Mapping[object, Json]) -> None:
        """Use a state's messages, by id, to tell the endings apart."""
        for message in [message for message in self.open if message.id in stored]:
            spelling = _spelling(all_blocks(stored[message.id]))
            if ending := next((e for e in self._endings if e.whole and e.spelling() == spelling), None):
                self._give(message, ending)
        self._eliminate()

    def drain(self, stored: Mapping[object, Json]) -> list[MessageRecord]:
        """No more events will come for the open messages. Gives those that never finished."""
        for ending in [ending for ending in self._endings if ending.whole]:
            # These reached no state, so all that is left to go by is which delta came first after each start.
            if candidates := [message for message in self.open if ending.could_end(message)]:
                text = ending.spelling()[0]
                self._give(max(candidates, key=lambda message: text.startswith(self._first_text(message))), ending)
        for message in [message for message in self.open if message.id in stored]:
            ending = _Ending()
            for data in stored_ending_of(stored[message.id]):
                _extend(ending, data, {"params": {"data": data}})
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
        kind = data.get("event")
        if kind not in ("content-block-finish", "message-finish"):
            self._held.append((data, event))
            return
        unended = (
            e
            for e in self._endings
            if not e.whole and (kind == "message-finish" or data.get("index", 0) not in e.blocks)
        )
        ending = next(unended, None)
        if ending is None:
            self._endings.append(ending := _Ending())
        _extend(ending, data, event)
        self._eliminate()

    def _eliminate(self) -> None:
        for ending in self._endings:
            candidates = [message for message in self.open if ending.whole and ending.could_end(message)]
            if len(candidates) == 1:
                self._give(candidates[0], ending)
                return self._eliminate()
        return None

    def _give(self, message: MessageRecord, ending: _Ending) -> None:
        whole = dict(zip(("text", "reasoning"), ending.spelling()[:2], strict=True))
        offsets = {"text": sum(map(len, message.text)), "reasoning": sum(map(len, message.reasoning))}
        for data, event in self._held[self._held_at_start[message] :]:
            field, piece = _piece(data)
            if field and whole[field].startswith(piece, offsets[field]):
                offsets[field] += len(piece)
                self._given.append(piece)
                message.apply(data, event)
            elif _starts_block_of(data, ending) and data.get("index", 0) not in message.started_blocks:
                message.apply(data, event)
        for step in ending.steps:
            message.apply(*step)
        if ending in self._endings:
            self._endings.remove(ending)
        self._remove(message)

    def _give_the_rest(self, message: MessageRecord) -> None:
        """The deltas that nobody else took are the last message's, unless equal ones make their order uncertain."""
        given = Counter(self._given)
        pieces = [(piece, step) for step in self._held if (piece := _piece(step[0])[1])]
        if not self._endings and all(
            given[piece] in (0, count) for piece, count in Counter(p for p, _ in pieces).items()
        ):
            for piece, step in pieces:
                if not given[piece]:
                    message.apply(*step)

    def _first_text(self, message: MessageRecord) -> str:
        pieces = (_piece(data) for data, _ in self._held[self._held_at_start[message] :])
        return "".join(message.text) or next((piece for field, piece in pieces if field == "text"), "")

    def _remove(self, message: MessageRecord) -> None:
        self.open.remove(message)
        del self._held_at_start[message]
        if not self.open:
            self._held, self._given, self._endings = [], [], []


def _extend(ending: _Ending, data: Json, event: Stored) -> None:
    ending.steps.append((data, event))
    if data["event"] == "message-finish":
        ending.whole = True
    else:
        ending.blocks[data.get("index", 0)] = as_dict(data.get("content"))


def _piece(data: Json) -> tuple[str, str]:
    """The field that a delta adds to, and what it adds."""
    delta = as_dict(data.get("delta"))
    return next(((field, delta[field]) for field in ("text", "reasoning") if delta.get(field)), ("", ""))


def _starts_block_of(data: Json, ending: _Ending) -> bool:
    start, block = as_dict(data.get("content")), ending.blocks.get(data.get("index", 0))
    if (
        data.get("event") != "content-block-start"
        or block is None
        or any(map(start.get, ("text", "reasoning", "args")))
    ):
        return False
    return start.get("id") == block.get("id") and str(start.get("type")).removesuffix("_chunk") == block.get("type")


def _spelling(blocks: list[Json]) -> tuple[str, str, set[object]]:
    return joined(blocks, "text"), joined(blocks, "reasoning"), _call_ids(blocks)


def _call_ids(blocks: list[Json]) -> set[object]:
    return {block["id"] for block in blocks if block.get("id") and "tool_call" in str(block.get("type"))}
