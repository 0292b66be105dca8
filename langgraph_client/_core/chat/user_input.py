"""What a user says, as a graph's input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from langgraph_client._core.chat.files import block_for
from langgraph_client._core.codec import Json, plain, without_none
from langgraph_client.errors import InvalidInputError

Content: TypeAlias = str | Path | Sequence[str | Path | Mapping[str, Any]]


def user_message(content: Content, message_id: str | None) -> Json:
    return without_none(role="user", content=checked_content(content), id=checked_id(message_id))


def has_paths(content: object) -> bool:
    items = content if isinstance(content, list | tuple) else [content]
    return any(isinstance(item, Path) for item in items)


def checked_content(content: Content) -> Any:
    """A copy, with each path read."""
    if has_paths(content):
        content = [_as_block(item) for item in ([content] if isinstance(content, Path) else content)]
    copy = plain(content, "content") if isinstance(content, str | list | tuple) else None
    are_blocks = isinstance(copy, list) and all(isinstance(block, str) or _is_block(block) for block in copy)
    if not (isinstance(copy, str) or are_blocks):
        raise InvalidInputError("content must be a string, or a list of strings, paths and blocks that have a 'type'.")
    if not copy:  # providers refuse a history with an empty message, so it would spoil every later turn
        raise InvalidInputError("content must not be empty.")
    return copy


def checked_id(message_id: str | None) -> str | None:
    if message_id is not None and not (isinstance(message_id, str) and message_id):
        raise InvalidInputError(f"message_id must be a string that is not empty, not {message_id!r}.")
    return message_id


def other_keys(input: object, messages_key: str) -> Json:
    copy = {} if input is None else plain(input, "input")
    if not isinstance(copy, dict) or messages_key in copy:
        raise InvalidInputError(f"Here, input must be a mapping of state keys other than {messages_key!r}.")
    return copy


def _as_block(item: str | Path | Mapping[str, Any]) -> Mapping[str, Any]:
    if isinstance(item, Path):
        return block_for(item)
    return {"type": "text", "text": item} if isinstance(item, str) else item  # not every provider takes bare strings


def _is_block(block: object) -> bool:
    return isinstance(block, dict) and "type" in block
