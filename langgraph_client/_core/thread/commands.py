"""Gets one command through: never as an answer that it is not, and never twice.

A server has no idempotency, and no way to make a request depend on the thread's state. So an answer, or a run with an
idempotency key, is checked and sent under a claim that all clients of this library share. A plain `send` needs none:
the server refuses it on a busy thread, and the run routes never take it as an answer.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.rest.responses import refusal
from langgraph_client._core.rest.retry import Backoff, growing, logger, never_sent
from langgraph_client._core.rest.run_replies import run_in
from langgraph_client._core.thread.cancel import ask_to_cancel
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Host, Procedure, Wait, alongside, sleep
from langgraph_client._core.thread.follow import take_up
from langgraph_client._core.thread.preflight import Plan, await_turn, check
from langgraph_client._core.thread.refresh import earlier_run, refresh
from langgraph_client._core.thread.server.api import LONGEST_PAGE, ThreadApi
from langgraph_client._core.thread.server.claims import Claim
from langgraph_client._core.thread.server.connections import RunConnection
from langgraph_client._core.thread.server.records import (
    answers_of,
    chains_in,
    find,
    in_turn,
    input_of,
    is_unfinished,
    require_metadata,
)
from langgraph_client._core.thread.server.request import JudgedKey, stream_modes
from langgraph_client._core.timings import (
    ARRIVAL_POLL,
    BUSY_POLL,
    COPY_POLL,
    COPY_WATCH,
    LATE_ARRIVAL,
    RIVAL_DELAY,
    SLOW_ARRIVAL,
)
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

T = TypeVar("T")


def submit(ctx: Context, command: Command) -> Command:
    ctx.thread.require_open()
    command.assign(ctx.host.spawn(_Sender(ctx, command).run()))
    ctx.thread.enqueue(command)
    return command


def _create(api: ThreadApi, body: Json) -> Procedure[Any]:
    return (yield api.to("POST", "runs", json={key: body[key] for key in body if key != "on_disconnect"}))


def _create_with_stream(host: Host, api: ThreadApi, body: Json) -> Procedure[RunConnection]:
    """Unlike a join, this response cannot miss or repeat a frame."""
    response = RunConnection(host, api.to("POST", "runs", "stream", json=body))
    try:
        yield from response.opened()
    except BaseException:
        response.job.stop()
        raise
    return response


class _Sender:
    def __init__(self, ctx: Context, command: Command) -> None:
        self._ctx = ctx
        self._command = command
        self._request = command.request
        self._claim: Claim | None = None
        self._sent_input: object = None  # with the results for open tool calls
        self._has_lost_copy = False  # an earlier attempt was given up, and may yet arrive
        self._busy_delays = growing(*BUSY_POLL)
        self._searched_to: str | None = None  # the newest run when the idempotency key was first looked for
        self._conflict_after: str | None = ""  # the latest run when the server last said that the thread was busy

    def run(self) -> Procedure[None]:
        ctx = self._ctx
        command = self._command
        yield Wait(lambda: command.for_tools or ctx.thread.commands[:1] == [command])
        command.take_turn()
        backoff = Backoff(ctx.host.retry, f"command on thread {ctx.options.thread_id}")
        began = ctx.host.now()
        try:
            key = self._request.key
            if key is not None and not (isinstance(key, JudgedKey) and key.is_recent):
                yield from self._find_key()
            while not command.is_done:
                error = yield from self._attempt()
                if error and not (command.is_done or self._is_overtaken(error)):
                    yield sleep(ctx.host.retry_delay(backoff, error, began))
        except Exception as error:
            command.fail(error)

    @property
    def _needs_claim(self) -> bool:
        request = self._request
        return bool(request.answers or request.key is not None or self._ctx.traits.may_ignore_reject)

    @property
    def _is_guarded(self) -> bool:
        return self._claim is not None and self._claim.status == "held"

    def _attempt(self) -> Procedure[LangGraphError | None]:
        """Check the thread, and send once if it is free. Gives the error, if the command was sent with no effect."""
        ctx = self._ctx
        yield from await_turn(ctx, self._command)
        self._claim = ctx.claims.take("commands", self._command.questions) if self._needs_claim else None
        try:
            plan = yield from self._prepare()
            if isinstance(plan, Plan) and (self._claim or not self._needs_claim):
                return (yield from self._send(plan))
        finally:
            if self._claim:
                self._claim.release()
        if plan is None:
            yield sleep(next(self._busy_delays))
        elif not isinstance(plan, Plan):
            yield from self._take_up(plan)
        return None

    def _prepare(self) -> Procedure[Plan | Json | None]:
        """`check`, under the claim, and beside whatever else the request needs."""
        ctx = self._ctx
        claim = self._claim
        questions = self._command.questions
        if claim:
            yield Wait(lambda: claim.is_settled or questions.intersection(claim.rival_subjects))
            if not claim.is_settled:
                raise InterruptError("Another client is answering this interrupt, so this answer was not sent.")
            yield from claim.settled()
        connecting = ctx.subscription.prepare(ctx.thread.channels, ctx.thread.latest_id)
        plan, _ = yield from alongside(
            ctx.host,
            check(ctx, self._command, self._searched_to),
            connecting if ctx.subscription.is_wanted else None,
            ctx.traits.load_info() if self._needs_info() else None,
        )
        return plan

    def _needs_info(self) -> bool:
        ctx = self._ctx
        settings = self._command.overrides or self._request.settings
        context_may_be_lost = settings.context and settings.configurable
        may_be_shared = ctx.traits.keeps_run_options is None and not ctx.options.is_new_thread
        return bool(self._command.overrides or context_may_be_lost or may_be_shared or ctx.subscription.is_wanted)

    def _send(self, plan: Plan) -> Procedure[LangGraphError | None]:
        self._ctx.thread.note_sending(self._command)
        self._command.send(self._ctx.thread.channels)
        self._sent_input = plan.request.input
        try:
            yield from self._start_run(plan)
        except (CommandOutcomeUnknownError, InterruptError):
            raise
        except LangGraphError as error:
            if record := (yield from self._look_for_run(error)):
                yield from self._take_up(record)
                return None
            self._command.no_effect()
            return error
        return None

    def _start_run(self, plan: Plan) -> Procedure[None]:
        """Create the run. Its events come on the thread's connection if that is live, and else in the response."""
        ctx = self._ctx
        connection = ctx.subscription.live_connection
        response = None
        try:
            if connection:
                connection.demux.expect_run(ctx.options.limits.max_buffer_bytes)
                run_id = as_dict((yield from self._post(plan, _create))).get("run_id")
            else:
                response = yield from self._post(plan, partial(_create_with_stream, ctx.host))
                run_id = as_dict(run_in(response.headers or {})).get("run_id")
            if run_id is None or self._claim or self._command.attempts > 1:
                run_id = yield from self._confirm(run_id)
            if run_id:
                take_up(ctx, self._command, run_id, response, connection)
                response = connection = None
        finally:
            if response:
                response.job.stop()
            if connection:
                connection.demux.detach()

    def _post(self, plan: Plan, create: Callable[[ThreadApi, Json], Procedure[T]]) -> Procedure[T]:
        ctx = self._ctx
        modes = stream_modes(self._command.channels)
        if "tools" in modes and not ctx.traits.has_tool_events(ctx.host.now()):
            modes.remove("tools")
        paused = ctx.thread.current if plan.request.input is None else None
        body = plan.request.body(ctx.traits, on_protocol=ctx.subscription.is_wanted)
        body |= {"assistant_id": (paused and paused.assistant_id) or ctx.options.assistant_id, "stream_mode": modes}
        if plan.passes_delayed:
            body["multitask_strategy"] = "enqueue"
        if self._claim and not self._is_guarded and plan.lists_runs:
            body["after_seconds"] = RIVAL_DELAY  # time in which to find a rival, and to take the run back
        try:
            return (yield from create(ctx.api, body))
        except APIStatusError as error:
            if isinstance(error, UnprocessableEntityError) and "already running" in str(error):  # JavaScript's 409
                raise refusal(409, "The thread already has a run in progress.", error.request) from error
            is_about_modes = "tools" in modes and ctx.traits.learns_no_tool_events(error, ctx.host.now())
            if not is_about_modes or self._command.phase == "recalled":
                raise
        return (yield from self._post(plan, create))

    def _confirm(self, run_id: str | None) -> Procedure[str | None]:
        """Check that the run came first, and take it back if not. Gives its id, or `None` if another run stands.

        A claim keeps out only the clients that share it, and not a copy of this request that was thought lost.
        """
        ctx = self._ctx
        try:
            records = (yield from ctx.api.listing(self._reaches_back, leads=filter(None, [run_id]))).records
            first = self._request.find_in(records)
            own = find(run_id, records) if run_id else first
            if own is None or (run_id is None and ctx.thread.knows(own["run_id"])):
                if run_id:
                    return run_id
                raise CommandOutcomeUnknownError("The command was accepted, but the server lists no run for it.")
            if first and first is not own:
                yield from self._take_back(own["run_id"])
                yield from self._take_up(first)
                return None
            if self._request.answers and (yield from self._came_second(records[records.index(own) + 1 :])):
                yield from self._take_back(own["run_id"])
                raise InterruptError("Someone else's run reached the pause first, so this answer was not used.")
        except (APIError, ProtocolError) as error:
            if run_id and (self._is_guarded or not self._claim):
                return run_id
            raise CommandOutcomeUnknownError("The command was accepted, but its run could not be checked.") from error
        return str(own["run_id"])

    def _came_second(self, earlier: list[Json]) -> Procedure[bool]:
        api = self._ctx.api
        for rival in self._ctx.thread.news_in(in_turn(earlier)):
            record = yield from api.whole(rival)
            was_cancelled = rival.get("status") == "interrupted" and not record.get("output")
            if was_cancelled and not (yield from api.find_checkpoint((), run_id=rival["run_id"])):
                continue  # it had not got past the pause
            theirs = answers_of(record)
            if not theirs or self._request.answers.keys() & theirs:
                return True
        return False

    def _take_back(self, run_id: str) -> Procedure[None]:
        ctx = self._ctx
        ctx.thread.invalidate()
        try:
            with suppress(ProtocolError):  # only the status of its reply matters
                yield from ask_to_cancel(ctx.api, run_id, "interrupt" if ctx.traits.may_ignore_reject else "rollback")
        except APIError as error:
            raise CommandOutcomeUnknownError(
                f"Another run got in first, and this command's run {run_id} could not be cancelled. It may take effect."
            ) from error

    def _note_lost_copy(self) -> None:
        if not self._has_lost_copy:
            self._has_lost_copy = True
            self._ctx.host.spawn(self._take_back_copies())

    def _take_back_copies(self) -> Procedure[None]:
        """A request that was given up for lost may yet arrive. Nothing can stop that, but its run can be cancelled."""
        ctx = self._ctx
        sent = self._request
        command = self._command
        yield Wait(lambda: command.is_done)
        if isinstance(command.error, CommandOutcomeUnknownError):  # its caller knows that it may run
            return
        own_id = command.started[1] if command.started else None
        deadline = ctx.host.now() + COPY_WATCH
        for delay in growing(*COPY_POLL):
            yield sleep(delay)
            with suppress(LangGraphError):
                for record in (yield from ctx.api.runs(lambda _: True, once=True)):
                    if record["run_id"] != own_id and is_unfinished(record) and sent.is_sender_of(record):
                        given = input_of((yield from ctx.api.whole(record)))
                        if given == self._sent_input:  # not a run that inherited the token
                            logger.info("run %s comes from a late request, and is taken back", record["run_id"])
                            yield from self._take_back(record["run_id"])
            if ctx.host.now() > deadline:
                return

    def _look_for_run(self, error: LangGraphError) -> Procedure[Json | None]:
        """The run that the command started in spite of `error`, if it did."""
        ctx = self._ctx
        status = error.status_code if isinstance(error, APIStatusError) else None
        is_lost = isinstance(error, APIConnectionError | ProtocolError) and not never_sent(error)
        if not (is_lost or (status and (status >= 500 or status == 408))):
            return None
        wait = SLOW_ARRIVAL if isinstance(error, APITimeoutError) or status == 504 else LATE_ARRIVAL
        deadline = ctx.host.now() + (0 if status == 503 else wait)
        unknown = CommandOutcomeUnknownError(
            f"The command may or may not have started a run ({error}). "
            "With an idempotency_key it is safe to send again."
        )
        for delay in growing(*ARRIVAL_POLL):
            try:
                listing = yield from ctx.api.listing(self._reaches_back, leads=())
                require_metadata(news := [item for item in listing.records if not ctx.thread.knows(item["run_id"])])
            except LangGraphError as failure:
                if isinstance(failure, ProtocolError) and isinstance(error, ProtocolError):
                    raise error from None  # it is not a LangGraph server that answers
                raise unknown from failure
            if record := self._request.find_in(listing.records):
                if not self._request.is_sender_of(record):
                    self._note_lost_copy()
                return record
            if ctx.host.now() >= deadline:
                break
            yield sleep(delay)
        # Without the list a run that wrote no checkpoint cannot be ruled out, and a rollback leaves no trace.
        if listing.is_guessed or any(item.get("multitask_strategy") == "rollback" for item in news):
            raise unknown from error
        if status != 503:
            self._note_lost_copy()
        return None

    def _reaches_back(self, records: list[Json]) -> bool:
        return any(self._ctx.thread.knows(record["run_id"]) for record in records)

    def _is_overtaken(self, error: LangGraphError) -> bool:
        """Whether someone got in first, which calls for another check of the thread, and not for a plain retry."""
        may_be_own = self._command.attempts > 1  # an earlier copy may have arrived after all
        if not (isinstance(error, ConflictError) and (self._request.strategy == "enqueue" or may_be_own)):
            return False
        earlier = self._conflict_after
        self._conflict_after = self._ctx.thread.latest_id
        return self._conflict_after != earlier

    def _find_key(self) -> Procedure[None]:
        """Take up the run that the idempotency key was first used for, however long ago, if there is one."""
        records = yield from self._ctx.api.runs(lambda _: False, size=LONGEST_PAGE)
        require_metadata(records)
        self._searched_to = records[0]["run_id"] if records else ""
        if first := self._request.find_in(records):
            yield from self._take_up_duplicate(first["run_id"], records)

    def _take_up(self, record: Json) -> Procedure[None]:
        """A run with the command's token, of which no response has told."""
        ctx = self._ctx
        run_id = record["run_id"]
        if not self._request.is_sender_of(record):
            records = yield from ctx.api.runs(lambda records: find(run_id, records), size=LONGEST_PAGE)
            yield from self._take_up_duplicate(run_id, records)
        elif not self._request.answers or (yield from self._confirm(run_id)):
            take_up(ctx, self._command, run_id)

    def _take_up_duplicate(self, run_id: str, records: list[Json]) -> Procedure[None]:
        ctx = self._ctx
        yield from refresh(ctx)
        run = ctx.thread.current
        if not (run and any(server_run.id == run_id for server_run in run.server_runs)):
            chain = next((chain for chain in chains_in(records) if find(run_id, chain)), None)
            if chain is None:  # it was rolled back meanwhile, so the key is free again
                return
            run = yield from earlier_run(ctx, chain)
        self._command.start(run, run_id, is_duplicate=True)
