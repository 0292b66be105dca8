"""`RunAgentInput`. Its `tools`, `context` and `forwardedProps` reach the graph only through `options`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal

import msgspec

from .._ask import Ask, Id, Said, ToolOutput, attachment, decode, digest, malformed, said
from .._content import ANY_MEDIA, Content, File, Json, blocks_of


class Source(msgspec.Struct, rename="camel"):
    type: Literal["data", "url", "file"]
    value: str
    mime_type: str | None = None


class Part(msgspec.Struct):
    type: str
    text: str = ""
    source: Source | None = None
    metadata: Any = None


class ToolCall(msgspec.Struct):
    id: str


class Message(msgspec.Struct, rename="camel"):
    id: Id
    role: Literal["system", "developer", "user", "assistant", "tool", "reasoning", "activity"]
    content: str | list[Part] | dict[str, Any] | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    error: str | None = None


class ResumeEntry(msgspec.Struct, rename="camel"):
    interrupt_id: str
    status: Literal["resolved", "cancelled"]
    payload: Any = None


class Body(msgspec.Struct, rename="camel"):
    thread_id: Id
    run_id: Id
    messages: list[Message]
    resume: list[ResumeEntry] | None = None
    state: Any = None
    forwarded_props: Any = None


class Props(msgspec.Struct, rename="camel"):
    """What we read of `forwardedProps`."""

    replaces: Id | None = None
    last_seen: Id | None = None
    tool_choice: Any = None


class Held(msgspec.Struct):
    messages: list[Json]


def read_request(data: bytes) -> tuple[Ask, str, list[Json]]:
    """What is asked, the id that the browser gave the run, and the messages that it holds."""
    body = decode(data, Body)
    message, outputs, resume = _said_in(body.messages), _outputs_in(body.messages), body.resume or []
    props = _props_in(body)
    if message and props.replaces:
        message = replace(message, id=props.replaces, must_exist=True)
    may_repeat = bool(message and not resume)
    fingerprint = digest(message) if may_repeat else digest(message, resume, outputs, body.run_id)
    ask = Ask(
        chat_id=body.thread_id,
        said=message,
        answers={entry.interrupt_id: entry.payload for entry in resume if entry.status == "resolved"},
        abandoned={entry.interrupt_id for entry in resume if entry.status == "cancelled"},
        outputs=outputs,
        may_drop_pause=False,
        fingerprint=fingerprint,
        may_repeat=may_repeat,
        key=digest(fingerprint, body.run_id),
        held_ids={held.id for held in body.messages if held.role == "user"},
        last_seen=props.last_seen,
        state=body.state,
        forces_tool=isinstance(props.tool_choice, dict),
    )
    held = decode(data, Held).messages
    return ask, body.run_id, [message for message in held if message["role"] not in ("system", "developer", "activity")]


def _props_in(body: Body) -> Props:
    try:
        return msgspec.convert(body.forwarded_props, Props) if isinstance(body.forwarded_props, dict) else Props()
    except msgspec.ValidationError as error:
        raise malformed(f"{error}, in `forwardedProps`") from None


def _said_in(messages: list[Message]) -> Said | None:
    for index, message in reversed(list(enumerate(messages))):
        if message.role == "user":
            place = f"$.messages[{index}].content"
            return said(message.id, _content_of(message, place), place, may_edit=True)
        if message.role in ("assistant", "tool"):
            break
    return None


def _outputs_in(messages: list[Message]) -> dict[str, ToolOutput]:
    outputs: dict[str, ToolOutput] = {}
    for index, message in enumerate(messages):
        for call in message.tool_calls or ():
            outputs.pop(call.id, None)  # an earlier call had the same id
        if message.role == "tool" and message.tool_call_id:
            content = blocks_of(_content_of(message, f"$.messages[{index}].content"))
            outputs[message.tool_call_id] = ToolOutput(message.error or content, bool(message.error))
    return outputs


def _content_of(message: Message, place: str) -> Content:
    if isinstance(message.content, str):
        return [message.content]
    if not isinstance(message.content, list):
        raise malformed(f"Expected `str | array` - at `{place}`")
    items = (_item_of(part, f"{place}[{index}].source.value") for index, part in enumerate(message.content))
    return [item for item in items if item]


def _item_of(part: Part, place: str) -> str | File | None:
    """A provider's file handle is skipped, as the spec allows: it could be that of another user's upload."""
    if part.source is None or part.source.type == "file":
        return part.text if part.type == "text" else None
    media_type = part.source.mime_type or (ANY_MEDIA if part.type == "document" else f"{part.type}/*")
    name = part.metadata.get("filename") if isinstance(part.metadata, dict) else None
    name = name if isinstance(name, str) else None
    if part.source.type == "data":
        return File(media_type, base64=part.source.value, name=name)
    return attachment(part.source.value, media_type, name, place)
