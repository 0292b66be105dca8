"""The contenders. Each reads one turn's tokens the way its users would."""

from __future__ import annotations

import asyncio
import os
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from benchmarks import floor
from benchmarks.tape import Json

OnToken = Callable[[str], object]
Turn = Callable[[Json, OnToken], Awaitable[None]]
"""Runs one turn on a new thread, and closes it."""


@dataclass(frozen=True)
class Client:
    label: str
    kind: str = "async"
    transport: str = "auto"
    fast: bool = False


FLOOR = Client("Bare socket", "floor")
PEER = Client("`langgraph-sdk`", "peer", "sse")
DEFAULT = Client("Default install")
FAST = Client("With `fast`", fast=True)
OTHERS = [
    Client("WebSocket", transport="websocket"),
    Client("Run streams", transport="runs"),
    Client("Run streams, with `fast`", transport="runs", fast=True),
    Client("Sync", "sync"),
]


@asynccontextmanager
async def stream_opener(client: Client, url: str) -> AsyncIterator[Callable[..., Any]]:
    """`threads.stream` of an async client. Only that client is imported, since more objects slow the collector."""
    os.environ["LANGGRAPH_CLIENT_FAST"] = str(int(client.fast))
    sdk: Any = __import__("langgraph_sdk" if client == PEER else "langgraph_client")
    warnings.filterwarnings("ignore", ".*threads.stream.*deprecated")
    async with sdk.get_client(url=url, api_key=None) as connected:
        yield partial(connected.threads.stream, assistant_id="chat", transport=client.transport)


async def take_turn(client: Client, thread: Any, given: Json, on_token: OnToken) -> None:
    async def read(message: Any) -> None:
        async for token in message.text:
            on_token(token)

    await thread.run.start(input=given)
    if client == PEER:  # its tokens are live only while `messages` is being advanced
        await asyncio.gather(*[asyncio.create_task(read(message)) async for message in thread.messages])
    else:
        async for message in thread.messages:
            await read(message)


@asynccontextmanager
async def connected(client: Client, url: str) -> AsyncIterator[Turn]:
    if client.kind == "floor":
        yield partial(floor.turn, url)
    elif client.kind == "sync":
        from langgraph_client import get_sync_client

        with get_sync_client(url=url, api_key=None) as sync, ThreadPoolExecutor(1000) as pool:
            yield lambda given, on_token: asyncio.wrap_future(pool.submit(_sync_turn, sync, given, on_token))
    else:
        async with stream_opener(client, url) as stream:

            async def turn(given: Json, on_token: OnToken) -> None:
                async with stream() as thread:
                    await take_turn(client, thread, given, on_token)

            yield turn


def _sync_turn(client: Any, given: Json, on_token: OnToken) -> None:
    with client.threads.stream(assistant_id="chat") as thread:
        thread.run.start(input=given)
        for message in thread.messages:
            for token in message.text:
                on_token(token)
