"""A server that plays tapes. A run's input says what is on its tape: see `measures.run_input`.

Events are rendered once and written straight to the socket, one HTTP chunk or WebSocket frame each, so that the
server is never what a client waits for. Like the real one, each connection replays the thread from its first run.
"""

from __future__ import annotations

import asyncio
import json
import socket
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from time import monotonic
from typing import Any
from uuid import uuid4

from aiohttp import web
from websockets.frames import Frame, Opcode

from benchmarks.tape import Json, LongTape, Tape, encode

HEARTBEAT = 5
_Track = Iterable[tuple[int, bytes]]
"""Bytes to write, each with the count of tokens before it."""


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


def _sse(name: str, data: object, frame_id: object) -> bytes:
    return _chunk(b"event: %b\r\ndata: %b\r\nid: %b\r\n\r\n" % (name.encode(), encode(data), str(frame_id).encode()))


def _as_sse(event: Json) -> bytes:
    return _sse(event["method"], event, event["seq"])


def _as_websocket(event: Json) -> bytes:
    return Frame(Opcode.TEXT, encode(event)).serialize(mask=False)


@dataclass(frozen=True)
class Subscription:
    render: Callable[[Json], bytes]
    channels: frozenset[str]
    since: int = 0

    def track(self, events: Iterable[tuple[int, Json]]) -> _Track:
        return ((at, self.render(e)) for at, e in events if e["method"] in self.channels and e["seq"] > self.since)


def _protocol_track(tape: Tape, subscription: Subscription) -> _Track:
    return subscription.track(tape.events()) if subscription.channels & {"messages", "values", "updates"} else []


def _run_track(tape: Tape, wanted: tuple[frozenset[str], int]) -> _Track:
    """`wanted` is the names of the frames, and the millisecond that they come after."""
    for count, (at, name, data) in enumerate(tape.frames()):
        if name in wanted[0] and (logged := tape.logged_at(count))[0] > wanted[1]:
            yield at, _sse(name, data, "{}-{}".format(*logged))


def _frame_names(modes: str | list[str]) -> frozenset[str]:
    return frozenset(mode.removesuffix("-tuple") for mode in ([modes] if isinstance(modes, str) else modes))


@lru_cache(8)
def _prepared(render: Callable[[Tape, Any], _Track], tape: Tape, wanted: object) -> _Track:
    return list(render(tape, wanted))


@dataclass
class Run:
    tape: Tape
    delay: float
    metadata: Json
    on_protocol: bool
    began: float
    id: str = field(default_factory=lambda: str(uuid4()))
    created_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    frame_names: frozenset[str] = frozenset()
    is_sent: asyncio.Event = field(default_factory=asyncio.Event)

    def record(self) -> Json:
        kwargs = {"config": {"configurable": {"__event_streaming_v2": self.on_protocol}}}
        status = "success" if self.is_sent.is_set() else "running"
        times = {"created_at": self.created_at, "updated_at": self.created_at}
        return {"run_id": self.id, "status": status, "metadata": self.metadata, "kwargs": kwargs, **times}

    async def play(self, render: Callable[[Tape, Any], _Track], wanted: object, request: web.Request) -> None:
        await asyncio.sleep(self.began - monotonic())
        if isinstance(self.tape, LongTape):  # too large to prepare
            for _, data in render(self.tape, wanted):
                _write(request, data)
                await request.writer.drain()
                await asyncio.sleep(0)  # for other requests, and to notice that the client has left
            return
        due: list[bytes] = []
        for position, data in _prepared(render, self.tape, wanted):
            if self.delay and (wait := self.began + position * self.delay - monotonic()) > 0:
                _write(request, b"".join(due))
                due.clear()
                await asyncio.sleep(wait)
            due.append(data)
        _write(request, b"".join(due))


@dataclass
class Thread:
    runs: list[Run] = field(default_factory=list)
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    def start(self, params: Json, *, on_protocol: bool) -> Run:
        # A chat's front end can pass no input but its messages.
        given = params["input"] if "tokens" in params["input"] else params["metadata"]["tape"]
        reply = given["tokens"], given["size"], self.runs[-1].tape.next_seq if self.runs else 1
        tape = LongTape(*reply, given["steps"]) if "steps" in given else Tape(*reply)
        began = monotonic() + given["think"]
        self.runs.append(Run(tape, given["delay"], params.get("metadata") or {}, on_protocol, began))
        self.changed.set()
        self.changed = asyncio.Event()
        return self.runs[-1]

    async def each_run(self) -> AsyncIterator[Run]:
        count = 0
        while True:
            while count == len(self.runs):
                await self.changed.wait()
            yield self.runs[count]
            count += 1

    async def play(self, subscription: Subscription, request: web.Request) -> None:
        async for run in self.each_run():
            _write(request, *(data for _, data in subscription.track([(0, run.tape.lifecycle(run.id, "running"))])))
            await run.play(_protocol_track, subscription, request)
            if subscription.channels & {"messages", "updates"}:
                run.is_sent.set()
            await run.is_sent.wait()
            _write(request, *(data for _, data in subscription.track([(0, run.tape.lifecycle(run.id, "completed"))])))


