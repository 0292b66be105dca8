"""The rows that a screen draws, and a stored conversation as such rows."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

from langgraph_client import Message
from langgraph_client.cli._text import as_text, inert, one_line

Kind = Literal["input", "text", "reasoning", "output", "note", "tool", "subgraph", "foot", "more"]

LONGEST_DETAIL = 240  # characters of a call's arguments, or of its result


@dataclass(frozen=True)
class Row:
    """`text` and `detail` are safe to print. A row of kind `more` holds the place of what may still come."""

    kind: Kind
    depth: int
    text: str = ""
    detail: str = ""
    is_final: bool = True


def brief(text: str) -> str:
    return one_line(text, LONGEST_DETAIL)


def arguments_of(given: object) -> str:
    if not isinstance(given, dict):
        return "" if given is None else as_text(given)
    return ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in given.items())


def history_rows(transcript: Sequence[Message]) -> Iterator[Row]:
    """The user's messages have the numbers that `/edit` and `/retry` take."""
    numbers = count(1)
    for position, message in enumerate(transcript):
        if message.role == "user":
            yield Row("input", 0, f"#{next(numbers)} {inert(message.text)}")
        elif message.role == "assistant":
            yield from _reply_rows(message, transcript[position + 1 :])


def _reply_rows(reply: Message, later: Sequence[Message]) -> Iterator[Row]:
    if reply.text.strip():
        yield Row("text", 0, inert(reply.text))
    if reply.response_metadata.get("stopped"):
        yield Row("note", 0, "(stopped)")
    for call in reply.tool_calls:
        yield Row("tool", 0, brief(call["name"]), brief(arguments_of(call["args"])))
        if result := next((message for message in later if message.tool_call_id == call["id"]), None):
            yield Row("foot", 0, "failed" if result.is_error else "completed", brief(result.text))
        else:
            yield Row("foot", 0, "interrupted")
