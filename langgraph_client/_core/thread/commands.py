"""Gets one command through: never as an answer that it is not, and never twice."""

from __future__ import annotations

from contextlib import suppress

from langgraph_client._core.codec import Json
from langgraph_client._core.outcome import author_of
from langgraph_client._core.rest.responses import refusal
from langgraph_client._core.rest.retry import Backoff, growing, logger, never_sent
from langgraph_client._core.rest.run_replies import run_in
from langgraph_client._core.thread.api import LONGEST_PAGE
from langgraph_client._core.thread.cancel import ask_to_cancel
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.connections import RunConnection
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure, Send, Wait, alongside, sleep
from langgraph_client._core.thread.follow import take_up, take_up_record
from langgraph_client._core.thread.js_server import ask_language, is_js_reply, is_unfit_for_js_protocol
from langgraph_client._core.thread.preflight import Plan, await_turn
from langgraph_client._core.thread.records import answers_of, chains_in, find, in_turn, require_metadata
from langgraph_client._core.thread.refresh import earlier_run, look
from langgraph_client._core.thread.request import run_id_in
from langgraph_client._core.thread.server_traits import says_command_is_misplaced, says_no_tool_events
from langgraph_client._core.timings import ARRIVAL_POLL, FRESH, LATE_ARRIVAL, SLOW_ARRIVAL
from langgraph_client.errors import (
    APIConnectionError,
    APIError,
    APIStatusError,
    APITimeoutError,
    CommandOutcomeUnknownError,
    ConflictError,
    InterruptError,
    LangGraphError,
    ProtocolError,
    UnprocessableEntityError,
)


def submit(ctx: Context, command: Command) -> Command:
    ctx.thread.require_open()
    command.asked_by = ctx.thread.current
    command.job = ctx.host.spawn(_Sender(ctx, command).run())
    ctx.thread.enqueue(command)
    return command


