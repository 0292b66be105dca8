"""A WebSocket on asyncio."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed

# At debug level websockets logs the handshake's headers and every message.
_SILENT = logging.Logger("langgraph_client.websocket", logging.CRITICAL)


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc  # following it would take the key along


class _Connection(ClientConnection):
    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.protocol.handshake_exc:  # websockets would read a refused answer to its end, and it may have none
            self.transport.abort()


class Socket:
    def __init__(self, connection: ClientConnection) -> None:
        self._connection = connection
        self._pinger: asyncio.Task[None] | None = None

    async def send(self, text: str) -> None:
        await self._connection.send(text)

    async def receive(self) -> bytes:
        return await self._connection.recv(decode=False)

    def keep_pinging(self, interval: float, on_pong: Callable[[], None]) -> None:
        async def ping() -> None:
            with suppress(ConnectionClosed):
                while True:
                    await asyncio.sleep(interval)
                    await (await self._connection.ping())
                    on_pong()

        self._pinger = asyncio.create_task(ping(), name="langgraph-client")

    async def aclose(self) -> None:
        self._connection.transport.abort()  # a closing handshake would wait for a server that may be stalled
        if self._pinger:
            self._pinger.cancel()
            await asyncio.wait([self._pinger])
            self._pinger = None  # its cancel holds this socket, and the whole stream
        await self._connection.wait_closed()


async def open_socket(**options: Any) -> Socket:
    return Socket(await _Connect(**options, logger=_SILENT, close_timeout=0.1, create_connection=_Connection))
