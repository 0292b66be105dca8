"""What a browser's request asks for, in neither protocol's words."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

import msgspec

from ._content import Content, File, file_at

T = TypeVar("T")

Id = Annotated[str, msgspec.Meta(min_length=1, max_length=512)]

_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(?P<half>\\ud[89a-f]..)|\\\\", re.IGNORECASE)


class Refusal(Exception):
    """Answer with this status. The browser gets `text`, so it holds nothing of the server's."""

    def __init__(self, status: int, text: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(text)
        self.status, self.text, self.headers = status, text, headers or {}


@dataclass(frozen=True)
class Said:
    """A user's message. If the thread has its id it is answered again, and changed too if it `may_edit`.

    `is_new`: it is neither an edit nor a regeneration, if the protocol says. `must_exist`: it names what it replaces.
    """

    id: str
    content: Content
    may_edit: bool
    is_new: bool | None = None
    must_exist: bool = False


@dataclass(frozen=True)
class ToolOutput:
    value: Any
    is_error: bool


@dataclass(frozen=True, kw_only=True)
class Ask:
    """Untrusted browser input. Only what fits the stored thread has any effect.

    Attributes:
        answers: By the id of an approval or an interrupt.
        abandoned: The ids of those that will get no answer.
        outputs: By the id of a tool call.
        may_drop_pause: A new message drops the approvals and questions that it leaves unanswered.
        fingerprint: The same for a request that asks for the same.
        may_repeat: Once its run has ended, asking for the same is not in itself a duplicate.
        key: Never the same for two requests that the user meant as two, where the protocol gives that much.
        held_ids: Those of the user's messages that the request repeats, the last one included.
        last_seen: The version of the chat that the page shows, if it says.
        state: The page's shared state.
        forces_tool: The model is to call a tool of the page's choice, as for CopilotKit's suggestions.
    """

    chat_id: str
    said: Said | None
    answers: dict[str, Any]
    abandoned: set[str] = field(default_factory=set)
    outputs: dict[str, ToolOutput]
    may_drop_pause: bool
    fingerprint: str
    may_repeat: bool
    key: str | None
    held_ids: set[str]
    last_seen: str | None
    state: Any
    forces_tool: bool = False


def digest(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:32]


def malformed(problem: object) -> Refusal:
    return Refusal(400, f"The request is malformed: {problem}")


def decode(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(_without_half_emoji(body), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise malformed(error) from None
    except RecursionError:
        raise malformed("it is nested too deep") from None


def _without_half_emoji(body: bytes) -> bytes:
    """JavaScript can cut a string inside a surrogate pair. The page then sends that half with every later turn."""
    if not _SURROGATE.search(body):
        return body
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape["half"] else escape[0], body)


def attachment(url: str, media_type: str | None, name: str | None, place: str) -> File:
    if file := file_at(url, media_type, name):
        return file
    raise malformed(f"Expected an http, https or base64 data URL - at `{place}`")


def said(message_id: str, content: Content, place: str, **intent: bool) -> Said:
    """A provider refuses an empty message, and would go on refusing it in every later turn."""
    if not any(isinstance(item, File) or item.strip() for item in content):
        raise malformed(f"Expected some text or a file - at `{place}`")
    return Said(message_id, [item for item in content if item], **intent)
