"""The body that `DefaultChatTransport` posts."""

from __future__ import annotations

from typing import Any, Literal

import msgspec

from .._ask import Ask, Id, ToolOutput, attachment, decode, digest, malformed, said
from .._content import Content, Json, present

_FILE_BLOCKS = ("image", "image_url", "audio", "video", "file", "document", "media")


class Approval(msgspec.Struct):
    id: str
    approved: bool | None = None
    reason: str | None = None


class Part(msgspec.Struct, rename="camel", omit_defaults=True):
    type: str
    text: str = ""
    url: str = ""
    media_type: str | None = None
    filename: str | None = None
    tool_call_id: str | None = None
    provider_executed: bool | None = None
    state: str | None = None
    input: Any = None
    output: Any = None
    error_text: str = ""
    approval: Approval | None = None


class Message(msgspec.Struct):
    id: Id
    role: Literal["system", "user", "assistant"]
    parts: list[Part]
    metadata: Any = None


class Body(msgspec.Struct, rename="camel"):
    id: Id
    messages: list[Message] = []
    message: Message | None = None  # from a page that sends only the last
    trigger: Literal["submit-message", "regenerate-message"] = "submit-message"
    message_id: str | None = None
    resume: dict[str, Any] = {}
    last_seen: Id | None = None
    state: Any = None


def read_request(data: bytes) -> tuple[Ask, Json]:
    """What is asked, and the assistant message that the response will add to, which is empty if there is none."""
    body = decode(data, Body)
    places = {f"$.messages[{index}]": message for index, message in enumerate(body.messages)}
    places |= {"$.message": body.message} if body.message else {}
    if not (messages := [(place, message) for place, message in places.items() if message.role != "system"]):
        raise malformed("Expected a user or an assistant message - at `$.messages`")
    place, last = messages[-1]
    parts = next((message.parts for _, message in reversed(messages) if message.role == "assistant"), [])
    is_regeneration = body.trigger == "regenerate-message"
    fingerprint = digest(last, body.trigger, body.message_id, body.resume)
    if last.role == "user":
        is_edit = not is_regeneration and body.message_id == last.id
        is_new = not (is_regeneration or is_edit)
        message = said(last.id, _content_of(last, place), f"{place}.parts", may_edit=is_edit, is_new=is_new)
        answers, held = body.resume, {}
    else:
        message, answers, held, is_new = None, _verdicts_in(parts) | body.resume, msgspec.to_builtins(last), False
    ask = Ask(
        chat_id=body.id,
        said=message,
        answers=answers,
        outputs=_outputs_in(parts),
        may_drop_pause=True,
        fingerprint=fingerprint,
        may_repeat=is_regeneration or (is_new and not answers),
        key=fingerprint if is_new else None,
        held_ids={message.id for _, message in messages if message.role == "user"},
        last_seen=body.last_seen,
        state=body.state,
    )
    return ask, held


def _content_of(message: Message, place: str) -> Content:
    content: Content = []
    for index, part in enumerate(message.parts):
        if part.type == "text":
            content.append(part.text)
        elif part.type == "file":
            content.append(attachment(part.url, part.media_type, part.filename, f"{place}.parts[{index}].url"))
    return content


def _verdicts_in(parts: list[Part]) -> Json:
    """Not the part's `input`: what is approved is the call that the thread has."""
    approvals = (part.approval for part in parts if part.approval and part.state == "approval-responded")
    return {approval.id: present(approved=approval.approved, reason=approval.reason) for approval in approvals}


def _outputs_in(parts: list[Part]) -> dict[str, ToolOutput]:
    latest = {part.tool_call_id: part for part in parts if part.tool_call_id}
    return {
        call_id: _output_of(part)
        for call_id, part in latest.items()
        if part.state in ("output-available", "output-error")
    }


def _output_of(part: Part) -> ToolOutput:
    """A list that LangChain would take for content blocks goes as text, or a provider would fetch what they name."""
    if part.state == "output-error":
        return ToolOutput(part.error_text, True)
    items = part.output if isinstance(part.output, list) else []
    has_blocks = any(isinstance(item, dict) and item.get("type") in _FILE_BLOCKS for item in items)
    return ToolOutput(msgspec.json.encode(part.output).decode() if has_blocks else part.output, False)
