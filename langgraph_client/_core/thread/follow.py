"""Follows a run to its end, through as many server runs as it takes."""

from __future__ import annotations

from langgraph_client._core.codec import Json
from langgraph_client._core.outcome import Outcome
from langgraph_client._core.thread.catch_up import catch_up, reconcile
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure, Wait
from langgraph_client._core.thread.run import RunState, ServerRun
from langgraph_client._core.thread.server.connections import RunConnection, ThreadConnection
from langgraph_client._core.thread.streams import read
from langgraph_client._core.thread.tool_requests import calls_of_pause


def follow(ctx: Context, run: RunState) -> None:
    """Read what is unread of `run`, in the background."""
    if ctx.thread.phase in ("closing", "closed"):
        if not run.has_ended:
            run.close()
    elif not run.is_followed:
        ctx.thread.note_followed(run)
        run.follow_with(ctx.host.spawn(_follow(ctx, run)))


def take_up(
    ctx: Context,
    command: Command,
    run_id: str,
    response: RunConnection | None = None,
    connection: ThreadConnection | None = None,
) -> None:
    """Follow the run that `command` has started."""
    run = ctx.thread.add_own(run_id, command)
    run.latest.give_connections(response, connection)
    follow(ctx, run)
    if len(run.server_runs) == 1:
        ctx.tools.watch(run, is_new_turn=command.request.input is not None)
    command.start(run, run_id)


def want(ctx: Context, run: RunState, wanted: frozenset[str]) -> None:
    """Someone is about to read `run`. A run that was over when the thread was opened is read only now."""
    if wanted & run.skipped and not run.is_unresolved:
        ctx.thread.require_open()
        run.projections.scopes.unseal()
    run.want(wanted)
    if run.phase == "replaying" or (run.is_overdue and not run.is_unresolved):
        follow(ctx, run)


def end_run(ctx: Context, run: RunState, ending: Outcome | Exception | None) -> None:
    """Every run ends here, unless its stream is closed first. An exception is why it could not be followed."""
    if isinstance(ending, Exception):
        run.give_up(ending)
    else:
        run.end(ending)
    if run is ctx.thread.current and (run.failure or isinstance(ending, Exception)):
        ctx.tools.drop()
    ctx.thread.settle(run, ending if isinstance(ending, Exception) else None)


def tool_calls_of(ctx: Context, run: RunState) -> dict[str, Json]:
    """The client-side tool calls on which `run` has paused, by interrupt id."""
    outcome = run.latest.outcome
    is_paused = outcome and outcome.status == "interrupted" and run is ctx.thread.current
    return calls_of_pause(run, ctx.options.tools) if is_paused and ctx.options.tools else {}


def _follow(ctx: Context, run: RunState) -> Procedure[None]:
    try:
        while (yield from _advance(ctx, run)):
            pass
    except Exception as error:
        end_run(ctx, run, error)
        return
    # A run that is stopped between its pause and the answer of its tools is over, though the server calls it paused.
    is_cut_short = run.phase == "stopping" and tool_calls_of(ctx, run)
    end_run(ctx, run, Outcome("cancelled") if is_cut_short else run.latest.outcome)


def _advance(ctx: Context, run: RunState) -> Procedure[bool]:
    """Do the next thing that `run` needs. Says whether there was one."""
    for server_run in run.server_runs:
        if server_run.phase != "read" and not run.has_ended:
            yield from _read(ctx, run, server_run)
            return True
    phase = run.phase
    latest = run.latest

    def has_moved_on() -> bool:
        return run.phase != phase or run.latest is not latest or run.is_overdue

    if run.is_overdue:
        yield from catch_up(ctx, run, latest)
    elif phase == "live" and tool_calls_of(ctx, run):
        run.call_tools()
    elif phase == "in_tools":
        yield Wait(has_moved_on)
    elif phase not in ("live", "held", "stopping") or not _has_answer_queued(ctx, run):
        return False
    elif phase == "live":
        run.hold()
    else:
        yield Wait(lambda: has_moved_on() or not _has_answer_queued(ctx, run))
    return True


def _has_answer_queued(ctx: Context, run: RunState) -> bool:
    is_paused = run.pending and run.latest.outcome and run.latest.outcome.status == "interrupted"
    return bool(is_paused) and any(ctx.thread.carried_on_by(command) is run for command in ctx.thread.commands)


def _read(ctx: Context, run: RunState, server_run: ServerRun) -> Procedure[None]:
    if server_run is not run.server_runs[0]:
        run.projections.pause()
    if "values" not in server_run.intake.channels:
        run.skip("values")
    if run is ctx.thread.copied:
        server_run.intake.lose_events()
    else:
        yield from read(ctx, run, server_run)
    yield from reconcile(ctx, run, server_run)
    server_run.read_all()
