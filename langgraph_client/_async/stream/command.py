"""Gets one command through: never as an answer that it is not, and never twice."""

from __future__ import annotations

from dataclasses import dataclass, field
from time import monotonic
from typing import TYPE_CHECKING

from langgraph_client._async.http import EventStream
from langgraph_client._async.native.concurrency import sleep
from langgraph_client._async.stream.connection import Connection
from langgraph_client._async.stream.reader import Source
from langgraph_client._async.stream.stopping import stop_run
from langgraph_client._async.stream.tasks import Job
from langgraph_client._core.codec import Json
from langgraph_client._core.rest.responses import refusal, typed
from langgraph_client._core.rest.retry import Backoff, growing, never_sent
from langgraph_client._core.thread.commands import Request, is_on_protocol, require_metadata, run_id_in
from langgraph_client._core.thread.outcome import is_unfinished, outcome_of
from langgraph_client._core.thread.run_state import RunState, Stats
from langgraph_client._core.thread.settings import Settings
from langgraph_client._core.thread.tool_requests import calls_of_pause
from langgraph_client.errors import (
    APIConnectionError,
    APIStatusError,
    APITimeoutError,
    CommandError,
    CommandOutcomeUnknownError,
    ConflictError,
    InterruptError,
    LangGraphError,
    ProtocolError,
    RunCancelledError,
)

if TYPE_CHECKING:
    from langgraph_client._async.stream.session import Session

Started = tuple[RunState, str]
"""The run as readers see it, and the id of the server run that this command began."""

LATE_ARRIVAL = 2.0  # seconds for which a request whose connection broke may still be on its way
SLOW_ARRIVAL = 6.0  # and one that timed out, which is known to be slow
FRESH = 1.0  # seconds for which a look at the thread is trusted


