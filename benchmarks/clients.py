"""The clients that are compared. Each reads a turn's tokens from the run's own stream, the way its users would."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, Literal
from uuid import uuid4

from benchmarks.tape import Json

OnToken = Callable[[str], object]
Turn = Callable[[Json, OnToken], Awaitable[None]]
"""Starts a run with the given input, and reads it to its end."""
Opener = Callable[..., AbstractAsyncContextManager[Turn]]
"""Opens a thread, by default a new one. It takes `thread_id` and `assistant_id`."""


@dataclass(frozen=True)
class Client:
    label: str
    kind: Literal["ours", "peer"] = "ours"
    fast: bool = False
    channels: tuple[str, ...] | None = None


PEER = Client("`langgraph-sdk`, raw stream", "peer")
DEFAULT = Client("Default install")
FAST = Client("With `fast`", fast=True)


def connect(client: Client, url: str) -> Any:
    """Only that client's package is imported, since more objects slow the collector."""
    os.environ["LANGGRAPH_CLIENT_FAST"] = str(int(client.fast))
    package = import_module("langgraph_sdk" if client.kind == "peer" else "langgraph_client")
    return package.get_client(url=url, api_key=None)


@asynccontextmanager
async def thread_opener(client: Client, url: str) -> AsyncIterator[Opener]:
    async with connect(client, url) as connected:

        @asynccontextmanager
        async def open_thread(thread_id: str | None = None, assistant_id: str = "chat") -> AsyncIterator[Turn]:
            if client.kind == "peer":
                yield partial(_raw_turn, connected.runs, thread_id or str(uuid4()), assistant_id)
                return
            options = {"assistant_id": assistant_id, "transport": "runs", "channels": client.channels}
            async with connected.threads.stream(thread_id, **options) as thread:
                yield partial(_turn, thread)

        yield open_thread


async def _turn(thread: Any, given: Json, on_token: OnToken) -> None:
    await thread.run.start(input=given)
    async for message in thread.messages:
        async for token in message.text:
            on_token(token)


async def _raw_turn(runs: Any, thread_id: str, assistant_id: str, given: Json, on_token: OnToken) -> None:
    options = {"input": given, "stream_mode": "messages-tuple", "if_not_exists": "create"}
    async for part in runs.stream(thread_id, assistant_id, **options):
        if part.event == "messages" and part.data[0]["type"] != "tool" and (token := part.data[0]["content"]):
            on_token(token)
