"""A stored conversation as `UIMessage`s: the same that a client builds from the encoder's chunks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from .._content import Content, File, Json, content_in, plain_text, present, sent_as, sources_in
from .._conversation import Call, Conversation, Pause, Reply, Result, Turn, call_id_of
from .._disclosure import Disclosure


def messages_of(conversation: Conversation, disclosure: Disclosure) -> list[Json]:
    messages: list[Json] = []
    for turn in conversation.turns:
        if turn.prompt:
            messages.append({"id": turn.id, "role": "user", "parts": _parts_of(sent_as(turn.prompt))})
        is_last = turn is conversation.turns[-1]
        parts = [part for reply in turn.replies for part in step_of(reply, turn, conversation, disclosure)]
        if is_last and (calls := conversation.unstored_calls()):
            parts += [{"type": "step-start"}, *(_tool_part(call, None, conversation, disclosure) for call in calls)]
        metadata = metadata_of(turn, conversation.pause if is_last else Pause())
        if is_last and conversation.failure:
            metadata["error"] = disclosure.sentence_for(conversation.failure)
        if conversation.parent_call_id:
            metadata |= present(name=next((reply.message.name for reply in turn.replies), None))
        if parts or metadata["interrupts"] or "error" in metadata:
            messages.append({"id": reply_id(turn), "role": "assistant", "metadata": metadata, "parts": parts})
    return messages


def reply_id(turn: Turn) -> str:
    """It is known before the model has said anything, and is the same for each run of a turn that pauses."""
    return f"{turn.id}:reply"


def metadata_of(turn: Turn | None, pause: Pause) -> Json:
    usages = [usage for reply in (turn.replies if turn else ()) if (usage := reply.message.usage_metadata)]
    interrupts = [{"id": question["interrupt_id"], "value": question["value"]} for question in pause.questions]
    return present(usage=total_of(usages) if usages else None, interrupts=interrupts)


def total_of(usages: Iterable[Mapping[str, Any]]) -> Json:
    totals = dict.fromkeys(("inputTokens", "outputTokens", "totalTokens"), 0)
    for usage in usages:
        for name in totals:
            totals[name] += usage.get(name.replace("Tokens", "_tokens")) or 0
    return totals


def step_of(reply: Reply, turn: Turn, conversation: Conversation, disclosure: Disclosure) -> list[Json]:
    parts: list[Json] = []
    for piece in pieces_of(reply):
        if isinstance(piece, Call):
            parts.append(_tool_part(piece, conversation.result_of(piece, turn), conversation, disclosure))
        else:
            kind, text = piece
            parts.append(present(type=kind, id=reply.id if kind == "reasoning" else None, text=text, state="done"))
    parts += attachments_of(reply)
    return [{"type": "step-start"}, *parts] if parts else []


def pieces_of(reply: Reply) -> list[Call | tuple[str, str]]:
    """Its calls, text and reasoning, in the order in which they began. `Steps` ends reasoning once, as text begins."""
    calls = {call.id: call for call in reply.calls}
    pieces: dict[object, Any] = {}
    for block in reply.message.content:
        match block:
            case {"type": "text", "text": str(text)} if text:
                pieces.setdefault("text", ["text"]).append(text)
            case {"type": "reasoning", "reasoning": str(text)} if text:
                pieces.setdefault(("reasoning", "text" in pieces), ["reasoning"]).append(text)
            case {"type": "tool_call", "id": call_id} if call_id in calls:
                pieces["call", call_id] = calls[call_id]
    return [piece if isinstance(piece, Call) else (piece[0], "".join(piece[1:])) for piece in pieces.values()]


def attachments_of(reply: Reply) -> Iterator[Json]:
    """Its files and sources, whose parts are chunks too."""
    for item in content_in(reply.message.content):
        if isinstance(item, File):
            yield {"type": "file", "mediaType": item.media_type, "url": _url_of(item)}
    for source in sources_in(reply.message.content):
        yield {"type": "source-url", "sourceId": source["url"], **source}


def output_of(result: Result) -> Any:
    """LangChain stores a tool's dict or list as JSON text."""
    text = plain_text(result.content)
    if text and text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(text)
    return _parts_of(result.content) if text is None else text


def _tool_part(call: Call, result: Result | None, conversation: Conversation, disclosure: Disclosure) -> Json:
    part = {"type": f"tool-{call.name}", "toolCallId": call.id, "input": call.args, "providerExecuted": True}
    pause, decision = conversation.pause, call.decision_in(conversation.decisions)
    if result is None:
        if approval := next((approval for approval in pause.approvals if call_id_of(approval) == call.id), None):
            return part | {"state": "approval-requested", "approval": {"id": approval.id}}
        if any(tool.id == call.id for tool in pause.tools):
            return part | {"state": "input-available", "providerExecuted": False}
    if decision:
        part["approval"] = present(id=decision["id"], approved=decision["approved"], reason=decision.get("reason"))
    if decision and not decision["approved"]:
        return part | {"state": "output-denied"}
    if result is None:
        return part | {"state": "input-available"}
    if result.is_error:
        return part | {"state": "output-error", "errorText": disclosure.tool_failure(result)}
    extra = provider_metadata_of(call, result, disclosure)
    return part | {"state": "output-available", "output": output_of(result)} | present(resultProviderMetadata=extra)


def provider_metadata_of(call: Call, result: Result, disclosure: Disclosure) -> Json | None:
    artifact = disclosure.artifact(call.name, result)
    return artifact and {"langgraph": artifact}


def _parts_of(content: Content) -> list[Json]:
    return [
        {"type": "text", "text": item}
        if isinstance(item, str)
        else present(type="file", mediaType=item.media_type, filename=item.name, url=_url_of(item))
        for item in content
    ]


def _url_of(file: File) -> str:
    return file.url or f"data:{file.media_type};base64,{file.base64}"
