"""Custom routes that call the server that they are part of."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from unittest import mock

from calls import HI, call_sync_with, call_with, client, get_client, rights_of, server, sync_client, sync_rights_of
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from langgraph_client import RetryPolicy, errors

has_hung_up = asyncio.Event()
jobs: list[asyncio.Task[list[Any]]] = []


def as_user(caller: Any, request: Request) -> Any:
    return caller.with_options(headers={"authorization": request.headers["authorization"]})


async def calls(request: Request) -> JSONResponse:
    return JSONResponse(await call_with(as_user(client, request)))


def sync_calls(request: Request) -> JSONResponse:
    return JSONResponse(call_sync_with(as_user(sync_client, request)))


async def with_no_user(request: Request) -> JSONResponse:
    """The other ways in which a call can lack a user."""
    seen = {
        "worker thread": await asyncio.get_running_loop().run_in_executor(None, sync_rights_of, sync_client),
        "startup job": await jobs[0],
        "key": await rights_of(server.with_options(api_key="ana")),
    }
    try:
        async with client.threads.stream(assistant_id="chat") as thread:
            await thread.run.start(input=HI)
    except errors.AuthenticationError as error:
        seen["stream"] = str(error)
    return JSONResponse(seen)


async def servers_run(_: Request) -> JSONResponse:
    return JSONResponse(await server.runs.wait(None, "caller", input={"seen": {}}))


async def sets_a_cookie(request: Request) -> JSONResponse:
    return JSONResponse(request.cookies, headers={"set-cookie": "session=ana"})


async def cookies(_: Request) -> JSONResponse:
    return JSONResponse([await server.http.get("/sets_a_cookie") for _ in range(2)])


async def cancel_midway(_: Request) -> JSONResponse:
    async with server.threads.stream(assistant_id="chat", transport="runs") as thread:
        run = await thread.run.start(input={**HI, "tokens": 5000, "delay": 0.05})
        first = await anext(aiter((await anext(aiter(run.messages))).text))
        await run.cancel()
        return JSONResponse([first, run.status])


async def elsewhere(request: Request) -> JSONResponse:
    with mock.patch.dict(os.environ, LANGGRAPH_API_URL=request.query_params["url"]):
        named = get_client(as_server=True)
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

    once = server.with_options(retry=RetryPolicy(max_attempts=1))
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


@asynccontextmanager
async def lifespan(_: Starlette) -> AsyncIterator[None]:
    async def job() -> list[Any]:
        return [await rights_of(client), await server.ok()]

    jobs.append(asyncio.create_task(job()))
    yield


endpoints = [calls, sync_calls, with_no_user, servers_run, sets_a_cookie, cookies]
endpoints += [cancel_midway, elsewhere, endless, broken, mistakes]
app = Starlette(routes=[Route(f"/{endpoint.__name__}", endpoint) for endpoint in endpoints], lifespan=lifespan)
