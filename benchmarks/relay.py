"""Stands in front of a server, and makes it distant."""

from __future__ import annotations

import asyncio
import socket
from contextlib import suppress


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
