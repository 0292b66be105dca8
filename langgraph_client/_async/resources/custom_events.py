"""The events of a route that is not a run's, resumed as the response's `Location` offers."""

from __future__ import annotations

import time
from collections.abc import AsyncGenerator

import httpx

from langgraph_client._async.bodies import EventStream
from langgraph_client._async.http import Http
from langgraph_client._async.resources.base import Headers
from langgraph_client._core.options import Limits
from langgraph_client._core.rest.requests import describe
from langgraph_client._core.rest.resumption import Resumption
from langgraph_client._core.rest.retry import Backoff
from langgraph_client._core.timings import HEARTBEAT
from langgraph_client.errors import APIError, StreamClosedError, StreamGapError
from langgraph_client.schema import StreamPart


async def open_events(http: Http, request: httpx.Request) -> EventStream:
    """A custom route need send no heartbeats, so only the client's read timeout applies."""
    return await http.open_events(request, request.extensions["timeout"]["read"], Limits().max_event_bytes)


async def read_events(
    http: Http, request: httpx.Request, headers: Headers, first: EventStream
) -> AsyncGenerator[StreamPart, None]:
    """The parts of `first`, which answers `request`, and of the connections that replace it."""
    place = Resumption(http.server.url, request.headers.get("last-event-id"))
    backoff, began = Backoff(http.retry, describe(request)), time.monotonic()
    stream: EventStream | None = first
    while True:
        opened_at, taken = time.monotonic(), place.taken
        try:
            stream = stream or await open_events(http, request)
            place.connected(stream.response)
            while (frames := await stream.read()) is not None:
                for part in place.parts(frames):
                    yield part
            for part in place.parts(stream.unfinished()):
                yield part
            return
        except APIError as error:
            if http.closed:
                raise StreamClosedError("The client is closed.") from None
            if place.has_ended:
                return
            if not place.can_resume:
                raise StreamGapError(
                    "The connection broke. To be resumed, a route must send event ids and a Location on this server."
                ) from error
            # A balancer may cut a quiet stream any number of times.
            progressed = place.taken > taken or (stream is not None and time.monotonic() > opened_at + HEARTBEAT)
            delay = http.retry_delay(backoff, error, began, progressed=progressed)
        finally:
            if stream:
                await stream.aclose()
        await http.pause(delay)
        stream, request = None, http.build("GET", place.path, headers=headers)
        if place.last_id:
            request.headers["last-event-id"] = place.last_id
