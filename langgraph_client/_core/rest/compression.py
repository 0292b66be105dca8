"""Compressed bodies, expanded a piece at a time. httpx expands each chunk whole, however large that makes it."""

from __future__ import annotations

import zlib
from collections.abc import Iterator

import httpx

from langgraph_client._core.rest.requests import describe
from langgraph_client.errors import ProtocolError

_READABLE = ("gzip", "x-gzip", "deflate")
_COMPRESSIONS = (*_READABLE, "br", "compress", "zstd")  # any other word, such as a charset, changes nothing
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_PIECE = 1 << 16


def take_compressions(headers: httpx.Headers) -> list[str]:
    """What the body was compressed with. The header is removed, so that httpx leaves the body alone."""
    if "content-encoding" not in headers:
        return []
    names = (name.strip() for name in headers.pop("content-encoding").lower().split(","))
    return [name for name in names if name in _COMPRESSIONS]


class Expander:
    def __init__(self, compressions: list[str], request: httpx.Request) -> None:
        if len(compressions) > 1 or compressions[0] not in _READABLE:
            raise ProtocolError(
                f"The answer to {describe(request)} is compressed with {', '.join(compressions[:3])}, "
                "which was not asked for. Only gzip is read: check any gateway in front of the server."
            ) from httpx.DecodingError("unsupported content encoding")
        self.consumed = self.produced = 0
        self._member = zlib.decompressobj(_GZIP_OR_ZLIB)

    def expand(self, data: bytes) -> Iterator[bytes]:
        piece = b""
        while data or (len(piece) == _PIECE and not self._member.eof):  # a full piece may have more behind it
            if self._member.eof:
                self._member = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                piece = self._member.decompress(data, _PIECE)
            except zlib.error as error:
                raise httpx.DecodingError(str(error)) from error
            rest = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
            self.consumed += len(data) - len(rest)
            self.produced += len(piece)
            data = rest
            yield piece
