"""What `text` is made of: a run's replies, or the messages of one subgraph."""

from __future__ import annotations

from itertools import chain

from langgraph_client._core.folds.message import MessageRecord
from langgraph_client._core.folds.replies import Replies
from langgraph_client._core.folds.scopes import Scope, path_of


def is_in_text(message: MessageRecord, scope: Scope) -> bool:
    """Whether a reader of `text` that comes to this message now gets its deltas."""
    if scope.namespace:
        return _is_own(message, scope) and message.withdrawn != "resynced"
    return message.is_reply and message.original is None and message.withdrawn not in ("resynced", "unstored")


def last_text(replies: Replies, scope: Scope) -> str:
    if not scope.namespace:
        return replies.last_text()
    # A subgraph's answer is its own, whether or not its parent passes that on.
    own = (item for kind, _, item in reversed(scope.timeline) if kind == "messages" and _is_own(item, scope))
    standing: list[MessageRecord] = [
        message for message in chain(filter(None, [scope.last_reply]), own) if message.withdrawn in (None, "unstored")
    ]
    # A model that judges or titles the last answer streams too, but what it says is stored nowhere.
    kept = next((message for message in standing if message.stored), None)
    if scope.status == "completed" and kept and (answer := kept.message()).text and not answer.tool_calls:
        return answer.text
    return standing[0].message().text if standing else ""


def _is_own(message: MessageRecord, scope: Scope) -> bool:
    return path_of(message.namespace) == scope.namespace and bool(message.stored or not message.is_aside)
