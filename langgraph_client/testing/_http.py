"""What the routes share: JSON in and out, and responses that stream until the client leaves."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any

from starlette.requests import HTTPConnection, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from ._commands import Command
from ._messages import Json
from ._threads import Refusal, Threads

HEARTBEAT_INTERVAL = 5
RACE_WINDOW = 0.001  # the real server's replay and its live feed are about this far apart


@dataclass
class Backend:
    threads: Threads
    commands: list[Command]
    races: bool


def backend_of(connection: HTTPConnection) -> Backend:
    backend: Backend = connection.app.state.backend
    return backend


def encode(value: Any) -> bytes:
    """Raw UTF-8, as the real server sends: U+2028 and its kin are not escaped."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def reply(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode(value), status, headers, "application/json")


async def body_of(request: Request) -> Json:
    try:
        body = json.loads(await request.body() or b"{}")
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise Refusal(400, "Invalid JSON body")
    return body


def sse_frame(event: str, data: Any, event_id: object = None) -> bytes:
    id_line = "" if event_id is None else f"id: {event_id}\r\n"
    return b"event: %b\r\ndata: %b\r\n%b\r\n" % (event.encode(), encode(data), id_line.encode())


async def until_disconnected(receive: Receive) -> None:
    while not (await receive())["type"].endswith(".disconnect"):
        pass


async def race(*coroutines: Coroutine[Any, Any, None]) -> None:
    """Run these until one ends."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(coroutine) for coroutine in coroutines]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()


class KeptAlive(StreamingResponse):
    """A body that takes its time, with heartbeats, and that stops when the client leaves."""

    media_type = "application/json"
    heartbeat = b"\n"

    def __init__(self, parts: AsyncIterator[bytes], headers: Mapping[str, str] | None = None) -> None:
        super().__init__(parts, headers=headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def beat() -> None:
            while True:
                await asyncio.sleep(HEARTBEAT_INTERVAL)
                await send({"type": "http.response.body", "body": self.heartbeat, "more_body": True})

        await race(self.stream_response(send), beat(), until_disconnected(receive))


class EventStream(KeptAlive):
    media_type = "text/event-stream"
    heartbeat = b": heartbeat\r\n\r\n"
