"""Finds a few checkpoints of the current branch that, between them, hold every message that it has ever had.

Summaries and trims take old messages out of the state, but earlier checkpoints still have them. If a checkpoint's last
message is also in a later one, the two leave nothing out between them. If not, the search halves the steps between.

A step's newest checkpoint can be of an abandoned branch. Its last message is then in no later checkpoint of ours, so
the search goes on until only the link to a parent is left, and that settles it.
"""

from __future__ import annotations

from langgraph_client._core.chat.transcript import is_summary, role_of, stored_messages
from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import Namespace
from langgraph_client._core.thread.effects import Procedure
from langgraph_client._core.thread.server.api import ThreadApi

BEFORE_FIRST_STEP = -2
_PINNED = 3  # messages. A trim may keep so many at the start, which then say nothing of those after them.
_OPENING = 8  # steps, in which a conversation usually outgrows those
_LONGEST_GAP = 8  # steps with no checkpoint, which a run with `durability="exit"` leaves


class Checkpoint:
    def __init__(self, state: Json, key: str) -> None:
        self.state = state
        self.metadata = as_dict(state.get("metadata"))
        self.id: str = as_dict(state.get("checkpoint")).get("checkpoint_id", "")
        self.parent_id: str | None = as_dict(state.get("parent_checkpoint")).get("checkpoint_id")
        self.step: int = self.metadata.get("step", BEFORE_FIRST_STEP)
        self.messages = stored_messages(state.get("values"), key)
        # Without LangChain's reducer a message may have no id, and then its place is all that there is to go by.
        self.keys: list[str | int] = [message.get("id") or place for place, message in enumerate(self.messages)]
        self.shown = [
            key for key, message in zip(self.keys, self.messages, strict=True) if role_of(message) != "system"
        ]

    def lead_up_to(self, wanted: str | int) -> list[str | int] | None:
        """The message before `wanted`, if there is one. `None` if `wanted` is not here."""
        return self.keys[: self.keys.index(wanted)][-1:] if wanted in self.keys else None

    def is_start_of(self, later: Checkpoint) -> bool:
        return self.shown == later.shown[: len(self.shown)]

    def reaches(self, later: Checkpoint) -> bool:
        """Whether no message can have come and gone between the two."""
        if not self.shown or self.shown[-1] not in later.shown:
            return False
        return len(self.shown) > _PINNED or len(later.shown) <= len(self.shown) + 1 or not self.is_start_of(later)


class Branch:
    """Goes back from `head`, the last checkpoint of the graph at `namespace`."""

    def __init__(self, api: ThreadApi, key: str, head: Checkpoint, namespace: Namespace = ()) -> None:
        self._api = api
        self._key = key
        self._namespace = namespace
        self._last = head
        self._seen = [Checkpoint({}, key)]  # earlier ones, by step. They may be of other branches.
        self._can_search = True

    def earlier(self) -> Procedure[Checkpoint | None]:
        """The next one back. `None` once the first message has been reached."""
        later = self._last
        if not (later.parent_id and later.step > 0) or any(isinstance(key, int) for key in later.keys):
            return None
        while not (self._seen[-1].id == later.parent_id or self._seen[-1].reaches(later)):
            found = yield from self._between(self._seen[-1], later)
            if found is None:
                return (yield from self._parent_of(later))
            self._seen.append(found)
        self._last = self._seen.pop()
        return self._last

    def holder_of(self, message_id: str) -> Procedure[Checkpoint | None]:
        checkpoint: Checkpoint | None = self._last
        while checkpoint and message_id not in checkpoint.keys:
            checkpoint = yield from self.earlier()
        return checkpoint

    def _between(self, earlier: Checkpoint, later: Checkpoint) -> Procedure[Checkpoint | None]:
        middle = max((earlier.step + later.step) // 2, 0)
        if len(earlier.shown) <= _PINNED and earlier.is_start_of(later):
            middle = min(middle, earlier.step + _OPENING)  # early states are small, and most threads lose nothing
        steps = range(max(middle, earlier.step + 1), min(middle + _LONGEST_GAP, later.step))
        for step in steps if self._can_search else ():
            if state := (yield from self._api.find_checkpoint(self._namespace, step=step)):
                return Checkpoint(state, self._key)
        self._can_search &= len(steps) < _LONGEST_GAP
        return None

    def _parent_of(self, later: Checkpoint) -> Procedure[Checkpoint | None]:
        """A server that cannot search leaves only a walk through every state. It takes a summary to be worth that."""
        if not (self._can_search or any(map(is_summary, later.messages))):
            return None
        state = yield from self._api.checkpoint(self._namespace, str(later.parent_id))
        if state is None:
            return None
        self._last = Checkpoint(state, self._key)
        self._seen[1:] = [seen for seen in self._seen[1:] if seen.step < self._last.step]
        return self._last
