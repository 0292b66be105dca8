"""A program that meets answers of 2 GB, or endless ones, under a memory cap, and prints the error of each."""

import asyncio
import gzip
import itertools
import json
import resource
import sys
import zlib
from contextlib import suppress
from functools import cache

import httpx
import zstandard

from langgraph_client import Limits, RetryPolicy, get_client, get_sync_client
from tests.support.bridge import bridge
from tests.support.raw_server import chunk

MB = 1 << 20
MEMORY_CAP = 700 * MB


@cache
def gzipped(unit, megabytes=2048):
    """One block repeated, which is far quicker than compressing it all. It is refused before its end is missed."""
    packer, block = zlib.compressobj(wbits=31), unit * (MB // len(unit))
    first, later = (packer.compress(block) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + later * (megabytes - 1)


BODIES = {
    "declared": lambda: (f"content-length: {2048 * MB}", itertools.repeat(b" " * MB)),
    "chunked": lambda: ("transfer-encoding: chunked", itertools.repeat(chunk(b" " * MB))),
    "until close": lambda: ("connection: close", itertools.repeat(b" " * MB)),
    "empty data lines": lambda: ("connection: close", [b"data:\n" * 3_000_000 + b"\n"]),
    "gzip": lambda: compressed("gzip", gzipped(b" ")),
    "gzip of blank lines": lambda: compressed("gzip", gzipped(b"\n")),
    "gzip twice": lambda: compressed("gzip, gzip", gzip.compress(gzipped(b" "))),
    "zstd": lambda: compressed("zstd", zstandard.compress(b" " * (8 * MB)) * 256),
}


def compressed(encoding, body):
    return f"content-encoding: {encoding}\r\ncontent-length: {len(body)}", [body]


async def answer(reader, writer):
    """The request says which status and body it wants."""
    with suppress(OSError, EOFError, asyncio.CancelledError):
        lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().splitlines()
        asked = dict(line.partition(": ")[::2] for line in lines)
        await reader.readexactly(int(asked.get("content-length", 0)))
        status, (headers, pieces) = asked["x-status"], BODIES[asked["x-body"]]()
        writer.write(f"HTTP/1.1 {status} -\r\ncontent-type: text/event-stream\r\n{headers}\r\n\r\n".encode())
        for piece in pieces:
            writer.write(piece)
            await writer.drain()
    writer.close()


class AsksTwice(httpx.Auth):
    """httpx reads the first answer whole, before it sends the second request."""

    def auth_flow(self, request):
        yield request
        yield request


async def use(client, how):
    if how == "wait":
        await client.runs.wait("t", "chat")
    elif how == "events":
        async for _ in client.http.stream("/custom", "GET"):
            pass
    elif how in ("sse", "sse start", "websocket"):
        transport = how.removesuffix(" start")
        async with client.threads.stream(assistant_id="chat", transport=transport, limits=Limits(4 * MB)) as thread:
            if how != "sse":  # a command connects first. A reader alone may meet a REST route's answer first.
                await thread.run.start(input={})
            await thread.output
    else:
        await client.threads.get("t")


async def main(flavour, cases):
    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    for how, status, body in cases:
        options = {"url": url, "headers": {"x-status": str(status), "x-body": body}, "retry": RetryPolicy(2, 250, 250)}
        options |= {} if how == "default limit" else {"max_reply_bytes": 4 * MB}
        options |= {"auth": AsksTwice()} if how == "auth" else {}
        if how == "http_client":
            options["http_client"] = (httpx.Client if flavour == "sync" else httpx.AsyncClient)(verify=False)
        async with bridge(get_sync_client(**options)) if flavour == "sync" else get_client(**options) as client:
            try:
                await asyncio.wait_for(use(client, how), 100)  # less than the wait before a retry
                print("accepted")
            except Exception as error:
                print(type(error).__name__)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))
