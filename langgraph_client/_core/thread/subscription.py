"""A stream's subscription to its thread's events: one connection at a time, replaced as often as it takes."""

from __future__ import annotations

from contextlib import suppress

from langgraph_client._core.rest.responses import route_is_missing
from langgraph_client._core.rest.retry import Backoff, logger
from langgraph_client._core.thread.api import ThreadApi
from langgraph_client._core.thread.connections import ThreadConnection
from langgraph_client._core.thread.effects import Host, Procedure, Wait, sleep
from langgraph_client._core.thread.js_server import ask_language, is_js_reply
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._core.thread.server_traits import ProtocolSupport, says_no_protocol
from langgraph_client._core.thread.state import ThreadState
from langgraph_client._core.timings import HANDOVER, LANGUAGE_WAIT, PROTOCOL_MEMORY, REPLAY_WAIT
from langgraph_client._core.wire.protocol.demux import Demux
from langgraph_client.errors import (
    APIStatusError,
    ConflictError,
    LangGraphError,
    LimitExceededError,
    NotFoundError,
    PermissionDeniedError,
    ProtocolError,
)

LONG_THREAD = 10  # runs. Each new connection replays them all, so from here on "auto" reads each from its own stream.


def says_no_thread(error: Exception | None) -> bool:
    """Under auth, a server refuses a subscription to a thread that does not exist yet."""
    return isinstance(error, NotFoundError) and not route_is_missing(error)


class Subscription:
    def __init__(
        self, host: Host, api: ThreadApi, thread: ThreadState, options: StreamOptions, support: ProtocolSupport
    ) -> None:
        self.connection: ThreadConnection | None = None
        self._host, self._api, self._thread, self._options, self._support = host, api, thread, options, support
        self._is_auto = options.transport == "auto"
        self._call = api.to("POST", "stream", "events")
        self._backoff = Backoff(host.retry, f"POST {self._call.path}")
        self._unreadable_until = 0.0  # a new connection would replay what broke the last

    @property
    def has_protocol(self) -> bool:
        """If not, commands go by the run routes."""
        return not self._support.is_missing(self._host.now()) if self._is_auto else self._options.transport != "runs"

    @property
    def live_connection(self) -> ThreadConnection | None:
        connection = self.connection
        return connection if connection and connection.is_live else None

    def note(self, error: LangGraphError | None) -> None:
        """Take in how a request on one of the protocol's routes went."""
        if self._is_auto:
            self._support.note(error, self._host.now())

    def note_success(self, reply: object) -> None:
        """Take in the reply to a command."""
        self._support.note_language(is_javascript=is_js_reply(reply))
        self._leave_if_javascript()

    def falls_back_on(self, error: Exception | None) -> bool:
        return self._is_auto and says_no_protocol(error)

    def connect(self) -> ThreadConnection | None:
        """The current connection, begun now if there is none. `None` if runs are better read from their own streams."""
        if self._leave_if_javascript():
            return None
        thread, is_too_long = self._thread, self._is_auto and self._thread.run_count >= LONG_THREAD
        is_enough = self.connection and thread.channels <= self.connection.demux.channels
        is_unreadable = self._host.now() < self._unreadable_until
        if self.has_protocol and not (is_enough or is_too_long or is_unreadable):
            demux = Demux(thread.channels, thread.latest_id, self._options.limits)
            self.connection = ThreadConnection(self._host, demux, self._call, self._options.idle_timeout, self.note)
            if self._support.is_javascript is None:
                self._host.spawn(self._learn_language(self.connection))
        return self.connection

    def open(self) -> Procedure[ThreadConnection | None]:
        """A working connection, with every channel that readers have asked for."""
        if self.connection and says_no_thread(self.connection.error) and self._thread.run_count:
            self.connection = None  # that is old news
        narrower, began = self.connection, self._host.now()
        try:
            while connection := self.connect():
                with suppress(LangGraphError):
                    yield from connection.wait(lambda: connection.is_open)
                if not connection.error:
                    if narrower and narrower is not connection and not narrower.error:
                        yield sleep(HANDOVER)  # what is not replayed must come on one or the other
                    return connection
                yield from self.recover(connection, began)
            return None
        finally:
            if narrower and narrower is not self.connection:
                narrower.drop()

    def open_for_new_run(self) -> Procedure[None]:
        """Make `live_connection` one that will show all of a run that starts now, if that can be done soon."""
        try:
            connection = yield from self.open()
        except NotFoundError as error:
            if not says_no_thread(error):
                raise
            try:
                yield from self._api.create_thread()
                connection = yield from self.open()
            except (ConflictError, NotFoundError, PermissionDeniedError):
                return  # the command itself will be refused, or will create the thread
        if connection and not connection.is_live:
            try:
                yield from connection.wait(lambda: connection.demux.is_live, timeout=REPLAY_WAIT)
            except LangGraphError:
                self.discard(connection)

    def recover(self, broken: ThreadConnection, began: float = 0.0) -> Procedure[None]:
        """Wait until a failed connection may be replaced. Raises its error if it may not."""
        error = broken.error
        if error is None or broken is not self.connection:
            return
        if broken.retry_at is None:
            self.connection = None
            if not isinstance(error, LangGraphError):
                raise error
            if self.falls_back_on(error):
                return
            if broken.is_open and isinstance(error, ProtocolError | LimitExceededError):
                logger.info("%s: the replay is unreadable, so runs are read from their own streams", self._call.path)
                self._unreadable_until = self._host.now() + PROTOCOL_MEMORY
                if broken.demux.stranger:  # it was in a run that nobody is reading
                    return
            delay = self._host.retry_delay(self._backoff, error, began, progressed=broken.made_progress)
            self.connection, broken.retry_at = broken, self._host.now() + delay
        yield sleep(max(0.0, broken.retry_at - self._host.now()))
        self.discard(broken)

    def discard(self, connection: ThreadConnection) -> None:
        """Give a connection up, for another or for a run's own stream."""
        connection.drop()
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
            old.drop()
            self.connection = None

    def _learn_language(self, connection: ThreadConnection) -> Procedure[None]:
        support, demux = self._support, connection.demux
        yield Wait(lambda: support.is_javascript is not None or demux.has_named_a_run, LANGUAGE_WAIT)
        if demux.has_named_a_run:
            support.note_language(is_javascript=False)
        elif connection is self.connection:
            yield from ask_language(support)
        self._leave_if_javascript()

    def _leave_if_javascript(self) -> bool:
        if self._support.is_javascript and self.connection:
            self.connection.drop()
            self.connection = None
        return bool(self._support.is_javascript)
