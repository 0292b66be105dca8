"""A web server that relays chats through `langgraph_client.ui`, and the browsers that use it."""

from __future__ import annotations

import asyncio
import socket
from time import process_time
from uuid import uuid4

import httpx
import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from benchmarks import floor
from benchmarks.clients import Client, package_of
from benchmarks.measures import require_whole
from benchmarks.tape import Json
from langgraph_client.ui import ai_sdk_app

PATIENCE = 300  # seconds


def serve(listener: socket.socket, client: Client, url: str, given: Json) -> None:
    async def user(_: Request) -> str:
        return "ana"

    async def options(_: Request) -> Json:
        return {"metadata": {"tape": given}}

    async def cpu(_: Request) -> JSONResponse:
        return JSONResponse(process_time())

    app, agents = Starlette(routes=[Route("/cpu", cpu)]), package_of(client).get_client(url=url, api_key=None)
    ai_sdk_app(agents, "chat", user=user, options=options, transport=client.transport).add_to(app, "/chat")
    uvicorn.Server(uvicorn.Config(app, log_level="warning", backlog=4096)).run([listener])


class _Browser(asyncio.Protocol):
    def __init__(self) -> None:
        self.body, self.has_ended = bytearray(), asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.body += data
        if self.body.endswith(b"\r\n0\r\n\r\n"):
            self.has_ended.set()

    def connection_lost(self, error: Exception | None) -> None:
        self.has_ended.set()

    def tokens(self) -> list[str]:
        """No frame is split between chunks, so the lines that frame those can be passed over."""
        chunks = (msgspec.json.decode(line[6:]) for line in self.body.splitlines() if line.startswith(b"data: {"))
        return [chunk["delta"] for chunk in chunks if chunk["type"] == "text-delta"]


async def cpu_of_chats(url: str, given: Json, count: int) -> float:
    """The web server's CPU for `count` new chats at once."""

    async def chat() -> _Browser:
        browser, message = _Browser(), {"id": "m1", "role": "user", "parts": [{"type": "text", "text": "hi"}]}
        connection = await floor.post(f"{url}/chat", {"id": str(uuid4()), "messages": [message]}, browser)
        await browser.has_ended.wait()
        connection.close()
        return browser

    def cpu() -> float:
        return float(httpx.get(f"{url}/cpu", timeout=PATIENCE).json())

    async with asyncio.timeout(PATIENCE):
        await chat()  # imports, and the first connection
        before = cpu()
        browsers = await asyncio.gather(*(chat() for _ in range(count)))
    for browser in browsers:
        require_whole(browser.tokens(), given["tokens"])
    return cpu() - before
