"""Custom routes that call the server that they are part of."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator
from typing import Any
from unittest import mock

from calls import HI, call, call_sync, client, get_client, sync_client
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from langgraph_client import RetryPolicy, errors

has_hung_up = asyncio.Event()


async def calls(_: Request) -> JSONResponse:
    return JSONResponse(await call({}))


def sync_calls(_: Request) -> JSONResponse:
    return JSONResponse(call_sync({}))


async def cancel_midway(_: Request) -> JSONResponse:
    async with client.threads.stream(assistant_id="chat", transport="runs") as thread:
        run = await thread.run.start(input={**HI, "tokens": 5000, "delay": 0.05})
        first = await anext(aiter((await anext(aiter(run.messages))).text))
        await run.cancel()
        return JSONResponse([first, run.status])


async def elsewhere(request: Request) -> JSONResponse:
    with mock.patch.dict(os.environ, LANGGRAPH_API_URL=request.query_params["url"]):
        named = get_client()
    async with named:
        return JSONResponse(await named.threads.create())


async def endless(_: Request) -> StreamingResponse:
    async def body() -> AsyncIterator[bytes]:
        try:
            yield b"["
            await asyncio.Event().wait()
        finally:
            has_hung_up.set()

    return StreamingResponse(body())


async def broken(_: Request) -> JSONResponse:
    raise RuntimeError("this route is broken")


async def mistakes(_: Request) -> JSONResponse:
    async def blocking_call() -> None:
        sync_client.threads.create()

    async def blocking_stream() -> None:
        sync_client.threads.stream(assistant_id="chat").__enter__()

    once = client.with_options(retry=RetryPolicy(max_attempts=1))
    attempts = [once.with_options(timeout=0.2).http.get("/endless"), once.http.get("/broken")]
    attempts.append(client.with_options(headers={"authorization": "forged"}).threads.search())
    seen: list[Any] = []
    for attempt in (*attempts, blocking_call(), blocking_stream()):
        try:
            await attempt
        except errors.LangGraphError as error:
            seen.append(type(error).__name__)
    await has_hung_up.wait()
    return JSONResponse(seen)


endpoints = (calls, sync_calls, cancel_midway, elsewhere, endless, broken, mistakes)
app = Starlette(routes=[Route(f"/{endpoint.__name__}", endpoint) for endpoint in endpoints])
