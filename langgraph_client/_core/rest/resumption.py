"""Where a reader is in a custom route's event stream, and where that stream can be resumed."""

from __future__ import annotations

from collections.abc import Iterator

import httpx

from langgraph_client._core.codec import loads
from langgraph_client._core.wire.sse import Frame
from langgraph_client.errors import StreamGapError
from langgraph_client.schema import StreamPart


class Resumption:
    """Ids are opaque here, as in the SSE standard. `FrameCursor` knows those of a run's stream."""

    def __init__(self, server: httpx.URL, last_id: str | None) -> None:
        self.path = ""  # under the server's URL
        self.last_id = last_id
        self.taken = 0
        self.has_ended = False
        self._server = server
        self._tail: list[Frame] = []  # from the last frame with an id on, which a new connection may send again
        self._may_repeat: list[Frame] = []

    @property
    def can_resume(self) -> bool:
        fits_a_header = self.last_id and self.last_id.isascii() and self.last_id.isprintable()
        return bool(self.path and (fits_a_header or not self.taken))

    def connected(self, response: httpx.Response) -> None:
        self.path = _path_in_location(response, self._server) or self.path
        self._may_repeat = self._tail.copy()

    def parts(self, frames: list[Frame]) -> Iterator[StreamPart]:
        for frame in frames:
            if frame in self._may_repeat:
                del self._may_repeat[: self._may_repeat.index(frame) + 1]
                continue
            self._may_repeat.clear()
            event, data, frame_id = frame
            if frame_id:
                self.last_id = frame_id.decode(errors="replace").strip()
                self._tail = []
            if self.path and self.last_id:
                self._tail.append(frame)
            self.taken += 1
            self.has_ended = event in (b"end", b"error")
            yield StreamPart(event.decode(errors="replace"), loads(data) if data.strip() else None, self.last_id)
            if event == b"gap":
                raise StreamGapError("The server no longer has some of this stream's events.")


def _path_in_location(response: httpx.Response, server: httpx.URL) -> str | None:
    """The response's `Location` as a path under the server's URL. Another origin must never get the credentials."""
    try:
        url = response.request.url.join(response.headers["location"])
    except (KeyError, ValueError, httpx.InvalidURL):
        return None
    if (url.scheme, url.host, url.port) != (server.scheme, server.host, server.port):
        return None
    # A server that is mounted under the base path names it, and one behind a proxy does not.
    base = server.raw_path.decode().partition("?")[0].rstrip("/")
    return "/" + url.raw_path.decode().removeprefix(f"{base}/").removeprefix("/")
