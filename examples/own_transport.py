"""A transport of your own: `python examples/own_transport.py`, with the server in LANGGRAPH_API_URL.

A transport only brings a thread's events. The client sends the commands, and takes over when the connection breaks.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence

import httpx

from langgraph_client import EventSink, TransportContext, get_client
from langgraph_client.errors import LimitExceededError, StreamGapError


class OwnTransport:
    """The thread protocol over server-sent events, on an httpx client of its own."""

    def __init__(self, context: TransportContext) -> None:
        self._http = httpx.AsyncClient(base_url=context.url, headers=context.headers, auth=context.auth, timeout=30)
        self._max_event_bytes = context.limits.max_event_bytes

    async def listen(self, channels: Sequence[str], sink: EventSink) -> None:
        async with self._http.stream("POST", "stream/events", json={"channels": channels}) as response:
            if not response.is_success:
                await response.aread()  # so that the error can quote the server
                response.raise_for_status()
            sink.deliver([])
            async for name, data in self._events(response, sink):
                if name == b"gap":
                    raise StreamGapError("The server no longer has some of the events.")
                if name == b"error":
                    raise ConnectionError(data.decode(errors="replace"))
                sink.deliver([data])

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _events(self, response: httpx.Response, sink: EventSink) -> AsyncIterator[tuple[bytes, bytes]]:
        """Lines are split as bytes, because `aiter_lines` also splits at U+2028, which may be inside an event."""
        name, unfinished = b"", b""
        async for chunk in response.aiter_bytes():
            sink.deliver([])  # a heartbeat is a sign of life too
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            if max(map(len, [*lines, unfinished])) > self._max_event_bytes:
                raise LimitExceededError(f"An event is larger than max_event_bytes={self._max_event_bytes}.")
            for line in lines:
                field, _, value = line.partition(b":")
                if field == b"data":  # a LangGraph server puts each event's JSON on one line, after its name
                    yield name, value.strip()
                name = value.strip() if field == b"event" else b""


async def main() -> None:
    async with get_client() as client, client.threads.stream(assistant_id="chat", transport=OwnTransport) as thread:
        await thread.run.start(input={"messages": [{"role": "user", "content": "Hello"}]})
        async for message in thread.messages:
            print(await message.text)


if __name__ == "__main__":
    asyncio.run(main())
