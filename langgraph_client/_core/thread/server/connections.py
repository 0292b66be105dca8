"""The two kinds of connection that carry events. Each folds them as they come, and never waits for a reader."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from langgraph_client._core.rest.responses import connection_error, route_is_missing
from langgraph_client._core.thread.effects import Call, Host, Listen, Procedure, Stream, Wait
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._core.thread.server.api import ThreadApi
from langgraph_client._core.thread.server.traits import ServerTraits
from langgraph_client._core.timings import CONNECT_WAIT, QUIET, REPLAY_WAIT
from langgraph_client._core.wire.protocol.demux import Demux
from langgraph_client._core.wire.silence import Silence
from langgraph_client._core.wire.sse import Frame
from langgraph_client.errors import (
    APIConnectionError,
    ConflictError,
    LangGraphError,
    NotFoundError,
    PermissionDeniedError,
)


class RunConnection:
    """A connection to one run's own stream. Its frames wait in `backlog` until a reader is attached.

    Attributes:
        reads: How often bytes have come, even if only a heartbeat or part of a frame.
    """

    def __init__(self, host: Host, call: Call) -> None:
        self.headers: Mapping[str, str] | None = None
        self.backlog: list[Frame] = []
        self.reads = 0
        self.ended_at = math.inf
        self._take: Callable[[list[Frame]], None] = self.backlog.extend
        self.job = host.spawn(self._stream(call, host.now))

    def opened(self) -> Procedure[Mapping[str, str]]:
        """The response's headers."""
        yield Wait(lambda: self.headers is not None or self.job.is_done)
        if self.headers is None:
            raise self.job.error or AssertionError("The stream ended before it was opened.")
        return self.headers

    def attach(self, take: Callable[[list[Frame]], None]) -> None:
        backlog = self.backlog
        self.backlog = []
        self._take = take
        if backlog:
            take(backlog)

    def _stream(self, call: Call, clock: Callable[[], float]) -> Procedure[None]:
        try:
            yield Stream(call, self._on_open, self._deliver)
        finally:
            self.ended_at = clock()

    def _on_open(self, headers: Mapping[str, str]) -> None:
        self.headers = headers

    def _deliver(self, frames: list[Frame]) -> None:
        self.reads += 1
        self._take(frames)


class ThreadConnection:
    """A connection to a thread's events, through the transport. `call` names it in errors."""

    def __init__(self, host: Host, demux: Demux, call: Call, idle_timeout: float | None) -> None:
        self.demux = demux
        self.is_open = False
        self.silence = Silence(host.now)
        self._host = host
        self._call = call
        self._heard_at = self._event_at = host.now()
        self._job = host.spawn(self._listen())
        if idle_timeout:
            host.spawn(self._time_out(idle_timeout))

    @property
    def error(self) -> Exception | None:
        return self._job.error

    @property
    def is_live(self) -> bool:
        """Whether a run that starts now will be sent whole. The server misses what happens during its replay."""
        return self.is_open and not self.error and (self.demux.is_live or self._host.now() - self._event_at > QUIET)

    def drop(self, cause: Exception | None = None) -> None:
        if not self.error:
            self._job.stop(self._failure(cause or ConnectionError("it was replaced")))

    def _listen(self) -> Procedure[None]:
        try:
            yield Listen(sorted(self.demux.channels), self._deliver)
        finally:
            self.silence.lose(self._host.now())
        raise self._failure(ConnectionError("the server ended the stream"))

    def _time_out(self, idle_timeout: float) -> Procedure[None]:
        while (left := self._heard_at + idle_timeout - self._host.now()) > 0 and not self.error:
            yield Wait(lambda: self.error, min(left, 3600))
        self.drop(TimeoutError(f"nothing came for idle_timeout={idle_timeout} s"))

    def _deliver(self, events: Sequence[bytes | str]) -> None:
        self._heard_at = now = self._host.now()
        if not self.is_open:
            self.is_open = True
            self._event_at = now
        elif now - self._event_at > QUIET:
            self.demux.end_replay()
        if events:
            self._event_at = now
            self.silence.begin(now)
            self.demux.feed(events)
        else:
            self.silence.hear(now)

    def _failure(self, cause: Exception) -> LangGraphError:
        return connection_error(cause, self._host.request(self._call))


class Subscription:
    """A stream's one connection to its thread, if its transport is not run streams.

    A connection that breaks is not retried: the run's own stream takes over, and the next command connects again.
    """

    def __init__(self, host: Host, api: ThreadApi, options: StreamOptions, traits: ServerTraits) -> None:
        self.connection: ThreadConnection | None = None
        self._host = host
        self._api = api
        self._options = options
        self._traits = traits

    @property
    def is_wanted(self) -> bool:
        return self._options.uses_protocol and self._traits.has_protocol_runs is not False

    @property
    def live_connection(self) -> ThreadConnection | None:
        """The connection, if it will carry all of a run that starts now."""
        connection = self.connection
        if connection and not self.is_wanted:  # the server has just turned out to have no such runs
            connection.drop()
        return connection if connection and connection.is_live else None

    def connect(self, channels: frozenset[str], latest_run: str | None) -> ThreadConnection | None:
        """The connection, begun anew if it has failed or lacks a channel."""
        old = self.connection
        if old and (old.error or not channels <= old.demux.channels or not self.is_wanted):
            old.drop()
            self.connection = None
        if self.is_wanted and self.connection is None:
            call = self._api.to("POST", "stream", "events")
            self.connection = ThreadConnection(
                self._host, Demux(channels, latest_run), call, self._options.idle_timeout
            )
        return self.connection

    def prepare(self, channels: frozenset[str], latest_run: str | None) -> Procedure[None]:
        """Have the connection ready for a run that starts now, if that can be done soon."""
        try:
            yield from self._open(channels, latest_run)
        except NotFoundError as error:
            if route_is_missing(error):
                yield from self._traits.load_info()
                if self.is_wanted:
                    raise
                return
            # Under auth, a server refuses a subscription to a thread that does not exist yet.
            with suppress(ConflictError, NotFoundError, PermissionDeniedError):
                yield from self._api.create_thread()
                yield from self._open(channels, latest_run)

    def _open(self, channels: frozenset[str], latest_run: str | None) -> Procedure[None]:
        earlier = self.connection and self.connection.error
        if isinstance(earlier, APIConnectionError) and not earlier.retryable:  # as by a proxy that refuses WebSockets
            self.connection = None
            raise earlier
        if connection := self.connect(channels, latest_run):
            yield Wait(lambda: connection.is_open or connection.error, CONNECT_WAIT)
            yield Wait(lambda: connection.is_live or connection.error, REPLAY_WAIT)
            error = connection.error
            is_refused = not connection.is_open or isinstance(error, NotFoundError)
            if error and is_refused and not getattr(error, "retryable", False):
                raise error
