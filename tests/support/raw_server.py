"""A server that sends exactly the bytes that a test gives it."""

import asyncio
from contextlib import AsyncExitStack, suppress

import pytest

CHUNKED = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


def answer(body=b"{}", *headers, status=200):
    head = [f"HTTP/1.1 {status} -", f"content-length: {len(body)}", *headers, "", ""]
    return "\r\n".join(head).encode() + body


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


class Server:
    """Takes one step of its script for each request: bytes to send, or a function that is given the writer."""

    def __init__(self, script):
        self.script, self.requests, self.writers, self.tasks = list(script), [], [], []
        self.was_asked = asyncio.Event()

    async def serve(self, reader, writer):
        self.writers.append(writer)
        self.tasks.append(asyncio.current_task())
        with suppress(asyncio.IncompleteReadError, OSError, asyncio.CancelledError):
            while True:
                self.requests.append((await reader.readuntil(b"\r\n\r\n")).decode())
                self.was_asked.set()
                step = self.script.pop(0)
                writer.write(step) if isinstance(step, bytes) else await step(writer)

    async def aclose(self):
        for writer, task in zip(self.writers, self.tasks, strict=True):
            writer.transport.abort()
            task.cancel()
        await asyncio.gather(*self.tasks)


def hang_up(after=b""):
    async def step(writer):
        writer.write(after)
        writer.close()

    return step


def stall(after=b""):
    async def step(writer):
        writer.write(after)
        await asyncio.Event().wait()

    return step


@pytest.fixture
async def serve():
    async def serve(*script, tls=None):
        server = Server(script)
        listener = await asyncio.start_server(server.serve, "127.0.0.1", 0, ssl=tls)
        stack.callback(listener.close)
        stack.push_async_callback(server.aclose)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        return server

    async with AsyncExitStack() as stack:
        yield serve
