"""The routes of runs and their streams."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import Response

from ._commands import Command, describe
from ._http import (
    RACE_WINDOW,
    EventStream,
    KeptAlive,
    Routes,
    backend_of,
    body_of,
    encode,
    flag,
    note,
    reply,
    sse_frame,
    thread_of,
    whole_number,
)
from ._messages import Json
from ._requests import Refusal, check_stream_modes, is_uuid
from ._threads import END, Frame, Run

route = Routes()
_COLUMNS = frozenset(
    {"run_id", "thread_id", "assistant_id", "created_at", "updated_at", "status", "metadata", "kwargs"}
    | {"multitask_strategy", "langsmith_session_name", "cancel_reason"}
)


def _find_run(request: Request) -> Run | None:
    if not is_uuid(run_id := request.path_params["run_id"]):
        raise Refusal(422, "Invalid run ID: must be a UUID")
    return next((run for run in thread_of(request).runs if run.id == run_id), None)


def _run(request: Request) -> Run:
    if run := _find_run(request):
        return run
    raise Refusal(404, "Not Found")


@route("GET", "/threads/{thread_id}/runs")
async def list_runs(request: Request) -> Response:
    query = request.query_params
    if unknown := set(query.getlist("select")) - _COLUMNS:
        raise Refusal(422, f"Invalid select columns: {sorted(unknown)}")
    records = [run.record for run in thread_of(request).runs if query.get("status") in (None, run.record["status"])]
    records.sort(key=lambda record: record["created_at"], reverse=True)
    page = records[whole_number(query.get("offset", 0), "offset") :][: whole_number(query.get("limit", 10), "limit")]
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
    if backend_of(request).threads.hides(request.path_params["thread_id"]):
        return _not_found("Thread")
    published = (frame.run for frame in thread_of(request).log.frames)  # frames outlive a run that was rolled back
    if not (
        run := _find_run(request) or next((run for run in published if run.id == request.path_params["run_id"]), None)
    ):
        return _not_found("Run")
    last_id, asked = request.headers.get("last-event-id"), request.query_params.get("stream_mode", "")
    modes = [mode.removesuffix("-tuple") for mode in (json.loads(asked) if asked.startswith("[") else asked.split())]
    live = _live(run, len(run.thread.log.frames), cancel_if_left=flag(request, "cancel_on_disconnect"))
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
    note(request, Command("cancel", thread_id, body=body))
    if not (run := _find_run(request)) or not run.active:
        raise Refusal(404, "No matching runs to cancel.")
    run.record["cancel_reason"] = f"{action} requested via POST /threads/{{thread_id}}/runs/{{run_id}}/cancel"
    run.thread.cancel(run, action)
    if flag(request, "wait"):
        return KeptAlive(_result(run, _live(run, len(run.thread.log.frames))), _locations(run, "join"))
    return Response(status_code=202)


async def _start(request: Request) -> tuple[Run, Json]:
    body, backend, thread_id = await body_of(request), backend_of(request), request.path_params["thread_id"]
    note(request, describe(thread_id, body))
    check_stream_modes(body)
    return backend.threads.start_run(thread_id, body), body


def _not_found(what: str) -> Response:
    """A stream has answered 200 before it looks."""
    frame = sse_frame("error", {"error": "HTTPException", "message": f"404: {what} not found"})
    return Response(frame, media_type=EventStream.media_type)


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
