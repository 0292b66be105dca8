# Generated from langgraph_client/_async/resources/parts.py by scripts/generate-sync. Do not edit.
"""Streams of parts that are whole, or end in an error."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from functools import partial
from time import monotonic
from typing import Any

import httpx

from langgraph_client._core.codec import Json, as_dict, dicts_in, loads
from langgraph_client._core.options import Limits
from langgraph_client._core.outcome import author_of
from langgraph_client._core.rest.requests import route
from langgraph_client._core.rest.run_replies import run_named_by
from langgraph_client._core.timings import IDLE_TIMEOUT
from langgraph_client._core.wire.cursor import FrameCursor
from langgraph_client._core.wire.sse import Frame
from langgraph_client._sync.bodies import EventStream
from langgraph_client._sync.resources.base import Headers, OnResponse, Params, Resource
from langgraph_client._sync.run_stream import RunStream
from langgraph_client.errors import APIError, APIStatusError, PermissionDeniedError, StreamClosedError, StreamGapError
from langgraph_client.schema import RunCreateMetadata, StreamPart

_MAX_EVENT_BYTES = Limits().max_event_bytes
_FORGOTTEN = "The server no longer has some of this stream's events."


class Parts:
    """One reading of an event stream. A GET is joined again as it is; any other request, through the run it names.

    Args:
        resource: Sends the requests.
        request: Opens the stream.
        headers: The caller's, for the requests that follow.
        params: Likewise.
        run: The run that is streamed, where that is known before the response.
        endless: It is a thread's stream, which outlasts its runs.
        replayed: Whether the server can send its frames again. By default, it can if they have ids.
        cancels: The server cancels the run when a connection closes.
        idle_timeout: `None` for a route that may send no heartbeats.
        on_response: Sees the first response.
    """

    def __init__(
        self,
        resource: Resource,
        request: httpx.Request,
        headers: Headers,
        params: Params,
        *,
        run: RunCreateMetadata | None = None,
        endless: bool = False,
        replayed: bool | None = None,
        cancels: bool = False,
        idle_timeout: float | None = IDLE_TIMEOUT,
        on_response: OnResponse = None,
    ) -> None:
        self._http = resource._http
        self._get: Callable[..., Any] = lambda path, **query: resource._get(path, headers, params, **query)
        self._build_get: Callable[..., httpx.Request] = lambda path, **query: resource._build(
            "GET", path, headers, params, **query
        )
        self._request, self._run, self._on_response = request, run, on_response
        self._endless, self._replayed, self._cancels = endless, replayed, cancels
        self._idle_timeout = min(filter(None, (idle_timeout, request.extensions["timeout"]["read"])), default=None)
        self._is_join = request.method == "GET" and (endless or run is not None)
        self._after = request.headers.get("last-event-id", "") if self._is_join else "-1"
        # A run's first frame is its `metadata`, which a join that narrows the modes is not sent.
        self._wants_start = self._after == "-1" and not endless and not request.url.params.get("stream_mode")
        self._last_id: str | None = None
        self._has_frames = False
        self._ended = False  # the server has said so
        self._record: Json = {}  # the run's, as it was when a connection last ended
        self._checked_at: int | None = None  # the frames taken before the join that looks for a lost tail

    def read(
        self, shape: Callable[[StreamPart], Any] | None = None, *, opened: EventStream | None = None
    ) -> Generator[Any, None, None]:
        """The parts, or what `shape` makes of them. The request is sent for the first, unless it is `opened`."""
        # A thread's stream never repeats itself, and a doubt is no reason to get a run cancelled.
        doubts = not (self._endless or self._cancels)
        cursor = FrameCursor(monotonic, self._after, doubts=doubts, wants_start=self._wants_start)
        if self._is_join and self._after:
            cursor.rejoin()
        opening = partial(self._http.open_events, self._request, self._idle_timeout, _MAX_EVENT_BYTES)
        stream = opened or self._http.retrying(self._request, opening, repeatable=self._request.method == "GET")
        source = None
        try:
            cursor.note_open(stream.response.headers.get("date"))
            self._run = self._run or run_named_by(stream.response)
            cursor.is_replayed = bool(self._replayed) and self._can_rejoin()
            if self._on_response:
                self._on_response(stream.response)
            source = RunStream(
                self._http, self._join, self._is_over, self._idle_timeout, _MAX_EVENT_BYTES, cursor, stream
            )
            source.on_rejoin, source.resumable = self._check_rejoin, self._replayed is not False
            while (frames := self._next_frames(source)) is not None:
                for part in self._parts(frames):
                    if item := shape(part) if shape else part:
                        yield item
        finally:
            (source or stream).close()
        status = self._record.get("status")
        had_frames = not self._is_join or (self._wants_start and as_dict(self._record.get("kwargs")).get("resumable"))
        if status == "success" and had_frames and not self._has_frames:
            raise StreamGapError(_FORGOTTEN)
        if status in ("error", "timeout") and not self._ended:  # its `error` is sent live only
            part = StreamPart("error", self._failure(), self._last_id)
            yield shape(part) if shape else part

    def _parts(self, frames: list[Frame]) -> Iterator[StreamPart]:
        for event, data, frame_id in frames:
            self._has_frames = True
            if frame_id:
                self._last_id = frame_id.decode(errors="replace")
            if event in (b"end", b"error") and not (self._endless and (frame_id or event == b"end")):
                self._ended = True
            yield StreamPart(event.decode(errors="replace"), loads(data) if data.strip() else None, self._last_id)
            if event == b"gap" and b"too_large" not in data:
                raise StreamGapError(_FORGOTTEN)

    def _next_frames(self, source: RunStream) -> list[Frame] | None:
        cursor = source.cursor
        while True:
            try:
                frames = source.read()
            except (APIError, StreamGapError):
                if self._http.closed:
                    raise StreamClosedError("The client is closed.") from None
                if self._ended and not (cursor.may_have_gap and self._last_id):
                    return None
                raise
            if frames is not None and (cursor.landing is None or cursor.landing.is_proven):
                return frames
            if frames is not None or (cursor.may_have_gap and (cursor.gap or self._last_id) and not self._checked_at):
                if cursor.gap:
                    return [cursor.gap]
                raise StreamGapError(_FORGOTTEN)
            # A proxy can close a connection cleanly just as the run ends. So join until a join brings nothing new.
            if self._ended or not (self._record and self._can_rejoin()) or self._checked_at == cursor.taken:
                return None
            self._checked_at = cursor.taken

    def _can_rejoin(self) -> bool:
        if self._replayed is False or not (self._is_join or (self._run and self._run["thread_id"])):
            return False
        return bool(self._last_id if self._has_frames else self._replayed or (self._is_join and self._after))

    def _check_rejoin(self) -> None:
        if self._ended or not self._can_rejoin():
            raise StreamGapError(
                "The connection broke, and the server cannot send again what was missed. "
                "It can for a run on a thread that was started with stream_resumable=True."
            )

    def _join(self) -> httpx.Request:
        if self._is_join or not (self._run and self._run["thread_id"]):
            return self._request
        return self._build_get(self._run_path("stream"), cancel_on_disconnect=self._cancels or None)

    def _run_path(self, *rest: str) -> str:
        assert self._run
        return route("threads", self._run["thread_id"], "runs", self._run["run_id"], *rest)

    def _is_over(self) -> bool:
        if self._ended or self._endless or not (self._run and self._run["thread_id"]):
            return self._ended or not self._endless
        if self._checked_at is None:
            try:
                self._record = as_dict(self._get(self._run_path()))
            except APIStatusError as error:
                if error.status_code not in (403, 404):  # it was rolled back, or this caller may only create runs
                    raise
                self._record = {}
        return self._record.get("status") not in ("pending", "running")

    def _failure(self) -> Json:
        """The thread keeps the error of its latest run."""
        thread_id, run_id = self._record["thread_id"], self._record["run_id"]
        try:
            latest = dicts_in(self._get(route("threads", thread_id, "runs"), limit=1))
            is_latest = [run.get("run_id") for run in latest] == [run_id]
        except PermissionDeniedError:
            is_latest = author_of(self._get(route("threads", thread_id, "state"))) == run_id
        error = as_dict(self._get(route("threads", thread_id))).get("error") if is_latest else None
        return as_dict(error) or {"error": "RunFailedError", "message": f"The run's status is {self._record['status']}"}


def resuming(headers: Headers, last_event_id: str | None) -> Headers:
    return {"last-event-id": last_event_id, **(headers or {})} if last_event_id else headers
