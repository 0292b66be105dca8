"""Requests to the server that this process is, awaited on any loop."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator

import httpx

from langgraph_client._host.exchange import Exchange, Message, checked


class InProcessTransport(httpx.AsyncBaseTransport):
    def __init__(self) -> None:
        self._answers: set[_Answer] = set()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        answer = _Answer(request, self._answers)
        try:
            head = await answer.next_message()
        except BaseException:
            await answer.aclose()
            raise
        return httpx.Response(head["status"], headers=head.get("headers"), stream=answer)

    async def aclose(self) -> None:
        for answer in list(self._answers):
            await answer.aclose()


class _Answer(httpx.AsyncByteStream):
    def __init__(self, request: httpx.Request, unfinished: set[_Answer]) -> None:
        loop, messages = asyncio.get_running_loop(), asyncio.Queue[Message]()
        self._exchange = Exchange(request, lambda message: loop.call_soon_threadsafe(messages.put_nowait, message))
        self._messages, self._unfinished = messages, unfinished
        self._timeout = request.extensions.get("timeout", {}).get("read")
        unfinished.add(self)

    async def next_message(self) -> Message:
        try:
            async with asyncio.timeout(self._timeout):
                return checked(await self._messages.get())
        except TimeoutError:
            raise httpx.ReadTimeout("") from None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        has_more = True
        while has_more:
            message = await self.next_message()
            has_more = message.get("more_body", False)
            yield bytes(message.get("body", b""))

    async def aclose(self) -> None:
        self._unfinished.discard(self)
        self._exchange.hang_up()
        self._messages.put_nowait({})


def require_free_server() -> None:
    """Awaiting leaves the server's loop free to answer."""
