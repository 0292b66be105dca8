"""How a thread's metadata enters it in a user's list of chats."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from langgraph_client._core.chat.thread_ids import thread_id_for
from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.folds.message import Message
from langgraph_client.errors import InvalidInputError

# Stored threads are found by these keys, so they may never change.
USER_KEY = "langgraph_client_user"
CHAT_KEY = "langgraph_client_chat"
OPENING_KEY = "langgraph_client_opening"
TITLE_KEY = "langgraph_client_title"  # apart from the opening, so that a first message cannot undo a rename

_OPENING_LENGTH = 80


@dataclass(frozen=True)
class Chat:
    """One of a user's conversations.

    Attributes:
        id: What `stream`, `rename` and `delete` take.
        thread_id: Its thread.
        title: The start of the first message, until it is renamed. Empty before that message.
        updated_at: When it last had a run, or was renamed.
        status: `"interrupted"` while it awaits an answer.
    """

    id: str
    thread_id: str
    title: str
    updated_at: datetime
    status: Literal["idle", "busy", "interrupted", "error"]


def require_text(name: str, value: object) -> None:
    """PostgreSQL stores neither a NUL nor half of a surrogate pair."""
    if not (isinstance(value, str) and value.strip()) or _storable(value) != value:
        raise InvalidInputError(f"{name} must be text that is not empty and has no NUL, not {value!r}.")


def marks_for(user: str, chat_id: str) -> Json:
    require_text("chat_id", chat_id)
    return {USER_KEY: user, CHAT_KEY: chat_id}


def chat_in(thread: Mapping[str, Any], user: str) -> Chat | None:
    """`None` unless it is the very thread that its marks name. A copy of a chat has the same marks."""
    metadata = as_dict(thread.get("metadata"))
    chat_id = metadata.get(CHAT_KEY)
    if not isinstance(chat_id, str) or thread["thread_id"] != thread_id_for(user, chat_id):
        return None
    title = str(metadata.get(TITLE_KEY) or metadata.get(OPENING_KEY) or "")
    return Chat(chat_id, thread["thread_id"], title, datetime.fromisoformat(thread["updated_at"]), thread["status"])


def opening_of(conversation: list[Message]) -> str:
    """The start of the first thing that the user wrote, on one line."""
    texts = (message.text.strip() for message in conversation if message.role == "user")
    words = _storable(next(filter(None, texts), "")[: 10 * _OPENING_LENGTH]).split()
    return " ".join(words)[:_OPENING_LENGTH].rstrip()


def _storable(text: str) -> str:
    return text.replace("\0", "").encode(errors="ignore").decode()
