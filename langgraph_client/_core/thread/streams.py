"""Reads one server run into its projections, until the run has ended.

A run is read from its own stream, which is joined again as often as it takes. With SSE, a WebSocket or a user's
transport, a run that this stream starts is read from the thread's connection instead, for as long as that is sound. If
it breaks, the run is handed over to its own stream, once.

Neither has to prove that it is whole. Where events are known to be missing, a catch-up fills them in at once, and at
the end `reconcile` finds the rest.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from langgraph_client._core.codec import as_dict
from langgraph_client._core.events import Event, Lifecycle, State
from langgraph_client._core.outcome import Outcome, author_of
from langgraph_client._core.rest.retry import Backoff, growing, logger
from langgraph_client._core.thread.catch_up import catch_up
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure, Wait, changes, sleep
from langgraph_client._core.thread.endings import ask_outcome, has_last_state, matches_stored
from langgraph_client._core.thread.run import RunState, ServerRun
from langgraph_client._core.thread.server.connections import RunConnection, ThreadConnection
from langgraph_client._core.thread.server.records import time_of
from langgraph_client._core.times import creation_ms
from langgraph_client._core.timings import (
    DOUBT_DELAYS,
    END_POLL,
    HEARTBEAT,
    LEAST_EVENTS_KEPT,
    LEFT_OUT_POLL,
    QUIET,
    QUIET_POLL,
)
from langgraph_client._core.wire.feed import FrameFeed
from langgraph_client._core.wire.sse import Frame
from langgraph_client.errors import APIConnectionError, APIError, APITimeoutError, NotFoundError, StreamGapError

FRUITLESS_JOINS = 3  # after a run's end, before what is still missing is taken from the stored state


def read(ctx: Context, run: RunState, server_run: ServerRun) -> Procedure[None]:
    """Read `server_run` until it has its outcome."""
    response, connection = server_run.take_connections()
    poller = None if server_run.intake.channels >= {"values", "tools"} else ctx.host.spawn(_poll(run, server_run))
    try:
        if connection and (yield from _has_start(server_run, connection)):
            if (yield from _ThreadReader(ctx, run, server_run).read(connection)):
                return
        elif connection:
            connection.demux.detach()
        yield from _OwnStreamReader(ctx, run, server_run).read(response, connection)
    finally:
        if connection:
            connection.demux.detach()
        if connection and not server_run.intake.hint:  # it may have stalled, and the next run would wait on it
            connection.drop()
        if response:
            response.job.stop()
        if poller:
            poller.stop()


def _poll(run: RunState, server_run: ServerRun) -> Procedure[None]:
    """While a reader wants a channel that was left out, ask for a catch-up soon after each step."""
    intake = server_run.intake
    yield Wait(lambda: (run.wanted & {"values", "tools"}) - intake.channels)
    while True:
        has_stepped = changes(lambda: intake.step_count)
        for delay in growing(*LEFT_OUT_POLL, factor=5):
            if (yield Wait(has_stepped, delay)):
                break
            intake.hold()


def _has_start(server_run: ServerRun, connection: ThreadConnection) -> Procedure[bool]:
    """Whether the thread's connection has a new run from its start. A server with several workers can drop that."""
    demux = connection.demux
    needed = 2 if "values" in demux.channels else 1  # the server's own `running`, and then the first state

    def first_events() -> list[Event] | None:
        events = demux.buffered(server_run.id)
        return None if events is None else events[:needed]

    def is_decided() -> object:
        return (events := first_events()) is None or len(events) == needed or connection.error or server_run.outcome

    yield Wait(is_decided, HEARTBEAT)
    events = first_events() or []
    if len(events) < needed:
        return False
    first = events[-1]
    if isinstance(first, State) and not first.namespace:
        return not server_run.intake.is_past_first_state(first.data.view())
    return isinstance(first, Lifecycle) and not first.namespace


