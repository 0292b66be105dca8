"""The default install's transport: httpx's own, with a cheaper way to wait for a response's body.

For each read, httpcore enters a cancel scope and an error mapper, with or without a timeout, and anyio puts the socket
on the event loop and takes it off again. When tokens come one at a time, that is a third of all that they cost.
"""

from __future__ import annotations

import asyncio
from functools import partial
from typing import Any

import anyio
import httpcore
import httpx
from anyio.abc import ByteStream

from langgraph_client._core.rest.internals import socket_under, wrap_transport


class PlainTransport(httpx.AsyncHTTPTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        response = await super().handle_async_request(request)
        stream = response.extensions.get("network_stream")
        if stream and isinstance(socket := socket_under(stream), ByteStream):
            stream.read = partial(_read, socket)
            if request.extensions.get("events"):
                wrap_transport(socket, _SlowToPause)
        return response


class _SlowToPause:
    """A transport that stops reading only if its reader has not come back for more by the loop's next turn."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self.is_closing = transport.is_closing
        self._transport, self._loop, self._is_wanted = transport, asyncio.get_running_loop(), False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def resume_reading(self) -> None:
        self._is_wanted = True
        self._transport.resume_reading()

    def pause_reading(self) -> None:
        self._is_wanted = False
        self._loop.call_soon(self._pause)

    def _pause(self) -> None:
        if not (self._is_wanted or self.is_closing()):
            self._transport.pause_reading()


async def _read(socket: ByteStream, max_bytes: int, timeout: float | None = None) -> bytes:
    try:
        if timeout is None:
            return await socket.receive(max_bytes)
        async with asyncio.timeout(timeout):
            return await socket.receive(max_bytes)
    except anyio.EndOfStream:
        return b""
    except TimeoutError as error:
        raise httpcore.ReadTimeout from error
    except (anyio.BrokenResourceError, anyio.ClosedResourceError) as error:
        raise httpcore.ReadError from error
