"""Carries out what a browser asks on one open thread stream. The stored thread decides what is new."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from langgraph_client import Approval, AsyncThreadStream, Decision, LangGraphClient, Message, Run
from langgraph_client._core.codec import as_dict
from langgraph_client._core.outcome import Outcome, author_of
from langgraph_client._core.thread.server.request import JudgedKey
from langgraph_client.errors import (
    APIStatusError,
    ConflictError,
    InterruptError,
    NotFoundError,
    RunFailedError,
)

from ._ask import Ask, Refusal, Said, ToolOutput, malformed
from ._calls import final_values, stored_id
from ._content import Json, blocks_of, content_in, present, sent_as
from ._conversation import Call, Conversation, Pause, call_id_of, turns_in
from ._encoder import dumps
from ._files import FileGate, without_unread_files
from ._run_log import DECISIONS, LAST_SEEN, ONLY_TOOLS, PROMPT, REQUEST, RunLog
from ._settings import Settings
from ._staleness import (
    StalePage,
    has_missed_last_turn,
    require_whole_turn,
    shows_its_age,
    version_after,
)

UNANSWERED = "The chat is paused. Answer or cancel each of its interrupts first."


class Verdict(msgspec.Struct, rename="camel"):
    approved: bool
    edited_args: dict[str, Any] | None = None
    reason: str | None = None


class Chat:
    """One request's view of a thread.

    Attributes:
        version: The one that a page has, once it has seen the latest run that there was when the thread was opened.
        has_trimmed_states: The thread protocol leaves middleware's marks out of the states that it streams.
        calls: The stored tool calls that `run_for` saw, except those that await an approval.
        decided: The decisions that the run of `run_for` carries out.
    """

    def __init__(
        self,
        client: LangGraphClient,
        thread: AsyncThreadStream,
        settings: Settings,
        options: Mapping[str, Any],
        files: FileGate,
    ) -> None:
        self.thread = thread
        self.runs = RunLog(client, thread)
        self.version = version_after(thread)
        self._latest_id = thread.run.id
        self.has_trimmed_states = settings.transport not in ("auto", "runs")
        self.calls: list[Call] = []
        self.decided: dict[str, Json] = {}
        self._client = client
        self._writable_keys = settings.writable_state_keys
        self._options = options
        self._files = files

    @property
    def live_run(self) -> Run | None:
        run = self.thread.current_run
        return run if run and run.status == "running" else None

    async def stored_state(self) -> object:
        return (await self._checkpoint()).get("values")

    async def progress_of(self, run: Run) -> object:
        """The stored state, if this run has got as far as writing one."""
        with suppress(APIStatusError):  # a server cannot build every state, and the run's events will do
            state = await self._checkpoint()
            if author_of(state) == run.id and state["metadata"].get("source") != "input":
                return state.get("values")
        return None

    async def failure(self) -> RunFailedError | None:
        if self.thread.status != "failed":
            return None
        reason = Outcome("failed", await self._checkpoint()).error
        return RunFailedError(reason or "The run failed.", run_id=self.thread.run.id)

    async def conversation(self) -> Conversation:
        messages = await self.thread.history()
        decisions = await self.runs.decisions() if any(message.tool_calls for message in messages) else {}
        conversation = Conversation.after(self.thread, messages, decisions)
        conversation.failure = await self.failure()
        return conversation

    async def work_of(self, call_id: str) -> Conversation:
        """What a call's subagent said and did. Its prompt is left out, since the tool may have added secrets to it."""
        messages = await self.thread.history(tool_call_id=stored_id(call_id))
        turns = turns_in(message for message in messages if message.role != "user")
        work = Conversation(turns, is_open=self.thread.status in ("running", "interrupted"), parent_call_id=call_id)
        if work.latest_calls:
            work.take_on(await self.runs.decisions())
        return work

    async def run_for(self, ask: Ask) -> Run | None:
        """The run that does what is asked, started if need be. `None` if the request brings nothing new.

        It raises `ConflictError` if the request has to wait for another run.
        """
        messages = await self._transcript()
        conversation = Conversation.after(self.thread, messages)
        self.calls = conversation.decided_calls()
        if run := await self._started_by(ask, may_have_ended=not ask.may_repeat):
            return run
        if ask.said and _may_be_earlier(ask, ask.said, messages):
            messages = await self.thread.history()
        stored = next((message for message in messages if ask.said and message.id == ask.said.id), None)
        # Two copies of a request that arrive together see the same latest run, and so agree on this key.
        key = ask.key or f"{ask.fingerprint}:{self._latest_id}"
        try:
            if ask.said and stored is None:
                return await self._send(ask, ask.said, conversation, key)
            if ask.said and stored and not ask.answers and not _only_cancels(ask, ask.said, stored, conversation):
                return await self._answer_again(ask, ask.said, stored, conversation, key)
            return await self._resume(ask, conversation, key)
        except (InterruptError, ConflictError, StalePage) as error:
            # All that a stale page has missed may be the run of its own request.
            if run := await self._started_by(ask, may_have_ended=not ask.may_repeat or isinstance(error, StalePage)):
                return run
            raise

    async def _checkpoint(self) -> Json:
        try:
            return as_dict(await self._client.threads.get_state(self.thread.thread_id))
        except NotFoundError:
            return {}

    async def _transcript(self) -> list[Message]:
        """Opening a thread that is at rest has read its state already."""
        values = final_values(self.thread)
        return self.thread.transcript_of(values) if values else await self.thread.transcript()

    async def _started_by(self, ask: Ask, *, may_have_ended: bool) -> Run | None:
        """The latest run, if a copy of this request started it."""
        run = self.thread.current_run if may_have_ended else self.live_run
        marks = await self.runs.marks_of(run.id) if run and run.id else {}
        if marks.get(REQUEST) != ask.fingerprint:
            return None
        self.decided = marks.get(DECISIONS) or {}
        return run

    async def _has_missed_only_own_stop(self, ask: Ask) -> bool:
        """A page that aborts its message at once never gets the version after it."""
        if not (self._latest_id and self.thread.status == "cancelled" and ask.last_seen):
            return False
        marks = await self.runs.marks_of(self._latest_id)
        return marks.get(LAST_SEEN) == ask.last_seen and marks.get(PROMPT) in ask.held_ids

    def _settings(self, ask: Ask, marks: Json | None = None) -> Json:
        options = self._options
        metadata = {**(options.get("metadata") or {}), REQUEST: ask.fingerprint, **(marks or {})}
        return {"config": options.get("config"), "context": options.get("context"), "metadata": metadata}

    def _turn_settings(self, ask: Ask, key: str, marks: Json | None = None, *, is_recent: bool = False) -> Json:
        """The core would queue the turn. It is refused instead, so that it is judged again when its time comes."""
        judged = JudgedKey(key, self._latest_id, is_recent)
        return {**self._settings(ask, marks), "idempotency_key": judged, "multitask_strategy": "reject"}

    def _shared_state(self, ask: Ask) -> Json:
        return {key: value for key, value in as_dict(ask.state).items() if key in self._writable_keys}

    async def _send(self, ask: Ask, said: Said, conversation: Conversation, key: str) -> Run:
        asked = conversation.pause.open_ids
        if not (ask.may_drop_pause or asked <= ask.abandoned):
            raise Refusal(409, UNANSWERED)
        is_stale = has_missed_last_turn(ask, self.version, conversation)
        if said.must_exist or (is_stale and asked - ask.abandoned):
            raise StalePage
        if (is_stale or said.is_new is False) and await self.runs.was_removed(said.id):
            raise StalePage
        await self._files.check(said.content)
        marks = {PROMPT: said.id, LAST_SEEN: "" if is_stale else self.version}
        mended = without_unread_files(conversation.turns) if self.thread.status == "failed" else []
        results = await self._tool_messages(ask, conversation)
        message = {"role": "user", "id": said.id, "content": blocks_of(said.content)}
        return await self.thread.run.start(
            input={**self._shared_state(ask), "messages": [*mended, *results, message]},
            discard_interrupts=bool(asked or conversation.pause.tools) or self.thread.interrupted,
            **self._turn_settings(ask, key, marks, is_recent=not is_stale),  # a copy that comes turns later is stale
        )

    async def _answer_again(self, ask: Ask, said: Said, stored: Message, conversation: Conversation, key: str) -> Run:
        if stored.role != "user":  # new input would replace the stored message that has its id
            raise Refusal(409, "That message id is taken.")
        if shows_its_age(ask, self.version, conversation.pause) and not await self._has_missed_only_own_stop(ask):
            raise StalePage
        settings = {**self._turn_settings(ask, key), "input": self._shared_state(ask)}
        if not _changes(said, stored):
            if not ask.last_seen:
                require_whole_turn(ask, said, conversation, *await self.runs.last_turn())
            return await self.thread.run.regenerate(said.id, **settings)
        await self._files.check([item for item in said.content if item not in sent_as(stored)])
        return await self.thread.run.edit(said.id, blocks_of(said.content), **settings)

    async def _resume(self, ask: Ask, conversation: Conversation, key: str) -> Run | None:
        commands, pause = self.thread.run, conversation.pause
        if pause.tools and not pause.tool_interrupts:  # the graph ended with these calls, and takes results as input
            messages = await self._tool_messages(ask, conversation)
            if len(messages) < len(pause.tools):
                return None
            return await commands.start(input={"messages": messages}, idempotency_key=key, **self._settings(ask))
        if _is_given_up(ask, pause):
            await self._client.threads.update_state(self.thread.thread_id, None, as_node="__end__")
            return None
        verdicts = [(approval, verdict) for approval in pause.approvals if (verdict := _verdict_on(approval, ask))]
        await self._check_outputs(ask, pause)
        responses = _responses(ask, pause)
        marks: Json = {ONLY_TOOLS: not verdicts and responses.keys() <= set(pause.tool_interrupts.values())}
        if not verdicts:
            return await commands.respond_all(responses, **self._settings(ask, marks)) if responses else None
        calls = {call.id: call for call in pause.calls()} | conversation.latest_calls
        for approval, verdict in verdicts:
            call = calls[call_id_of(approval)]
            self.decided[call.key] = _record_of(call, approval, verdict)
        decisions = [_decision(approval, verdict) for approval, verdict in verdicts]
        return await commands.decide(
            decisions, responses=responses, **self._settings(ask, marks | {DECISIONS: self.decided})
        )

    async def _check_outputs(self, ask: Ask, pause: Pause) -> None:
        for call in pause.tools:
            if (output := ask.outputs.get(call.id)) and isinstance(output.value, list):
                await self._files.check(content_in(output.value))

    async def _tool_messages(self, ask: Ask, conversation: Conversation) -> list[Json]:
        await self._check_outputs(ask, conversation.pause)
        answered = ask.outputs.keys() - {call.id for call in conversation.unstored_calls()}
        calls = (call for call in conversation.pause.tools if call.id in answered)
        return [_tool_message(stored_id(call.id), call.name, ask.outputs[call.id]) for call in calls]


