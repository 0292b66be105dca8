"""Carries out what a browser asks on one open thread stream. The stored thread decides what is new."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from langgraph_client import Approval, AsyncThreadStream, Decision, LangGraphClient, Message, Run
from langgraph_client.errors import InterruptError, NotFoundError, PermissionDeniedError

from ._ask import Ask, Refusal, Said, ToolOutput, malformed
from ._content import Json, blocks_of, content_in, present
from ._conversation import Conversation, Pause, call_id_of
from ._encoder import dumps

# Keys of a run's metadata, which is stored with the run in one step, and which every worker can read.
REQUEST = "langgraph_client_ui_request"
DECISIONS = "langgraph_client_ui_decisions"

UNANSWERED = "The chat is paused. Answer or cancel each of its interrupts first."


class Verdict(msgspec.Struct, rename="camel"):
    approved: bool
    edited_args: dict[str, Any] | None = None
    reason: str | None = None


class Chat:
    """`has_trimmed_states`: the thread protocol leaves details such as usage out of the states that it streams."""

    def __init__(
        self,
        client: LangGraphClient,
        thread: AsyncThreadStream,
        options: Mapping[str, Any],
        *,
        has_trimmed_states: bool,
    ) -> None:
        self.thread, self.has_trimmed_states = thread, has_trimmed_states
        self._client = client
        self._options = options

    @property
    def live_run(self) -> Run | None:
        run = self.thread.current_run
        return run if run and run.status == "running" else None

    async def stored_state(self) -> object:
        try:
            return (await self._client.threads.get_state(self.thread.thread_id))["values"]
        except NotFoundError:
            return None

    async def decisions(self) -> dict[str, Json]:
        """What was decided about each call. The conversation keeps only what came of it."""
        runs = self._client.runs.iter_list(self.thread.thread_id, select=["run_id", "created_at", "metadata"])
        decisions: dict[str, Json] = {}
        with suppress(PermissionDeniedError):
            for run in sorted([run async for run in runs], key=lambda run: str(run["created_at"])):
                decisions |= _metadata_of(run).get(DECISIONS) or {}
        return decisions

    async def run_for(self, ask: Ask) -> Run | None:
        """The run that does what is asked, started if need be. `None` if the request brings nothing new."""
        if run := await self._started_by(ask):
            return run
        latest = self.thread.current_run
        messages = await self.thread.transcript()
        conversation = Conversation.after(self.thread, messages)
        stored = next((message for message in messages if ask.said and message.id == ask.said.id), None)
        # Two copies of a request that arrive together see the same latest run, and so agree on this key.
        key = ask.key or f"{ask.fingerprint}:{latest and latest.id}"
        try:
            if ask.said and stored is None:
                return await self._send(ask, ask.said, conversation, key)
            if ask.said and stored and not ask.answers and (not ask.abandoned or _changes(ask.said, stored)):
                return await self._answer_again(ask, ask.said, stored, key)
            return await self._resume(ask, conversation, key)
        except InterruptError:
            if run := await self._started_by(ask):
                return run
            raise

    async def _started_by(self, ask: Ask) -> Run | None:
        """The latest run, if a copy of this request started it."""
        run = self.live_run if ask.may_repeat else self.thread.current_run
        if run and run.id:
            with suppress(NotFoundError):
                record = await self._client.runs.get(run.thread_id, run.id)
                return run if _metadata_of(record).get(REQUEST) == ask.fingerprint else None
        return None

    def _settings(self, ask: Ask, decisions: Json | None = None) -> Json:
        options = self._options
        metadata = {**(options.get("metadata") or {}), REQUEST: ask.fingerprint}
        if decisions:
            metadata[DECISIONS] = decisions
        return {"config": options.get("config"), "context": options.get("context"), "metadata": metadata}

    async def _send(self, ask: Ask, said: Said, conversation: Conversation, key: str) -> Run:
        if not (ask.may_drop_pause or _open_ids(conversation.pause) <= ask.abandoned):
            raise Refusal(409, UNANSWERED)
        message = {"role": "user", "id": said.id, "content": blocks_of(said.content)}
        return await self.thread.run.start(
            input={"messages": [*_tool_messages(ask, conversation), message]},
            discard_interrupts=ask.may_drop_pause or self.thread.interrupted,
            idempotency_key=key,
            **self._settings(ask),
        )

    async def _answer_again(self, ask: Ask, said: Said, stored: Message, key: str) -> Run:
        if stored.role != "user":  # new input would replace the stored message that has its id
            raise Refusal(409, "That message id is taken.")
        commands, settings = self.thread.run, self._settings(ask)
        if _changes(said, stored):
            return await commands.edit(said.id, blocks_of(said.content), idempotency_key=key, **settings)
        return await commands.regenerate(said.id, idempotency_key=key, **settings)

    async def _resume(self, ask: Ask, conversation: Conversation, key: str) -> Run | None:
        commands, pause = self.thread.run, conversation.pause
        if pause.tools and not pause.tool_interrupts:  # the graph ended with these calls, and takes results as input
            messages = _tool_messages(ask, conversation)
            if len(messages) < len(pause.tools):
                return None
            return await commands.start(input={"messages": messages}, idempotency_key=key, **self._settings(ask))
        if _is_given_up(ask, pause):
            await self._client.threads.update_state(self.thread.thread_id, None, as_node="__end__")
            return None
        verdicts = [(approval, verdict) for approval in pause.approvals if (verdict := _verdict_on(approval, ask))]
        responses = _responses(ask, pause)
        if not verdicts:
            return await commands.respond_all(responses, **self._settings(ask)) if responses else None
        calls = {call.id: call for call in pause.calls()} | conversation.latest_calls
        record = {
            calls[call_id_of(approval)].key: present(id=approval.id, approved=verdict.approved, reason=verdict.reason)
            for approval, verdict in verdicts
        }
        decisions = [_decision(approval, verdict) for approval, verdict in verdicts]
        return await commands.decide(decisions, responses=responses, **self._settings(ask, record))


def _metadata_of(run: Mapping[str, Any]) -> Json:
    """Aegra keeps a run's metadata only in its config."""
    return run.get("metadata") or (run.get("config") or {}).get("metadata") or {}