@dataclass(eq=False)
class Command:
    """One `start`, `respond` or `resume`, from its place in the queue to the run that it starts.

    Attributes:
        discards: Pending interrupts are to be dropped.
        overrides: Given if it goes on from the current run, whose settings it keeps but for these.
        is_keyed: The request's token is an idempotency key, which an earlier process may have used.
        for_tools: The run whose client-side tools this answers.
        is_in_flight: The server may have it, so it cannot be withdrawn.
    """

    session: Session
    request: Request
    discards: bool = False
    overrides: Settings | None = None
    is_keyed: bool = False
    for_tools: RunState | None = None
    is_in_flight: bool = False
    is_cancelled: bool = False
    job: Job[Started] = field(init=False)

    def __post_init__(self) -> None:
        self._was_sent = False
        self._needs_run_routes = False
        self._into: RunState | None = None
        self._conflict_after: str | None = ""  # the latest run when the server last said that the thread was busy

    def withdraw(self, error: LangGraphError) -> None:
        """Stop, if nothing has been sent. Otherwise, send nothing more."""
        with self.session.monitor:
            self.is_cancelled = True
            if not self.is_in_flight:
                self.job.stop(error)

    async def run(self) -> Started:
        session = self.session
        await session.monitor.wait(lambda: self.for_tools or session.commands[:1] == [self])
        if self.is_keyed and (earlier := await session.api.find(self.request)):
            return await self._take_earlier(earlier)
        backoff, began = Backoff(session.api.http.retry, f"command on thread {session.options.thread_id}"), monotonic()
        while True:
            if record := await self._await_turn():
                return self.adopt(record) if self._was_sent else await self._take_earlier([record])
            self._take_stats()
            looked_at = monotonic()
            connection = None if self._needs_run_routes else await session.wire.open_for_new_run()
            if monotonic() - looked_at > FRESH:
                continue
            try:
                return await self._send(connection)
            except CommandOutcomeUnknownError:
                raise
            except LangGraphError as error:
                if record := await self._look_for_effect(error):
                    return self.adopt(record)
                with session.monitor:
                    self.is_in_flight = False
                    if self.is_cancelled:
                        raise RunCancelledError("The command was cancelled before it took effect.") from error
                if not self._changes_course_on(error):
                    await sleep(session.api.http.retry_delay(backoff, error, began))

    def adopt(self, record: Json) -> Started:
        """Take up the run that this command turns out to have started."""
        return self._started(record["run_id"], is_on_protocol(record), self.session.wire.live_connection)

    async def _await_turn(self) -> Json | None:
        """Wait until the thread is at rest, and check that the command fits it. Gives its own run if that shows up."""
        session, request, thread = self.session, self.request, self.session.thread
        if (
            session.options.is_new_thread
            and session.command_count == 1
            and not (thread.current or self._was_sent or self.overrides)
        ):
            return None
        delays = growing(0.05, 1)
        while True:
            run = thread.current
            if run and run.is_busy and run is not self.for_tools:
                await self._make_way(run)
                continue
            records = await session.refresh(lambda records: not (self._was_sent and request.find_in(records)))
            if own := request.find_in(records):
                return own
            if thread.current is not run:
                continue
            if others := [record["run_id"] for record in records if is_unfinished(record)]:
                await self._make_way_unseen(others, next(delays))
                continue
            await self._check_interrupts(run, records)
            return None

    async def _make_way(self, run: RunState) -> None:
        session, request = self.session, self.request
        is_ending = (run.leg.outcome or run.leg.hint == "completed") and not calls_of_pause(run, session.options.tools)
        if request.answers:
            _require_pending(request, {interrupt["interrupt_id"] for interrupt in run.interrupts})
        elif request.strategy == "reject" and not is_ending:
            raise self._busy()
        elif request.strategy in ("interrupt", "rollback"):
            await stop_run(session, run, request.strategy)
        await session.monitor.wait(lambda: not run.is_busy)

    async def _make_way_unseen(self, run_ids: list[str], delay: float) -> None:
        """For runs that are not being followed: one whose connection was lost, or one behind the latest."""
        if self.request.strategy == "reject":
            raise self._busy()
        for run_id in run_ids if self.request.strategy != "enqueue" else ():
            await self.session.api.cancel(run_id, self.request.strategy)
        await sleep(delay)

    def _busy(self) -> APIStatusError:
        return refusal(409, "The thread already has a run in progress.", self.session.api.request("POST", "commands"))

    async def _check_interrupts(self, run: RunState | None, records: list[Json]) -> None:
        """On a thread with interrupts, the thread protocol takes any input as their answer."""
        request = self.request
        if self.overrides and run is None:
            raise InterruptError("The thread has no run to resume.")
        if run is None or (run.status == "completed" and not (self.overrides or request.answers)):
            return
        if self.overrides:
            request.settings = run.settings.carried().updated(self.overrides)
        record = next((record for record in records if record["run_id"] == run.leg.id), {"status": "success"})
        state = await self.session.api.state()
        outcome = outcome_of(record, state or None, () if state is None else run.pending)  # `None`: the thread is gone
        with self.session.monitor:
            run.restate(outcome)
        pending = {interrupt["interrupt_id"]: interrupt["namespace"] for interrupt in outcome.interrupts}
        if request.answers:
            _require_pending(request, set(pending))
            request.namespaces = pending
            self._needs_run_routes |= run.is_copy
        elif pending:
            if run.status not in ("cancelled", "failed") and not (self.discards or request.checkpoint_id):
                raise InterruptError(
                    f"The thread is paused on {len(pending)} interrupt(s). Answer with `respond`, "
                    "or pass discard_interrupts=True to `start` to drop them."
                )
            self._needs_run_routes = True
        elif self.overrides and run.status == "completed" and not outcome.next:
            raise InterruptError("The run has completed, so there is nothing to resume.")
        elif request.input is not None and self.session.wire.transport:
            self._needs_run_routes |= await self.session.api.lists_interrupts()

    def _take_stats(self) -> None:
        thread = self.session.thread
        with self.session.monitor:
            self._into = self.for_tools or thread.continued_by(self.request)
            if not self._was_sent and not (self._into and not self._into.has_ended):
                self.session.wire.start_afresh()
                thread.renew_stats()

    async def _send(self, connection: Connection | None) -> Started:
        session, request = self.session, self.request
        transport = None if self._needs_run_routes else session.wire.transport
        with session.monitor:
            if self.job.error:
                raise self.job.error
            self.is_in_flight = self._was_sent = True
            session.thread.stats.command_attempts += 1
        source: Source = connection
        if transport:
            template = session.api.request("POST", "commands")
            try:
                reply = await transport.send(request.as_command(session.options.assistant_id))
            except Exception as error:
                raise typed(error, template)  # noqa: B904 (`typed` keeps the cause)
            run_id = run_id_in(reply, template)
        else:
            paused = session.thread.current if request.input is None else None
            assistant_id = (paused and paused.assistant_id) or session.options.assistant_id
            run_id, source = await session.api.create_run(request.as_run(assistant_id))
        try:
            return self._started(run_id or await self._name_run(), transport is not None, source)
        except BaseException:
            if isinstance(source, EventStream):
                await source.aclose()
            raise

    async def _name_run(self) -> str:
        """The reply to an answer does not say which run it started."""
        try:
            records = await self.session.api.runs()
        except LangGraphError as error:
            raise CommandOutcomeUnknownError("The command was accepted, but its run could not be found.") from error
        record = self.request.find_in(records) or next(iter(records), None)
        if record is None or self.session.thread.knows(record["run_id"]):
            raise CommandOutcomeUnknownError("The command was accepted, but the server lists no run for it.")
        return str(record["run_id"])

    async def _look_for_effect(self, error: LangGraphError) -> Json | None:
        """The run that the command started in spite of `error`, if it did."""
        status = error.status_code if isinstance(error, APIStatusError) else None
        is_lost = isinstance(error, APIConnectionError | ProtocolError) and not never_sent(error)
        if not (is_lost or (status and (status >= 500 or status == 408))):
            return None
        wait = SLOW_ARRIVAL if isinstance(error, APITimeoutError) or status == 504 else LATE_ARRIVAL
        deadline, delays = monotonic() + (0 if status == 503 else wait), growing(0.1, 0.5)
        while True:
            try:
                records = await self.session.api.runs()
                require_metadata([record for record in records if not self.session.thread.knows(record["run_id"])])
                record = self.request.find_in(records)
            except LangGraphError as failure:
                if isinstance(failure, ProtocolError) and isinstance(error, ProtocolError):
                    raise error from None  # it is not a LangGraph server that answers
                raise CommandOutcomeUnknownError(
                    f"The command may or may not have started a run ({error}). "
                    "With an idempotency_key it is safe to send again."
                ) from failure
            if record or monotonic() >= deadline:
                return record
            await sleep(next(delays))

    def _changes_course_on(self, error: LangGraphError) -> bool:
        """Whether `error` calls for another look at the thread, or another route, and not for a plain retry."""
        may_be_own = self.session.thread.stats.command_attempts > 1  # an earlier copy may have arrived after all
        if isinstance(error, ConflictError) and (self.request.strategy == "enqueue" or may_be_own):
            latest, earlier = self.session.thread.latest_id, self._conflict_after
            self._conflict_after = latest
            return latest != earlier  # someone got in first
        if self._needs_run_routes or self.session.wire.transport is None:
            return False
        is_unknown_there = isinstance(error, CommandError) and error.code in ("no_such_interrupt", "no_such_run")
        self._needs_run_routes = is_unknown_there or self.session.wire.falls_back_on(error)
        return self._needs_run_routes

    def _started(self, run_id: str, on_protocol: bool, source: Source) -> Started:
        session = self.session
        with session.monitor:
            if self.job.error:
                raise self.job.error
            if self.job.is_done:  # a cancel found the run before the reply came
                return self.job.value
            run = session.thread.add_own(run_id, self.request, on_protocol=on_protocol, into=self._into)
            run.id = run.id if self.for_tools else run_id
            session.follow(run, source)
            if len(run.legs) == 1:
                session.tools.watch(run, is_new_turn=self.request.input is not None)
            self.job.finish((run, run_id))
        return run, run_id

    async def _take_earlier(self, chain: list[Json]) -> Started:
        """The run that the idempotency key was first used for."""
        session, run_id = self.session, chain[0]["run_id"]
        await session.refresh()
        current = session.thread.current
        if current and run_id in (leg.id for leg in current.legs):
            return current, run_id
        run = session.thread.describe(chain, await session.outcome_from(chain[-1]), Stats())
        with session.monitor:
            session.follow(run)
        await session.monitor.wait(lambda: run.has_ended or not run.leg.outcome)  # only its events tell its status
        return run, run_id


def _require_pending(request: Request, pending: set[str]) -> None:
    if gone := request.answers.keys() - pending:
        raise InterruptError(f"Interrupt {gone.pop()!r} is no longer pending.")
