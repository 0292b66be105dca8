"""Reads one server run into its projections, from whichever source can give all of it.

The thread's connection is used when it was live before the run began, or when its replay is safe: for the thread's
first run, or a finished one. Otherwise it can silently miss what a run emits while earlier runs are being replayed,
and the run's own stream is read instead. That is also the last resort: only it marks a run's start, each further
attempt and the end, so only there can expired events be told from missing ones.
"""

from __future__ import annotations

from contextlib import suppress

from langgraph_client._core.events import CHANNELS
from langgraph_client._core.rest.retry import growing, logger
from langgraph_client._core.thread.connections import RunConnection, ThreadConnection
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure
from langgraph_client._core.thread.endings import ask_outcome
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.server_run import ServerRun
from langgraph_client._core.thread.streams import OwnStreamReader
from langgraph_client._core.timings import END_POLL, HEARTBEAT, LEAST_EVENTS_KEPT, QUIET
from langgraph_client._core.wire.runs.silence import Silence
from langgraph_client.errors import APIError, LangGraphError, StreamGapError


def read(ctx: Context, run: RunState, server_run: ServerRun) -> Procedure[None]:
    """By its end, `server_run` has its outcome."""
    source, server_run.source = server_run.source, None
    silence, was_away = None, False
    if server_run.on_protocol and run is ctx.thread.current and server_run is run.latest:
        reader = _ThreadReader(ctx, run, server_run)
        if (yield from reader.read(source if isinstance(source, ThreadConnection) else None)):
            return
        logger.debug("run %s: the thread's connection cannot give all of it, so its own stream is read", server_run.id)
        silence, was_away = reader.silence, reader.was_away
    own = source if isinstance(source, RunConnection) else None
    yield from OwnStreamReader(ctx, run, server_run, silence, was_away).read(own)


class _ThreadReader:
    def __init__(self, ctx: Context, run: RunState, server_run: ServerRun) -> None:
        self.was_away = False
        self.silence: Silence | None = None
        self._host = ctx.host
        self._api, self._subscription, self._run = ctx.api, ctx.subscription, run
        self._server_run, self._intake = server_run, server_run.intake
        self._may_have_expired = server_run.outcome is not None

    def read(self, connection: ThreadConnection | None) -> Procedure[bool]:
        """Says whether the run was read to its end."""
        intake, subscription, events = self._intake, self._subscription, self._run.projections.events
        while connection := connection or (yield from self._open()):
            taken = len(events)
            try:
                if not connection.demux.can_show(intake.id):
                    return False
                connection.demux.attach(intake)
                if (yield from self._follow(connection)):
                    return True
                self._keep_silence_of(connection)
                can_widen = self._lacks_channels and self._can_replay and not intake.is_adrift
                if not can_widen or (yield from subscription.open()) is connection:
                    self._leave(connection)
                    return False
            except StreamGapError:
                subscription.discard(connection)
                return False
            except LangGraphError as error:
                if error is not connection.error:
                    raise
                has_news = len(events) > taken
                connection.made_progress |= has_news
                self.was_away = True
                self._keep_silence_of(connection)
                yield from subscription.recover(connection)
                if (intake.is_shown or connection.demux.stranger) and not has_news:
                    return False  # connections may be too short for a replay, and the run's own stream can resume
            finally:
                connection.demux.detach(intake)
            connection = None
        return False

    def _open(self) -> Procedure[ThreadConnection | None]:
        connection = (yield from self._subscription.open()) if self._can_replay else None
        if connection and not self._can_replay:  # that took too long
            self._subscription.discard(connection)
            return None
        return connection

    @property
    def _can_replay(self) -> bool:
        if self.silence and self.silence.age > LEAST_EVENTS_KEPT:
            return False  # the replay may be empty, which looks like a connection to a quiet run
        return self._server_run.is_first or self._server_run.outcome is not None

    @property
    def _lacks_channels(self) -> bool:
        channels = self._intake.channels
        needs_states = "values" not in channels and self._run.projections.messages.is_unsure
        return needs_states or not self._run.channels <= channels

    @property
    def _is_of_no_use(self) -> bool:
        return self._intake.is_adrift or self._lacks_channels

    def _keep_silence_of(self, connection: ThreadConnection) -> None:
        if self._intake.is_joined:
            self.silence = connection.silence
            self.silence.lose(self._host.now())

    def _leave(self, connection: ThreadConnection) -> None:
        """A connection that fell silent is not sound. One that never showed a run with no events to show may be."""
        outcome = self._server_run.outcome
        if self._intake.is_adrift and outcome:
            return
        if self._intake.is_shown or not (self._may_have_expired or outcome is None or outcome.status == "cancelled"):
            self._subscription.discard(connection)

    def _follow(self, connection: ThreadConnection) -> Procedure[bool]:
        server_run, intake = self._server_run, self._intake

        def may_be_over() -> object:  # asked after each token
            is_of_no_use = intake.is_adrift or (intake.channels is not CHANNELS and self._lacks_channels)
            return intake.hint or intake.is_passed or server_run.outcome or is_of_no_use

        # Some endings send no event: a rollback, or a cancel before the run was picked up.
        patience = growing(QUIET, HEARTBEAT)
        while not (yield from connection.wait(may_be_over, quiet=next(patience))):
            with suppress(APIError):  # that says nothing about the connection, which may be healthy
                yield from ask_outcome(self._api, server_run, was_away=self.was_away, once=True)
        # `interrupted` can come long before the end. The last state comes just before it.
        delays = growing(*END_POLL)
        while not (self._is_of_no_use or (yield from ask_outcome(self._api, server_run, was_away=self.was_away))):
            if (yield from self._wait_for_state(connection, next(delays))):
                delays = growing(*END_POLL)
        outcome = server_run.outcome
        if outcome is None or self._is_of_no_use:
            return False
        if not outcome.is_erased:
            yield from connection.wait(lambda: intake.is_adrift or intake.has_ended_on_thread(outcome), quiet=QUIET)
        return outcome.is_erased or (intake.is_joined and intake.has_ended_on_thread(outcome))

    def _wait_for_state(self, connection: ThreadConnection, timeout: float) -> Procedure[bool]:
        states = self._run.projections.scopes.root.states
        count = len(states)
        return connection.wait(lambda: len(states) > count, timeout=timeout)