def _changes(said: Said, stored: Message) -> bool:
    return said.may_edit and said.content != content_in(stored.content)


def _open_ids(pause: Pause) -> set[str]:
    return {approval.id for approval in pause.approvals} | {question["interrupt_id"] for question in pause.questions}


def _is_given_up(ask: Ask, pause: Pause) -> bool:
    """An abandoned approval is a rejection. A question has no such answer: any value might mean yes."""
    needs_answer = pause.questions or any("reject" not in approval.allowed for approval in pause.approvals)
    return bool(needs_answer) and _open_ids(pause) <= ask.abandoned


def _verdict_on(approval: Approval, ask: Ask) -> Verdict | None:
    if approval.id not in ask.answers:
        return Verdict(approved=False) if approval.id in ask.abandoned else None
    try:
        return msgspec.convert(ask.answers[approval.id], Verdict)
    except msgspec.ValidationError as error:
        raise malformed(f"{error}, in the payload for {approval.id}") from None


def _decision(approval: Approval, verdict: Verdict) -> Decision:
    if verdict.approved:
        edited = verdict.edited_args
        return approval.approve() if edited is None or edited == approval.args else approval.edit(edited)
    if verdict.reason and "reject" not in approval.allowed:
        return approval.respond(verdict.reason)
    return approval.reject(verdict.reason)


def _responses(ask: Ask, pause: Pause) -> Json:
    asked = (question["interrupt_id"] for question in pause.questions)
    responses = {interrupt_id: ask.answers[interrupt_id] for interrupt_id in asked if interrupt_id in ask.answers}
    for call_id, interrupt_id in pause.tool_interrupts.items():
        if output := ask.outputs.get(call_id):
            responses[interrupt_id] = {call_id: {"error": output.value} if output.is_error else output.value}
    return responses


def _tool_messages(ask: Ask, conversation: Conversation) -> list[Json]:
    answered = ask.outputs.keys() - {call.id for call in conversation.unstored_calls()}
    calls = (call for call in conversation.pause.tools if call.id in answered)
    return [_tool_message(call.id, call.name, ask.outputs[call.id]) for call in calls]


def _tool_message(call_id: str, name: str, output: ToolOutput) -> Json:
    content = output.value if isinstance(output.value, str) else dumps(output.value).decode()
    status = "error" if output.is_error else "success"
    return {"role": "tool", "tool_call_id": call_id, "name": name, "content": content, "status": status}
