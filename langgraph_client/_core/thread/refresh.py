"""Asks the REST routes which run acted on the thread last, and makes that run the current one."""

from __future__ import annotations

from collections.abc import Callable

from langgraph_client._core.codec import Json
from langgraph_client._core.outcome import Outcome, author_of, outcome_of, pending_in
from langgraph_client._core.rest.retry import growing
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure, Wait, alongside, changes, sleep
from langgraph_client._core.thread.endings import state_after
from langgraph_client._core.thread.follow import end_run, follow, tool_calls_of
from langgraph_client._core.thread.run import RunState, Stats
from langgraph_client._core.thread.server.api import FIRST_PAGE, Listing
from langgraph_client._core.thread.server.records import (
    chains_in,
    find,
    had_input,
    head_of,
    in_turn,
    is_answer,
    is_delayed,
    is_unfinished,
    time_of,
)
from langgraph_client._core.thread.server.request import RunRequest
from langgraph_client._core.timings import (
    ARRIVAL_POLL,
    CONNECTED_POLL,
    EVENTS_KEPT,
    HIDDEN_RUN_WAIT,
    IDLE_POLL,
    PAUSE_REPLAY_WAIT,
)


def load(ctx: Context) -> Procedure[bool]:
    """The first refresh, which says whether the thread exists. One whose last run completed takes one round trip."""
    thread = ctx.thread
    listing, (state,) = yield from alongside(ctx.host, ctx.api.listing(_has_whole_chain, leads=None), ctx.api.state())
    yield from _adopt(ctx, listing.records, thread.version, early_state=state)
    if thread.current is None and state and (author_of(state) or pending_in(state)):
        yield from _adopt_copy(ctx, state)
    if listing.hides_a_run:
        yield from _await_hidden_run(ctx)
    run = thread.current
    if run and run.phase == "replaying" and run.interrupts:
        # The stored state does not say which subgraph asked, if a tool invoked it. The run's events do.
        record = find(run.latest.id, listing.records) or {}
        if ctx.host.date() - time_of(record, "updated_at") < EVENTS_KEPT:
            follow(ctx, run)
            asked = run.latest.intake.asked
            pending = {interrupt["interrupt_id"] for interrupt in run.pending}
            yield Wait(lambda: run.has_ended or pending <= asked.keys(), PAUSE_REPLAY_WAIT)
    return state is not None or bool(listing.records)


def refresh(ctx: Context, sent: RunRequest | None = None, back_to: str | None = None) -> Procedure[Listing]:
    """The run that `sent` started is left to its command. The listing reaches the run `back_to`; "" is before all."""
    thread = ctx.thread
    version = thread.version
    connection = ctx.subscription.connection

    def reaches_back(records: list[Json]) -> bool:
        if back_to is not None and not find(back_to, records):
            return False
        if thread.latest_id is None:
            return _has_whole_chain(records)
        return any(thread.knows(record["run_id"]) for record in records)

    leads = list(filter(None, [thread.latest_id, connection.demux.latest_run if connection else None])) or None
    listing = yield from ctx.api.listing(reaches_back, leads, FIRST_PAGE)
    if not (sent and any(map(sent.is_sender_of, listing.records))):
        yield from _adopt(ctx, listing.records, version)
    if listing.hides_a_run:
        thread.invalidate()
    return listing


def earlier_run(ctx: Context, chain: list[Json]) -> Procedure[RunState]:
    """A run that is not the current one, from the summaries of its server runs."""
    record = yield from ctx.api.whole(chain[-1])
    outcome = state = None
    if not is_unfinished(record):
        state = yield from state_after(ctx.api, record["run_id"])
        outcome = outcome_of(record, state)
    run = ctx.thread.describe([*chain[:-1], record], outcome, state, Stats())
    if outcome:
        run.was_over()
    follow(ctx, run)
    yield Wait(lambda: run.has_ended or not outcome)  # only its events tell whether it paused
    return run


def watch(ctx: Context) -> Procedure[None]:
    """Between runs, look out for one that someone else starts."""
    thread = ctx.thread
    while True:
        yield Wait(thread.is_at_rest)
        yield from _watch_until_disturbed(ctx)


def _watch_until_disturbed(ctx: Context) -> Procedure[None]:
    """A new run in the server's list may be a command's own, so a command breaks off any refresh."""
    thread = ctx.thread
    is_disturbed = changes(lambda: (thread.is_at_rest(), thread.command_count, thread.current))

    def refresh_once() -> Procedure[None]:
        thread.invalidate()  # in case it is broken off: a connection shows each new run only once
        job = ctx.host.spawn(refresh(ctx))
        yield Wait(lambda: job.is_done or is_disturbed())
        if job.is_done:
            thread.note_refresh_error(job.error)
        job.stop()

    delays = growing(*IDLE_POLL)
    while thread.is_at_rest() and not is_disturbed():
        yield from _await_reason_to_refresh(ctx, next(delays), is_disturbed)
        if not is_disturbed():
            yield from refresh_once()


