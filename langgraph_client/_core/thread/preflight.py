"""Before a command is sent: waiting for the thread to be free, and checking that the command fits it."""

from __future__ import annotations

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from langgraph_client._core.codec import Json
from langgraph_client._core.outcome import Outcome, PendingInterrupt, outcome_of
from langgraph_client._core.repairs import has_open_calls, with_results
from langgraph_client._core.rest.responses import refusal
from langgraph_client._core.thread.cancel import ask_to_cancel, stop_run
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure, Wait, alongside
from langgraph_client._core.thread.follow import tool_calls_of
from langgraph_client._core.thread.refresh import refresh
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.server.api import Listing
from langgraph_client._core.thread.server.records import find, is_delayed, is_unfinished
from langgraph_client._core.thread.server.request import JudgedKey, RunRequest
from langgraph_client.errors import APIStatusError, InterruptError, InvalidInputError, ProtocolError


class Plan(Struct):
    """How to send a command, given the thread as it was last seen.

    Attributes:
        passes_delayed: A delayed run is pending, for which the server would reject the command unless it may queue.
        lists_runs: The user may list the thread's runs, so a rival can be found after sending.
    """

    request: RunRequest
    passes_delayed: bool = False
    lists_runs: bool = True


def await_turn(ctx: Context, command: Command) -> Procedure[None]:
    """Wait until the current run is over, and no cancel is under way. A cancel may still write to the thread."""
    thread = ctx.thread
    while True:
        yield Wait(lambda: not thread.is_cancelling)
        run = thread.current
        if not (run and run.is_busy and run is not command.for_tools):
            return
        yield from _make_way(ctx, command, run)


def check(ctx: Context, command: Command, searched_to: str | None) -> Procedure[Plan | Json | None]:
    """Plan how to send the command. Gives `None` on a busy thread, or the record of a run that has its token.

    `searched_to`: the runs up to this one are known not to have the command's idempotency key.
    """
    thread = ctx.thread
    request = command.request
    run = thread.current
    is_untouched = ctx.options.is_new_thread and thread.command_count == 1 and not (run or command.attempts)
    if is_untouched and not (command.overrides or command.late_input or request.checkpoint_id or request.key):
        return _plan(ctx, command, Listing([]), None, None)
    needs_state = run is not None and not command.late_input and _depends_on_state(ctx, command, run)
    listing, (state, fork) = yield from alongside(
        ctx.host,
        refresh(ctx, request, searched_to),
        ctx.api.state() if needs_state else None,
        ctx.api.checkpoint((), request.checkpoint_id) if request.forks_root and request.checkpoint_id else None,
    )
    if own := request.find_in(listing.records):
        return own
    if isinstance(request.key, JudgedKey) and request.key.run_id != (thread.current.id if thread.current else None):
        raise _busy(ctx)
    if thread.current is not run or (run and run.is_busy and run is not command.for_tools):
        is_busy = thread.current and thread.current.is_busy
        return None if is_busy else (yield from check(ctx, command, searched_to))
    if request.forks_root and not fork:
        raise InvalidInputError(f"The thread has no checkpoint {request.checkpoint_id!r}.")
    if not (yield from _is_free(ctx, request, listing)):
        return None
    if late := command.late_input:
        command.fork_at((yield from late.find(ctx.api)))
        return (yield from check(ctx, command, searched_to))
    outcome = None
    if run and needs_state:
        if listing.is_guessed and request.answers:  # an unseen run may have ended since the state was read
            state = yield from ctx.api.state()
        record = find(run.latest.id, listing.records) or {"status": "success"}
        outcome = outcome_of(record, state or None, () if state is None else run.pending)  # `None`: it is deleted
        seen = run.pending
        run.restate(outcome)
        if listing.is_guessed:
            _require_same_questions(request, seen, outcome.interrupts)
    return _plan(ctx, command, listing, outcome, fork)


def resume_hint(run: RunState | None) -> str:
    """Advice for an answer with no question. Editing the state drops a pause's interrupts, and keeps its nodes."""
    if run and run.status == "interrupted" and not run.interrupts:
        return f" The thread is paused before {run.next}: `resume()` goes on, and a node that had asked asks again."
    return ""


