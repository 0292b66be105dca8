"""Reads one server run into its projections, from whichever source can give all of it.

The thread's connection is used when it was live before the run began, or when its replay is safe: for the thread's
first run, or a finished one. Otherwise it can silently miss what a run emits while earlier runs are being replayed,
and the run's own stream is read instead. That is also the last resort, since it has a definite end.
"""

from __future__ import annotations

from langgraph_client._async.http import EventStream
from langgraph_client._async.native.concurrency import Monitor
from langgraph_client._async.stream.connection import QUIET, Connection
from langgraph_client._async.stream.own_stream import OwnStreamReader
from langgraph_client._async.stream.thread_api import ThreadApi
from langgraph_client._async.stream.wire import Wire
from langgraph_client._core.options import HEARTBEAT
from langgraph_client._core.rest.retry import growing
from langgraph_client._core.thread.run_state import RunState
from langgraph_client._core.wire.leg import Leg
from langgraph_client.errors import APIError, LangGraphError, StreamGapError

Source = Connection | EventStream | None
"""What is known to carry a run from its start."""


class LegReader:
    def __init__(self, api: ThreadApi, wire: Wire, monitor: Monitor, run: RunState, leg: Leg) -> None:
        self._api, self._wire, self._monitor, self._run, self._leg = api, wire, monitor, run, leg
        self._was_away = False
        self._may_have_expired = leg.outcome is not None

    async def read(self, source: Source, *, is_latest: bool) -> None:
        connection = source if isinstance(source, Connection) else None
        if self._leg.on_protocol and is_latest and await self._read_on_thread(connection):
            return
        stream = source if isinstance(source, EventStream) else None
        await OwnStreamReader(self._api, self._monitor, self._run, self._leg, stream, self._was_away).read()

    async def _read_on_thread(self, connection: Connection | None) -> bool:
        """Says whether the run was read to its end."""
        leg = self._leg
        while connection := connection or (await self._wire.open() if self._can_replay else None):
            taken = len(leg.projections.events)
            try:
                with self._monitor:
                    if not connection.demux.can_show(leg.id):
                        return False
                    connection.demux.attach(leg)
                if await self._follow(connection):
                    return True
                if not (self._lacks_channels and self._can_replay) or await self._wire.open() is connection:
                    self._leave(connection)
                    return False
            except StreamGapError:
                self._wire.discard(connection)
                return False
            except LangGraphError as error:
                if error is not connection.error:
                    raise
                has_news = len(leg.projections.events) > taken
                connection.made_progress |= has_news
                self._was_away = True
                await self._wire.recover(connection)
                if (leg.is_shown or connection.demux.stranger) and not has_news:
                    return False  # connections may be too short for a replay, and the run's own stream can resume
            finally:
                with self._monitor:
                    connection.demux.detach(leg)
            connection = None
        return False

    @property
    def _can_replay(self) -> bool:
        return self._leg.is_first or self._leg.outcome is not None

    @property
    def _lacks_channels(self) -> bool:
        return not self._run.channels <= self._leg.channels

    def _leave(self, connection: Connection) -> None:
        """A connection that fell silent is not sound. One that never showed a run with no events to show may be."""
        outcome = self._leg.outcome
        if self._leg.is_shown or not (self._may_have_expired or outcome is None or outcome.status == "cancelled"):
            self._wire.discard(connection)

    async def _follow(self, connection: Connection) -> bool:
        leg = self._leg
        # Some endings send no event: a rollback, or a cancel before the run was picked up.
        patience = growing(QUIET, HEARTBEAT)
        while not (leg.outcome or leg.hint or leg.is_passed or self._lacks_channels):
            if not await connection.wait(
                lambda: leg.hint or leg.is_passed or self._lacks_channels, quiet=next(patience)
            ):
                await self._ask_in_passing()
        # `interrupted` can come long before the end. The last state comes just before it.
        delays = growing(0.01, 1)
        while not (self._lacks_channels or leg.outcome or await self._ask()):
            if await self._wait_for_state(connection, next(delays)):
                delays = growing(0.01, 1)
        if self._lacks_channels:
            return False
        is_erased = bool(leg.outcome and leg.outcome.is_erased)
        return is_erased or await connection.wait(leg.has_ended_on_thread, quiet=QUIET)

    async def _wait_for_state(self, connection: Connection, timeout: float) -> bool:
        states = self._leg.projections.scopes.root.states
        count = len(states)
        return await connection.wait(lambda: len(states) > count, timeout=timeout)

    async def _ask(self, *, once: bool = False) -> bool:
        outcome = await self._api.outcome(self._leg, was_away=self._was_away, once=once)
        with self._monitor:
            self._leg.outcome = outcome
        return outcome is not None

    async def _ask_in_passing(self) -> None:
        """A failure here says nothing about the connection, which may be healthy."""
        try:
            await self._ask(once=True)
        except APIError:
            return
