"""Server-sent events, parsed as bytes: decoding first would let U+2028 in a token end a line."""

from __future__ import annotations

import re
from typing import TypeAlias

from langgraph_client._core.options import exceeded

Frame: TypeAlias = tuple[bytes, bytes, bytes]
"""Event name, data and id. Each is empty if the frame left it out."""

_BOM = b"\xef\xbb\xbf"
_LINE_COST = 128  # bytes that it takes to hold and join a further line of an event, even an empty one

_CR, _LF = b"\r\n"
_USUAL_END = b"\r\n\r\n"
_usual_frames = re.compile(rb"(?m)^event: (.+)\r\ndata: (.*)\r\nid: (.*)\r\n\r\n").findall
_lone_frame = re.compile(rb"event: ([^\r\n]+)\r\ndata: (.*)\r\nid: ([^\r\n]*)\r\n\r\n").fullmatch


class SseParser:
    def __init__(self, max_event_bytes: int) -> None:
        self._limit = max_event_bytes
        self._at_start = True
        self._after_cr = self._is_between_frames = False
        self._line = bytearray()
        self._event = self._id = b""
        self._data: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> list[Frame]:
        """The frames that `chunk` completes. One that the stream's end cuts short is never returned."""
        # From a model at work, each read is one frame.
        if self._is_between_frames and len(chunk) <= self._limit and (lone := _lone_frame(chunk)):
            name, data, frame_id = lone.groups()
            if _CR not in data:
                return [(name, data, frame_id)]
        # Nearly always, the whole frames in it are as LangGraph writes them, and one search finds them all.
        if _CR in chunk and 3 < (end := chunk.rfind(_USUAL_END) + 4) <= self._limit:
            start = 0 if self._is_between_frames else chunk.find(_USUAL_END) + 4
            whole = chunk[start:end]
            usual: list[Frame] = _usual_frames(whole)
            # It has no other line ends. `count` would take three times as long to tell.
            if len(whole) - 4 * len(usual) == len(whole.replace(b"\n", b"")) == len(whole.replace(b"\r", b"")):
                if len(whole) == len(chunk):
                    return usual
                return [*self._by_line(chunk[:start]), *usual, *self._by_line(chunk[end:])]
        return self._by_line(chunk)

    def _by_line(self, chunk: bytes) -> list[Frame]:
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
            if line.startswith(b"data:") or line == b"data":
                self._size += len(line) - 5 + (_LINE_COST if data else 0)
                data.append(line[6 if line.startswith(b"data: ") else 5 :])  # it may be too large to copy twice
                continue
            field, _, value = line.partition(b":")
            if field == b"event":
                self._event = value.removeprefix(b" ")
            elif field == b"id":
                self._id = value.removeprefix(b" ")
        if self._size + len(self._line) > self._limit:
            raise exceeded("max_event_bytes", self._limit)
        is_in_frame = self._line or data or self._event or self._id
        self._is_between_frames = not (is_in_frame or self._at_start or self._after_cr)
        return frames

    def _lines(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        lines = chunk.splitlines() if _LF in chunk or _CR in chunk else [chunk]  # a search is many times quicker
        if self._after_cr and chunk[0] == _LF:  # the LF of a CRLF that the chunks split
            del lines[0]
        last = chunk[-1]
        self._after_cr = last == _CR
        unfinished = b"" if last in (_LF, _CR) else lines.pop()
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