def _depends_on_state(ctx: Context, command: Command, run: RunState) -> bool:
    """A completed run leaves no pause, so a plain new turn after one need not fetch the state."""
    if run.status != "completed" or command.overrides or command.request.answers:
        return True
    return command.closes_tool_calls and has_open_calls(run.latest.state_view, ctx.options.messages_key)


def _make_way(ctx: Context, command: Command, run: RunState) -> Procedure[None]:
    request = command.request
    is_ending = (run.latest.outcome or run.latest.intake.hint == "completed") and not tool_calls_of(ctx, run)
    if request.answers:
        _require_pending(command, run, run.interrupts)
    elif request.strategy == "reject" and not is_ending:
        raise _busy(ctx)
    elif request.strategy in ("interrupt", "rollback"):
        yield from stop_run(ctx, run, request.strategy)
    yield Wait(lambda: not run.is_busy)


def _is_free(ctx: Context, request: RunRequest, listing: Listing) -> Procedure[bool]:
    """Whether no run is active that this stream does not follow, such as a queued one. It may cancel such runs."""
    others = [record["run_id"] for record in listing.records if is_unfinished(record) and not is_delayed(record)]
    if (others or listing.hides_a_run) and request.strategy == "reject":
        raise _busy(ctx)
    if request.strategy == "enqueue":
        return not (others or listing.hides_a_run)
    for run_id in others:
        with suppress(ProtocolError):  # only the status of its reply matters
            yield from ask_to_cancel(ctx.api, run_id, request.strategy)
    return not (others or (listing.hides_a_run and ctx.traits.may_ignore_reject))


def _busy(ctx: Context) -> APIStatusError:
    return refusal(409, "The thread already has a run in progress.", ctx.api.request("POST", "runs", "stream"))


def _plan(ctx: Context, command: Command, listing: Listing, outcome: Outcome | None, fork: Json | None) -> Plan:
    request = command.request
    run = ctx.thread.current
    if command.overrides and run is None:
        raise InterruptError("The thread has no run to resume.")
    if run and outcome:
        _check_pause(command, run, outcome)
        if request.input is None:
            command.go_on_from(run, outcome.interrupts)
    base = Outcome("cancelled", {"values": fork.get("values")}) if fork else outcome
    if base and command.closes_tool_calls:
        request = replace(request, input=with_results(request.input, ctx.options.messages_key, base))
    passes_delayed = any(is_unfinished(record) and is_delayed(record) for record in listing.records)
    return Plan(request, passes_delayed, not listing.is_guessed)


def _check_pause(command: Command, run: RunState, outcome: Outcome) -> None:
    if command.request.answers:
        _require_pending(command, run, run.as_shown(outcome.interrupts))
    elif outcome.interrupts:
        is_dropped = command.discards or command.request.checkpoint_id
        if not is_dropped and (run.status not in ("cancelled", "failed") or (run.interrupts and not command.overrides)):
            raise InterruptError(
                f"The thread is paused on {len(outcome.interrupts)} interrupt(s). Answer with `respond`, "
                "or pass discard_interrupts=True to `start` to drop them. Through RemoteGraph, answer with "
                "Command(resume=...) in `invoke` or `stream`: its v3 stream sends an answer as new input."
            )
    elif command.overrides and run.status == "completed" and not outcome.next:
        raise InterruptError("The run has completed, so there is nothing to resume.")


def _require_same_questions(request: RunRequest, seen: list[PendingInterrupt], now: list[PendingInterrupt]) -> None:
    """Refuse an answer whose question has changed. Without the list of runs, nothing else shows a rival's answer."""
    values = {interrupt["interrupt_id"]: interrupt["value"] for interrupt in now}
    for interrupt in seen:
        interrupt_id = interrupt["interrupt_id"]
        if interrupt_id in request.answers and values.get(interrupt_id, interrupt["value"]) != interrupt["value"]:
            raise InterruptError(f"Interrupt {interrupt_id!r} has been answered, and its node has asked again.")


def _require_pending(command: Command, run: RunState, pending: list[PendingInterrupt]) -> None:
    if gone := command.questions - {interrupt["interrupt_id"] for interrupt in pending}:
        raise InterruptError(f"Interrupt {min(gone)!r} is no longer pending.{resume_hint(run)}")
