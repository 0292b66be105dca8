"""One connection to a thread's events. Its pump folds each event as it comes, and never waits for a reader."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from time import monotonic

import httpx

from langgraph_client._async.native.concurrency import Monitor, on_cancel
from langgraph_client._async.stream.tasks import Tasks
from langgraph_client._async.transports.base import AsyncTransport
from langgraph_client._core.options import HEARTBEAT
from langgraph_client._core.rest.responses import connection_error
from langgraph_client._core.wire.demux import Demux
from langgraph_client.errors import LangGraphError

QUIET = 1.0  # seconds with no event, after which none is taken to be on its way


class Connection:
    def __init__(
        self,
        transport: AsyncTransport,
        demux: Demux,
        monitor: Monitor,
        tasks: Tasks,
        request: httpx.Request,
        idle_timeout: float | None,
    ) -> None:
        self.demux = demux
        self.is_open = False
        self.made_progress = False
        self.retry_at: float | None = None
        self.heard_at = self._event_at = monotonic()
        self._monitor, self._request, self._idle_timeout = monitor, request, idle_timeout or math.inf

        async def pump() -> None:
            await transport.listen(sorted(demux.channels), self)
            raise connection_error(ConnectionError("the server ended the stream"), request)

        self._pump = tasks.start(pump)

    @property
    def error(self) -> LangGraphError | None:
        return self._pump.error

    @property
    def is_live(self) -> bool:
        """Whether a run that starts now will be sent whole. The server misses what happens during its replay."""
        return self.is_open and not self.error and (self.demux.is_live or monotonic() - self._event_at > QUIET)

    def deliver(self, events: Sequence[bytes | str]) -> None:
        with self._monitor:
            self.heard_at = now = monotonic()
            if not self.is_open:
                self.is_open, self._event_at = True, now
            elif now - self._event_at > QUIET:
                self.demux.is_live = True
                self.made_progress |= now - self._event_at > HEARTBEAT / 2  # a healthy connection to a quiet run
            if events:
                self._event_at = now
                self.demux.feed(events)

    def on_abort(self, unblock: Callable[[], object]) -> AbstractContextManager[None]:
        return on_cancel(unblock)

    def drop(self, cause: Exception) -> None:
        self._pump.stop(connection_error(cause, self._request))

    async def wait(
        self, condition: Callable[[], object], *, quiet: float = math.inf, timeout: float = math.inf
    ) -> bool:
        """Wait for `condition`, for `quiet` seconds with no event, or for `timeout`. Raises if the connection fails."""
        began = monotonic()
        while not condition():
            if self.error:
                raise self.error
            now, silent_at = monotonic(), self.heard_at + self._idle_timeout
            give_up_at = min(began + timeout, max(began, self._event_at) + quiet)
            if now >= silent_at:
                self.drop(TimeoutError(f"nothing came for idle_timeout={self._idle_timeout} s"))
            elif now >= give_up_at:
                return False
            else:
                await self._monitor.wait(
                    lambda: condition() or self._pump.is_done, min(silent_at, give_up_at, now + 3600) - now
                )
        return True
