# Generated from langgraph_client/_async/stream/run.py by scripts/generate-sync. Do not edit.
"""Runs, and the commands that start them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, cast

from langgraph_client._core.chat.approvals import Approval
from langgraph_client._core.chat.pause import approvals_of
from langgraph_client._core.chat.transcript import transcript_of
from langgraph_client._core.codec import plain
from langgraph_client._core.folds.message import Message, Usage
from langgraph_client._core.folds.scopes import Scope
from langgraph_client._core.jobs.snapshot import Snapshot
from langgraph_client._core.options import require_choice, require_number, require_type
from langgraph_client._core.outcome import PendingInterrupt, RunStatus
from langgraph_client._core.thread.command import Command, LateInput
from langgraph_client._core.thread.control import Control
from langgraph_client._core.thread.run import RunState, Stats
from langgraph_client._core.thread.server.request import STRATEGIES, RunRequest
from langgraph_client._core.thread.server.settings import Settings, checked_run_options
from langgraph_client._core.tracing.propagation import split_langsmith_parent, under_langsmith_parent
from langgraph_client._sync.native.concurrency import announced
from langgraph_client._sync.stream.cursor import Selection, all_of
from langgraph_client._sync.stream.session import Session
from langgraph_client._sync.stream.snapshots import SnapshotCursor
from langgraph_client._sync.stream.views import SyncProjection, View
from langgraph_client.errors import InterruptError, InvalidInputError


class RunView(View):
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
        with self._session.monitor:
            return self._session.control.open_interrupts(self._state)

    @property
    def approvals(self) -> list[Approval]:
        """Each action among `interrupts` that awaits a person's decision."""
        with self._session.monitor:
            return approvals_of(self._state, self.interrupts) if self._state else []

    def snapshots(self, every: float = 0.1) -> SyncProjection[Snapshot]:
        """The run as it should look now, whenever that has changed, and no closer than `every` seconds.

        A slow reader skips to the latest. The last comes at once, whatever the ending. A failure is raised after it.
        """
        require_number("every", every)
        return SyncProjection(lambda: self._select_snapshots(every))

    def _select_snapshots(self, every: float) -> Selection[Snapshot]:
        run, _ = self._bind()
        self._want(run, "tools", "subgraphs")
        return all_of(SnapshotCursor(self._session, run, every))

    def transcript_of(self, values: object) -> list[Message]:
        """The conversation in a state, such as `output`, as `thread.transcript()` would give it."""
        return transcript_of(values, self._session.options.messages_key)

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


class SyncRun(RunView):
    """The state and projections of one run, whatever the thread does after it."""

    def __init__(self, session: Session, state: RunState, run_id: str, is_duplicate: bool = False) -> None:
        self._session = session
        self._own_state = state
        self._id = run_id
        self._is_duplicate = is_duplicate

    @property
    def id(self) -> str:
        return self._id

    @property
    def is_duplicate(self) -> bool:
        """Whether the command's idempotency key gave this earlier run, so that nothing was started."""
        return self._is_duplicate

    def cancel(self, *, keep_partial: bool = False) -> bool:
        """Stop this run, if it is still going, and say whether text was stored. Queued commands are left alone.

        Args:
            keep_partial: Store the reply's text so far in the conversation.
        """
        return self._session.cancel(self._own_state, keep_partial)

    # It also reads as `{"run_id": ...}`, which is what langgraph-sdk's `start` returns.

    def __getitem__(self, key: Literal["run_id"]) -> str:
        return {"run_id": self._id}[key]

    def __contains__(self, key: object) -> bool:
        return key == "run_id"

    def get(self, key: str, default: Any = None) -> Any:
        """`id` for `"run_id"`, as the dict that langgraph-sdk returns would give."""
        return self._id if key in self else default

    def keys(self) -> list[str]:
        """This makes `dict(run)` give `{"run_id": run.id}`."""
        return ["run_id"]

    __iter__ = None  # `__getitem__` does not make it a sequence

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._id} {self.status}>"

    @property
    def _state(self) -> RunState:
        return self._own_state

    def _bind(self, timeout: float | None = None) -> tuple[RunState, Scope]:
        self._session.read(self._own_state)
        return self._own_state, self._own_state.projections.scopes.root


