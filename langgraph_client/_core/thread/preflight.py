"""Before a command is sent: waiting for the thread to be free, and checking that the command fits it."""

from __future__ import annotations

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.outcome import Outcome, PendingInterrupt, outcome_of
from langgraph_client._core.repairs import has_open_calls, with_results
from langgraph_client._core.rest.responses import refusal
from langgraph_client._core.rest.retry import growing
from langgraph_client._core.thread.api import Listing
from langgraph_client._core.thread.cancel import ask_to_cancel, stop_run
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure, Wait, alongside, sleep
from langgraph_client._core.thread.follow import tool_calls_of
from langgraph_client._core.thread.records import find, is_delayed, is_unfinished
from langgraph_client._core.thread.refresh import look
from langgraph_client._core.thread.request import RunRequest
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.timings import BUSY_POLL
from langgraph_client.errors import APIStatusError, InterruptError, InvalidInputError, ProtocolError


class Plan(Struct):
    """How to send a command, given the thread as it was last seen.

    Attributes:
        by_run_routes: The thread protocol would take its input as an answer, refuse it, or drop some of it.
        passes_delayed: A delayed run is pending, for which the server would reject it unless it may queue.
    """

    request: RunRequest
    by_run_routes: bool = False
    passes_delayed: bool = False


def await_turn(ctx: Context, command: Command) -> Procedure[Plan | Json]:
    """Gives the record of the command's own run instead, if that shows up."""
    thread, request, delays = ctx.thread, command.request, growing(*BUSY_POLL)
    is_untouched = ctx.options.is_new_thread and thread.command_count == 1 and not (thread.current or command.attempts)
    if is_untouched and not (command.overrides or command.late_input or request.checkpoint_id):
        return Plan(request, by_run_routes=bool(request.settings.run_options))
    while True:
        yield Wait(lambda: all(job.is_done for job in thread.cancels))
        run = thread.current
        if run and run.is_busy and run is not command.for_tools:
            yield from _make_way(ctx, command, run)
            continue
        needs_state = run is not None and not command.late_input and _depends_on_state(ctx, command, run)
        listing, (state, row, fork) = yield from alongside(
            ctx.host,
            look(ctx, request if command.attempts else None),
            ctx.api.state() if needs_state else None,
            ctx.api.thread() if needs_state and request.input is not None and ctx.subscription.has_protocol else None,
            ctx.api.state_at(request.checkpoint_id) if request.forks_root and request.checkpoint_id else None,
        )
        if own := request.find_in(listing.records):
            return own
        if thread.current is not run:
            continue
        if request.forks_root and not fork:
            raise InvalidInputError(f"The thread has no checkpoint {request.checkpoint_id!r}.")
        if not (yield from _is_free(ctx, request, listing)):
            yield sleep(next(delays))
            continue
        if late := command.late_input:
            found, command.late_input = (yield from late.find(ctx.api)), None
            request.input = found.input | late.other_keys
            request.settings.configurable["checkpoint_id"] = found.checkpoint_id
            continue
        outcome = None
        if run and needs_state:
            record = find(run.latest.id, listing.records) or {"status": "success"}
            outcome = outcome_of(record, state or None, () if state is None else run.pending)  # `None`: it is deleted
            run.restate(outcome)
        return _plan(ctx, command, listing, outcome, row, fork)


def _depends_on_state(ctx: Context, command: Command, run: RunState) -> bool:
    """After a run that completed there is no pause, so a plain new turn spares itself the whole state."""
    if run.status != "completed" or command.overrides or command.request.answers:
        return True
    return command.closes_tool_calls and has_open_calls(run.latest.state_view, ctx.options.messages_key)


def _make_way(ctx: Context, command: Command, run: RunState) -> Procedure[None]:
    request, latest = command.request, run.latest
    is_ending = (latest.outcome or latest.intake.hint == "completed") and not tool_calls_of(ctx, run)
    if request.answers:
        _require_pending(command, run, run.interrupts)
    elif request.strategy == "reject" and not is_ending:
        raise _busy(ctx)
    elif request.strategy in ("interrupt", "rollback"):
        yield from stop_run(ctx, run, request.strategy)
    yield Wait(lambda: not run.is_busy)


def _is_free(ctx: Context, request: RunRequest, listing: Listing) -> Procedure[bool]:
    """Of the runs that are not being followed: one whose connection was lost, or one that is queued."""
    others = [record["run_id"] for record in listing.records if is_unfinished(record) and not is_delayed(record)]
    if (others or listing.hides_a_run) and request.strategy == "reject":
        raise _busy(ctx)
    if request.strategy == "enqueue":
        return not (others or listing.hides_a_run)
    for run_id in others:
        with suppress(ProtocolError):  # only the status of its reply matters
            yield from ask_to_cancel(ctx.api, run_id, request.strategy, lambda: None)
    return not others


def _busy(ctx: Context) -> APIStatusError:
    return refusal(409, "The thread already has a run in progress.", ctx.api.request("POST", "commands"))


def _plan(
    ctx: Context, command: Command, listing: Listing, outcome: Outcome | None, row: Json | None, fork: Json | None
) -> Plan:
    request, run = command.request, ctx.thread.current
    if command.overrides:
        if run is None:
            raise InterruptError("The thread has no run to resume.")
        request.settings = run.settings.carried().updated(command.overrides)
    pending = outcome.interrupts if outcome else []
    if run and outcome:
        _check_pause(command, run, outcome)
    request.namespaces = {interrupt["interrupt_id"]: interrupt["namespace"] for interrupt in pending}
    base = Outcome("cancelled", {"values": fork.get("values")}) if fork else outcome
    if base and command.closes_tool_calls:
        request = replace(request, input=with_results(request.input, ctx.options.messages_key, base))
    passes_delayed = any(is_unfinished(record) and is_delayed(record) for record in listing.records)
    if request.answers:  # only the list of runs tells which one the protocol's answer started
        is_unfit = listing.is_guessed or bool(run and run.is_copy)
    else:  # the thread's record, which the protocol goes by, can keep an interrupt whose answer was cancelled halfway
        is_unfit = bool(pending) or listing.hides_a_run or any(as_dict(as_dict(row).get("interrupts")).values())
    return Plan(request, is_unfit or passes_delayed or bool(request.settings.run_options), passes_delayed)


def _check_pause(command: Command, run: RunState, outcome: Outcome) -> None:
    if command.request.answers:
        _require_pending(command, run, outcome.interrupts)
    elif outcome.interrupts:
        if run.status not in ("cancelled", "failed") and not (command.discards or command.request.checkpoint_id):
            raise InterruptError(
                f"The thread is paused on {len(outcome.interrupts)} interrupt(s). Answer with `respond`, "
                "or pass discard_interrupts=True to `start` to drop them."
            )
    elif command.overrides and run.status == "completed" and not outcome.next:
        raise InterruptError("The run has completed, so there is nothing to resume.")


def _require_pending(command: Command, run: RunState, pending: list[PendingInterrupt]) -> None:
    ids = {interrupt["interrupt_id"] for interrupt in pending}
    if run is not command.asked_by:
        ids -= set(run.answered)  # a node's next question has the id of its last
    if gone := command.request.answers.keys() - ids:
        raise InterruptError(f"Interrupt {gone.pop()!r} is no longer pending.{way_on(run)}")


def way_on(run: RunState | None) -> str:
    """For an answer with no question. An edit of the state drops a pause's interrupts, and keeps its nodes."""
    if run and run.status == "interrupted" and not run.interrupts:
        return f" The thread is paused before {run.next}: `resume()` goes on, and a node that had asked asks again."
    return ""
