"""Cancelling. Readers are released at once, however the network is doing."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from langgraph_client._async.stream.connection import QUIET
from langgraph_client._async.stream.tasks import Job
from langgraph_client._core.rest.retry import growing
from langgraph_client._core.thread.outcome import Outcome
from langgraph_client._core.thread.run_state import RunState
from langgraph_client._core.thread.tool_requests import calls_of_pause
from langgraph_client.errors import APIError, CommandOutcomeUnknownError, RunCancelledError

if TYPE_CHECKING:
    from langgraph_client._async.stream.command import Command
    from langgraph_client._async.stream.session import Session


def cancel(session: Session) -> Job[None]:
    """Drop the queued commands, and stop the current run or the one that a command in flight is starting."""
    with session.monitor:
        run, commands = session.thread.current, session.commands
        if run and run.is_busy:
            run.is_stopping = True
        for command in commands:
            command.withdraw(RunCancelledError("The command was cancelled before it was sent."))
        in_flight = next((command for command in commands if not command.job.is_done), None)
        last_sent = in_flight or session.last_command

        async def stop() -> None:
            started = in_flight and await _run_of(session, in_flight)
            if last_sent and isinstance(last_sent.job.error, CommandOutcomeUnknownError):
                await session.refresh()
                started = session.thread.current
            if target := started or run:
                await stop_run(session, target)

        return session.tasks.start(stop)


async def _run_of(session: Session, command: Command) -> RunState | None:
    """Wait for a command's reply, but find its run on the server if the reply is slow."""
    delays = growing(0.25, 1)
    while not await session.monitor.wait(lambda: command.job.is_done, next(delays)):
        with suppress(APIError):
            if record := command.request.find_in(await session.api.runs(once=True)):
                with session.monitor:
                    if not command.job.is_done:
                        command.adopt(record)
                        command.job.task.cancel()
    return None if command.job.error else command.job.value[0]


async def stop_run(session: Session, run: RunState, action: str = "interrupt") -> None:
    with session.monitor:
        leg = run.leg
        if run.status != "running" and not run.is_lost:
            return
        run.is_stopping = True
        request = None if leg.outcome else session.tasks.start(lambda: session.api.cancel(leg.id, action))
        is_in_tools = leg.is_read and calls_of_pause(run, session.options.tools)

    if request:
        await session.monitor.wait(lambda: request.is_done, QUIET)
    had_finished = request is None or (request.is_done and not request.error and not request.value)
    # A run that had already finished keeps its ending, as long as its events keep coming.
    count = -1
    while had_finished and not is_in_tools and count < (count := len(run.projections.events)):
        await session.monitor.wait(lambda: run.has_ended, QUIET)
    with session.monitor:
        if not run.has_ended:
            session.end(run, Outcome("cancelled"))
    if run.status == "cancelled":
        await session.tools.stop()
    if request and await request.result():
        with session.monitor:
            leg.outcome = leg.outcome or Outcome("cancelled", is_erased=action == "rollback")
            run.show(Outcome("cancelled"))
