"""From the LangChain message chunks of a run stream to the steps of a protocol message."""

from __future__ import annotations

from collections.abc import Iterator

from langgraph_client._core.codec import Json, dicts_in
from langgraph_client._core.folds.message import add_usage, blocks_from, ending_of
from langgraph_client._core.states import content_blocks


class ChunkedMessage:
    def __init__(self, message_id: str) -> None:
        self.id = message_id
        self.is_empty = True
        self._indexes: dict[tuple[str, object], int] = {}
        self._starts: list[Json] = []
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._totals: Json = {}

    def add(self, chunk: Json) -> Iterator[Json]:
        for block in content_blocks(chunk):
            kind = str(block.get("type"))
            if kind in ("text", "reasoning"):
                yield from self._extend((kind, block.get("index")), {"type": kind}, kind, block.get(kind))
            else:
                yield from self._start((kind, block.get("index", object())), block)
        for call in dicts_in(chunk.get("tool_call_chunks")):
            key = ("tool-call", call.get("id") if call.get("index") is None else call["index"])
            start = {"type": "tool_call_chunk", "id": call.get("id"), "name": call.get("name")}
            yield from self._extend(key, start, "args", call.get("args"))
        if usage := chunk.get("usage_metadata"):
            self._totals["usage_metadata"] = add_usage(self._totals.get("usage_metadata"), usage)
        if metadata := chunk.get("response_metadata"):
            self._totals["response_metadata"] = self._totals.get("response_metadata", {}) | metadata

    def finish(self) -> list[Json]:
        deltas = [
            {"event": "content-block-delta", "index": index, "delta": {field: "".join(pieces)}}
            for (index, field), pieces in self._pieces.items()
        ]
        return ending_of(blocks_from(self._starts + deltas).items(), self._totals)

    def _start(self, key: tuple[str, object], block: Json) -> Iterator[Json]:
        if key not in self._indexes:
            self._indexes[key] = len(self._indexes)
            self._starts.append({"event": "content-block-start", "index": self._indexes[key], "content": block})
            self.is_empty = False
            yield self._starts[-1]

    def _extend(self, key: tuple[str, object], start: Json, field: str, piece: str | None) -> Iterator[Json]:
        if key not in self._indexes:
            yield from self._start(key, {**start, field: ""})
        if piece:
            index = self._indexes[key]
            self._pieces.setdefault((index, field), []).append(piece)
            yield {"event": "content-block-delta", "index": index, "delta": {"type": f"{key[0]}-delta", field: piece}}
