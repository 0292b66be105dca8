"""The routes that every server has: threads, their state, and runs with their streams."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeAlias

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ._commands import Command, describe
from ._graph import new_id
from ._http import RACE_WINDOW, EventStream, KeptAlive, backend_of, body_of, encode, reply, sse_frame
from ._messages import Json
from ._threads import END, Frame, Refusal, Run, Thread, is_uuid

Handler: TypeAlias = Callable[[Request], Awaitable[Response]]
ROUTES: list[Route] = []


def route(method: str, path: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        ROUTES.append(Route(path, handler, methods=[method]))
        return handler

    return register


def _flag(request: Request, name: str) -> bool:
    return request.query_params.get(name, "").lower() not in ("", "0", "false")


def _count(value: Any, name: str) -> int:
    if not str(value).isdecimal():
        raise Refusal(422, f"{name} must be a whole number")
    return int(value)


def _thread(request: Request) -> Thread:
    return backend_of(request).threads.get(request.path_params["thread_id"])


def _find_run(request: Request) -> Run | None:
    if not is_uuid(run_id := request.path_params["run_id"]):
        raise Refusal(422, "Invalid run ID: must be a UUID")
    return next((run for run in _thread(request).runs if run.id == run_id), None)


def _run(request: Request) -> Run:
    if run := _find_run(request):
        return run
    raise Refusal(404, "Not Found")


@route("GET", "/ok")
async def ok(request: Request) -> Response:
    return reply({"ok": True, "services": {}})


@route("GET", "/assistants/{assistant_id}/graph")
async def get_graph(request: Request) -> Response:
    agent = backend_of(request).threads.agent(request.path_params["assistant_id"])
    return reply(agent.graph.drawing(xray=_flag(request, "xray")))


# Threads


@route("POST", "/threads")
async def create_thread(request: Request) -> Response:
    body, threads = await body_of(request), backend_of(request).threads
    thread_id = str(body.get("thread_id") or new_id())
    if thread_id in threads.by_id and body.get("if_exists") == "do_nothing":
        return reply(threads.by_id[thread_id].record)
    return reply(threads.create(thread_id, body.get("metadata") or {}).record)


@route("GET", "/threads/{thread_id}")
async def get_thread(request: Request) -> Response:
    return reply(_thread(request).record)


@route("DELETE", "/threads/{thread_id}")
async def delete_thread(request: Request) -> Response:
    backend_of(request).threads.delete(_thread(request))
    return Response(status_code=204)


@route("POST", "/threads/{thread_id}/copy")
async def copy_thread(request: Request) -> Response:
    return reply(backend_of(request).threads.copy(_thread(request)).record)


@route("GET", "/threads/{thread_id}/state")
@route("GET", "/threads/{thread_id}/state/{checkpoint_id}")
async def get_state(request: Request) -> Response:
    checkpoint_id = request.path_params.get("checkpoint_id")
    return reply(_thread(request).state(checkpoint_id, subgraphs=_flag(request, "subgraphs")))


@route("POST", "/threads/{thread_id}/state/checkpoint")
async def post_state_at_checkpoint(request: Request) -> Response:
    body = await body_of(request)
    checkpoint_id = (body.get("checkpoint") or {}).get("checkpoint_id")
    return reply(_thread(request).state(checkpoint_id, subgraphs=bool(body.get("subgraphs"))))


@route("GET", "/threads/{thread_id}/history")
@route("POST", "/threads/{thread_id}/history")
async def get_history(request: Request) -> Response:
    thread, options = _thread(request), {**request.query_params, **await body_of(request)}
    before, wanted = options.get("before"), options.get("metadata") or {}
    if isinstance(before, dict):
        before = before.get("configurable", before).get("checkpoint_id")
    ids = [checkpoint.id for checkpoint in thread.history]
    earlier = thread.history[: ids.index(before) if before in ids else None]
    found = [checkpoint for checkpoint in reversed(earlier) if wanted.items() <= checkpoint.metadata.items()]
    limit = _count(options.get("limit", 1), "limit")
    return reply([checkpoint.state(thread.id, latest=False) for checkpoint in found[:limit]])


# Runs


@route("GET", "/threads/{thread_id}/runs")
async def list_runs(request: Request) -> Response:
    query = request.query_params
    records = [
        run.record for run in reversed(_thread(request).runs) if query.get("status") in (None, run.record["status"])
    ]
    page = records[_count(query.get("offset", 0), "offset") :][: _count(query.get("limit", 10), "limit")]
    return reply([{key: record.get(key) for key in query.getlist("select") or record} for record in page])


@route("POST", "/threads/{thread_id}/runs")
async def create_run(request: Request) -> Response:
    run, _ = await _start(request)
    return reply(run.record, headers=_locations(run))


@route("POST", "/threads/{thread_id}/runs/stream")
async def stream_run(request: Request) -> Response:
    run, body = await _start(request)
    frames = _live(run, len(run.thread.log.frames), cancel_if_left=body.get("on_disconnect") == "cancel")
    return EventStream((_sse(frame) async for frame in frames), _locations(run, "stream"))


@route("POST", "/threads/{thread_id}/runs/wait")
async def wait_run(request: Request) -> Response:
    run, body = await _start(request)
    frames = _live(run, len(run.thread.log.frames), cancel_if_left=body.get("on_disconnect") == "cancel")
    return KeptAlive(_result(run, frames), _locations(run, "join"))


@route("GET", "/threads/{thread_id}/runs/{run_id}")
async def get_run(request: Request) -> Response:
    return reply(_run(request).record)


@route("GET", "/threads/{thread_id}/runs/{run_id}/join")
async def join_run(request: Request) -> Response:
    run = _run(request)
    return KeptAlive(_result(run, _live(run, len(run.thread.log.frames))), _locations(run, "join"))


@route("GET", "/threads/{thread_id}/runs/{run_id}/stream")
async def join_run_stream(request: Request) -> Response:
    published = (frame.run for frame in _thread(request).log.frames)  # frames outlive a run that was rolled back
    if not (
        run := _find_run(request) or next((run for run in published if run.id == request.path_params["run_id"]), None)
    ):
        gone = sse_frame("error", {"error": "HTTPException", "message": "404: Run not found"})
        return Response(gone, media_type=EventStream.media_type)
    last_id, asked = request.headers.get("last-event-id"), request.query_params.get("stream_mode", "")
    modes = [mode.removesuffix("-tuple") for mode in (json.loads(asked) if asked.startswith("[") else asked.split())]
    live = _live(run, len(run.thread.log.frames), cancel_if_left=_flag(request, "cancel_on_disconnect"))
    replayed = []
    if last_id:
        if backend_of(request).races and run.active:
            await asyncio.sleep(RACE_WINDOW)  # what comes meanwhile is in both the replay and the live feed
        after = int(millisecond) if (millisecond := last_id.partition("-")[0]).isdecimal() else -1
        replayed = [frame for frame in run.thread.log.replay() if frame.run is run and frame.id > after]

    def wanted(frame: Frame) -> bool:
        return not modes or frame.event.partition("|")[0] in modes

    async def parts() -> AsyncIterator[bytes]:
        for frame in replayed:
            if frame.event == END:
                return
            if wanted(frame):
                yield _sse(frame)
        async for frame in live:
            if wanted(frame):
                yield _sse(frame)

    return EventStream(parts(), _locations(run, "stream"))


@route("POST", "/threads/{thread_id}/runs/{run_id}/cancel")
async def cancel_run(request: Request) -> Response:
    thread_id, action = request.path_params["thread_id"], request.query_params.get("action", "interrupt")
    body = {"run_id": request.path_params["run_id"], "action": action}
    backend_of(request).commands.append(Command("cancel", thread_id, body=body, headers=dict(request.headers)))
    if not (run := _find_run(request)) or not run.active:
        raise Refusal(404, "No matching runs to cancel.")
    run.thread.cancel(run, action)
    if _flag(request, "wait"):
        return KeptAlive(_result(run, _live(run, len(run.thread.log.frames))), _locations(run, "join"))
    return Response(status_code=202)


async def _start(request: Request) -> tuple[Run, Json]:
    body, backend, thread_id = await body_of(request), backend_of(request), request.path_params["thread_id"]
    backend.commands.append(describe(thread_id, body, request.headers))
    return backend.threads.start_run(thread_id, body), body


def _locations(run: Run, rejoin_at: str | None = None) -> dict[str, str]:
    path = f"/threads/{run.thread.id}/runs/{run.id}"
    return {"Content-Location": path, **({"Location": f"{path}/{rejoin_at}"} if rejoin_at else {})}


def _sse(frame: Frame) -> bytes:
    return sse_frame(frame.event, frame.data, f"{frame.id}-0" if frame.run.record["kwargs"]["resumable"] else None)


async def _live(run: Run, position: int, *, cancel_if_left: bool = False) -> AsyncIterator[Frame]:
    """The frames that a run publishes from this position in its thread's log."""
    if run.ended_at is not None and run.ended_at < position:
        return
    try:
        async for frame in run.thread.log.follow(position):
            if frame.run is run:
                if frame.event == END:
                    return
                yield frame
    finally:
        if cancel_if_left and run.active:
            run.thread.cancel(run, "interrupt")


async def _result(run: Run, frames: AsyncIterator[Frame]) -> AsyncIterator[bytes]:
    """The run's last state, or its error; for one who came too late, what the thread's record says."""
    result = None
    interrupts: list[Json] = []
    async for frame in frames:
        if frame.event == "error":
            result, interrupts = {"__error__": frame.data}, []
        elif frame.event in ("values", "updates"):
            asked = frame.data.get("__interrupt__", []) if isinstance(frame.data, dict) else []
            interrupts += asked
            if asked or frame.event == "values":
                result = frame.data
    if len(interrupts) > 1:
        result = {"__interrupt__": interrupts}
    record = run.thread.record
    if result is None and record["status"] == "error":
        result = {"__error__": record["error"]}
    yield encode(record["values"] or {} if result is None else result)
