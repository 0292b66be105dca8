"""What each state of one graph does to its conversation."""

from __future__ import annotations

from typing import Any, NamedTuple

from langgraph_client._core.blocks import gist_of
from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.states import keyed_messages, kind_of


class Change(NamedTuple):
    """Messages go by the keys of `keyed_messages`."""

    added: dict[object, Json]
    """The AI messages that are new here."""
    edited: dict[object, tuple[Json, Json]]
    """The latest replies that were changed, before and after."""
    removed: list[object]
    """The latest replies that were taken out of a history which is otherwise whole, and so was not summarised."""


class Conversation:
    def __init__(self, items: list[Any]) -> None:
        self._items = items
        replies = replies_in(items)
        self._latest = dict(list(replies.items())[-1:])  # the replies of the last step that had any
        self._before_pause: tuple[list[Any], dict[object, Json]] | None = None

    def advance(self, items: list[Any], *, step_is_over: bool) -> Change:
        """A pause shows the writes of the nodes that finished. The resumed run begins without them, and loses none."""
        if not step_is_over:
            self._before_pause = self._before_pause or (self._items, dict(self._latest))
        elif self._before_pause:
            self._items, self._latest = self._before_pause
            self._before_pause = None
        before = self._items
        self._items = items
        if items[: len(before)] == before:  # nearly always, and quick, since states share their items
            change = Change(replies_in(items, len(before)), {}, [])
        else:
            change = self._compare(before, items)
        self._latest |= {key: after for key, (_, after) in change.edited.items()}
        self._latest = change.added or {key: was for key, was in self._latest.items() if key not in change.removed}
        return change

    @property
    def items(self) -> list[Any]:
        return self._items

    @property
    def has_messages(self) -> bool:
        return any(keyed_messages(self._items))

    def replies(self) -> dict[object, Json]:
        return replies_in(self._items)

    def has_twice(self, key: object) -> bool:
        """Whether two messages share a key, which only a reducer that appends allows."""
        return [other for other, _, _ in keyed_messages(self._items)].count(key) > 1

    def last_turn_had(self, key: object) -> bool:
        """Whether that is the latest reply, and the user has spoken since."""
        return key in self._latest and kind_of(self._items[-1] if self._items else None) == "human"

    def closing_results(self) -> dict[object, str]:
        """The text of each tool's result with which it ends."""
        start = len(self._items)
        while start and kind_of(self._items[start - 1]) == "tool":
            start -= 1
        results = keyed_messages(self._items, start)
        return {key: gist_of(message).text for key, _, message in results if _is_answer(message)}

    def carries_on(self, parent: Conversation) -> bool:
        """Whether this is a subgraph's copy of `parent`, and not a conversation of its own."""
        ours = {key for key, _, _ in keyed_messages(self._items)}
        return any(key in ours for key, _, _ in keyed_messages(parent._items[-1:]))

    def _compare(self, before: list[Any], after: list[Any]) -> Change:
        known, kept = ({key for key, _, _ in keyed_messages(items)} for items in (before, after))
        replies = replies_in(after)
        history = known - self._latest.keys()
        is_history_whole = bool(history) and history <= kept
        return Change(
            added={key: message for key, message in replies.items() if key not in known},
            edited={key: (was, replies[key]) for key, was in self._latest.items() if replies.get(key, was) != was},
            removed=[key for key in self._latest if is_history_whole and key in known - kept],
        )


def _is_answer(result: Json) -> bool:
    """Whether a tool's result is no failure, and no receipt for a handoff or a structured response."""
    is_handoff = as_dict(result.get("response_metadata")).get("__is_handoff_back")
    is_receipt = is_handoff or str(result["content"]).startswith("Returning structured response")
    return result.get("status") != "error" and not is_receipt


def replies_in(items: list[Any], start: int = 0) -> dict[object, Json]:
    return {key: message for key, kind, message in keyed_messages(items, start) if kind == "ai"}