def _write(request: web.Request, data: bytes = b"") -> None:
    if request.transport:
        request.transport.write(data)


routes = web.RouteTableDef()
_threads: defaultdict[str, Thread] = defaultdict(Thread)


def _thread(request: web.Request) -> Thread:
    return _threads[request.match_info["thread"]]


def _runs(request: web.Request) -> list[Run]:
    if not _thread(request).runs:
        raise web.HTTPNotFound(text='{"detail": "Thread not found"}', content_type="application/json")
    return _thread(request).runs


def _json(value: object) -> web.Response:
    return web.Response(body=encode(value), content_type="application/json")


async def _open_events(request: web.Request, headers: Json) -> web.StreamResponse:
    response = web.StreamResponse(headers={"content-type": "text/event-stream", **headers})
    with suppress(ConnectionError):  # the client has left, and this handler is about to be cancelled
        await response.prepare(request)
    return response


@routes.post("/threads/{thread}/commands")
async def command(request: web.Request) -> web.Response:
    body = await request.json()
    run = _thread(request).start(body["params"], on_protocol=True)
    return _json({"type": "success", "id": body["id"], "result": {"run_id": run.id}})


@routes.post("/threads/{thread}/stream/events")
async def events(request: web.Request) -> web.StreamResponse:
    body = await request.json()
    await _open_events(request, {})
    async with asyncio.TaskGroup() as group:
        subscription = Subscription(_as_sse, frozenset(body["channels"]), body.get("since", 0))
        group.create_task(_thread(request).play(subscription, request))
        while True:
            await asyncio.sleep(HEARTBEAT)
            _write(request, _chunk(b": heartbeat\r\n\r\n"))


@routes.get("/threads/{thread}/stream/events")
async def websocket(request: web.Request) -> web.WebSocketResponse:
    connection = web.WebSocketResponse(compress=False)
    await connection.prepare(request)
    subscribe = await connection.receive_json()
    await connection.send_json({"type": "success", "id": subscribe["id"], "result": {"subscription_id": "1"}})
    subscription = Subscription(_as_websocket, frozenset(subscribe["params"]["channels"]))
    playing = asyncio.create_task(_thread(request).play(subscription, request))
    try:
        await connection.receive()  # answers pings until the client leaves
    finally:
        playing.cancel()
    return connection


@routes.post("/threads/{thread}/runs/stream")
async def run_stream(request: web.Request) -> web.StreamResponse:
    body = await request.json()
    run = _thread(request).start(body, on_protocol=False)
    run.frame_names = _frame_names(body["stream_mode"]) | {"metadata"}
    response = await _open_events(request, {"content-location": f"{request.path.removesuffix('stream')}{run.id}"})
    await run.play(_run_track, (run.frame_names, 0), request)
    run.is_sent.set()
    return response


@routes.get("/threads/{thread}/runs/{run}/stream")
async def join_run_stream(request: web.Request) -> web.StreamResponse:
    run, modes = _runs(request)[-1], request.query.get("stream_mode")
    names = _frame_names(json.loads(modes)) if modes else run.frame_names
    response = await _open_events(request, {})
    await run.play(_run_track, (names, int(request.headers["last-event-id"].partition("-")[0] or 0)), request)
    run.is_sent.set()
    return response


@routes.get("/info")
async def info(_: web.Request) -> web.Response:
    return _json({"version": "0.18.0"})


@routes.get("/threads/{thread}/runs")
async def runs(request: web.Request) -> web.Response:
    offset, limit = int(request.query.get("offset", 0)), int(request.query["limit"])
    records = [run.record() for run in _runs(request)[: -offset - limit - 1 : -1][offset:]]
    fields = request.query.getall("select", [])
    return _json([{name: record.get(name) for name in fields} or record for record in records])


@routes.get("/threads/{thread}/state")
async def state(request: web.Request) -> web.Response:
    run = _runs(request)[-1]
    return _json({"values": run.tape.state(), "next": [], "tasks": [], "metadata": {"run_id": run.id}})


def serve(listener: socket.socket, certificate: Path | None = None) -> None:
    tls = None
    if certificate:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate)
    app = web.Application()
    app.add_routes(routes)
    web.run_app(
        app, sock=listener, ssl_context=tls, print=None, access_log=None, handler_cancellation=True, backlog=4096
    )
