"""A look at the thread: which run acted on it last, and whether that is news."""

from __future__ import annotations

from langgraph_client._core.codec import Json
from langgraph_client._core.outcome import Outcome, author_of, outcome_of, pending_in
from langgraph_client._core.rest.retry import growing
from langgraph_client._core.thread.api import FIRST_PAGE, Listing
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure, Wait, alongside, sleep
from langgraph_client._core.thread.endings import state_after
from langgraph_client._core.thread.follow import follow, tool_calls_of
from langgraph_client._core.thread.records import (
    answers_of,
    chains_in,
    find,
    had_input,
    in_turn,
    is_delayed,
    is_unfinished,
    time_of,
)
from langgraph_client._core.thread.request import RunRequest
from langgraph_client._core.thread.run import RunState, Stats
from langgraph_client._core.thread.subscription import LONG_THREAD
from langgraph_client._core.timings import ARRIVAL_POLL, EVENTS_KEPT, HIDDEN_RUN_WAIT, PAUSE_REPLAY_WAIT


def load(ctx: Context) -> Procedure[bool]:
    """The first look, which says whether the thread exists. One at rest takes one round trip."""
    api, thread = ctx.api, ctx.thread
    listing, (state, newest) = yield from alongside(
        ctx.host, api.listing(in_turn, leads=None, size=LONG_THREAD), api.state(), api.newest_record()
    )
    records = [(find(record["run_id"], newest) or {}) | record for record in listing.records]
    yield from _adopt(ctx, records, thread.version, early_state=state)
    if thread.current is None and state and (author_of(state) or pending_in(state)):
        yield from _adopt_copy(ctx, state)
    if listing.hides_a_run:
        yield from _await_hidden_run(ctx)
    run = thread.current
    if run and run.phase == "replaying" and run.interrupts:
        # The stored state does not say which subgraph asked, if a tool invoked it.
        record = find(run.latest.id, records) or {}
        if ctx.host.date() - time_of(record, "updated_at") < EVENTS_KEPT:
            asked, pending = run.latest.intake.asked, {interrupt["interrupt_id"] for interrupt in run.pending}
            yield Wait(lambda: run.has_ended or pending <= asked.keys(), PAUSE_REPLAY_WAIT)
    return state is not None or bool(records)


def look(ctx: Context, sent: RunRequest | None = None) -> Procedure[Listing]:
    """If someone else's run has acted last, it becomes the current run. The run of `sent` is left to its command."""
    thread, version, connection = ctx.thread, ctx.thread.version, ctx.subscription.connection
    stranger = connection.demux.stranger if connection else None

    def reaches_back(records: list[Json]) -> object:
        return any(thread.knows(record["run_id"]) for record in records) if thread.run_count else in_turn(records)

    leads = list(filter(None, [thread.latest_id, stranger.id if stranger else None])) or None
    listing = yield from ctx.api.listing(reaches_back, leads, FIRST_PAGE if thread.run_count else LONG_THREAD)
    if not (sent and sent.find_in(listing.records)):
        yield from _adopt(ctx, listing.records, version)
    thread.owes_a_look |= listing.hides_a_run
    return listing


def earlier_run(ctx: Context, chain: list[Json]) -> Procedure[RunState]:
    """A run that is not the current one, from the summaries of its server runs."""
    records = yield from _whole(ctx, chain)
    outcome = None
    if not is_unfinished(records[-1]):
        outcome = outcome_of(records[-1], (yield from state_after(ctx.api, records[-1]["run_id"])))
    run = ctx.thread.describe(records, outcome, Stats())
    if outcome:
        run.was_over()
    follow(ctx, run)
    yield Wait(lambda: run.has_ended or not outcome)  # only its events tell whether it paused
    return run


def _await_hidden_run(ctx: Context) -> Procedure[None]:
    """Or the run before it would pass for the latest. It shows on the thread's connection, or by a checkpoint."""
    deadline, delays = ctx.host.now() + HIDDEN_RUN_WAIT, growing(*ARRIVAL_POLL)
    before = ctx.thread.current
    ctx.subscription.connect()
    while ctx.host.now() < deadline:
        yield sleep(next(delays))
        if not (yield from look(ctx)).hides_a_run:
            break
    if before and before is not ctx.thread.current and before.phase == "in_tools":
        before.end(before.latest.outcome)  # its calls have been answered


def _adopt_copy(ctx: Context, state: Json) -> Procedure[None]:
    """A state with no run is a copied thread's, unless a run came or was erased between the two requests."""
    yield from look(ctx)
    is_copy = ctx.thread.current is None and author_of((yield from ctx.api.state())) == author_of(state)
    if is_copy:
        _take_up_foreign(ctx, ctx.thread.add_copied(state))


def _adopt(ctx: Context, records: list[Json], version: int, early_state: Json | None = None) -> Procedure[None]:
    thread, begun = ctx.thread, in_turn(records)
    current, is_first_look = thread.current, thread.phase == "opening"
    news = thread.news_in(begun)
    chains, is_going = chains_in(news), any(map(is_unfinished, begun[:1]))
    # A run that we gave up on is taken up again once it is over, and one whose cancel failed late at once.
    if not chains and current and current.is_unresolved and not (current.phase == "lost" and is_going):
        chains = [chain for chain in chains_in(begun)[-1:] if chain[-1]["run_id"] == current.latest.id]
    found = None
    while chains and not found:
        chain = yield from _whole(ctx, chains.pop())
        found = yield from _unless_never_begun(ctx, chain[-1], early_state)
    if thread.version != version:
        thread.owes_a_look = True
        return
    waiting = [record for record in records if is_unfinished(record) and not is_delayed(record) and record not in begun]
    thread.owes_a_look = any(not thread.knows(record["run_id"]) for record in waiting)
    if news or found:
        thread.note_runs([record["run_id"] for record in news])
    if found:
        run = thread.add_foreign(chain, *found, missed=[] if is_first_look else chains)
        # One that we gave up on is read again only if someone asks.
        _take_up_foreign(ctx, run, reads=not (current and current.latest.id == run.latest.id))


def _unless_never_begun(
    ctx: Context, record: Json, early_state: Json | None
) -> Procedure[tuple[Outcome | None, Json | None] | None]:
    """A run's outcome, if it has one, and the state. `early_state` was read at about the same time as the record."""
    run_id = record["run_id"]
    if is_unfinished(record):  # one that answers part of a pause leaves the rest pending
        return None, ((yield from ctx.api.state()) if answers_of(record) else None)
    is_final = early_state and author_of(early_state) == run_id and not early_state.get("next")
    state = early_state if is_final else (yield from state_after(ctx.api, run_id))
    outcome = outcome_of(record, state)
    if outcome.status == "cancelled" and had_input(record) and author_of(state) not in (run_id, None):
        return None
    return outcome, state


def _take_up_foreign(ctx: Context, run: RunState, *, reads: bool = True) -> None:
    if run.latest.outcome and not tool_calls_of(ctx, run):
        run.was_over()
    if reads or run.is_busy:
        run.latest.source = ctx.subscription.live_connection
        follow(ctx, run)


def _whole(ctx: Context, chain: list[Json]) -> Procedure[list[Json]]:
    records = []
    for record in chain:
        records.append((yield from ctx.api.whole(record)))
    return records
