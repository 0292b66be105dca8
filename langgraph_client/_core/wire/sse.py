"""Server-sent events, parsed as bytes: decoding first would let U+2028 in a token end a line."""

from __future__ import annotations

from typing import TypeAlias

from langgraph_client._core.options import exceeded

Frame: TypeAlias = tuple[bytes, bytes, bytes]
"""Event name, data and id. Each is empty if the frame left it out."""

_BOM = b"\xef\xbb\xbf"
_LINE_COST = 128  # bytes that it takes to hold and join a further line of an event, even an empty one


class SseParser:
    def __init__(self, max_event_bytes: int) -> None:
        self._limit = max_event_bytes
        self._at_start = True
        self._after_cr = False
        self._line = bytearray()
        self._event = self._id = b""
        self._data: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> list[Frame]:
        """The frames that `chunk` completes. One that the stream's end cuts short is never returned."""
        frames: list[Frame] = []
        data = self._data
        for line in self._lines(chunk):
            if not line:
                if self._size > self._limit:
                    raise exceeded("max_event_bytes", self._limit)
                payload = b"\n".join(data)
                if payload or self._event:
                    frames.append((self._event, payload, self._id))
                data.clear()
                self._event = self._id = b""
                self._size = 0
                continue
            field, _, value = line.partition(b":")
            if field == b"data":
                self._size += len(value) + _LINE_COST if data else len(value)
                data.append(value.removeprefix(b" "))
            elif field == b"event":
                self._event = value.removeprefix(b" ")
            elif field == b"id":
                self._id = value.removeprefix(b" ")
        if self._size + len(self._line) > self._limit:
            raise exceeded("max_event_bytes", self._limit)
        return frames

    def _lines(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        lines = chunk.splitlines()
        if self._after_cr and chunk[0] == 10:  # the LF of a CRLF that the chunks split
            del lines[0]
        last = chunk[-1]
        self._after_cr = last == 13
        unfinished = b"" if last in (10, 13) else lines.pop()
        if lines:
            if self._line:
                lines[0] = b"".join((self._line, lines[0]))
                self._line.clear()
            if self._at_start:
                lines[0] = lines[0].removeprefix(_BOM)
                self._at_start = False
        if unfinished:
            self._line += unfinished
        return lines
