"""What the routes share: JSON in and out, and responses that stream until the client leaves."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from starlette.requests import HTTPConnection, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from ._commands import Command
from ._messages import Json
from ._registry import Registry
from ._requests import Refusal
from ._threads import Thread

Handler: TypeAlias = Callable[[Request], Awaitable[Response]]

HEARTBEAT_INTERVAL = 5
RACE_WINDOW = 0.001  # the real server's replay and its live feed are about this far apart


@dataclass
class Backend:
    threads: Registry
    commands: list[Command]
    races: bool


def backend_of(connection: HTTPConnection) -> Backend:
    """The server as the sender of this request sees it."""
    backend: Backend = connection.app.state.backend
    return replace(backend, threads=replace(backend.threads, user=connection.user))


def thread_of(request: Request) -> Thread:
    return backend_of(request).threads.get(request.path_params["thread_id"])


def note(connection: HTTPConnection, command: Command) -> None:
    backend_of(connection).commands.append(replace(command, headers=dict(connection.headers), user=connection.user))


class Routes(list[Route]):
    def __call__(self, method: str, path: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.append(Route(path, handler, methods=[method]))
            return handler

        return register


def flag(request: Request, name: str) -> bool:
    return request.query_params.get(name, "").lower() not in ("", "0", "false")


def whole_number(value: Any, name: str) -> int:
    if not str(value).isdecimal():
        raise Refusal(422, f"{name} must be a whole number")
    return int(value)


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
