"""Keeps what subagents have said on the page. The thread's conversation lacks it, so a snapshot would take it off."""

from __future__ import annotations

from collections.abc import Container

from .._content import Json, present
from .messages import OWNER, UNSTORED_CALL, calls_in


def with_subagents(stored: list[Json], held: dict[str, Json]) -> list[Json]:
    """Each of their messages stays after the stored one that it followed."""
    stored_ids = {message["id"] for message in stored}
    awaited = {key.removesuffix(UNSTORED_CALL) for key in stored_ids if key.endswith(UNSTORED_CALL)}
    their_calls = {call["id"] for call in calls_in(message for message in held.values() if message.get(OWNER))}
    standing = awaited | {message.get("toolCallId") for message in held.values()}
    following: dict[str | None, list[Json]] = {}
    last_id = None
    for key, message in held.items():
        if key in stored_ids:
            last_id = key
        elif message.get("role") == "user":  # that turn is gone
            last_id = None
        elif message.get(OWNER) or message.get("toolCallId") in their_calls:
            following.setdefault(last_id, []).extend(_with_only(standing, message))
    # A call that awaits the browser needs no message of its own if its subagent's has it.
    shown = {call["id"] + UNSTORED_CALL for key in stored_ids for call in calls_in(following.get(key, ()))}
    merged = (each for message in stored for each in (message, *following.get(message["id"], ())))
    return [message for message in merged if message.get(OWNER) or message["id"] not in shown]


def _with_only(call_ids: Container[object], message: Json) -> list[Json]:
    """A call whose pause was dropped will never get a result."""
    calls = [call for call in calls_in([message]) if call["id"] in call_ids]
    rest = present(**message | {"toolCalls": calls or None})
    return [rest] if calls or rest.get("content") or rest["role"] != "assistant" else []
