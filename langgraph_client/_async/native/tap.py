"""Taking a body from aiohttp in the call that reads the socket.

Otherwise each read wakes a task, which takes a turn of the event loop, and aiohttp keeps accounts of each HTTP chunk.
That is a third of what a token costs.
"""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Callable
from typing import cast

from aiohttp import StreamReader

from langgraph_client._core.rest.internals import divert


async def tap(transport: asyncio.Transport | None, body: StreamReader, take: Callable[[bytes], None]) -> None:
    """Give `take` the body for as long as it can be. The rest of it, and its error, are left for the next reader."""
    while not body.exception() and (waiting := body.read_nowait()):
        take(waiting)
    pieces: list[bytes] = []
    if not transport or transport.is_closing() or body.is_eof() or body.exception() or not divert(body, pieces):
        return
    listener = _Listener(transport, body, pieces, take)
    transport.set_protocol(listener)
    body.on_eof(listener.leave)  # at once, since the connection is then back in its pool
    try:
        await body.wait_eof()
    except Exception:
        pass  # the body keeps its error
    finally:
        listener.leave()
    if listener.failures:
        raise listener.failures.pop()


class _Listener(asyncio.Protocol):
    """Stands between the socket and aiohttp's protocol, which still does all the parsing."""

    def __init__(
        self, transport: asyncio.Transport, body: StreamReader, pieces: list[bytes], take: Callable[[bytes], None]
    ) -> None:
        self.failures: list[Exception] = []
        self._transport, self._protocol = transport, cast(asyncio.Protocol, transport.get_protocol())
        self._body, self._pieces, self._take = body, pieces, take
        self._has_resumed = False
        self._run = contextvars.copy_context().run  # the socket's context is that of whichever request opened it

    def data_received(self, data: bytes) -> None:
        self._protocol.data_received(data)
        if not self._has_resumed and self._pieces and not self._transport.is_closing():
            # A backlog may have left the parser due to pause after its next piece, and no read will resume it.
            self._has_resumed = True
            self._protocol.data_received(b"")
        if self._pieces and not self.failures:
            data = b"".join(self._pieces)
            self._pieces.clear()
            try:
                self._run(self._take, data)
            except Exception as error:
                self.failures.append(error)
                self._body.set_exception(ConnectionAbortedError())

    def leave(self) -> None:
        if not self._transport.is_closing() and self._transport.get_protocol() is self:
            self._transport.set_protocol(self._protocol)

    def eof_received(self) -> bool | None:
        return self._protocol.eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        self._protocol.connection_lost(exc)

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()
