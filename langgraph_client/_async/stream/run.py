"""Runs, and the commands that start them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, cast

from langgraph_client._async.stream.command import Command
from langgraph_client._async.stream.conversation import ConversationCommands, ConversationView
from langgraph_client._async.stream.session import Session
from langgraph_client._async.stream.stopping import cancel, stop_run
from langgraph_client._core.codec import plain
from langgraph_client._core.folds.message import Usage
from langgraph_client._core.folds.scopes import Scope
from langgraph_client._core.options import require_choice, require_type
from langgraph_client._core.thread.commands import STRATEGIES, Request
from langgraph_client._core.thread.outcome import PendingInterrupt, RunStatus
from langgraph_client._core.thread.run_state import RunState, Stats
from langgraph_client._core.thread.settings import Settings
from langgraph_client._core.thread.tool_requests import call_in
from langgraph_client.errors import InterruptError, InvalidInputError, RunCancelledError


class RunView(ConversationView):
    """The state of a run, which a thread stream has too: that of its current run."""

    @property
    def _state(self) -> RunState | None:
        raise NotImplementedError

    def _place(self) -> tuple[RunState, Scope] | None:
        run = self._state
        return (run, run.projections.scopes.root) if run else None

    @property
    def thread_id(self) -> str:
        return self._session.options.thread_id

    @property
    def assistant_id(self) -> str:
        return self._session.options.assistant_id

    @property
    def status(self) -> RunStatus:
        return self._state.status if self._state else "idle"

    @property
    def interrupted(self) -> bool:
        """Whether it is paused, on interrupts or at a static breakpoint."""
        return self.status == "interrupted"

    @property
    def interrupts(self) -> list[PendingInterrupt]:
        """A snapshot of the interrupts that await an answer. It is complete by the time any reader ends."""
        return open_interrupts(self._session, self._state)

    @property
    def next(self) -> list[str]:
        """The nodes that would run next, once it has stopped."""
        return list(self._state.next) if self._state else []

    @property
    def usage(self) -> Usage | None:
        """Token totals so far, at all depths. `None` if the server has reported none."""
        return cast("Usage | None", self._state and self._state.projections.usage)

    @property
    def stats(self) -> Stats:
        state, thread = self._state, self._session.thread
        return state.stats if state else thread.stats


def open_interrupts(session: Session, run: RunState | None) -> list[PendingInterrupt]:
    if run is None:
        return []
    with session.monitor:
        claimed = {interrupt_id for command in session.commands for interrupt_id in command.request.answers}
        tools = session.options.tools if run.status == "running" else {}
        return [
            item.copy() for item in run.interrupts if item["interrupt_id"] not in claimed and not call_in(item, tools)
        ]


class Run(RunView):
    """The state and projections of one run, whatever the thread does after it."""

    def __init__(self, session: Session, state: RunState, run_id: str) -> None:
        self._session, self._own_state, self._id = session, state, run_id

    @property
    def id(self) -> str:
        return self._id

    async def cancel(self) -> None:
        """Stop this run, if it is still going. Commands that are queued behind it are left alone."""
        session, run = self._session, self._own_state
        session.require_open()
        await session.tasks.start(lambda: stop_run(session, run)).result()

    def __getitem__(self, key: Literal["run_id"]) -> str:
        return {"run_id": self._id}[key]

    __iter__ = None  # `__getitem__` does not make it a sequence

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._id} {self.status}>"

    @property
    def _state(self) -> RunState:
        return self._own_state

    async def _bind(self, timeout: float | None = None) -> tuple[RunState, Scope]:
        return self._own_state, self._own_state.projections.scopes.root


class RunCommands(ConversationCommands[Run]):
    """`thread.run`. Commands take turns under one lock, except for `cancel`."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def id(self) -> str | None:
        """That of the current run."""
        run = self._session.thread.current
        return (run and run.id) or None

    async def start(
        self,
        *,
        input: object = None,
        config: Mapping[str, Any] | None = None,
        context: object = None,
        metadata: Mapping[str, Any] | None = None,
        multitask_strategy: Literal["enqueue", "reject", "interrupt", "rollback"] = "enqueue",
        checkpoint_id: str | None = None,
        discard_interrupts: bool = False,
        idempotency_key: str | None = None,
        langsmith_tracing: Mapping[str, Any] | None = None,
    ) -> Run:
        """Start a run. With interrupts pending it raises `InterruptError`, so that input is never taken as an answer.

        Args:
            input: May hold LangChain messages, pydantic models, dataclasses, UUIDs and dates.
            config: The graph's config.
            context: The graph's runtime context.
            metadata: Stored with the run.
            multitask_strategy: On a busy thread: wait for the running run, raise `ConflictError`, cancel it, or
                cancel and erase it.
            checkpoint_id: Fork from this checkpoint.
            discard_interrupts: Drop the pending interrupts and begin a fresh turn.
            idempotency_key: If the thread has seen this key, even from another process, that run is returned.
            langsmith_tracing: `project_name` and `example_id` for the run's trace.
        """
        try:
            require_choice("multitask_strategy", multitask_strategy, STRATEGIES)
            if idempotency_key is not None and not (isinstance(idempotency_key, str) and idempotency_key):
                raise InvalidInputError("idempotency_key must be a string that is not empty.")
            settings, tracing = Settings.given(config, context, metadata), plain(langsmith_tracing, "langsmith_tracing")
            request = Request(settings, plain(input, "input"), strategy=multitask_strategy, tracing=tracing)
        except InvalidInputError as error:
            self._session.refuse(error)
            raise
        if checkpoint_id is not None:
            settings.configurable["checkpoint_id"] = str(checkpoint_id)
        if idempotency_key is not None:
            request.token = f"key:{idempotency_key}"
        command = Command(self._session, request, discards=discard_interrupts, is_keyed=idempotency_key is not None)
        self._session.submit(command)
        return await self._await(command)

    async def respond(
        self,
        response: object,
        *,
        interrupt_id: str | None = None,
        update: object = None,
        goto: object = None,
        config: Mapping[str, Any] | None = None,
        context: object = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Run:
        """Answer one interrupt. Its id may be left out when only one is pending.

        `update` and `goto` are those of a LangGraph `Command`. The paused run's `config`, `context` and `metadata` are
        kept, and keys given here override theirs.
        """
        return await self._await(
            self._answer({interrupt_id: response}, update, goto, Settings.given(config, context, metadata))
        )

    async def respond_all(
        self,
        responses: Mapping[str, object],
        *,
        update: object = None,
        goto: object = None,
        config: Mapping[str, Any] | None = None,
        context: object = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Run:
        """Answer several interrupts, by id, with one run. The other arguments are those of `respond`."""
        require_type("responses", responses, Mapping)
        if not responses:
            raise InterruptError("respond_all needs at least one answer.")
        answers: dict[str | None, object] = {str(key): response for key, response in responses.items()}
        return await self._await(self._answer(answers, update, goto, Settings.given(config, context, metadata)))

    async def resume(
        self,
        *,
        config: Mapping[str, Any] | None = None,
        context: object = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Run:
        """Continue from a static breakpoint, or retry a failed step. The arguments are those of `respond`."""
        command = Command(self._session, Request(Settings()), overrides=Settings.given(config, context, metadata))
        self._session.submit(command)
        return await self._await(command)

    async def cancel(self) -> None:
        """Stop the current run, even one whose `start` has not returned. Queued commands raise `RunCancelledError`.

        It does nothing to a run that has finished, or that is paused for a human.
        """
        self._session.require_open()
        await cancel(self._session).result()

    def _answer(self, given: dict[str | None, object], update: object, goto: object, overrides: Settings) -> Command:
        session = self._session
        with session.monitor:  # picking an interrupt and claiming it are one step
            session.require_open()
            pending = [interrupt["interrupt_id"] for interrupt in open_interrupts(session, session.thread.current)]
            answers = {_pick(wanted, pending): plain(response, "The response") for wanted, response in given.items()}
            request = Request(Settings(), answers=answers, update=plain(update, "update"), goto=plain(goto, "goto"))
            session.submit(command := Command(session, request, overrides=overrides))
        return command

    async def _await(self, command: Command) -> Run:
        try:
            return Run(self._session, *await command.job.result())
        except BaseException:
            command.withdraw(RunCancelledError("The command's caller gave up before it was sent."))
            raise


def _pick(wanted: str | None, pending: list[str]) -> str:
    if wanted is None and len(pending) == 1:
        return pending[0]
    if wanted in pending:
        return str(wanted)
    if wanted is not None:
        raise InterruptError(f"Interrupt {wanted!r} is unknown or already answered. Pending: {pending}.")
    if pending:
        raise InterruptError(f"Several interrupts are pending, so pass interrupt_id: one of {pending}.")
    raise InterruptError("There is no pending interrupt to answer.")
