"""Between runs, looking out for one that someone else starts."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from langgraph_client._core.rest.retry import growing
from langgraph_client._core.thread.connections import ThreadConnection
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Job, Procedure, Wait
from langgraph_client._core.thread.js_server import Doorbell
from langgraph_client._core.thread.refresh import look
from langgraph_client._core.thread.state import ThreadState
from langgraph_client._core.thread.subscription import says_no_thread
from langgraph_client._core.timings import IDLE_POLL
from langgraph_client.errors import LangGraphError

_Condition = Callable[[], bool]


def watch(ctx: Context) -> Procedure[None]:
    while True:
        yield Wait(ctx.thread.is_at_rest)
        yield from _watch_until_disturbed(ctx)


def _watch_until_disturbed(ctx: Context) -> Procedure[None]:
    thread, seen = ctx.thread, (ctx.thread.command_count, ctx.thread.current)
    doorbell, delays = Doorbell(ctx.host, ctx.api), growing(*IDLE_POLL)

    def is_disturbed() -> bool:
        return not thread.is_at_rest() or (thread.command_count, thread.current) != seen

    try:
        while not is_disturbed():
            yield from _await_reason_to_look(ctx, doorbell, next(delays), is_disturbed)
            if not is_disturbed():  # a new run in the server's list may be a command's own
                yield from _until(is_disturbed, ctx.host.spawn(_look(ctx)))
    except Exception as error:
        _note_failure(thread, error)
    doorbell.stop()


def _until(is_disturbed: _Condition, job: Job[None]) -> Procedure[None]:
    yield Wait(lambda: job.is_done or is_disturbed())
    job.stop()


def _look(ctx: Context) -> Procedure[None]:
    ctx.thread.owes_a_look = True  # a connection shows each new run only once
    try:
        yield from look(ctx)
        ctx.thread.failure = None
    except Exception as error:
        _note_failure(ctx.thread, error)


def _note_failure(thread: ThreadState, error: Exception) -> None:
    if not thread.commands:
        thread.failure = None if getattr(error, "retryable", False) and thread.current else error


def _await_reason_to_look(
    ctx: Context, doorbell: Doorbell, poll_delay: float, is_disturbed: _Condition
) -> Procedure[None]:
    subscription = ctx.subscription
    connection = subscription.connection
    if connection and not (connection.error or ctx.thread.owes_a_look):
        with suppress(LangGraphError):
            return (yield from _await_stranger(ctx.thread, connection, is_disturbed))
    if ctx.support.is_javascript and subscription.has_protocol:
        return (yield from doorbell.wait(poll_delay, is_disturbed))
    error = connection.error if connection else None
    is_passing = getattr(error, "retryable", False) or subscription.falls_back_on(error) or says_no_thread(error)
    if error and not (is_passing or ctx.thread.current or is_disturbed()):
        raise error
    # The next command reconnects. Until then, polling is cheaper than replaying the thread.
    yield Wait(is_disturbed, poll_delay)
    return None


def _await_stranger(thread: ThreadState, connection: ThreadConnection, is_disturbed: _Condition) -> Procedure[None]:
    demux = connection.demux

    def is_news() -> object:
        return demux.stranger and not demux.stranger.is_checked and not thread.knows(demux.stranger.id)

    yield from connection.wait(lambda: is_news() or is_disturbed())
    if demux.stranger and not is_disturbed():
        demux.stranger.is_checked = thread.owes_a_look = True
