"""From a run's parts to `UIMessageChunk`s.

Whatever the thread does not store goes out as transient data, so that a reload shows the same messages.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from langgraph_client import parts
from langgraph_client.errors import InvalidInputError

from .._content import Json, present
from .._conversation import NOT_RUN, Call, Conversation, Pause, Reply, Result, Turn, call_id_of, reply_of
from .._disclosure import Disclosure
from .._encoder import Encoder, result_in
from .messages import (
    attachments_of,
    metadata_of,
    output_of,
    pieces_of,
    provider_metadata_of,
    reply_id,
    step_of,
    total_of,
)
from .steps import Draft, Steps
from .subagents import Subagents


def require_version(version: int) -> int:
    if version not in (6, 7):
        raise InvalidInputError(f"sdk_version must be 6 or 7, not {version!r}.")
    return version


class AiSdkEncoder(Encoder):
    """`held` is the message that the browser will add to. By default, it has all that was stored before the run."""

    def __init__(
        self,
        disclosure: Disclosure,
        version: int,
        *,
        held: Json | None = None,
    ) -> None:
        super().__init__(disclosure)
        self._version, self._held = require_version(version), held
        self._steps, self._subagents = Steps(self._send), Subagents(disclosure)
        self._reply_id: str | None = None
        self._has_started = False
        self._drafts: dict[str, Draft] = {}
        self._whole: set[str] = set()  # the ids of messages that the browser has all of
        self._unstored_calls: set[str] = set()  # a subgraph's, shown because they awaited the browser

    def _begin(self, turns: list[Turn]) -> None:
        if self._held == {}:
            self._restate(turns)
        elif turns:
            turn, conversation = turns[-1], Conversation(turns)
            # Under another id the client would keep that message, and add a copy of it.
            self._reply_id = self._held["id"] if self._held else reply_id(turn)
            self._whole = {reply.id for reply in turn.replies}
            stored = (part for reply in turn.replies for part in step_of(reply, turn, conversation, self._disclosure))
            self._go_on_from(self._held["parts"] if self._held else stored)
            self._unstored_calls = self._calls.keys() - turn.calls.keys()
        elif self._held:
            self._reply_id = self._held["id"]
            self._go_on_from(self._held["parts"])

    def _go_on_from(self, held: Iterable[Json]) -> None:
        decided = {decision["id"]: decision for decision in self.decisions.values()}
        for part in held:
            if part["type"] == "step-start":
                self._steps.call_ids.clear()
            elif call_id := part.get("toolCallId"):
                call = self._calls[call_id] = Call(call_id, part["type"].removeprefix("tool-"), part.get("input"))
                self._steps.call_ids.add(call_id)
                approval = part.get("approval", {})
                if decision := decided.get(approval.get("id")):
                    call.args = decision.get("args", call.args)
                if part.get("state") == "approval-responded":
                    self._follow_decision(call, decision or approval)
                elif decision and part.get("state") == "approval-requested":  # the answer came in the body's `resume`
                    self._send_decision(call, decision)
                elif part.get("state", "").startswith("output") and part.get("providerExecuted"):
                    call.result = Result([])

    def _follow_decision(self, call: Call, decision: Json) -> None:
        """A client takes a call that stays `approval-responded` for one whose answer it has yet to send."""
        if decision.get("approved"):
            self._send_input(call)
        else:
            call.result = NOT_RUN
            self._send({"type": "tool-output-denied", "toolCallId": call.id})

    def _restate(self, turns: list[Turn]) -> None:
        if not turns:
            return
        self._reply_id = self._reply_id or reply_id(turns[-1])
        for reply in turns[-1].replies:
            if reply.id not in self._whole:
                self._withdraw(reply.id, "rewritten")
                self._restate_reply(reply)

    def _restate_reply(self, reply: Reply) -> None:
        draft = self._drafts[reply.id] = Draft(reply.id)
        for piece in pieces_of(reply):
            if isinstance(piece, Call):
                self._open_call(draft, piece.id, piece.name)
            else:
                self._steps.write(draft, *piece)
        self._end_message(draft, replace(reply, calls=[replace(call, result=None) for call in reply.calls]))
        for stored in reply.calls:
            call = self._calls[stored.id]
            if decision := call.decision_in(self.decisions):
                self._restate_decision(call, decision)
            if stored.result:
                self._settle(call, stored.result)

    def _restate_decision(self, call: Call, decision: Json) -> None:
        self._send({"type": "tool-approval-request", "toolCallId": call.id, "approvalId": decision["id"]})
        self._send_decision(call, decision)

    def _send_decision(self, call: Call, decision: Json) -> None:
        if self._version > 6:
            answer = present(approved=decision["approved"], reason=decision.get("reason"))
            self._send({"type": "tool-approval-response", "approvalId": decision["id"], **answer})
        self._follow_decision(call, decision)

    def _take(self, part: parts.Part) -> None:
        if part.namespace and self._is_a_subagents(part):
            return
        match part:
            case parts.TextDelta() if draft := self._drafts.get(part.message_id):
                self._steps.write(draft, "text", part.text)
            case parts.ReasoningDelta() if draft := self._drafts.get(part.message_id):
                self._steps.write(draft, "reasoning", part.text)
            case parts.ToolArgsDelta() if part.tool_call_id and (draft := self._drafts.get(part.message_id)):
                self._open_call(draft, part.tool_call_id, part.name)
                self._send({"type": "tool-input-delta", "toolCallId": part.tool_call_id, "inputTextDelta": part.text})
            case parts.MessageStart() if part.message_id not in self._whole:
                self._drafts[part.message_id] = Draft(part.message_id)
            case parts.MessageEnd() if (draft := self._drafts.get(part.message_id)) and part.status == "completed":
                self._end_message(draft, reply_of(draft.id, part.message))
            case parts.MessageEnd() if draft := self._drafts.get(part.message_id):
                draft.is_streaming = False
            case parts.MessageWithdrawn():
                self._withdraw(part.message_id, part.reason)
            case parts.ToolStart():
                self._start_tool(Call(part.tool_call_id, part.name, part.input))
            case parts.ToolDelta() if part.tool_call_id in self._calls:
                output = {"toolCallId": part.tool_call_id, "output": part.delta, "preliminary": True}
                self._send({"type": "tool-output-available", **output})
            case parts.ToolEnd() if (call := self._calls.get(part.tool_call_id)) and call.result is not NOT_RUN:
                call.result = None  # a later output takes the place of an earlier one
                self._settle(call, result_in(part))
            case parts.Custom():
                self._send_data(part.name or "custom", part.data)
            case parts.RunEnd() if part.usage:
                self._send_data("usage", total_of([part.usage]))

    def _is_a_subagents(self, part: parts.Part) -> bool:
        """Tell of it, if it is news of a subgraph. Says whether it is to stay out of the assistant's message."""
        if data := self._subagents.news_in(part):
            self._send_data("subagent", data)
        is_shown_call = isinstance(part, parts.ToolEnd) and part.tool_call_id in self._unstored_calls
        return self._subagents.is_inside_a_tool(part) and not (is_shown_call or isinstance(part, parts.Custom))

    def _send(self, event: Json) -> None:
        if not self._has_started:  # a start with an id puts a message in the chat, so it waits for something to show
            self._has_started = True
            super()._send(present(type="start", messageId=self._reply_id))
        if self._version > 6:
            self._steps.chunks.append(event)
        super()._send(event)

    def _send_data(self, name: str, data: object) -> None:
        self._send({"type": f"data-{name}", "data": data, "transient": True})

    def _send_state(self, values: Json) -> None:
        self._send_data("state", values)

    def _end_message(self, draft: Draft, reply: Reply) -> None:
        """The end of its text waits for that of its step, since only then can it say that it was withdrawn."""
        if reply.calls:
            self._steps.close_parts(draft)
        for call in reply.calls:
            self._open_call(draft, call.id, call.name)
            self._calls[call.id] = call
            self._send_input(call)
        draft.attachments = list(attachments_of(reply))
        for attachment in draft.attachments:
            self._steps.enter(draft)
            self._send(attachment)
        draft.is_streaming = False
        self._whole.add(draft.id)

    def _withdraw(self, message_id: str, reason: str) -> None:
        self._whole.discard(message_id)
        if not ((draft := self._drafts.pop(message_id, None)) and draft.has_step):
            return
        calls = [self._calls.pop(call_id) for call_id in draft.call_ids if call_id in self._calls]
        if self._version > 6 and self._steps.erase(draft):
            return
        self._steps.close_parts(draft, providerMetadata={"langgraph": {"withdrawn": reason}})
        for call in calls:
            self._settle(call, NOT_RUN)
        self._send_data("withdrawn", {"messageId": message_id, "reason": reason})

    def _open_call(self, draft: Draft, call_id: str, name: str) -> None:
        """Unless a call is `providerExecuted`, the client hands it to the page to run."""
        if call_id not in draft.call_ids:
            self._steps.enter(draft)
            draft.call_ids.append(call_id)
            self._calls[call_id] = Call(call_id, name, None)
            self._steps.call_ids.add(call_id)
            self._send({"type": "tool-input-start", "toolCallId": call_id, "toolName": name, "providerExecuted": True})

    def _send_input(self, call: Call, *, runs_in_browser: bool = False) -> None:
        if call.id in self._steps.call_ids or runs_in_browser:
            fields = {"toolCallId": call.id, "toolName": call.name, "input": call.args}
            self._send({"type": "tool-input-available", **fields, "providerExecuted": not runs_in_browser})

    def _show_calls(self, calls: list[Call]) -> None:
        """Those that no message here has made get a step of their own."""
        draft = Draft("", is_streaming=False)
        for call in calls:
            if call.id not in self._calls:
                self._open_call(draft, call.id, call.name)
                self._calls[call.id] = call
                self._send_input(call)

    def _start_tool(self, started: Call) -> None:
        self._show_calls([started])
        call = self._calls[started.id]
        if call.result is None and call.args != started.args:
            call.args = started.args  # a reviewer may have edited them
            self._send_input(call)

    def _send_result(self, call: Call, result: Result) -> None:
        fields = {"toolCallId": call.id, "providerExecuted": True}
        if result.is_error:
            self._send({"type": "tool-output-error", **fields, "errorText": self._disclosure.tool_failure(result)})
        else:
            fields |= present(providerMetadata=provider_metadata_of(call, result, self._disclosure))
            self._send({"type": "tool-output-available", **fields, "output": output_of(result)})

    def _show_pause(self, pause: Pause) -> None:
        """The calls that the browser has come first, while their step is still the last."""
        unseen = [call for call in pause.tools if call.id not in self._calls]
        for call in pause.tools:
            if call not in unseen:
                self._send_input(call, runs_in_browser=True)
        self._show_calls(list(pause.calls()))
        edited = {decision["id"] for decision in self.decisions.values() if "args" in decision}
        for approval in pause.approvals:
            if approval.id in edited:  # the graph refused the edit, so approving now would run the model's arguments
                self._send_input(Call(call_id_of(approval), approval.name, approval.args))
            self._send({"type": "tool-approval-request", "toolCallId": call_id_of(approval), "approvalId": approval.id})
        for call in unseen:
            self._send_input(call, runs_in_browser=True)

    def _finish(self, conversation: Conversation, failure: str | None) -> None:
        pause, was_stopped = conversation.pause, self._was_stopped
        self._show_pause(pause)
        self._steps.leave()
        metadata = metadata_of(conversation.turns[-1] if conversation.turns else None, pause)
        has_message = self._has_started or self._whole or pause.questions or not (failure or was_stopped)
        fields = {"messageMetadata": metadata} if has_message else {}
        self._reply_id = self._reply_id if has_message else None
        if failure:
            if has_message:  # a client reads nothing after an error
                self._send({"type": "message-metadata", **fields})
            self._fail(failure)
            return
        if was_stopped:
            self._send({"type": "abort"})
        reason = "tool-calls" if pause.approvals or pause.tools else "other" if was_stopped else "stop"
        self._close(finishReason=reason, **fields)

    def _fail(self, text: str) -> None:
        self._send({"type": "error", "errorText": text})
        self._close(finishReason="error")

    def _close(self, **fields: object) -> None:
        self._send({"type": "finish", **fields})
        self.frames.append(b"data: [DONE]\n\n")
