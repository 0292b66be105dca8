"""A stored conversation as AG-UI messages, and a pause as its interrupts."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from langgraph_client import Approval, PendingInterrupt

from .._content import Content, File, Json, plain_text, present, sent_as, sources_in
from .._conversation import Call, Conversation, Pause, Reply, Result, call_id_of
from .._disclosure import Disclosure

# The ends of the ids of messages that the thread stores inside another, or not at all.
REASONING, RESULT, UNSTORED_CALL = ":reasoning", ":result", ":call"
OWNER = "subagentRunId"


def messages_of(conversation: Conversation, disclosure: Disclosure) -> list[Json]:
    messages: list[Json] = []
    for turn in conversation.turns:
        if turn.prompt:
            messages.append({"id": turn.id, "role": "user", "content": _parts_of(sent_as(turn.prompt))})
        for reply in turn.replies:
            speaker = present(name=reply.message.name) if conversation.parent_call_id else {}
            messages += [said | speaker if said["role"] == "assistant" else said for said in messages_in(reply)]
            for call in reply.calls:
                if result := conversation.result_of(call, turn):
                    messages.append(tool_message(reply.id, call, result, disclosure))
    for call in conversation.unstored_calls():
        messages.append({"id": call.id + UNSTORED_CALL, "role": "assistant", "toolCalls": [tool_call(call)]})
    if messages and (interrupts := interrupts_of(conversation.pause)):  # for a page that reloads during the pause
        messages[-1]["metadata"] = {**messages[-1].get("metadata", {}), "interrupts": interrupts}
    if messages and conversation.failure:
        error = disclosure.sentence_for(conversation.failure)
        messages[-1]["metadata"] = {**messages[-1].get("metadata", {}), "error": error}
    owner = present(subagentRunId=conversation.parent_call_id)
    return [message | owner for message in messages]


def messages_in(reply: Reply) -> Iterator[Json]:
    message = reply.message
    if message.reasoning:
        yield {"id": reply.id + REASONING, "role": "reasoning", "content": message.reasoning}
    if message.text or reply.calls:
        calls = [tool_call(call) for call in reply.calls]
        fields = present(content=message.text or None, toolCalls=calls or None, metadata=metadata_of(reply))
        yield {"id": reply.id, "role": "assistant", **fields}


def metadata_of(reply: Reply) -> Json | None:
    sources = sources_in(reply.message.content)
    return {"sources": sources} if sources else None


def calls_in(messages: Iterable[Json]) -> Iterator[Json]:
    return (call for message in messages for call in message.get("toolCalls") or ())


def tool_call(call: Call) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.args, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


def tool_message(parent_id: str, call: Call, result: Result, disclosure: Disclosure) -> Json:
    """Its id is made up, since a result is sent before the thread has stored it under one."""
    message = {"id": f"{parent_id}:{call.id}{RESULT}", "role": "tool", "toolCallId": call.id}
    if result.is_error:
        text = disclosure.tool_failure(result)
        return message | {"content": text, "error": text}
    return message | present(content=_parts_of(result.content), metadata=disclosure.artifact(call.name, result))


def interrupts_of(pause: Pause) -> list[Json]:
    return [*map(_approval_interrupt, pause.approvals), *map(_question_interrupt, pause.questions)]


def _approval_interrupt(approval: Approval) -> Json:
    fields = {"approved": {"type": "boolean"}, "reason": {"type": "string"}}
    if "edit" in approval.allowed:  # which tells a client that it may offer to
        fields["editedArgs"] = {"type": "object"}
    schema = {"type": "object", "properties": fields, "required": ["approved"]}
    place = {"id": approval.id, "reason": "tool_call", "toolCallId": call_id_of(approval)}
    return present(**place, message=approval.description, responseSchema=schema)


def _question_interrupt(question: PendingInterrupt) -> Json:
    value = question["value"]
    texts = [value.get("question"), value.get("message")] if isinstance(value, dict) else [value]
    message = next((text for text in texts if isinstance(text, str)), None)
    return present(id=question["interrupt_id"], reason="input_required", message=message, metadata={"value": value})


def _parts_of(content: Content) -> str | list[Json]:
    if (text := plain_text(content)) is not None:
        return text
    return [{"type": "text", "text": item} if isinstance(item, str) else _part_of(item) for item in content]


def _part_of(file: File) -> Json:
    source = {"type": "url" if file.url else "data", "value": file.url or file.base64, "mimeType": file.media_type}
    kind = "document" if file.kind == "file" else file.kind
    return present(type=kind, source=source, metadata={"filename": file.name} if file.name else None)
