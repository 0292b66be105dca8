"""Following a run to its end, through as many server runs as it takes."""

from __future__ import annotations

from langgraph_client._core.codec import Json
from langgraph_client._core.outcome import Outcome
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure, Wait
from langgraph_client._core.thread.endings import await_outcome
from langgraph_client._core.thread.reading import read
from langgraph_client._core.thread.records import is_on_protocol
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.server_run import ServerRun, Source
from langgraph_client._core.thread.tool_requests import calls_of_pause
from langgraph_client._core.thread.without_states import fill_in
from langgraph_client.errors import StreamGapError


def follow(ctx: Context, run: RunState) -> None:
    """Read what is unread of `run`, in the background."""
    if ctx.thread.phase in ("closing", "closed"):
        if not run.has_ended:
            run.close()
    elif not run.is_followed:
        ctx.thread.followed = [*(other for other in ctx.thread.followed if other.is_followed), run]
        run.follower = ctx.host.spawn(_follow(ctx, run))


def take_up(ctx: Context, command: Command, run_id: str, on_protocol: bool, source: Source) -> None:
    """Follow the run that `command` has started."""
    run = ctx.thread.add_own(run_id, command, on_protocol=on_protocol)
    run.latest.source = source
    follow(ctx, run)
    if len(run.server_runs) == 1:
        ctx.tools.watch(run, is_new_turn=command.request.input is not None)
    command.start(run, run_id)


def take_up_record(ctx: Context, command: Command, record: Json) -> None:
    """The same, when no reply has said so. `record` is whole."""
    take_up(ctx, command, record["run_id"], is_on_protocol(record), ctx.subscription.live_connection)


def widen(ctx: Context, run: RunState, channels: frozenset[str]) -> None:
    """Have `run`, and the runs after it, include `channels`."""
    ctx.thread.channels = _with(ctx.thread.channels, channels)
    lacking = [part for part in run.server_runs if not run.gap and not channels <= part.intake.channels]
    is_missing = lacking and not channels <= run.channels
    if is_missing:
        ctx.thread.require_open()
    run.channels = _with(run.channels, channels)
    if is_missing and not run.is_unresolved:
        run.projections.unseal()
        follow(ctx, run)


def _with(channels: frozenset[str], more: frozenset[str]) -> frozenset[str]:
    return channels if more <= channels else channels | more  # `|` always makes a new set, of 700 bytes


def tool_calls_of(ctx: Context, run: RunState) -> dict[str, Json]:
    """Those on which `run` has paused, and that are ours to run."""
    outcome = run.latest.outcome
    is_paused = outcome and outcome.status == "interrupted" and run is ctx.thread.current
    return calls_of_pause(run, ctx.options.tools) if is_paused and ctx.options.tools else {}


def give_up(ctx: Context, run: RunState, error: Exception) -> None:
    run.give_up(error)
    if run is ctx.thread.current:
        ctx.thread.failure = error
        ctx.tools.drop()


def _follow(ctx: Context, run: RunState) -> Procedure[None]:
    try:
        while (yield from _advance(ctx, run)):
            pass
    except Exception as error:
        give_up(ctx, run, error)
        return
    # A run that is stopped between its pause and the answer of its tools is over, though the server calls it paused.
    is_cut_short = run.phase == "stopping" and tool_calls_of(ctx, run)
    run.end(Outcome("cancelled") if is_cut_short else run.latest.outcome)
    if run.failure and run is ctx.thread.current:
        ctx.tools.drop()  # those that started early
    ctx.thread.settle(run)


def _advance(ctx: Context, run: RunState) -> Procedure[bool]:
    """Do the next thing that `run` needs. Says whether there was one."""
    for server_run in run.server_runs:
        if not (run.gap or run.channels <= server_run.intake.channels):
            server_run.widen()
        if server_run.is_unread:
            yield from _read(ctx, run, server_run)
            yield from fill_in(ctx.api, run, server_run)
            return True
    phase, latest = run.phase, run.latest

    def has_moved_on() -> bool:
        return run.phase != phase or run.latest is not latest or not run.channels <= channels

    channels = run.channels
    if phase == "live" and tool_calls_of(ctx, run):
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
    """A gap ends the readers of events. The run is still followed to its end, for its output and its interrupts."""
    if not run.gap:
        if server_run is not run.server_runs[0] and server_run.phase != "rereading":
            run.projections.pause()
        try:
            yield from read(ctx, run, server_run)
        except StreamGapError as gap:
            logger.info("run %s: its events have a gap, so only its ending is followed", server_run.id)
            run.lose_events(gap)
        else:
            return server_run.read_all()
    server_run.drop_source()
    try:
        yield from await_outcome(ctx.api, server_run)
    except StreamGapError as forgotten:  # the run itself is gone too, and all its readers get one error
        raise run.gap or forgotten from None
    return server_run.lose_events()
