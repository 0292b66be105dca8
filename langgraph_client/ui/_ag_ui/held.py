"""The messages that the client will have built, and the snapshots that put them right."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable

from .._ask import digest
from .._content import Json
from .messages import OWNER, UNSTORED_CALL, calls_in

# A client keeps all of its reasoning through a snapshot that has none. This one is there until the next snapshot.
_PLACEHOLDER = {"id": "placeholder", "role": "reasoning", "content": ""}


class Held:
    """`by_id` is in the client's order. A message that is still streaming is empty there."""

    def __init__(self, send: Callable[[Json], None], messages: list[Json]) -> None:
        self._send = send
        self._may_hide_reasoning = self._is_muddled = False
        self.assume(messages)

    def assume(self, messages: list[Json]) -> None:
        self.by_id = {message["id"]: message for message in messages}

    def equals(self, stored: list[Json]) -> bool:
        return not self._is_muddled and stored == list(self.by_id.values())

    def has_outline_of(self, stored: list[Json], *, may_have_more: bool) -> bool:
        outline = _outline(stored)
        return _outline(self.by_id.values())[: len(outline) if may_have_more else None] == outline

    def has_answered(self, calls: Iterable[Json]) -> bool:
        """Whether it has each call with these arguments and a result. It would have been told of an edit by then."""
        answered = {message.get("toolCallId") for message in self.by_id.values()}
        held = {_digest_of(call) for call in calls_in(self.by_id.values()) if call["id"] in answered}
        return all(_digest_of(call) in held for call in calls)

    def start_reasoning(self, message: Json) -> None:
        """After a reload a client may have this message already, and the deltas would add to it."""
        if self._may_hide_reasoning and message["id"] not in self.by_id and all(self.by_id.values()):
            earlier = list(self.by_id.values())
            self._snapshot([*earlier, _PLACEHOLDER])
            self._snapshot([*earlier, message])
        self.by_id.setdefault(message["id"], message)

    def start_call(self, message_id: str, call_id: str) -> None:
        """Some models use a call's id again. The client then takes it for the earlier call, and files it there."""
        self._is_muddled |= any(call["id"] == call_id for call in calls_in(self.by_id.values()))
        self.by_id.setdefault(message_id, {})

    def correct_call(self, message_id: str, call: Json) -> bool:
        """Give a call the arguments that it runs with, and say whether they differ. Only a snapshot can send them."""
        for held in self.by_id.get(message_id, {}).get("toolCalls") or ():
            if held["id"] == call["id"] and _arguments_of(held) != _arguments_of(call):
                held["function"] = call["function"]
                return True
        return False

    def restate(self) -> None:
        self._snapshot([message for message in self.by_id.values() if message])

    def change_to(self, messages: list[Json]) -> None:
        """A client keeps its own order through a snapshot, so what it has out of place is removed first."""
        if self._is_muddled:
            self._is_muddled = False
            self._snapshot([])
        ids = dict.fromkeys(message["id"] for message in messages)
        order = dict.fromkeys([*(key for key in self.by_id if key in ids), *ids])
        for index, (wanted, found) in enumerate(zip(ids, order, strict=True)):
            if wanted != found:
                self._snapshot([*messages[:index], _PLACEHOLDER] if _has_reasoning(messages) else messages[:index])
                break
        self._snapshot(messages)

    def _snapshot(self, messages: list[Json]) -> None:
        self._send({"type": "MESSAGES_SNAPSHOT", "messages": messages})
        self.assume(messages)
        self._may_hide_reasoning = not _has_reasoning(messages)


def _digest_of(call: Json) -> str:
    return digest(call["id"], json.dumps(_arguments_of(call), sort_keys=True))


def _arguments_of(call: Json) -> object:
    try:
        return json.loads(call["function"]["arguments"] or "{}")
    except (KeyError, TypeError, ValueError, RecursionError):
        return None


def _has_reasoning(messages: list[Json]) -> bool:
    return any(message["role"] == "reasoning" for message in messages)


def _outline(messages: Iterable[Json]) -> list[str]:
    """The ids that a browser and its thread agree on between runs. The browser may have added a tool's result."""
    ids = (message["id"] for message in messages if message["role"] != "tool" and not message.get(OWNER))
    return [message_id for message_id in ids if not message_id.endswith(UNSTORED_CALL)]
