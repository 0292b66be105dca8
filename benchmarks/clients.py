"""The contenders. Each reads one turn's tokens the way its users would."""

from __future__ import annotations

import asyncio
import os
import sys
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any, Literal
from uuid import uuid4

from benchmarks import floor
from benchmarks.tape import Json

Transport = Literal["auto", "sse", "websocket", "runs"]
OnToken = Callable[[str], object]
Turn = Callable[[Json, OnToken], Awaitable[None]]
"""Runs one turn on a new thread, and closes it."""


@dataclass(frozen=True)
class Client:
    """`source` is a folder with another commit's `langgraph_client`, to be measured in place of today's."""

    label: str
    kind: Literal["async", "sync", "peer", "floor"] = "async"
    transport: Transport = "auto"
    fast: bool = False
    reads: Literal["message.text", "parts", "text"] = "message.text"
    source: str | None = None

    @property
    def is_ours(self) -> bool:
        return self.kind in ("async", "sync")

    def on_run_streams(self) -> Client:
        return replace(self, transport="runs")


FLOOR = Client("Bare socket", "floor")
PEER = Client("`langgraph-sdk`", "peer", "sse")
DEFAULT = Client("Default install")
FAST = Client("With `fast`", fast=True)
WEBSOCKET = Client("WebSocket", transport="websocket")
SYNC = Client("Sync", "sync")
OURS = [DEFAULT, FAST]


def package_of(client: Client) -> Any:
    """Only that client is imported, since more objects slow the collector."""
    os.environ["LANGGRAPH_CLIENT_FAST"] = str(int(client.fast))
    warnings.filterwarnings("ignore", ".*threads.stream.*deprecated")
    if client.source:
        sys.path.insert(0, client.source)
    package = import_module("langgraph_client" if client.is_ours else "langgraph_sdk")
    if client.source and not str(package.__file__).startswith(client.source):
        raise ImportError(f"{package.__file__} was imported in place of the one in {client.source}")
    return package


@asynccontextmanager
async def stream_opener(client: Client, url: str) -> AsyncIterator[Callable[..., Any]]:
    """`threads.stream` of an async client. The peer has no such thing on run streams, so it gets a stand-in."""
    async with package_of(client).get_client(url=url, api_key=None) as connected:
        if client == PEER.on_run_streams():
            yield lambda thread_id=None: nullcontext(_RawThread(connected.runs, thread_id or str(uuid4())))
        else:
            yield partial(connected.threads.stream, assistant_id="chat", transport=client.transport)


@dataclass
class _RawThread:
    runs: Any
    thread_id: str

    async def take_turn(self, given: Json, on_token: OnToken) -> None:
        options = {"input": given, "stream_mode": "messages-tuple", "if_not_exists": "create"}
        async for part in self.runs.stream(self.thread_id, "chat", **options):
            if part.event == "messages" and (token := part.data[0]["content"]):
                on_token(token)


async def take_turn(client: Client, thread: Any, given: Json, on_token: OnToken) -> None:
    async def read(source: Any) -> None:
        async for token in source.text:
            on_token(token)

    if isinstance(thread, _RawThread):
        return await thread.take_turn(given, on_token)
    await thread.run.start(input=given)
    if client == PEER:  # its tokens are live only while `messages` is being advanced
        await asyncio.gather(*[asyncio.create_task(read(message)) async for message in thread.messages])
    elif client.reads == "parts":
        async for part in thread.parts:
            if part.type == "text_delta":
                on_token(part.text)
    elif client.reads == "text":
        await read(thread)
    else:
        async for message in thread.messages:
            await read(message)
    return None


@asynccontextmanager
async def connected(client: Client, url: str) -> AsyncIterator[Turn]:
    if client.kind == "floor":
        yield partial(floor.turn, url, client.transport)
    elif client.kind == "sync":
        with package_of(client).get_sync_client(url=url, api_key=None) as sync, ThreadPoolExecutor(1000) as pool:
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
