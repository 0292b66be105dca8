# Generated from langgraph_client/_async/bodies.py by scripts/generate-sync. Do not edit.
"""Reading a response's body, and refusing one that is too large before it is held."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from io import BytesIO
from typing import TypeAlias, cast

import httpx

from langgraph_client._core.rest.compression import Expander, take_compressions
from langgraph_client._core.rest.requests import describe
from langgraph_client._core.rest.responses import connection_error
from langgraph_client._core.wire.sse import Frame, SseParser
from langgraph_client._sync.native.batches import in_batches
from langgraph_client.errors import LangGraphError, LimitExceededError

NETWORK_ERRORS = (httpx.RequestError, OSError)
MAX_REPLY_BYTES = 256 << 20  # well above any real state
MAX_ERROR_BYTES = 8 << 20  # an error is kept, and quoted

# A stream has no total size, so what is bounded is how far a gateway's gzip may expand. Real events reach about 50.
_MAX_EXPANSION, _FREE_EXPANSION = 200, 4 << 20

Release: TypeAlias = Callable[[], None]
"""Gives a response's place in its pool back."""


def bound(response: httpx.Response, request: httpx.Request, max_reply_bytes: int) -> httpx.Response:
    """Make the body safe to read, for an auth flow too. It comes out expanded."""
    if response.is_success and request.extensions.get("events"):
        if "content-encoding" in response.headers:  # otherwise the parser bounds it, and a token passes no more code
            response.stream = _ExpandedEvents(response, request)
    else:
        response.stream = _WholeBody(response, request, max_reply_bytes)
    return response


def read_body(response: httpx.Response) -> bytes:
    try:
        return response.read()
    except NETWORK_ERRORS as error:
        raise connection_error(error, response.request) from error


def read_error_body(response: httpx.Response) -> bytes | None:
    """The status says enough, so a body that cannot be read is taken as empty. `None` if it is too large."""
    try:
        return read_body(response)
    except LimitExceededError:
        return None
    except LangGraphError:
        return b""


def close_response(response: httpx.Response, release: Release) -> None:
    try:
        response.close()
    finally:
        release()  # only now is its connection free for the next request
    response.stream = httpx.ByteStream(b"")  # httpx's points back, which would keep the body until a collection


class EventStream:
    """An open `text/event-stream` response."""

    def __init__(self, response: httpx.Response, release: Release, max_event_bytes: int) -> None:
        self.response = response
        self._release: Release | None = release
        self._parser = SseParser(max_event_bytes)
        self._chunks = iter(cast(httpx.SyncByteStream, response.stream))  # httpx's would add two generators

    def read(self) -> list[Frame] | None:
        """The frames that the next chunk completes, which may be none. `None` at the end."""
        try:
            chunk = next(self._chunks, None)
        except NETWORK_ERRORS as error:
            raise connection_error(error, self.response.request) from error
        return None if chunk is None else self._parser.feed(chunk)

    def read_all(self, deliver: Callable[[list[Frame]], None]) -> None:
        """As `read` until the end, for a caller that never waits."""
        timeouts = self.response.request.extensions["timeout"]
        try:
            in_batches(self._chunks, timeouts, self._parser.feed, deliver)
        except LangGraphError:  # some are httpx's errors too
            raise
        except NETWORK_ERRORS as error:
            raise connection_error(error, self.response.request) from error

    def unfinished(self) -> list[Frame]:
        """Once the stream has ended, a last frame that no blank line followed. It may have been cut short."""
        return self._parser.feed(b"\n\n\n")

    def close(self) -> None:
        release, self._release = self._release, None
        if release:
            close_response(self.response, release)


class _Body(httpx.SyncByteStream):
    def __init__(self, response: httpx.Response, request: httpx.Request) -> None:
        self._raw, self._request = cast(httpx.SyncByteStream, response.stream), request
        self._compressions = take_compressions(response.headers)

    def close(self) -> None:
        self._raw.close()


class _WholeBody(_Body):
    def __init__(self, response: httpx.Response, request: httpx.Request, limit: int) -> None:
        super().__init__(response, request)
        self._limit = limit if response.is_success else min(limit, MAX_ERROR_BYTES)
        declared = response.headers.get("content-length", "")
        self._declared = float(declared) if declared.isdecimal() else 0

    def __iter__(self) -> Iterator[bytes]:
        self._admit(self._declared)
        body, received = BytesIO(), 0  # a list of small chunks would take many times their size
        expander = Expander(self._compressions, self._request) if self._compressions else None
        with body:  # an error's traceback would keep it
            for chunk in self._raw:
                received += len(chunk)
                for piece in expander.expand(chunk) if expander else (chunk,):
                    self._admit(max(received, body.tell() + len(piece)))
                    body.write(piece)
            yield body.getvalue()

    def _admit(self, size: float) -> None:
        if size > self._limit:
            raise LimitExceededError(
                f"The answer to {describe(self._request)} is larger than max_reply_bytes={self._limit}. "
                "Raise that where the client is made."
            )


class _ExpandedEvents(_Body):
    def __iter__(self) -> Iterator[bytes]:
        expander = Expander(self._compressions, self._request) if self._compressions else None
        for chunk in self._raw:
            for piece in expander.expand(chunk) if expander else (chunk,):
                if expander and expander.produced > _FREE_EXPANSION + _MAX_EXPANSION * expander.consumed:
                    raise LimitExceededError(
                        f"The events of {describe(self._request)} came compressed, which was not asked for, "
                        f"and expand more than {_MAX_EXPANSION} times."
                    )
                yield piece
