"""Stands between a client and a server, and breaks the responses that a test names."""

import asyncio
from contextlib import suppress

import httpx


class Relay:
    def __init__(self, upstream):
        self.requests = []
        self.broke = asyncio.Event()
        self._port = httpx.URL(upstream).port
        self._breaks = []
        self._tasks = set()

    def breaks(self, path_end, *, at, cleanly=False, until=None):
        """End the next response on that path just before the bytes `at`. Hold the end back `until` a coroutine ends."""
        self._breaks.append((path_end, at, cleanly, until))

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks)
        assert not self._breaks, "a planned break did not happen"

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        try:
            with suppress(asyncio.CancelledError, asyncio.IncompleteReadError, ConnectionError):
                await self._forward(reader, writer)
        finally:
            writer.close()

    async def _forward(self, reader, writer):
        start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        method, target, _ = start.split()
        headers = httpx.Headers([line.split(": ", 1) for line in lines])
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        path = target.partition("?")[0]
        self.requests.append((method, path))
        plan = next((plan for plan in self._breaks if path.endswith(plan[0])), None)
        request = httpx.Request(method, f"http://127.0.0.1:{self._port}{target}", headers=headers, content=body)
        async with httpx.AsyncHTTPTransport(verify=False) as transport:
            response = await transport.handle_async_request(request)
            kept = {**response.headers, "connection": "close", "transfer-encoding": "chunked"}
            kept.pop("content-length", None)
            head = "".join(f"{name}: {value}\r\n" for name, value in kept.items())
            writer.write(f"HTTP/1.1 {response.status_code} -\r\n{head}\r\n".encode())
            chunks = response.aiter_raw()
            is_whole = await self._copy(chunks, writer, plan)
        if is_whole:
            writer.write(b"0\r\n\r\n")

    async def _copy(self, chunks, writer, plan):
        _, at, cleanly, until = plan or (None,) * 4
        async for chunk in chunks:
            found = plan and at in chunk
            if part := chunk[: chunk.index(at)] if found else chunk:
                writer.write(b"%x\r\n%b\r\n" % (len(part), part))
                await writer.drain()
            if found:
                self._breaks.remove(plan)
                self.broke.set()
                if until:
                    await until()
                return cleanly
        return True
