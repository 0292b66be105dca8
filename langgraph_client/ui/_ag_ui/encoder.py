"""From a run's parts to AG-UI events.

The encoder keeps the messages that the client will have built. Where they turn out to differ from those stored, it
sends a snapshot, which is the protocol's one way to take anything back.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from langgraph_client import Message, Run, SyncRun, parts

from .._calls import RunView, messages_since
from .._content import Json, present
from .._conversation import Call, Conversation, Reply, Result, Turn, apply_edits, reply_of, turns_in
from .._disclosure import Disclosure
from .._encoder import Encoder, result_in
from .._staleness import version_after
from .held import Held
from .messages import (
    OWNER,
    REASONING,
    RESULT,
    UNSTORED_CALL,
    interrupts_of,
    messages_in,
    messages_of,
    metadata_of,
    tool_call,
    tool_message,
)
from .progress import Progress
from .subagents import with_subagents


@dataclass(eq=False)
class Draft:
    """A message that is streaming. `owner` is the field that names its subagent, which every event must repeat."""

    id: str
    owner: Json
    node: str | None = None
    has_text: bool = False
    is_reasoning: bool = False
    arguments: dict[str, str] = field(default_factory=dict)


class AgUiEncoder(Encoder):
    """`held` is the messages that the browser has. By default, it has those that were stored before the run.

    `is_answer`: the request answers a pause, so the browser may rightly hold what the paused subgraph has said.
    """

    def __init__(
        self,
        disclosure: Disclosure,
        thread_id: str | None,
        run_id: str | None,
        *,
        held: list[Json] | None = None,
        is_answer: bool = False,
    ) -> None:
        super().__init__(disclosure)
        self._ids = {"threadId": thread_id, "runId": run_id}
        self._held, self._progress = Held(self._send, held or []), Progress(self._send)
        self._is_held_known = held is not None
        self._is_answer = is_answer
        self._recalled: list[Json] = []
        self._drafts: dict[str, Draft] = {}
        self._makers: dict[str, Draft] = {}  # the message that made each call
        self._cut_off: list[Json] = []
        self._is_snapshot_due = False

    def open(self, run: RunView) -> None:
        super().open(run)
        if isinstance(run, Run | SyncRun):
            self._ids = {"threadId": self._ids["threadId"] or run.thread_id, "runId": self._ids["runId"] or run.id}
        self._send({"type": "RUN_STARTED", **self._ids, "protocolVersion": "1.0", **self._version_field()})

    def _version_field(self) -> Json:
        return {"metadata": {"chatVersion": version_after(self._run)}} if self.is_page_current else {}

    def recall(self, history: list[Message]) -> None:
        turns = turns_in(history)
        apply_edits(turns, self.decisions)
        self._recalled = messages_of(Conversation(turns), self._disclosure)

    def needs_decisions_on(self, calls: list[Call]) -> bool:
        return not self._held.has_answered(map(tool_call, calls))

    def _with_earlier_turns(self, stored: list[Json]) -> list[Json]:
        """A summary or a trim takes them out of the state, and a snapshot must not take them off the page."""
        first = stored[0]["id"] if stored else None
        for known in (list(self._held.by_id.values()), self._recalled):
            ids = [message.get("id") for message in known]
            if first in ids[1:]:
                return [*filter(None, known[: ids.index(first)]), *stored]
        return stored

    def _begin(self, turns: list[Turn]) -> None:
        stored = messages_of(Conversation(turns), self._disclosure)
        if len(stored) > 1:  # a new thread has had no earlier turns, whatever the browser says
            stored = self._with_earlier_turns(stored)
        if not self._is_held_known:
            self._held.assume(stored)
        elif stored and not self._held.has_outline_of(stored, may_have_more=self._is_answer):
            self._held.change_to(with_subagents(stored, self._held.by_id))
        names = {call.id: call.name for call in turns[-1].calls.values()} if turns else {}
        for message in self._held.by_id.values():
            if message["role"] == "user":
                self._calls.clear()
            for call in message.get("toolCalls") or ():
                self._calls[call["id"]] = Call(call["id"], names.get(call["id"], ""), None)
                self._makers[call["id"]] = Draft(message["id"], present(subagentRunId=message.get(OWNER)))
            if message["role"] == "tool" and (answered := self._calls.get(message.get("toolCallId") or "")):
                answered.result = Result([])

    def _restate(self, turns: list[Turn]) -> None:
        self._calls.clear()  # the snapshot at the end has all the rest

    def _take(self, part: parts.Part) -> None:
        match part:
            case parts.TextDelta() if draft := self._drafts.get(part.message_id):
                if draft.is_reasoning or not draft.has_text:
                    self._open_text(draft)
                self._send({"type": "TEXT_MESSAGE_CONTENT", "messageId": draft.id, "delta": part.text, **draft.owner})
            case parts.ReasoningDelta() if draft := self._drafts.get(part.message_id):
                self._open_reasoning(draft)
                fields = {"messageId": draft.id + REASONING, "delta": part.text, **draft.owner}
                self._send({"type": "REASONING_MESSAGE_CONTENT", **fields})
            case parts.ToolArgsDelta() if part.tool_call_id and (draft := self._drafts.get(part.message_id)):
                self._send_arguments(draft, part.tool_call_id, part.name, part.text)
            case parts.MessageStart() if part.message_id not in self._held.by_id or self._is_snapshot_due:
                owner = {} if part.is_reply else self._progress.owner_of(part.namespace)
                self._start_message(Draft(part.message_id, owner, part.node))
            case parts.MessageEnd() if draft := self._drafts.pop(part.message_id, None):
                self._end_message(draft, reply_of(draft.id, part.message), is_whole=part.status == "completed")
            case parts.MessageWithdrawn():
                self._withdraw(part.message_id)
            case parts.ToolStart():
                self._start_tool(
                    Call(part.tool_call_id, part.name, part.input), self._progress.owner_of(part.namespace)
                )
            case parts.ToolDelta():
                self._send_custom("tool_delta", {"toolCallId": part.tool_call_id, "delta": part.delta}, part)
            case parts.ToolEnd() if call := self._calls.get(part.tool_call_id):
                self._settle(call, result_in(part))
            case parts.SubgraphStart():
                self._progress.start_subagent(part)
            case parts.SubgraphEnd():
                self._progress.end_subagent(part)
            case parts.Custom():
                self._send_custom(part.name or "custom", part.data, part)

    def _take_subagents_state(self, state: parts.State) -> None:
        owner = self._progress.owner_of(state.namespace)
        open_calls = (key for key, call in self._calls.items() if call.result is None)
        if owner and (own := [key for key in open_calls if self._makers[key].owner == owner]):
            self._settle_from(turns_in(messages_since(self._run, state.values, own)))

    def _send_custom(self, name: str, value: object, part: parts.Part) -> None:
        self._send({"type": "CUSTOM", "name": name, "value": value, **self._progress.owner_of(part.namespace)})

    def _send_state(self, values: Json) -> None:
        self._send({"type": "STATE_SNAPSHOT", "snapshot": values})

    def _start_message(self, draft: Draft) -> None:
        self._drafts[draft.id] = draft
        if draft.node:
            self._progress.start_step(draft.node, draft.owner)

    def _open_text(self, draft: Draft) -> None:
        self._close_reasoning(draft)
        if not draft.has_text:
            draft.has_text = True
            self._held.by_id.setdefault(draft.id, {})  # its place in the order
            self._send({"type": "TEXT_MESSAGE_START", "messageId": draft.id, "role": "assistant", **draft.owner})

    def _open_reasoning(self, draft: Draft) -> None:
        if draft.is_reasoning:
            return
        draft.is_reasoning, message_id = True, draft.id + REASONING
        self._held.start_reasoning({"id": message_id, "role": "reasoning", "content": "", **draft.owner})
        self._send({"type": "REASONING_START", "messageId": message_id, **draft.owner})
        self._send({"type": "REASONING_MESSAGE_START", "messageId": message_id, "role": "reasoning", **draft.owner})

    def _close_reasoning(self, draft: Draft) -> None:
        if draft.is_reasoning:
            draft.is_reasoning = False
            for kind in ("REASONING_MESSAGE_END", "REASONING_END"):
                self._send({"type": kind, "messageId": draft.id + REASONING, **draft.owner})

    def _send_arguments(self, draft: Draft, call_id: str, name: str, text: str) -> None:
        if call_id not in draft.arguments:
            self._close_reasoning(draft)
            self._held.start_call(draft.id, call_id)
            self._calls[call_id], self._makers[call_id], draft.arguments[call_id] = Call(call_id, name, None), draft, ""
            fields = {"toolCallId": call_id, "toolCallName": name, "parentMessageId": draft.id}
            self._send({"type": "TOOL_CALL_START", **fields, **draft.owner})
        draft.arguments[call_id] += text
        self._send({"type": "TOOL_CALL_ARGS", "toolCallId": call_id, "delta": text, **draft.owner})

    def _end_calls(self, draft: Draft, calls: list[Call]) -> list[Json]:
        """Gives them as the client has them."""
        for call in calls:
            if call.id not in draft.arguments:
                self._send_arguments(draft, call.id, call.name, tool_call(call)["function"]["arguments"])
        for call_id in draft.arguments:
            self._send({"type": "TOOL_CALL_END", "toolCallId": call_id, **draft.owner})
        return [
            {"id": call_id, "type": "function", "function": {"name": self._calls[call_id].name, "arguments": text}}
            for call_id, text in draft.arguments.items()
        ]

    def _end_message(self, draft: Draft, reply: Reply, *, is_whole: bool) -> None:
        self._close_reasoning(draft)
        if draft.has_text:
            self._send(present(type="TEXT_MESSAGE_END", messageId=draft.id, metadata=metadata_of(reply), **draft.owner))
        calls = self._end_calls(draft, reply.calls if is_whole else [])
        self._held.by_id |= {message["id"]: message | draft.owner for message in messages_in(reply)}
        if calls:
            self._held.by_id[draft.id] |= {"id": draft.id, "role": "assistant", "toolCalls": calls, **draft.owner}
        if not is_whole and reply.message.text and not draft.owner:
            self._cut_off.append({"id": draft.id, "role": "assistant", "content": reply.message.text})
        if draft.node:
            self._progress.end_step(draft.node, draft.owner)
        self._send_due_snapshot()

    def _withdraw(self, message_id: str) -> None:
        call_ids = {call_id for call_id, maker in self._makers.items() if maker.id == message_id}
        gone = {message_id, message_id + REASONING, *(f"{message_id}:{call_id}{RESULT}" for call_id in call_ids)}
        self._held.by_id = {key: message for key, message in self._held.by_id.items() if key not in gone}
        self._calls = {key: call for key, call in self._calls.items() if key not in call_ids}
        self._cut_off = [message for message in self._cut_off if message["id"] != message_id]
        self._is_snapshot_due = True
        self._send_due_snapshot()

    def _start_tool(self, started: Call, owner: Json) -> None:
        draft = Draft(started.id + UNSTORED_CALL, owner)
        message = {"id": draft.id, "role": "assistant", "toolCalls": [tool_call(started)], **owner}
        if started.id not in self._calls:
            self._end_calls(draft, [started])
            self._held.by_id[draft.id] = message
        elif owner and self._makers[started.id].id == draft.id:  # it stood by itself while it awaited the browser
            self._makers[started.id] = draft
            self._held.by_id[draft.id] = message
            self._is_snapshot_due = True
        elif self._held.correct_call(self._makers[started.id].id, tool_call(started)):
            self._is_snapshot_due = True
        self._send_due_snapshot()

    def _send_result(self, call: Call, result: Result) -> None:
        maker = self._makers[call.id]
        message = tool_message(maker.id, call, result, self._disclosure) | maker.owner
        message.pop("error", None)  # the event has no such field
        self._held.by_id[message["id"]] = message
        fields = {"messageId": message["id"], "toolCallId": call.id, "role": "tool", "content": message["content"]}
        fields |= present(metadata=message.get("metadata"))
        self._send({"type": "TOOL_CALL_RESULT", **fields, **maker.owner})

    def _send_due_snapshot(self) -> None:
        """It waits for the messages that are streaming, whose text it would erase."""
        if self._is_snapshot_due and not self._drafts:
            self._is_snapshot_due = False
            self._held.restate()

    def _finish(self, conversation: Conversation, failure: str | None) -> None:
        spent = self._run.usage_by_model if isinstance(self._run, Run | SyncRun) else {}  # restating a chat costs none
        usage = [_usage_entry(model, counts) for model, counts in spent.items()]
        stored = self._with_earlier_turns(messages_of(conversation, self._disclosure))
        if failure or self._was_stopped:  # the page keeps the text so far
            stored += [message for message in self._cut_off if all(message["id"] != other["id"] for other in stored)]
        stored = with_subagents(stored, self._held.by_id)
        if conversation.turns and not self._held.equals(stored):
            self._held.change_to(stored)
        self.is_page_current = True
        if failure:
            self._send(present(type="RUN_ERROR", message=failure, usage=usage or None, **self._version_field()))
            return
        pause = conversation.pause
        if interrupts := interrupts_of(pause):
            outcome = {"type": "interrupt", "interrupts": interrupts}
        elif self._was_stopped:
            outcome = {"type": "cancelled"}
        else:
            outcome = present(type="success", pendingToolCallIds=[call.id for call in pause.tools] or None)
        self._send(
            present(type="RUN_FINISHED", **self._ids, outcome=outcome, usage=usage or None, **self._version_field())
        )

    def _fail(self, text: str) -> None:
        self._send({"type": "RUN_ERROR", "message": text})


def _usage_entry(model: str, usage: Mapping[str, Any]) -> Json:
    read, written = usage.get("input_token_details") or {}, usage.get("output_token_details") or {}
    return present(
        model=model or None,
        inputTokens=usage.get("input_tokens"),
        outputTokens=usage.get("output_tokens"),
        totalTokens=usage.get("total_tokens"),
        reasoningTokens=written.get("reasoning"),
        cachedInputTokens=read.get("cache_read"),
        cacheWriteInputTokens=read.get("cache_creation"),
    )