def _await_reason_to_refresh(ctx: Context, delay: float, is_disturbed: Callable[[], bool]) -> Procedure[None]:
    thread = ctx.thread
    connection = ctx.subscription.connection
    if connection is None or connection.error:
        yield Wait(is_disturbed, delay)  # polling is cheaper than a new connection, which replays the thread
        return
    demux = connection.demux
    shown = demux.latest_run
    is_news = shown is not None and not thread.knows(shown)
    is_trusted = ctx.traits.has_protocol_runs
    timeout = CONNECTED_POLL if is_trusted and not (is_news or thread.needs_refresh) else delay

    def has_news() -> object:
        return demux.is_live and demux.latest_run != shown and not thread.knows(str(demux.latest_run))

    yield Wait(lambda: has_news() or connection.error or is_disturbed(), timeout)


def _has_whole_chain(records: list[Json]) -> bool:
    """Whether the list has the last run that acted, and all the server runs that client-side tools joined to it."""
    begun = in_turn(records)
    return bool(begun and find(head_of(begun[0]), records))


def _await_hidden_run(ctx: Context) -> Procedure[None]:
    """Wait for the active run's id, so that the previous run is not taken as current."""
    deadline = ctx.host.now() + HIDDEN_RUN_WAIT
    ctx.subscription.connect(ctx.thread.channels, ctx.thread.latest_id)
    for delay in growing(*ARRIVAL_POLL):
        yield sleep(delay)
        if not (yield from refresh(ctx)).hides_a_run or ctx.host.now() >= deadline:
            return


def _adopt_copy(ctx: Context, state: Json) -> Procedure[None]:
    """A state with no run is a copied thread's, unless a run came or was erased between the two requests."""
    yield from refresh(ctx)
    if ctx.thread.current is None and author_of((yield from ctx.api.state())) == author_of(state):
        _take_up_foreign(ctx, ctx.thread.add_copied(state))


def _adopt(ctx: Context, records: list[Json], version: int, early_state: Json | None = None) -> Procedure[None]:
    thread = ctx.thread
    current = thread.current
    begun = in_turn(records)
    news = thread.news_in(begun)
    chains = chains_in(news)
    # A run that we gave up on is taken up again once it is over, and one whose cancel failed late at once.
    if not chains and current and current.is_unresolved:
        is_lost_and_going = current.phase == "lost" and any(map(is_unfinished, begun[:1]))
        chains = [chain for chain in chains_in(begun)[-1:] if chain[-1]["run_id"] == current.latest.id]
        chains = [] if is_lost_and_going else chains
    found = None
    while chains and not found:
        chain = chains.pop()
        found = yield from _examine(ctx, chain[-1], early_state)
    if thread.version != version:
        thread.invalidate()
        return
    queued = [record for record in records if is_unfinished(record) and not is_delayed(record) and record not in begun]
    thread.note_refreshed(
        [record["run_id"] for record in news],
        is_complete=all(thread.knows(record["run_id"]) for record in queued),
        has_changed=found is not None,
    )
    if not found:
        return
    record, outcome, state = found
    chain = [*chain[:-1], record]
    if current and current.phase == "in_tools":  # another client has run its tools, or has dropped their pause
        if not chains and head_of(record) == current.server_runs[0].id:
            thread.carry_on_foreign(current, chain, outcome, state)
            return
        end_run(ctx, current, current.latest.outcome)
    _take_up_foreign(ctx, thread.add_foreign(chain, outcome, state, missed=[] if thread.phase == "opening" else chains))


def _examine(
    ctx: Context, summary: Json, early_state: Json | None
) -> Procedure[tuple[Json, Outcome | None, Json | None] | None]:
    """A run's record, its outcome if it has one, and the state. `None` if it was cancelled before it began.

    `early_state` was read at about the same time as the summary.
    """
    run_id = summary["run_id"]
    if is_unfinished(summary):  # one that answers part of a pause leaves the rest pending
        record = yield from ctx.api.whole(summary)
        return record, None, ((yield from ctx.api.state()) if is_answer(record) else None)
    is_final = early_state and author_of(early_state) == run_id and not early_state.get("tasks")
    if is_final and summary.get("status") == "success":  # nothing can resume it, so its settings are not needed
        return summary, outcome_of(summary, early_state), early_state
    record, (state,) = yield from alongside(ctx.host, ctx.api.whole(summary), state_after(ctx.api, run_id))
    outcome = outcome_of(record, state)
    if outcome.status == "cancelled" and had_input(record) and author_of(state) not in (run_id, None):
        return None
    return record, outcome, state


def _take_up_foreign(ctx: Context, run: RunState) -> None:
    if run.latest.outcome and not tool_calls_of(ctx, run):
        run.was_over()
    else:
        follow(ctx, run)
