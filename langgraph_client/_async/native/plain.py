"""The default install's transport: httpx's own, with a cheaper way to wait for a response's body.

httpcore enters a cancel scope and an error mapper for each read, with or without a timeout. When tokens come one at a
time, that is a fifth of all that they cost.
"""

from __future__ import annotations

import asyncio
from functools import partial

import anyio
import httpcore
import httpx
from anyio.abc import ByteStream

from langgraph_client._core.rest.internals import socket_under


class PlainTransport(httpx.AsyncHTTPTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        response = await super().handle_async_request(request)
        stream = response.extensions.get("network_stream")
        if stream and isinstance(socket := socket_under(stream), ByteStream):
            stream.read = partial(_read, socket)
        return response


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