def _last_prompt_id(messages: list[Message]) -> str | None:
    return next((message.id for message in reversed(messages) if message.role == "user"), None)


def _may_be_earlier(ask: Ask, said: Said, messages: list[Message]) -> bool:
    """Whether the message may be one that a summary has taken out. A new one comes after the last that is stored."""
    if said.is_new or not messages or any(message.id == said.id for message in messages):
        return False
    return _last_prompt_id(messages) not in ask.held_ids


def _record_of(call: Call, approval: Approval, verdict: Verdict) -> Json:
    record = present(id=approval.id, approved=verdict.approved, reason=verdict.reason)
    if _decision(approval, verdict).type == "edit":
        record |= {"args": verdict.edited_args, "edits": call.fingerprint}
    return record


def _changes(said: Said, stored: Message) -> bool:
    return said.may_edit and said.content != sent_as(stored)


def _only_cancels(ask: Ask, said: Said, stored: Message, conversation: Conversation) -> bool:
    """Cancelled interrupts come with a regeneration too. Its history leaves out what followed the message."""
    last = conversation.turns[-1] if conversation.turns else None
    is_cut = not last or last.id != said.id or any(reply.message.text or reply.calls for reply in last.replies)
    return bool(ask.abandoned) and not (is_cut or _changes(said, stored))


def _is_given_up(ask: Ask, pause: Pause) -> bool:
    """An abandoned approval is a rejection. A question has no such answer: any value might mean yes."""
    needs_answer = pause.questions or any("reject" not in approval.allowed for approval in pause.approvals)
    return bool(needs_answer) and pause.open_ids <= ask.abandoned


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


def _tool_message(call_id: str, name: str, output: ToolOutput) -> Json:
    content = output.value if isinstance(output.value, str) else dumps(output.value).decode()
    status = "error" if output.is_error else "success"
    return {"role": "tool", "tool_call_id": call_id, "name": name, "content": content, "status": status}
