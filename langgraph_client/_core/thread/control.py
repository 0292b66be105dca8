"""The control plane of one thread stream, as its drivers see it. No method here blocks or does I/O."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from langgraph_client._core.codec import plain
from langgraph_client._core.outcome import PendingInterrupt
from langgraph_client._core.rest.responses import refusal
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.thread import cancel as cancelling
from langgraph_client._core.thread import follow as following
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.commands import submit
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Job, Procedure, Wait, at_once, closed_error
from langgraph_client._core.thread.preflight import way_on
from langgraph_client._core.thread.refresh import earlier_run, load
from langgraph_client._core.thread.request import RunRequest
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.settings import Settings
from langgraph_client._core.thread.state import Turn
from langgraph_client._core.thread.tool_requests import call_in
from langgraph_client._core.thread.watching import watch
from langgraph_client._core.timings import CANCEL_ON_CLOSE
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
        """Claim the interrupts, so that no second answer can. A key of `None` means the only one."""
        self.thread.require_open()
        run = self.thread.current
        pending = [interrupt["interrupt_id"] for interrupt in self.open_interrupts(run)]
        answers = {_pick(wanted, pending, run): plain(response, "The response") for wanted, response in given.items()}
        return submit(self, Command(replace(request, answers=answers), overrides=overrides))

    def refuse(self, error: Exception) -> None:
        """A command has failed before it could be submitted. Readers that were launched with it fail too."""
        self.thread.last_command = command = Command(RunRequest(Settings()))
        command.fail(error)

    def cancel(self, only: RunState | None = None, *, keep_partial: bool = False) -> Job[None]:
        self.thread.require_open()
        return cancelling.cancel(self, only, keep_partial=keep_partial)

    def open_interrupts(self, run: RunState | None) -> list[PendingInterrupt]:
        """Those that nobody in this process is answering."""
        if run is None:
            return []
        claimed = {interrupt_id for command in self.thread.commands for interrupt_id in command.request.answers}
        tools = self.options.tools if run.status == "running" else {}
        return [
            item.copy() for item in run.interrupts if item["interrupt_id"] not in claimed and not call_in(item, tools)
        ]

    def read(self, run: RunState, channels: frozenset[str] = frozenset()) -> None:
        """Someone is about to read these channels of `run`."""
        following.widen(self, run, channels)
        if run.phase == "replaying":
            following.follow(self, run)

    def run_of(self, turn: Turn) -> Procedure[RunState]:
        """That of a turn which came and went between two looks."""
        run = turn.run if isinstance(turn.run, RunState) else (yield from earlier_run(self, turn.run or []))
        turn.run = run
        return run

    def close(self) -> Job[None]:
        """Release every reader. Once the job is done, the driver stops all that is left."""
        thread = self.thread
        stopping = cancelling.cancel(self) if thread.phase == "open" and self.options.cancels_on_close else None
        thread.on("close")
        for run in thread.followed:
            if run.is_followed:
                run.close()
        self.tools.drop()
        return self.host.spawn(self._close(stopping)) if stopping else at_once(self._close(None))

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
            self.subscription.connect()

    def _close(self, stopping: Job[None] | None) -> Procedure[None]:
        if stopping and (not (yield Wait(lambda: stopping.is_done, CANCEL_ON_CLOSE)) or stopping.error):
            logger.warning("thread %s: the server could not be told to cancel the run", self.options.thread_id)
        for command in self.thread.commands:
            command.fail(closed_error())

    def _answer_tools(self) -> Procedure[None]:
        thread = self.thread
        while True:
            yield Wait(lambda: thread.current and thread.current.phase == "in_tools")
            if run := thread.current:
                try:
                    yield from self._answer_pause(run)
                except Exception as error:
                    if run.phase == "in_tools":
                        following.give_up(self, run, error)

    def _answer_pause(self, run: RunState) -> Procedure[None]:
        answers = yield from self.tools.answers(run, following.tool_calls_of(self, run))
        if run.phase == "in_tools":
            request = RunRequest(run.settings.carried(), answers=answers, continues=run.server_runs[0].id)
            command = submit(self, Command(request, for_tools=run))
            yield Wait(lambda: command.is_done)
            command.result()


def _pick(wanted: str | None, pending: list[str], run: RunState | None) -> str:
    if wanted is None and len(pending) == 1:
        return pending[0]
    if wanted in pending:
        return str(wanted)
    if wanted is not None:
        raise InterruptError(f"Interrupt {wanted!r} is unknown or already answered. Pending: {pending}.{way_on(run)}")
    if pending:
        raise InterruptError(f"Several interrupts are pending, so pass interrupt_id: one of {pending}.")
    raise InterruptError(f"There is no pending interrupt to answer.{way_on(run)}")
