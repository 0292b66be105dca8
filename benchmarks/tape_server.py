"""A server that plays tapes. A run's input says what is on its tape: see `measures.run_input`.

Events are rendered once and written straight to the socket, one HTTP chunk each, so that the server is never what a
client waits for.
"""

from __future__ import annotations

import asyncio
import socket
import ssl
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from time import monotonic
from uuid import uuid4

from aiohttp import web

from benchmarks.tape import Json, LongTape, Tape, encode

_Track = Iterable[tuple[int, bytes]]
"""Bytes to write, each with the count of tokens before it."""


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


def _sse(name: str, data: object, frame_id: object) -> bytes:
    return _chunk(b"event: %b\r\ndata: %b\r\nid: %b\r\n\r\n" % (name.encode(), encode(data), str(frame_id).encode()))


def _track(tape: Tape, names: frozenset[str]) -> _Track:
    for count, (at, name, data) in enumerate(tape.frames()):
        if name in names:
            yield at, _sse(name, data, "{}-{}".format(*tape.logged_at(count)))


def _frame_names(modes: str | list[str]) -> frozenset[str]:
    return frozenset(mode.removesuffix("-tuple") for mode in ([modes] if isinstance(modes, str) else modes))


@lru_cache(8)
def _prepared(tape: Tape, names: frozenset[str]) -> _Track:
    return list(_track(tape, names))


@dataclass
class Run:
    tape: Tape
    delay: float
    metadata: Json
    began: float = field(default_factory=monotonic)
    id: str = field(default_factory=lambda: str(uuid4()))
    created_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    is_sent: bool = False

    def record(self) -> Json:
        status = "success" if self.is_sent else "running"
        times = {"created_at": self.created_at, "updated_at": self.created_at}
        return {"run_id": self.id, "status": status, "metadata": self.metadata, "kwargs": {}, **times}

    async def play(self, names: frozenset[str], request: web.Request) -> None:
        if isinstance(self.tape, LongTape):  # too large to prepare
            for _, data in _track(self.tape, names):
                _write(request, data)
                await request.writer.drain()
                await asyncio.sleep(0)  # for other requests, and to notice that the client has left
            return
        due: list[bytes] = []
        for position, data in _prepared(self.tape, names):
            if self.delay and (wait := self.began + position * self.delay - monotonic()) > 0:
                _write(request, b"".join(due))
                due.clear()
                await asyncio.sleep(wait)
            due.append(data)
        _write(request, b"".join(due))


def _write(request: web.Request, data: bytes = b"") -> None:
    if request.transport:
        request.transport.write(data)


routes = web.RouteTableDef()
_runs_by_thread: defaultdict[str, list[Run]] = defaultdict(list)


def _runs(request: web.Request) -> list[Run]:
    if not (runs := _runs_by_thread.get(request.match_info["thread"])):
        raise web.HTTPNotFound(text='{"detail": "Thread not found"}', content_type="application/json")
    return runs


def _json(value: object) -> web.Response:
    return web.Response(body=encode(value), content_type="application/json")


async def _open_events(request: web.Request, headers: Json) -> web.StreamResponse:
    response = web.StreamResponse(headers={"content-type": "text/event-stream", **headers})
    with suppress(ConnectionError):  # the client has left, and this handler is about to be cancelled
        await response.prepare(request)
    return response


@routes.post("/threads/{thread}/runs/stream")
async def run_stream(request: web.Request) -> web.StreamResponse:
    body = await request.json()
    given = body["input"]
    runs = _runs_by_thread[request.match_info["thread"]]
    tape = LongTape(0, len(runs), given["steps"]) if "steps" in given else Tape(given["tokens"], len(runs))
    runs.append(run := Run(tape, given["delay"], body.get("metadata") or {}))
    response = await _open_events(request, {"content-location": f"{request.path.removesuffix('stream')}{run.id}"})
    await run.play(_frame_names(body["stream_mode"]) | {"metadata"}, request)
    run.is_sent = True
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
