"""The control plane of one thread stream, as its drivers see it. No method here blocks or does I/O."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from langgraph_client._core.codec import plain
from langgraph_client._core.outcome import PendingInterrupt, server_id
from langgraph_client._core.rest.responses import refusal
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.thread.cancel import cancel
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.commands import submit
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Job, Procedure, Wait, at_once, closed_error
from langgraph_client._core.thread.follow import end_run, tool_calls_of, want
from langgraph_client._core.thread.preflight import resume_hint
from langgraph_client._core.thread.refresh import earlier_run, load, refresh, watch
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.server.request import RunRequest
from langgraph_client._core.thread.server.settings import Settings
from langgraph_client._core.thread.state import Turn
from langgraph_client._core.thread.tool_requests import call_in
from langgraph_client._core.timings import CANCEL_ON_CLOSE, CLAIM_RELEASE
from langgraph_client.errors import InterruptError, StreamClosedError


class Control(Context):
    def open(self) -> Job[None]:
        if self.thread.phase != "new":
            raise StreamClosedError("A thread stream can be opened only once. Call `threads.stream` for another.")
        self.thread.on("enter")
        return at_once(self._open()) if self.options.is_new_thread else self.host.spawn(self._open())

    def submit(self, command: Command) -> Command:
        return submit(self, command)

    def answer(self, given: Mapping[str | None, object], request: RunRequest, overrides: Settings) -> Command:
        """Reserve the interrupts, so that no second answer from this stream can. A key of `None` means the only one."""
        self.thread.require_open()
        run = self.thread.current
        pending = [interrupt["interrupt_id"] for interrupt in self.open_interrupts(run)]
        shown = {_pick(wanted, pending, run): plain(response, "The response") for wanted, response in given.items()}
        request = replace(request, answers={server_id(question): answer for question, answer in shown.items()})
        return submit(self, Command(request, overrides=overrides, questions=frozenset(shown)))

    def refuse(self, error: Exception) -> None:
        """A command has failed before it could be submitted."""
        command = Command(RunRequest(Settings()))
        command.fail(error)
        self.thread.note_refused(command)

    def cancel(self, only: RunState | None = None, *, keep_partial: bool = False) -> Job[bool]:
        self.thread.require_open()
        return cancel(self, only, keep_partial=keep_partial)

    def open_interrupts(self, run: RunState | None) -> list[PendingInterrupt]:
        """The interrupts that nobody in this process is answering."""
        if run is None:
            return []
        reserved = {question for command in self.thread.commands for question in command.questions}
        tools = self.options.tools if run.status == "running" else {}
        return [item for item in run.interrupts if item["interrupt_id"] not in reserved and not call_in(item, tools)]

    def read(self, run: RunState, wanted: frozenset[str] = frozenset()) -> None:
        """Someone is about to read `run`. `wanted` is as in `RunState`."""
        want(self, run, wanted)

    def run_of(self, turn: Turn) -> Procedure[RunState]:
        """The run of a turn that came and went between two refreshes."""
        run = turn.run if isinstance(turn.run, RunState) else (yield from earlier_run(self, turn.run or []))
        turn.run = run
        return run

    def close(self) -> Job[None]:
        """Release every reader. Once the job is done, the driver stops all that is left."""
        thread = self.thread
        stopping = cancel(self) if thread.phase == "open" and self.options.cancels_on_close else None
        thread.on("close")
        for run in thread.followed:
            if run.is_followed:
                run.close()
        self.tools.drop()
        closing = self._close(stopping)
        return self.host.spawn(closing) if stopping or not self.claims.are_released else at_once(closing)

    def _open(self) -> Procedure[None]:
        thread = self.thread
        exists = not self.options.is_new_thread and (yield from load(self))
        if self.options.must_exist and not exists:
            raise refusal(404, f"Thread {self.options.thread_id} was not found.", self.api.request("GET"))
        if thread.phase != "opening":
            raise closed_error()
        thread.on("loaded")
        self.host.spawn(watch(self))
        if self.options.tools:
            self.host.spawn(self._answer_tools())
        if thread.current is None or thread.current.latest.outcome:
            self.subscription.connect(thread.channels, thread.latest_id)

    def _close(self, stopping: Job[bool] | None) -> Procedure[None]:
        if stopping and (not (yield Wait(lambda: stopping.is_done, CANCEL_ON_CLOSE)) or stopping.error):
            logger.warning("thread %s: the server could not be told to cancel the run", self.options.thread_id)
        for command in self.thread.commands:
            command.fail(closed_error())
        self.claims.release_all()
        if not self.claims.are_released:
            yield Wait(lambda: self.claims.are_released, CLAIM_RELEASE)

    def _answer_tools(self) -> Procedure[None]:
        thread = self.thread
        while True:
            yield Wait(lambda: thread.current and thread.current.phase == "in_tools")
            if run := thread.current:
                yield from self._see_through_pause(run)

    def _see_through_pause(self, run: RunState) -> Procedure[None]:
        """Run the tools of a pause, until the run goes on or ends. Another client may bring either about."""
        paused = run.latest

        def is_paused() -> bool:
            return run.phase == "in_tools" and run.latest is paused

        job = self.host.spawn(self._answer_pause(run, is_paused))
        yield Wait(lambda: job.is_done or run.has_ended or run.latest is not paused)
        job.stop()
        self.tools.release()
        if job.error and is_paused():
            end_run(self, run, job.error)

    def _answer_pause(self, run: RunState, is_paused: Callable[[], bool]) -> Procedure[None]:
        yield from self.tools.claim().settled()
        yield from refresh(self)  # the claim's last holder may have answered
        if not is_paused():
            return
        answers = yield from self.tools.answers(run, tool_calls_of(self, run))
        if is_paused():
            request = RunRequest(run.settings.carried(), answers=answers, continues=run.server_runs[0].id)
            command = submit(self, Command(request, for_tools=run, questions=frozenset(map(run.shown_id, answers))))
            yield Wait(lambda: command.is_done)
            if isinstance(command.error, InterruptError):
                yield from refresh(self)
            command.result()


def _pick(wanted: str | None, pending: list[str], run: RunState | None) -> str:
    if wanted is None and len(pending) == 1:
        return pending[0]
    if wanted in pending:
        return str(wanted)
    if wanted is not None:
        raise InterruptError(
            f"Interrupt {wanted!r} is unknown or already answered. Pending: {pending}.{resume_hint(run)}"
        )
    if pending:
        raise InterruptError(f"Several interrupts are pending, so pass interrupt_id: one of {pending}.")
    raise InterruptError(f"There is no pending interrupt to answer.{resume_hint(run)}")