class SyncRunCommands:
    """The commands that any graph takes. `thread.run` adds those of a conversation."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def id(self) -> str | None:
        """The id of the current run."""
        run = self._session.thread.current
        return (run and run.id) or None

    @announced
    def start(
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
        close_tool_calls: bool = True,
        durability: Literal["sync", "async", "exit"] | None = None,
        interrupt_before: Literal["*"] | Sequence[str] | None = None,
        interrupt_after: Literal["*"] | Sequence[str] | None = None,
        webhook: str | None = None,
    ) -> SyncRun:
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
            idempotency_key: If the thread has seen this key, even from another process, that run is returned, with
                `is_duplicate`.
            langsmith_tracing: `project_name` and `example_id` for the run's trace. `parent=True` links it to the
                traced call that this is made in.
            close_tool_calls: First give a result to each tool call that an earlier turn left without one.
            durability: When checkpoints are written. This and the next three are kept by the run's answers.
            interrupt_before: Nodes to pause before, or `"*"` for all.
            interrupt_after: Nodes to pause after.
            webhook: A URL that the server calls when the run ends.
        """
        late, input = (input, None) if isinstance(input, LateInput) else (None, input)
        with self._checking():
            require_choice("multitask_strategy", multitask_strategy, STRATEGIES)
            if idempotency_key is not None and not (isinstance(idempotency_key, str) and idempotency_key):
                raise InvalidInputError("idempotency_key must be a string that is not empty.")
            run_options = checked_run_options(durability, interrupt_before, interrupt_after, webhook)
            settings = Settings.given(config, context, metadata, **run_options)
            tracing, parent = split_langsmith_parent(plain(langsmith_tracing, "langsmith_tracing"))
            request = RunRequest(settings, plain(input, "input"), strategy=multitask_strategy, tracing=tracing)
        if checkpoint_id is not None:
            settings.configurable["checkpoint_id"] = str(checkpoint_id)
        request.key = idempotency_key
        command = Command(request, discard_interrupts, close_tool_calls, late_input=late)
        with under_langsmith_parent(parent):
            return self._submit(command)

    @announced
    def respond(
        self,
        response: object,
        *,
        interrupt_id: str | None = None,
        update: object = None,
        goto: object = None,
        config: Mapping[str, Any] | None = None,
        context: object = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> SyncRun:
        """Answer one interrupt. Its id may be left out when only one is pending.

        `update` and `goto` are those of a LangGraph `Command`. The paused run's `config`, `context` and `metadata` are
        kept, and keys given here override theirs.
        """
        return self._answer({interrupt_id: response}, update, goto, Settings.given(config, context, metadata))

    @announced
    def respond_all(
        self,
        responses: Mapping[str, object],
        *,
        update: object = None,
        goto: object = None,
        config: Mapping[str, Any] | None = None,
        context: object = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> SyncRun:
        """Answer several interrupts, by id, with one run. The other arguments are those of `respond`."""
        require_type("responses", responses, Mapping)
        if not responses:
            raise InterruptError("respond_all needs at least one answer.")
        answers: dict[str | None, object] = {str(key): response for key, response in responses.items()}
        return self._answer(answers, update, goto, Settings.given(config, context, metadata))

    @announced
    def resume(
        self,
        *,
        config: Mapping[str, Any] | None = None,
        context: object = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> SyncRun:
        """Continue from a static breakpoint, or retry a failed step. The arguments are those of `respond`."""
        return self._submit(Command(RunRequest(Settings()), overrides=Settings.given(config, context, metadata)))

    def cancel(self, *, keep_partial: bool = False) -> bool:
        """Stop the current run, even one whose `start` has not returned. Queued commands raise `RunCancelledError`.

        It does nothing to a run that has finished, or that is paused for a human. It says whether text was stored.

        Args:
            keep_partial: Store the reply's text so far in the conversation.
        """
        return self._session.cancel(None, keep_partial)

    @contextmanager
    def _checking(self) -> Iterator[None]:
        """Around the checks of a start's arguments."""
        try:
            yield
        except InvalidInputError as error:
            with self._session.monitor:
                self._session.control.refuse(error)
            raise

    def _answer(self, given: dict[str | None, object], update: object, goto: object, overrides: Settings) -> SyncRun:
        request = RunRequest(Settings(), update=plain(update, "update"), goto=plain(goto, "goto"))
        return self._carry_out(lambda control: control.answer(given, request, overrides))

    def _submit(self, command: Command) -> SyncRun:
        return self._carry_out(lambda control: control.submit(command))

    def _carry_out(self, submit: Callable[[Control], Command]) -> SyncRun:
        command = self._session.carry_out(submit)
        return SyncRun(self._session, *command.result(), command.is_duplicate)
