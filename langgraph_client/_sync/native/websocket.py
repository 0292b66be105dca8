"""A WebSocket whose blocked reads can be ended from another thread."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from threading import Event
from typing import Any

from websockets.exceptions import InvalidStatus
from websockets.sync.client import ClientConnection, connect

from langgraph_client._sync.native.concurrency import on_cancel
from langgraph_client._sync.native.network import abort

# At debug level websockets logs the handshake's headers and every message.
_SILENT = logging.Logger("langgraph_client.websocket", logging.CRITICAL)


class _Connection(ClientConnection):
    def send_data(self) -> None:
        """websockets calls this after each read."""
        super().send_data()
        if self.protocol.handshake_exc:  # websockets would read a refused answer to its end, and it may have none
            abort(self.socket)

    def handshake(self, *args: Any, **kwargs: Any) -> None:
        try:
            with on_cancel(lambda: abort(self.socket)):
                super().handshake(*args, **kwargs)
        except BaseException as error:
            abort(self.socket)  # websockets does not clean up after a cancel
            self.recv_events_thread.join(1)
            if isinstance(error, InvalidStatus) and "location" in error.response.headers:
                del error.response.headers["location"]  # newer releases would follow it, and take the key along
            raise


class Socket:
    def __init__(self, connection: ClientConnection, closer: ExitStack) -> None:
        self._connection, self._closer = connection, closer
        self._interval = 3600.0
        self._on_pong: Callable[[], None] = lambda: None
        self._pong: Event | None = None
        self._pinged_at = time.monotonic()

    def send(self, text: str) -> None:
        self._connection.send(text)

    def receive(self) -> bytes:
        with on_cancel(lambda: abort(self._connection.socket)):
            while True:
                try:
                    return self._connection.recv(timeout=self._interval / 4, decode=False)
                except TimeoutError:
                    self._ping()

    def keep_pinging(self, interval: float, on_pong: Callable[[], None]) -> None:
        self._interval, self._on_pong = interval, on_pong

    def close(self) -> None:
        abort(self._connection.socket)  # a closing handshake would wait for a server that may be stalled
        self._closer.close()
        self._connection.recv_events_thread.join(1)

    def _ping(self) -> None:
        if self._pong and self._pong.is_set():
            self._pong = None
            self._on_pong()
        if self._pong is None and time.monotonic() - self._pinged_at > self._interval / 2:
            self._pong, self._pinged_at = self._connection.ping(), time.monotonic()


def open_socket(**options: Any) -> Socket:
    closer = ExitStack()
    connection = closer.enter_context(
        connect(**options, logger=_SILENT, close_timeout=0.1, create_connection=_Connection)
    )
    return Socket(connection, closer)
