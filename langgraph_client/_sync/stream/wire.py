# Generated from langgraph_client/_async/stream/wire.py by scripts/generate-sync. Do not edit.
"""A thread stream's use of the thread protocol: its transport, and one connection at a time."""

from __future__ import annotations

from contextlib import suppress
from time import monotonic

from langgraph_client._core.rest.requests import describe
from langgraph_client._core.rest.responses import route_is_missing
from langgraph_client._core.rest.retry import Backoff
from langgraph_client._core.thread.stream_options import TransportContext
from langgraph_client._core.thread.thread_state import ThreadState
from langgraph_client._core.wire.demux import Demux
from langgraph_client._sync.native.concurrency import Monitor, sleep
from langgraph_client._sync.stream.connection import Connection
from langgraph_client._sync.stream.tasks import Tasks
from langgraph_client._sync.stream.thread_api import RECENT, ThreadApi
from langgraph_client._sync.transports.base import Transport
from langgraph_client._sync.transports.sse import SseTransport
from langgraph_client.errors import (
    APIStatusError,
    CommandError,
    InvalidInputError,
    LangGraphError,
    LimitExceededError,
    ProtocolError,
)

REPLAY_WAIT = 0.25  # how long a command waits for a new connection's replay
HANDOVER = 0.05  # a server subscribes a moment after it answers


class Wire:
    def __init__(self, api: ThreadApi, thread: ThreadState, monitor: Monitor, tasks: Tasks) -> None:
        self.connection: Connection | None = None
        self._api, self._thread, self._monitor, self._tasks = api, thread, monitor, tasks
        self._is_auto = api.options.transport == "auto"
        self._transport = _make_transport(api)
        self._request = api.request("POST", "stream", "events")
        self._backoff = Backoff(api.http.retry, describe(self._request))
        self._replay_is_unreadable = False

    @property
    def transport(self) -> Transport | None:
        """What to send commands with. `None` means the run routes."""
        return None if self._is_auto and not self._api.http.has_thread_protocol else self._transport

    @property
    def live_connection(self) -> Connection | None:
        connection = self.connection
        return connection if connection and connection.is_live else None

    def falls_back_on(self, error: LangGraphError) -> bool:
        """Whether `error` shows that the server lacks the thread protocol, and `"auto"` is to do without."""
        is_missing = route_is_missing(error) or (isinstance(error, CommandError) and error.code == "unsupported")
        if self._is_auto and is_missing:
            self._api.http.has_thread_protocol = False
        return self._is_auto and is_missing

    def connect(self) -> Connection | None:
        """The current connection, begun now if there is none. `None` if runs are better read from their own streams."""
        with self._monitor:
            # Each new connection replays the whole thread.
            is_too_long = self._is_auto and self._thread.run_count >= RECENT
            transport = None if is_too_long or self._replay_is_unreadable else self.transport
            if transport and not (self.connection and self._thread.channels <= self.connection.demux.channels):
                demux = Demux(self._thread.channels, self._thread.latest_id, self._api.options.limits)
                idle_timeout = self._api.options.idle_timeout
                self.connection = Connection(transport, demux, self._monitor, self._tasks, self._request, idle_timeout)
            return self.connection

    def open(self) -> Connection | None:
        """A working connection, with every channel that readers have asked for."""
        narrower, began = self.connection, monotonic()
        try:
            while connection := self.connect():
                with suppress(LangGraphError):
                    connection.wait(lambda: connection.is_open)
                if not connection.error:
                    if narrower and narrower is not connection and not narrower.error:
                        sleep(HANDOVER)  # what is not replayed must come on one or the other
                    return connection
                self.recover(connection, began)
            return None
        finally:
            if narrower and narrower is not self.connection:
                narrower.drop(ConnectionError("it was replaced"))

    def open_for_new_run(self) -> Connection | None:
        """A connection that will show all of a run that starts now, if one can be had soon."""
        if (connection := self.open()) and not connection.is_live:
            try:
                connection.wait(lambda: connection.demux.is_live, timeout=REPLAY_WAIT)
            except LangGraphError:
                self.discard(connection)
        return self.live_connection

    def recover(self, broken: Connection, began: float = 0.0) -> None:
        """Wait until a failed connection may be replaced. Raises its error if it may not."""
        error = broken.error
        with self._monitor:
            if error is None or broken is not self.connection:
                return
            if broken.retry_at is None:
                self.connection = None
                if self.falls_back_on(error):
                    return
                if broken.is_open and isinstance(error, ProtocolError | LimitExceededError):
                    self._replay_is_unreadable = True
                    if broken.demux.stranger:  # it was in a run that nobody is reading
                        return
                delay = self._api.http.retry_delay(self._backoff, error, began, progressed=broken.made_progress)
                self.connection, broken.retry_at = broken, monotonic() + delay
        sleep(max(0.0, broken.retry_at - monotonic()))
        self.discard(broken)

    def discard(self, connection: Connection) -> None:
        """Give a connection up, for another or for a run's own stream."""
        with self._monitor:
            connection.drop(ConnectionError("it was replaced"))
            if connection is self.connection:
                self.connection = None
                self._thread.stats.reconnects += 1

    def start_afresh(self) -> None:
        """A new turn inherits no trouble from an earlier one, unless the server has asked for a wait."""
        self._backoff.reset()
        old = self.connection
        if not (old and self._thread.current) or (isinstance(old.error, APIStatusError) and old.error.retry_after):
            return
        if old.error or (self._thread.stats.reconnects and not old.is_open):
            old.drop(ConnectionError("it was replaced"))
            self.connection = None

    def close(self) -> None:
        self.connection = None
        if self._transport:
            self._transport.close()


def _make_transport(api: ThreadApi) -> Transport | None:
    choice = api.options.transport
    if choice == "runs":
        return None
    if choice == "websocket":
        from langgraph_client._sync.transports.websocket import WebSocketTransport

        return WebSocketTransport(api)
    if isinstance(choice, str):
        return SseTransport(api)
    request = api.request("GET")
    headers = {name: value for name, value in request.headers.items() if name != "host"}
    custom: Transport = choice(TransportContext(str(request.url), headers, api.http.auth, api.options.limits))
    if not all(hasattr(custom, method) for method in ("send", "listen")):
        raise InvalidInputError(f"The transport's factory gave a {type(custom).__name__}, which is no transport.")
    return custom
