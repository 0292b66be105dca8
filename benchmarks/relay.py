"""Stands in front of a server, to make it distant or to count what it sends."""

from __future__ import annotations

import asyncio
import re
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

_REQUEST = re.compile(rb"[A-Z]+ /\S* HTTP/1.1\r\n")


def serve(listener: socket.socket, port: int, round_trip: float) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(round_trip)  # TCP's handshake
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(_copy(reader, to_server, round_trip / 2), _copy(from_server, writer, round_trip / 2))

    async def main() -> None:
        await (await asyncio.start_server(connect, sock=listener)).serve_forever()

    asyncio.run(main())


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    def deliver(data: bytes) -> None:
        if not writer.is_closing():
            writer.write(data)

    loop = asyncio.get_running_loop()
    writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(ConnectionError):
        while data := await reader.read(1 << 20):
            loop.call_later(delay, deliver, data)
    loop.call_later(delay, writer.close)


@dataclass
class Traffic:
    """`received` is the bytes that the server has sent, headers included."""

    requests: int = 0
    received: int = 0


@dataclass
class Meter:
    url: str
    traffic: Traffic = field(default_factory=Traffic)

    def reset(self) -> Traffic:
        """Gives the traffic so far, and counts from zero again."""
        so_far = self.traffic
        self.traffic = Traffic()
        return so_far

    def note_request(self, data: bytes) -> None:
        if _REQUEST.match(data):
            self.traffic.requests += 1

    def note_reply(self, data: bytes) -> None:
        self.traffic.received += len(data)


@asynccontextmanager
async def metered(url: str) -> AsyncIterator[Meter]:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.CancelledError):  # asyncio would log it
            from_server, to_server = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
            await asyncio.gather(
                _count(reader, to_server, meter.note_request), _count(from_server, writer, meter.note_reply)
            )

    server = await asyncio.start_server(connect, "127.0.0.1", 0)
    meter = Meter(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
    try:
        yield meter
    finally:
        server.close()


async def _count(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, note: Callable[[bytes], None]) -> None:
    with suppress(ConnectionError):
        while data := await reader.read(1 << 20):
            note(data)
            writer.write(data)
            await writer.drain()
    writer.close()