class _Reader:
    def __init__(self, ctx: Context, run: RunState, server_run: ServerRun) -> None:
        self._ctx = ctx
        self._run = run
        self._server_run = server_run
        self._intake = server_run.intake

    def _wait(self, is_over: Callable[[], object], timeout: float | None) -> Procedure[bool]:
        """Wait for `is_over`, and meanwhile catch up whenever that is due."""
        run = self._run
        intake = self._intake
        while (yield Wait(lambda: intake.is_holding or run.is_overdue or is_over(), timeout)):
            if not (intake.is_holding or run.is_overdue):
                return True
            yield from catch_up(self._ctx, run, self._server_run)
        return False

    def _ask_if_ended(self) -> Procedure[None]:
        """Some endings send no event: a rollback, a cancel before the run was picked up, a server's restart."""
        with suppress(APIError):  # that says nothing about the connection, which may be healthy
            yield from ask_outcome(self._ctx.api, self._server_run, once=True)

    def _has_last_step(self, outcome: Outcome) -> bool:
        """Whether a pause's events have all come. Nothing marks their end, and a node beside it may leave no trace."""
        is_asked = all(pending["interrupt_id"] in self._intake.asked for pending in outcome.interrupts)
        is_mid_step = self._intake.is_mid_step or self._run.projections.messages.is_busy(())
        return is_asked and not (is_mid_step or (outcome.interrupts and outcome.has_silent_task))


class _ThreadReader(_Reader):
    def read(self, connection: ThreadConnection) -> Procedure[bool]:
        """Says whether the run was read to its end."""
        intake = self._intake
        start = len(self._run.projections.events)
        intake.read_from_thread(connection.demux.channels)
        self._server_run.note_protocol()
        connection.demux.attach(intake.id, intake.take)
        is_whole = yield from self._follow(connection)
        connection.demux.detach()
        if is_whole:
            return True
        error = connection.error
        if error and not (getattr(error, "retryable", False) or isinstance(error, StreamGapError)):
            raise error
        logger.debug("run %s: the thread's connection cannot give all of it, so its own stream is read", intake.id)
        yield from self._wait(lambda: True, None)
        connection.silence.lose(self._ctx.host.now())
        intake.hand_over(start)
        if error:
            self._server_run.note_outage()
        return False

    def _follow(self, connection: ThreadConnection) -> Procedure[bool]:
        intake = self._intake
        server_run = self._server_run
        demux = connection.demux
        events = self._run.projections.events

        def is_passed() -> bool:
            return demux.latest_run != intake.id and demux.buffered(intake.id) is None

        def may_be_over() -> object:
            return intake.hint or server_run.outcome or connection.error or is_passed()

        delays = growing(QUIET, HEARTBEAT)
        count = len(events)
        while not (yield from self._wait(may_be_over, next(delays))):
            if count == (count := len(events)):
                yield from self._ask_if_ended()
        # `interrupted` can come long before the end. The last state comes just before it.
        delays = growing(*END_POLL)
        while not (connection.error or (yield from ask_outcome(self._ctx.api, server_run))):
            if (yield from self._wait(changes(lambda: len(self._run.projections.scopes.root.states)), next(delays))):
                delays = growing(*END_POLL)
        outcome = server_run.outcome
        if outcome is None:
            return False

        def has_ended() -> object:
            if intake.hint != "interrupted" or outcome.status == "cancelled":
                return intake.hint or outcome.is_erased or is_passed()
            is_last = "values" not in intake.channels or has_last_state(self._ctx, self._run, server_run)
            return is_passed() or (is_last and self._has_last_step(outcome))

        # A run that completed is sure to say so. Any other may have sent all that it ever will.
        patience = HEARTBEAT if outcome.status == "completed" else QUIET
        count = -1
        while count != (count := len(events)) and not (connection.error or has_ended()):
            yield from self._wait(lambda: connection.error or has_ended(), patience)
        return bool(has_ended())