class _Sender:
    def __init__(self, ctx: Context, command: Command) -> None:
        self._ctx, self._command, self._request = ctx, command, command.request
        self._avoids_protocol = False  # it has turned this command down
        self._conflict_after: str | None = ""  # the latest run when the server last said that the thread was busy

    def run(self) -> Procedure[None]:
        ctx, command = self._ctx, self._command
        yield Wait(lambda: command.for_tools or ctx.thread.commands[:1] == [command])
        command.take_turn()
        try:
            if command.is_keyed:
                yield from self._take_up_earlier()
            backoff, began = Backoff(ctx.host.retry, f"command on thread {ctx.options.thread_id}"), ctx.host.now()
            while not command.is_done:
                if (error := (yield from self._attempt())) and not (command.is_done or self._changes_course_on(error)):
                    yield sleep(ctx.host.retry_delay(backoff, error, began))
        except Exception as error:
            command.fail(error)

    def _attempt(self) -> Procedure[LangGraphError | None]:
        """Check the thread, and send once. Gives the error, if the command had no effect."""
        ctx, command = self._ctx, self._command
        plan = yield from await_turn(ctx, command)
        if isinstance(plan, Plan):
            self._begin_turn()
            looked_at, version = ctx.host.now(), ctx.thread.version
            yield from self._prepare_wire(plan)
            if ctx.host.now() - looked_at > FRESH or ctx.thread.version != version:
                plan = yield from await_turn(ctx, command)
        if not isinstance(plan, Plan):
            yield from (self._take_up(plan) if command.attempts else self._take_up_earlier())
            return None
        is_by_protocol = self._is_by_protocol(plan)
        command.send()
        ctx.thread.version += 1
        ctx.thread.stats.command_attempts += 1
        try:
            yield from (self._by_protocol(plan) if is_by_protocol else self._by_run_routes(plan))
        except (CommandOutcomeUnknownError, InterruptError):
            raise
        except LangGraphError as error:
            if record := (yield from self._look_for_effect(error)):
                yield from self._take_up(record)
                return None
            command.no_effect()
            return error
        return None

    def _is_by_protocol(self, plan: Plan) -> bool:
        is_unfit = plan.by_run_routes or (self._ctx.support.is_javascript and is_unfit_for_js_protocol(self._command))
        return self._ctx.subscription.has_protocol and not (is_unfit or self._avoids_protocol)

    def _prepare_wire(self, plan: Plan) -> Procedure[None]:
        """A context that would travel in `configurable` is lost on the JavaScript server, so that must be ruled out."""
        ctx, settings = self._ctx, plan.request.settings
        asking = ask_language(ctx.support) if settings.context and ctx.support.is_javascript is None else None
        if self._is_by_protocol(plan):
            yield from alongside(ctx.host, ctx.subscription.open_for_new_run(), asking)
        elif asking and settings.configurable:
            yield from asking

    def _begin_turn(self) -> None:
        thread = self._ctx.thread
        earlier = thread.carried_on_by(self._command)
        if not self._command.attempts and not (earlier and not earlier.has_ended):
            self._ctx.subscription.start_afresh()
            thread.renew_stats()

    def _by_protocol(self, plan: Plan) -> Procedure[None]:
        ctx, connection = self._ctx, self._ctx.subscription.live_connection
        reply = yield Send(plan.request.as_command(ctx.options.assistant_id))
        run_id = run_id_in(reply, lambda: ctx.api.request("POST", "commands"))
        ctx.subscription.note_success(reply)
        if run_id is None or plan.request.answers:
            run_id = yield from self._confirm()
        is_on_thread = not is_js_reply(reply)
        take_up(ctx, self._command, run_id, is_on_thread, connection if is_on_thread else None)

    def _by_run_routes(self, plan: Plan) -> Procedure[None]:
        support, host = self._ctx.support, self._ctx.host
        if support.has_tool_events(host.now()):
            try:
                return (yield from self._start_stream(plan, has_tool_events=True))
            except APIStatusError as error:
                if not says_no_tool_events(error):
                    raise
                support.note_no_tool_events(host.now())
                if self._command.phase == "recalled":
                    raise
        return (yield from self._start_stream(plan, has_tool_events=False))

    def _start_stream(self, plan: Plan, *, has_tool_events: bool) -> Procedure[None]:
        """Unlike a join, the stream that starts a run cannot miss or repeat a frame."""
        ctx = self._ctx
        paused = ctx.thread.current if plan.request.input is None else None
        assistant_id = (paused and paused.assistant_id) or ctx.options.assistant_id
        body = plan.request.as_run(
            assistant_id,
            may_queue=plan.passes_delayed,
            has_tool_events=has_tool_events,
            is_javascript=bool(ctx.support.is_javascript),
        )
        connection = RunConnection(ctx.host, ctx.api.to("POST", "runs", "stream", json=body))
        is_handed_over = False
        try:
            named = run_in((yield from connection.opened()))
            needs_look = not named or (plan.passes_delayed and plan.request.answers)
            run_id = named["run_id"] if named and not needs_look else (yield from self._confirm())
            take_up(ctx, self._command, run_id, False, connection)
            is_handed_over = True
        except UnprocessableEntityError as error:
            if "already running" in str(error):  # the JavaScript server's word for it
                raise refusal(409, "The thread already has a run in progress.", error.request) from error
            raise
        finally:
            if not is_handed_over:
                connection.job.stop()

    def _take_up(self, record: Json) -> Procedure[None]:
        try:
            if self._request.answers:
                yield from self._confirm()
            record = yield from self._ctx.api.whole(record)
        except APIError as error:
            raise CommandOutcomeUnknownError("The command started a run, which could not be read.") from error
        take_up_record(self._ctx, self._command, record)

    def _confirm(self) -> Procedure[str]:
        """The id of the run that an accepted command started. A server queues an answer, whoever else has given one."""
        ctx, request = self._ctx, self._request
        try:
            records = (yield from ctx.api.listing(request.find_in, leads=())).records
            # On a server that keeps no metadata, it can only be taken to be the newest.
            own = request.find_in(records) or next((record for record in records if "metadata" not in record), None)
            if own is None or ctx.thread.knows(own["run_id"]):
                raise CommandOutcomeUnknownError("The command was accepted, but the server lists no run for it.")
            if request.answers and (yield from self._came_second(records[records.index(own) + 1 :])):
                yield from self._take_back(own["run_id"])
                raise InterruptError("Someone else's run reached the pause first, so this answer was not used.")
        except (APIError, ProtocolError) as error:
            raise CommandOutcomeUnknownError("The command was accepted, but its run could not be found.") from error
        return str(own["run_id"])

    def _came_second(self, earlier: list[Json]) -> Procedure[bool]:
        api = self._ctx.api
        for rival in self._ctx.thread.news_in(in_turn(earlier)):
            if rival.get("status") == "interrupted":  # cancelled, which leaves the pause unless it had got past it
                states = yield from api.history(limit=1, metadata={"run_id": rival["run_id"]})
                if rival["run_id"] not in map(author_of, states):
                    continue
            theirs = answers_of((yield from api.whole(rival)))
            if not theirs or theirs.keys() & self._request.answers.keys():
                return True
        return False

    def _take_back(self, run_id: str) -> Procedure[None]:
        api = self._ctx.api
        self._ctx.thread.owes_a_look = True
        try:
            with suppress(ProtocolError):  # only the status of its reply matters
                yield from ask_to_cancel(api, run_id, "rollback", lambda: None)
        except APIError as error:
            raise CommandOutcomeUnknownError(
                f"Someone else's run reached the pause first, and this answer's run {run_id} could not be cancelled. "
                "It may answer the next question."
            ) from error

    def _look_for_effect(self, error: LangGraphError) -> Procedure[Json | None]:
        """The run that the command started in spite of `error`, if it did."""
        ctx, status = self._ctx, error.status_code if isinstance(error, APIStatusError) else None
        is_lost = isinstance(error, APIConnectionError | ProtocolError) and not never_sent(error)
        if not (is_lost or (status and (status >= 500 or status == 408))):
            return None
        wait = SLOW_ARRIVAL if isinstance(error, APITimeoutError) or status == 504 else LATE_ARRIVAL
        deadline, delays = ctx.host.now() + (0 if status == 503 else wait), growing(*ARRIVAL_POLL)
        unknown = CommandOutcomeUnknownError(
            f"The command may or may not have started a run ({error}). "
            "With an idempotency_key it is safe to send again."
        )
        while True:
            try:
                listing = yield from ctx.api.listing(self._reaches_back, leads=())
                require_metadata(news := [item for item in listing.records if not ctx.thread.knows(item["run_id"])])
            except LangGraphError as failure:
                if isinstance(failure, ProtocolError) and isinstance(error, ProtocolError):
                    raise error from None  # it is not a LangGraph server that answers
                raise unknown from failure
            if record := self._request.find_in(listing.records):
                return record
            if ctx.host.now() >= deadline:
                # Without the list a run that wrote no checkpoint cannot be ruled out, and a rollback leaves no trace.
                if listing.is_guessed or any(item.get("multitask_strategy") == "rollback" for item in news):
                    raise unknown from error
                return None
            yield sleep(next(delays))

    def _reaches_back(self, records: list[Json]) -> object:
        return self._request.find_in(records) or any(self._ctx.thread.knows(record["run_id"]) for record in records)

    def _changes_course_on(self, error: LangGraphError) -> bool:
        """Whether `error` calls for another look at the thread, or another route, and not for a plain retry."""
        thread, subscription, thread_id = self._ctx.thread, self._ctx.subscription, self._ctx.options.thread_id
        may_be_own = self._command.attempts > 1  # an earlier copy may have arrived after all
        if isinstance(error, ConflictError) and (self._request.strategy == "enqueue" or may_be_own):
            earlier, self._conflict_after = self._conflict_after, thread.latest_id
            return thread.latest_id != earlier  # someone got in first
        if self._avoids_protocol or not subscription.has_protocol:
            return False
        self._avoids_protocol = says_command_is_misplaced(error) or subscription.falls_back_on(error)
        if self._avoids_protocol:
            subscription.note(error)
            logger.info("thread %s: the thread protocol refused a command, so the run routes get it", thread_id)
        return self._avoids_protocol

    def _take_up_earlier(self) -> Procedure[None]:
        """The run that the idempotency key was first used for, however long ago, if there is one."""
        ctx = self._ctx
        records = yield from ctx.api.runs(lambda _: False, size=LONGEST_PAGE)
        require_metadata(records)
        if first := self._request.find_in(records):
            run_id = first["run_id"]
            yield from look(ctx)
            run = ctx.thread.current
            if not (run and any(server_run.id == run_id for server_run in run.server_runs)):
                run = yield from earlier_run(ctx, next(chain for chain in chains_in(records) if find(run_id, chain)))
            self._command.start(run, run_id)
