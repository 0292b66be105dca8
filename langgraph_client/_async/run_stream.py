"""A run's own event stream, joined again as often as it takes to read each frame once."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import httpx

from langgraph_client._async.http import EventStream, Http
from langgraph_client._async.native.concurrency import sleep
from langgraph_client._core.rest.requests import describe
from langgraph_client._core.rest.retry import Backoff, growing
from langgraph_client._core.timings import DOUBT_DELAYS, HEARTBEAT
from langgraph_client._core.wire.cursor import FrameCursor
from langgraph_client._core.wire.sse import Frame
from langgraph_client.errors import APIConnectionError, APIError, StreamGapError


@dataclass
class RunStream:
    """Pull frames with `read`, and always `aclose`.

    Attributes:
        join: Builds the request that joins the run.
        is_complete: Asked when a connection ends cleanly, which a proxy can make it do mid-run.
        stream: The response that created the run, if there is one to read first.
        resumable: Whether the server replays the run. If not, a broken connection is a gap.
        on_rejoin: Called before each connection after the first.
    """

    http: Http
    join: Callable[[], httpx.Request]
    is_complete: Callable[[], Awaitable[bool]]
    idle_timeout: float | None
    max_event_bytes: int
    cursor: FrameCursor
    stream: EventStream | None = None
    resumable: bool = True
    on_rejoin: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        self._backoff = Backoff(self.http.retry, describe(self.join()))
        self._doubt_delays = growing(*DOUBT_DELAYS)
        self._began = self._heard_at = time.monotonic()
        self._has_joined = self.stream is not None
        self._progressed = False

    async def read(self) -> list[Frame] | None:
        """The next new frames, which may be none. `None` once the run has been read to its end."""
        while True:
            try:
                frames = await self._read_connection()
                if frames is not None:
                    return frames
                self.cursor.leave(cleanly=True)
                await self.aclose()
            except APIError as error:
                await self._recover(error)
                continue
            if await self.is_complete():
                return None
            await self._recover(APIConnectionError(message="The run's stream ended early.", request=self.join()))

    async def aclose(self) -> None:
        stream, self.stream = self.stream, None
        if stream:
            self.cursor.leave()
            await stream.aclose()

    async def _read_connection(self) -> list[Frame] | None:
        if self.cursor.is_broken and self.stream:
            raise APIConnectionError(message="The server failed to read the run's events.", request=self.join())
        if self.cursor.in_doubt:
            await self.aclose()
            await sleep(next(self._doubt_delays))
        if self.stream is None:
            self.stream = await self._connect()
        frames = await self.stream.read()
        if frames is None:
            return None
        if self.resumable:
            frames = self.cursor.admit(frames)
        # A heartbeat, after a silence, shows a healthy connection to a quiet run.
        heard_before, self._heard_at = self._heard_at, time.monotonic()
        self._progressed = self._progressed or bool(frames) or self._heard_at - heard_before > HEARTBEAT / 2
        return frames

    async def _connect(self) -> EventStream:
        if self._has_joined:
            self.on_rejoin()
        self._has_joined = True
        request = self.join()
        after = self.cursor.rejoin()
        if after:
            request.headers["last-event-id"] = after
        stream = await self.http.open_events(request, self.idle_timeout, self.max_event_bytes)
        self._heard_at = time.monotonic()
        self.cursor.note_open(stream.response.headers.get("date"))
        return stream

    async def _recover(self, error: APIError) -> None:
        await self.aclose()
        if self.cursor.is_only_silent(error):
            self._backoff.reset()
            self._progressed = False
            return
        if not self.resumable and self._progressed and error.retryable:
            raise StreamGapError("The connection broke, and the run was not started with stream_resumable.") from error
        progressed, self._progressed = self._progressed, False
        await self.http.pause(self.http.retry_delay(self._backoff, error, self._began, progressed=progressed))