class _OwnStreamReader(_Reader):
    def __init__(self, ctx: Context, run: RunState, server_run: ServerRun) -> None:
        super().__init__(ctx, run, server_run)
        self._feed = FrameFeed(self._intake, ctx.options.assistant_id, ctx.host.now, ctx.host.date)
        self._cursor = self._feed.cursor
        self._backoff = Backoff(ctx.host.retry, f"the stream of run {server_run.id}")
        self._began = self._heard_at = ctx.host.now()
        self._progressed = False
        self._fruitless_joins = 0

    def read(self, response: RunConnection | None, left: ThreadConnection | None) -> Procedure[None]:
        """`response` is the one that created the run, if any. `left` is the connection that was read so far."""
        self._cursor.expect_start()
        if left and (handover := self._intake.handover):
            if handover.read_to is not None:
                self._cursor.take_over(handover.read_to, left.silence)
            if isinstance(left.error, APIError):
                self._progressed = True
                yield sleep(self._retry_delay(left.error))
            self._run.note_reconnect()
        try:
            yield from self._read_to_end(response or self._join())
        except NotFoundError as error:
            if not self._server_run.outcome:
                raise StreamGapError(f"The server has forgotten run {self._server_run.id}.") from error
        outcome = self._server_run.outcome
        assert outcome
        if self._cursor.may_have_gap and (yield from self._had_more_events(outcome)):
            self._intake.lose_events()
        self._feed.end(outcome)

    def _read_to_end(self, connection: RunConnection) -> Procedure[None]:
        doubt_delays = growing(*DOUBT_DELAYS)
        while True:
            taken = self._cursor.taken
            had_ended = self._server_run.outcome is not None
            try:
                is_silent = yield from self._read_connection(connection)
            except APIError as error:
                self._server_run.note_outage()  # unlike a stream that ends: a rollback ends it, then erases the run
                delay = yield from self._delay_after(connection, error)
            else:
                if self._cursor.in_doubt:
                    delay = next(doubt_delays)
                elif is_silent or (yield from self._has_read_all(has_news=self._cursor.taken > taken or not had_ended)):
                    return
                else:
                    is_cut = self._feed.failure or not self._server_run.outcome
                    delay = self._retry_delay(self._early_end()) if is_cut else 0
            yield sleep(delay)
            self._run.note_reconnect()
            connection = self._join()

    def _join(self) -> RunConnection:
        call = self._ctx.api.to(
            "GET", "runs", self._intake.id, "stream", headers={"last-event-id": self._feed.rejoin()}
        )
        return RunConnection(self._ctx.host, call)

    def _read_connection(self, connection: RunConnection) -> Procedure[bool]:
        """Read until the connection ends. Gives `True` if it stayed open and silent after the run's end."""
        job = connection.job
        cursor = self._cursor
        feed = self._feed

        def is_over() -> object:  # asked after each read
            return job.is_done or cursor.in_doubt or cursor.is_broken or feed.started_at

        try:
            cursor.note_open((yield from connection.opened()).get("date"))
            self._heard_at = self._ctx.host.now()
            connection.attach(self._take_frames)
            if not self._server_run.is_own and not (yield from self._wait(lambda: cursor.seen or is_over(), QUIET)):
                yield from self._check_for_expiry()
            while not (is_silent := (yield from self._wait_unless_silent(connection, is_over))) and feed.started_at:
                yield from self._check_first_attempt()
            if job.error and not (cursor.in_doubt or cursor.is_broken):
                raise job.error
            return is_silent
        finally:
            cursor.leave(connection.ended_at, cleanly=job.is_done and not (job.error or cursor.is_broken))
            job.stop()

    def _wait_unless_silent(self, connection: RunConnection, is_over: Callable[[], object]) -> Procedure[bool]:
        delays = growing(*QUIET_POLL)
        while True:
            seen = self._cursor.seen
            reads = connection.reads
            had_ended = self._server_run.outcome is not None
            if (yield from self._wait(is_over, HEARTBEAT if had_ended else next(delays))):
                return False
            if self._cursor.seen > seen:
                delays = growing(*QUIET_POLL)
            elif not had_ended:
                yield from self._ask_if_ended()
            elif connection.reads - reads <= 1:  # a heartbeat. More are the parts of a large frame.
                return True

    def _take_frames(self, frames: list[Frame]) -> None:
        has_news = self._feed.take(frames)
        if self._feed.decoder.is_on_protocol:
            self._server_run.note_protocol()
        if not self._progressed:  # a heartbeat, after a silence, shows a healthy connection to a quiet run
            now = self._ctx.host.now()
            self._progressed = has_news or now - self._heard_at > HEARTBEAT / 2
            self._heard_at = now

    def _check_for_expiry(self) -> Procedure[None]:
        """A join has replayed nothing. If the run is under way, as in a long tool, its events have expired."""
        if self._cursor.may_have_gap and not (self._server_run.outcome or self._run.projections.gap):
            record = as_dict((yield from self._ctx.api.record(self._intake.id)))
            age = self._ctx.host.date() - time_of(record, "updated_at")
            if record.get("status") == "running" and self._cursor.may_have_gap and abs(age) > QUIET:
                self._intake.lose_events()

    def _check_first_attempt(self) -> Procedure[None]:
        """A server that restarts counts attempts from 1 again. The run's first checkpoint shows that it is older."""
        run_id = self._intake.id
        started_at = self._feed.take_start()
        if not self._server_run.is_own and started_at - (creation_ms(run_id) or started_at) > 1000 * LEAST_EVENTS_KEPT:
            first = yield from self._ctx.api.find_checkpoint((), run_id=run_id, source="input")
            if first and 0 < time_of(first, "created_at") < started_at / 1000 - QUIET:
                self._intake.lose_events()

    def _has_read_all(self, *, has_news: bool) -> Procedure[bool]:
        """Whether the run is over and read. A connection's clean end proves neither, since a proxy can cause it."""
        server_run = self._server_run
        yield from ask_outcome(self._ctx.api, server_run)
        outcome = server_run.outcome
        if outcome is None or outcome.is_erased:
            return outcome is not None
        if self._feed.failure:  # it is the run's own if the run failed, and nothing more is to be had
            return outcome.status in ("failed", "cancelled") and not (has_news and self._cursor.seen)
        if not self._cursor.may_have_gap and self._feed.decoder.has_ended:
            return True
        if not (self._cursor.may_have_gap or self._cursor.expects_end) and (yield from self._looks_whole(outcome)):
            return True
        self._fruitless_joins = 0 if has_news else self._fruitless_joins + 1
        return self._fruitless_joins >= FRUITLESS_JOINS

    def _looks_whole(self, outcome: Outcome) -> Procedure[bool]:
        if outcome.status in ("failed", "cancelled"):
            return self._intake.hint == "failed"  # older servers say this of a cancel too
        matches = yield from matches_stored(self._ctx, self._run, self._server_run)
        return matches and self._has_last_step(outcome)

    def _had_more_events(self, outcome: Outcome) -> Procedure[bool]:
        """Whether events are missing from a run that has ended, when the server replays nothing of it."""
        if outcome.is_erased:
            return False
        if not self._intake.has_begun:
            never_ran = outcome.status in ("failed", "cancelled") and author_of(outcome.state) != self._intake.id
            return not never_ran
        return not (yield from self._looks_whole(outcome))

    def _delay_after(self, connection: RunConnection, error: APIError) -> Procedure[float]:
        if self._cursor.is_only_silent(error) or (yield from self._is_only_queued(connection, error)):
            self._backoff.reset()
            self._progressed = False
            return 0.0
        return self._retry_delay(error)

    def _is_only_queued(self, connection: RunConnection, error: APIError) -> Procedure[bool]:
        """Whether a timeout only means that no worker has picked the run up, on a server with no heartbeat."""
        if not isinstance(error, APITimeoutError) or connection.headers is None or self._cursor.seen:
            return False
        try:
            return as_dict((yield self._ctx.api.to("GET", "runs", self._intake.id))).get("status") == "pending"
        except APIError:
            return False

    def _early_end(self) -> APIConnectionError:
        message = "The server failed to read the run." if self._feed.failure else "The run's stream ended early."
        request = self._ctx.api.request("GET", "runs", self._intake.id, "stream")
        return APIConnectionError(message=message, request=request)

    def _retry_delay(self, error: APIError) -> float:
        progressed = self._progressed
        self._progressed = False
        return self._ctx.host.retry_delay(self._backoff, error, self._began, progressed=progressed)
