"""Cancelling. Readers are released at once, however the network is doing, unless the server refuses."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from langgraph_client._core.codec import as_dict
from langgraph_client._core.events import channels_for
from langgraph_client._core.outcome import Outcome
from langgraph_client._core.repairs import stopped_replies
from langgraph_client._core.rest.retry import growing
from langgraph_client._core.thread.api import ThreadApi
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Job, Procedure, Wait, alongside
from langgraph_client._core.thread.follow import take_up_record, widen
from langgraph_client._core.thread.records import is_unfinished
from langgraph_client._core.thread.refresh import look
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.server_run import ServerRun
from langgraph_client._core.timings import HEARTBEAT, QUIET, RECALL_POLL, WIND_DOWN
from langgraph_client.errors import (
    APIError,
    BadRequestError,
    CommandOutcomeUnknownError,
    ConflictError,
    NotFoundError,
    UnprocessableEntityError,
)


def cancel(ctx: Context, only: RunState | None = None, *, keep_partial: bool = False) -> Job[None]:
    """Stop `only`. Without it, drop the queued commands, and stop the current run or the one that is being started."""
    thread = ctx.thread
    run, commands = only or thread.current, [c for c in thread.commands if only is None or c.for_tools is only]
    if run and run.is_busy:
        run.stop()
    for command in commands:
        command.withdraw("The command was cancelled before it was sent.")
    candidates = commands if only else [*commands, *filter(None, [thread.last_command])]
    in_doubt = next((c for c in candidates if not c.is_done or isinstance(c.error, CommandOutcomeUnknownError)), None)
    job = ctx.host.spawn(_cancel(ctx, run, in_doubt, keep_partial))
    thread.cancels = [*(other for other in thread.cancels if not other.is_done), job]
    return job


def stop_run(ctx: Context, run: RunState, action: str = "interrupt", *, reads_on: bool = False) -> Procedure[None]:
    """`reads_on`: end it only once all that it had written has been read."""
    if run.is_busy:
        run.stop()
    request = _CancelRequest(ctx, run.latest, action)
    yield Wait(request.is_answered, None if reads_on else QUIET)
    if request.error:
        run.stop_failed()
        raise request.error
    # A run that had already finished keeps its ending, as long as its events keep coming.
    count, is_worth_reading = -1, request.is_answered() and (reads_on or not request.is_accepted)
    while run.is_busy and is_worth_reading and count < (count := len(run.projections.events)):
        yield Wait(lambda: not run.is_busy, HEARTBEAT if reads_on else QUIET)
    if run.is_busy:
        run.end(Outcome("cancelled"))
        ctx.thread.owes_a_look |= run.is_unresolved  # the server may yet refuse
    if run.status == "cancelled" and run is ctx.thread.current:
        yield from ctx.tools.stop()
    yield from request.finish()


class _CancelRequest:
    """Nothing is sent for a run that is known to be over."""

    def __init__(self, ctx: Context, server_run: ServerRun, action: str) -> None:
        self.is_accepted = False
        self._server_run, self._action, self._job = server_run, action, None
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


def ask_to_cancel(api: ThreadApi, run_id: str, action: str, on_accepted: Callable[[], None]) -> Procedure[None]:
    """Ends when the server's worker has stopped. `on_accepted` is not called if the run had finished."""
    call = api.to("POST", "runs", run_id, "cancel", params={"action": action, "wait": True}, on_accepted=on_accepted)
    try:
        yield from api.call(call)
    except (NotFoundError, ConflictError):
        # A filter in the server's auth refuses by not finding the run.
        if is_unfinished(as_dict((yield from api.record(run_id)))):
            raise


def _cancel(ctx: Context, run: RunState | None, in_doubt: Command | None, keep_partial: bool) -> Procedure[None]:
    try:
        target = (in_doubt and (yield from _run_of(ctx, in_doubt))) or run
    except Exception:
        if run:
            run.stop_failed()
        raise
    if target is None:
        return
    if keep_partial and ctx.thread.phase == "open":
        widen(ctx, target, channels_for(["messages"]))
    yield from stop_run(ctx, target, reads_on=keep_partial)
    if keep_partial and target.status == "cancelled" and target is ctx.thread.current:
        yield from _store_partial(ctx, target)


def _run_of(ctx: Context, command: Command) -> Procedure[RunState | None]:
    """What a command that is not known to have failed has started. If its reply is slow, that is looked up."""
    delays, request = growing(*RECALL_POLL), command.request
    while not (yield Wait(lambda: command.is_done, next(delays))):
        with suppress(APIError):
            if record := request.find_in((yield from ctx.api.runs(lambda _: True, once=True))):
                record = yield from ctx.api.whole(record)
                if not command.is_done:
                    take_up_record(ctx, command, record)
    if isinstance(command.error, CommandOutcomeUnknownError):
        yield from look(ctx)
        return ctx.thread.current
    return command.started[0] if command.started else None


def _store_partial(ctx: Context, run: RunState) -> Procedure[None]:
    root, key = run.projections.scopes.root, ctx.options.messages_key
    yield Wait(lambda: root.sealed)
    run.projections.promise(channels_for(["messages"]))
    if root.error:
        raise root.error  # what was read of the reply is not all that the server wrote
    state, _ = yield from alongside(ctx.host, ctx.api.state(), look(ctx))
    if not state or run is not ctx.thread.current:
        return
    if replies := stopped_replies(run.projections.messages.unstored_texts(), state.get("values"), key):
        update = {"values": {key: replies}}
        try:
            yield from ctx.api.call(ctx.api.to("POST", "state", json=update))
        except (BadRequestError, UnprocessableEntityError):  # the server cannot tell which node ran last
            yield from ctx.api.call(ctx.api.to("POST", "state", json=update | {"as_node": "__start__"}))
