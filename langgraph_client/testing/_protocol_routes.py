"""The routes of the thread protocol: commands, and events over SSE and WebSocket."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from . import _commands
from ._commands import Rejection
from ._graph import new_id
from ._http import RACE_WINDOW, EventStream, backend_of, body_of, encode, note, race, reply, sse_frame
from ._messages import Json
from ._protocol import Connection, Subscription
from ._requests import Refusal, is_uuid
from ._threads import Frame

_NO_RUN = ("no_such_run", "No active run is bound to this thread.")
_MALFORMED = ("invalid_argument", "Protocol commands must include an integer id and string method.")


async def post_command(request: Request) -> Response:
    answer = await _Commands(request).answer(await body_of(request))
    return reply(answer, 400 if answer["id"] is None else 200)


async def post_events(request: Request) -> Response:
    body, backend, thread_id = await body_of(request), backend_of(request), request.path_params["thread_id"]
    subscription, since, connection = Subscription.parse(body), body.get("since") or 0, Connection()
    if backend.threads.hides(thread_id):
        raise Refusal(404, "Thread not found")
    log = backend.threads.logs[thread_id]
    replayed, position = log.replay(), len(log.frames)
    if backend.races and replayed and replayed[0].run is not (latest := replayed[-1].run) and latest.active:
        await asyncio.sleep(RACE_WINDOW)
        if latest.active:  # what came while earlier runs were being replayed is lost
            position = len(log.frames)

    def encoded(frame: Frame) -> list[bytes]:
        return [
            sse_frame(event["method"], {**event, "event_id": event["event_id"].replace("\0", "\ufffd")}, event["seq"])
            for event in connection.events(frame)
            if event["seq"] > since and subscription.wants(event)
        ]

    async def parts() -> AsyncIterator[bytes]:
        if not is_uuid(thread_id):
            return
        for part in [part for frame in replayed for part in encoded(frame)]:
            yield part
        async for frame in log.follow(position):
            for part in encoded(frame):
                yield part

    return EventStream(parts())


async def socket_events(socket: WebSocket) -> None:
    await socket.accept()
    if backend_of(socket).threads.hides(thread_id := socket.path_params["thread_id"]):
        await socket.close(4404)
    elif is_uuid(thread_id):
        await _Socket(socket).serve()
    else:
        await socket.close(1011, "thread stream ended")


class _Commands:
    """Answers commands as they are answered over HTTP, where no run is bound to the request."""

    def __init__(self, request: HTTPConnection) -> None:
        self.request, self.backend, self.thread_id = request, backend_of(request), request.path_params["thread_id"]
        self.connection = Connection()

    async def answer(self, command: Any) -> Json:
        match command:
            case {"id": int(command_id), "method": str(method)}:
                params = command["params"] if isinstance(command.get("params"), dict) else {}
                try:
                    result = await self.carry_out(method, params)
                except Rejection as rejection:
                    return rejection.reply(command_id)
                return {"type": "success", "id": command_id, "result": result, "meta": {"applied_through_seq": 0}}
        return Rejection(*_MALFORMED).reply(None)

    async def carry_out(self, method: str, params: Json) -> Json:
        if method in ("agent.getTree", "subscription.reconnect"):
            raise Rejection(*_NO_RUN)
        if method not in ("run.start", "input.respond"):
            raise Rejection("unknown_command", f"Unknown protocol command: {method}")
        note(self.request, _commands.describe(self.thread_id, params))
        if method == "input.respond":
            return await _commands.respond(self.backend.threads, self.thread_id, params)
        cancelled = self.connection.run is not None and self.connection.run.run.record["status"] == "interrupted"
        return await _commands.start(self.backend.threads, self.thread_id, params, as_answer=cancelled)


class _Socket(_Commands):
    """A WebSocket reads the thread before anyone has subscribed, and keeps only its latest run for them."""

    def __init__(self, socket: WebSocket) -> None:
        super().__init__(socket)
        self.socket = socket
        self.subscriptions: dict[str, Subscription] = {}
        self.latest_run: list[Json] = []
        self.outbox: asyncio.Queue[Json] = asyncio.Queue()

    async def serve(self) -> None:
        log = self.backend.threads.logs[self.thread_id]
        for frame in log.replay():
            self._take(frame)
        await race(self._relay(log.follow(len(log.frames))), self._read(), self._write())

    async def carry_out(self, method: str, params: Json) -> Json:
        if method == "subscription.unsubscribe":
            if not self.subscriptions.pop(str(params.get("subscription_id")), None):
                raise Rejection("no_such_subscription", f"Unknown subscription: {params.get('subscription_id')}")
            return {}
        if method == "subscription.subscribe":
            return self._subscribe(new_id(), params, since=0)
        if method == "subscription.reconnect" and self.latest_run:
            since = params.get("since")
            if not isinstance(since, int):
                raise Rejection("invalid_argument", "subscription.reconnect requires a non-negative integer since.")
            if since + 1 < (first := self.latest_run[0]["seq"]):
                raise Rejection("resume_gap", f"resume gap: since={since} is older than min_available_seq={first}")
            return self._subscribe(params.get("subscription_id") or new_id(), params, since)
        return await super().carry_out(method, params)

    def _subscribe(self, subscription_id: str, params: Json, since: int) -> Json:
        try:
            subscription = self.subscriptions[subscription_id] = Subscription.parse(params)
        except Refusal as refusal:
            raise Rejection("invalid_argument", refusal.detail) from None
        replayed = [event for event in self.latest_run if event["seq"] > since and subscription.wants(event)]
        for event in replayed:
            self.outbox.put_nowait(event)
        return {"subscription_id": subscription_id, "replayed_events": len(replayed)}

    def _take(self, frame: Frame) -> None:
        for event in self.connection.events(frame):
            if event["event_id"].endswith(":lc||running"):
                self.latest_run = []
            self.latest_run.append(event)
            if any(subscription.wants(event) for subscription in self.subscriptions.values()):
                self.outbox.put_nowait(event)

    async def _relay(self, frames: AsyncIterator[Frame]) -> None:
        async for frame in frames:
            self._take(frame)

    async def _read(self) -> None:
        while (received := await self.socket.receive())["type"] == "websocket.receive":
            try:
                command = json.loads(received.get("text") or "")
            except ValueError:
                command = None
            self.outbox.put_nowait(await self.answer(command))

    async def _write(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # Starlette's two ways to say that the client has left
            while True:
                await self.socket.send_text(encode(await self.outbox.get()).decode())


ROUTES = [
    Route("/threads/{thread_id}/commands", post_command, methods=["POST"]),
    Route("/threads/{thread_id}/stream/events", post_events, methods=["POST"]),
    WebSocketRoute("/threads/{thread_id}/stream/events", socket_events),
]
