"""Cancelling. Readers are released at once, however the network is doing, unless the server refuses."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from langgraph_client._core.codec import as_dict
from langgraph_client._core.outcome import Outcome
from langgraph_client._core.repairs import stopped_replies
from langgraph_client._core.rest.retry import growing
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Job, Procedure, Wait, alongside
from langgraph_client._core.thread.follow import end_run, take_up
from langgraph_client._core.thread.refresh import refresh
from langgraph_client._core.thread.run import RunState, ServerRun, Stats
from langgraph_client._core.thread.server.api import ThreadApi
from langgraph_client._core.thread.server.records import is_unfinished
from langgraph_client._core.thread.streams import read
from langgraph_client._core.timings import HEARTBEAT, QUIET, RECALL_POLL, WIND_DOWN
from langgraph_client.errors import (
    APIError,
    BadRequestError,
    CommandOutcomeUnknownError,
    ConflictError,
    NotFoundError,
    UnprocessableEntityError,
)


def cancel(ctx: Context, only: RunState | None = None, *, keep_partial: bool = False) -> Job[bool]:
    """Stop `only`. Without it, drop the queued commands, and stop the current run or the one that is being started.

    The job's result says whether text was stored.
    """
    thread = ctx.thread
    run = only or thread.current
    commands = [command for command in thread.commands if only is None or command.for_tools is only]
    if run and run.is_busy:
        run.stop()
    for command in commands:
        command.withdraw("The command was cancelled before it was sent.")
    candidates = commands if only else [*commands, *filter(None, [thread.last_command])]
    in_doubt = next((command for command in candidates if command.is_in_doubt), None)
    job = ctx.host.spawn(_cancel(ctx, run, in_doubt, keep_partial))
    thread.note_cancel(job)
    return job


def stop_run(ctx: Context, run: RunState, action: str = "interrupt", *, reads_on: bool = False) -> Procedure[None]:
    """`reads_on`: end it only once all that it had written has been read, or its worker has failed to stop."""
    if run.is_busy:
        run.stop()
    request = _CancelRequest(ctx, run.latest, action)
    yield Wait(request.is_answered, None if reads_on else QUIET)
    if request.error:
        run.stop_failed()
        raise request.error
    if reads_on and request.is_accepted:
        yield Wait(lambda: not run.is_busy, HEARTBEAT)
    elif request.is_answered() and not request.is_accepted:
        # The run had already finished. It keeps its ending, as long as its events keep coming.
        count = -1
        while run.is_busy and count < (count := len(run.projections.events)):
            yield Wait(lambda: not run.is_busy, HEARTBEAT if reads_on else QUIET)
    if run.is_busy:
        end_run(ctx, run, Outcome("cancelled"))
    if run.status == "cancelled" and run is ctx.thread.current:
        yield from ctx.tools.stop()
    yield from request.finish()


class _CancelRequest:
    """The request that cancels one server run. It is not sent for a run that is known to be over."""

    def __init__(self, ctx: Context, server_run: ServerRun, action: str) -> None:
        self.is_accepted = False
        self._server_run = server_run
        self._action = action
        self._job = None
        if server_run.outcome is None:
            self._job = ctx.host.spawn(ask_to_cancel(ctx.api, server_run.id, action, self._on_accepted))

    @property
    def error(self) -> Exception | None:
        return None if self._job is None or self.is_accepted else self._job.error

    def is_answered(self) -> bool:
        return self._job is None or self._job.is_done or self.is_accepted

    def finish(self) -> Procedure[None]:
        if job := self._job:
            yield Wait(self.is_answered)
            if self.error:
                raise self.error
            yield Wait(lambda: job.is_done, WIND_DOWN)
            job.stop()

    def _on_accepted(self) -> None:
        self.is_accepted = True
        self._server_run.learn(Outcome("cancelled", is_erased=self._action == "rollback"))


def ask_to_cancel(
    api: ThreadApi, run_id: str, action: str, on_accepted: Callable[[], None] | None = None
) -> Procedure[None]:
    """Ends when the server's worker has stopped. `on_accepted` is not called if the run had finished."""
    call = api.to("POST", "runs", run_id, "cancel", params={"action": action, "wait": 1}, on_accepted=on_accepted)
    try:
        yield from api.call(call)
    except (NotFoundError, ConflictError):
        # A filter in the server's auth refuses by not finding the run.
        if is_unfinished(as_dict((yield from api.record(run_id)))):
            raise


def _cancel(ctx: Context, run: RunState | None, in_doubt: Command | None, keep_partial: bool) -> Procedure[bool]:
    try:
        target = (in_doubt and (yield from _run_of(ctx, in_doubt))) or run
    except Exception:
        if run:
            run.stop_failed()
        raise
    if target is None:
        return False
    was_busy = target.is_busy
    yield from stop_run(ctx, target, reads_on=keep_partial)
    has_stopped = target.latest.phase == "read" or not was_busy  # a worker that goes on will store the reply itself
    if keep_partial and has_stopped and target.status == "cancelled" and target is ctx.thread.current:
        return (yield from _store_partial(ctx, target))
    return False


def _run_of(ctx: Context, command: Command) -> Procedure[RunState | None]:
    """The run that a command in flight has started, if any. If the command's reply is slow, the run is looked up."""
    delays = growing(*RECALL_POLL)
    while not (yield Wait(lambda: command.is_done, next(delays))):
        with suppress(APIError):
            records = yield from ctx.api.runs(lambda _: True, once=True)
            record = command.request.find_in(records)
            if record and command.request.is_sender_of(record) and not command.is_done:
                take_up(ctx, command, record["run_id"])
    if isinstance(command.error, CommandOutcomeUnknownError):
        yield from refresh(ctx)
        return ctx.thread.current
    return command.started[0] if command.started else None


def _store_partial(ctx: Context, run: RunState) -> Procedure[bool]:
    key = ctx.options.messages_key
    texts, (state, _) = yield from alongside(ctx.host, _whole_texts(ctx, run), ctx.api.state(), refresh(ctx))
    replies = stopped_replies(texts, as_dict(state).get("values"), key) if state else []
    if not replies or run is not ctx.thread.current:
        return False
    update = {"values": {key: replies}}
    try:
        yield from ctx.api.call(ctx.api.to("POST", "state", json=update))
    except (BadRequestError, UnprocessableEntityError):  # the server cannot tell which node ran last
        yield from ctx.api.call(ctx.api.to("POST", "state", json=update | {"as_node": "__start__"}))
    return True


def _whole_texts(ctx: Context, run: RunState) -> Procedure[dict[str, str]]:
    """By message id, the text of the replies that a stop cut short, where it is known to have no hole.

    A server can lose tokens where a replay meets the live stream. A replay of a run that is over has no such place, so
    the run is read once more. If its start has expired, only text that came on one unbroken connection will do.
    """
    replay = ctx.thread.describe([{"run_id": run.latest.id}], Outcome("cancelled"), None, Stats())
    job = ctx.host.spawn(read(ctx, replay, replay.latest))
    yield Wait(lambda: job.is_done or replay.projections.gap, None if run.latest.phase == "read" else HEARTBEAT)
    job.stop()
    if not job.error and replay.latest.intake.has_begun and not replay.projections.gap:
        replay.projections.seal("interrupted", None)
        return replay.projections.messages.unstored_texts()
    is_unbroken = run.latest.is_own and run.latest.phase == "read" and not run.projections.ledger.was_resumed
    return run.projections.messages.unstored_texts() if is_unbroken else {}
