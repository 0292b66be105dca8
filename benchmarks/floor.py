"""The least that asyncio can do: read a socket and decode each event. It relies on the tape server's framing."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import msgspec

from benchmarks.tape import Json, encode

_decode = msgspec.json.Decoder().decode
_buffer = memoryview(bytearray(1 << 16))


class _Events(asyncio.BufferedProtocol):
    def __init__(self, on_token: Callable[[str], object]) -> None:
        self.completed = asyncio.Event()
        self._on_token, self._rest = on_token, b""

    def get_buffer(self, sizehint: int) -> memoryview:
        return _buffer

    def buffer_updated(self, nbytes: int) -> None:
        *lines, self._rest = (self._rest + _buffer[:nbytes]).split(b"\n")
        for line in lines:
            if line.startswith(b"data: "):
                self._take(_decode(line[6:]))
            elif line == b"0\r":  # the last chunk
                self.completed.set()

    def _take(self, event: Any) -> None:
        if isinstance(event, list):
            self._on_token(event[0]["content"])
        elif params := event.get("params"):
            if delta := params["data"].get("delta"):
                self._on_token(delta["text"])
            elif params["data"].get("event") == "completed":
                self.completed.set()


async def turn(url: str, transport: str, given: Json, on_token: Callable[[str], object]) -> None:
    thread, events = f"{url}/threads/{uuid4()}", _Events(on_token)
    if transport == "runs":
        sockets = [await post(f"{thread}/runs/stream", {"input": given, "stream_mode": "messages-tuple"}, events)]
    else:
        sockets = [
            await post(f"{thread}/stream/events", {"channels": ["lifecycle", "values", "messages"]}, events),
            await post(f"{thread}/commands", {"id": 1, "params": {"input": given}}, asyncio.Protocol()),
        ]
    await events.completed.wait()
    for socket in sockets:
        socket.close()


async def post(url: str, body: Json, protocol: asyncio.BaseProtocol) -> asyncio.Transport:
    parts, content = urlsplit(url), encode(body)
    socket, _ = await asyncio.get_running_loop().create_connection(lambda: protocol, "127.0.0.1", parts.port or 80)
    head = f"POST {parts.path} HTTP/1.1\r\nhost: {parts.netloc}\r\ncontent-length: {len(content)}\r\n\r\n"
    socket.write(head.encode() + content)
    return socket
