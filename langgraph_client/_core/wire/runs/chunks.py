"""From the `messages` frames of a run's own stream, each a LangChain chunk and its metadata, to message events."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from langgraph_client._core.blocks import content_blocks, finished
from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.events import (
    BlockDelta,
    BlockFinished,
    BlockStarted,
    DeltaField,
    MessageEvent,
    MessageFinished,
    MessageStarted,
    Namespace,
    Origin,
)
from langgraph_client._core.folds.message import add_usage
from langgraph_client._core.wire.checks import optional, required
from langgraph_client._core.wire.stamps import OVERHEAD, Stamps

_Events = Iterator[MessageEvent]
_decode_text = msgspec.json.Decoder(str).decode


class _Block(NamedTuple):
    position: int
    fields: Json  # all but the one that is streamed
    field: DeltaField | None
    pieces: list[str]

    def whole(self) -> Json:
        return finished(self.fields | {self.field: "".join(self.pieces)} if self.field else self.fields)


class Stencil(msgspec.Struct, gc=False):
    """The bytes of a frame on either side of its text.

    From one token to the next nothing else changes, and that is a kilobyte of metadata. A frame that fits is as good
    as decoded.
    """

    before: bytes
    after: bytes
    between: slice
    delta: BlockDelta
    pieces: list[str]

    def piece_in(self, payload: bytes) -> str:
        """The text of a frame that fits. Empty for any other frame."""
        if not (payload.endswith(self.after) and payload.startswith(self.before)):
            return ""
        try:
            return _decode_text(payload[self.between])
        except (ValueError, msgspec.DecodeError):
            return ""


class _ChunkedMessage:
    def __init__(self, message_id: str, namespace: Namespace, node: str | None, stamps: Stamps) -> None:
        self.id = message_id
        self.blocks: dict[tuple[str, str], _Block] = {}  # by their kind, and the provider's index
        self.stencil: Stencil | None = None
        self._namespace = namespace
        self._node = node
        self._stamps = stamps
        self._calls: dict[str, list[tuple[str, str]]] = {}  # keys of `blocks`, by the provider's index
        self._usage: Json | None = None
        self._metadata: Json = {}
        self._additional_kwargs: Json = {}

    def start(self, task: str, metadata: Json) -> MessageStarted:
        start = MessageStarted(*self._head(), "ai", {}, task, is_inferred=True)
        start.note_caller(metadata)
        return start

    def add(self, chunk: Json) -> _Events:
        self.stencil = None
        for block in content_blocks(chunk):
            yield from self._add_block(block)
        for part in dicts_in(chunk.get("content")):  # the arguments of a tool that the provider runs
            if searching := self.blocks.get(("server_tool_call", str(part.get("index")))):
                yield from self._extend(searching, part.get("partial_json"))
        for call in dicts_in(chunk.get("tool_call_chunks")):
            yield from self._add_call(call)
        self._usage = add_usage(self._usage, optional(chunk.get("usage_metadata") or None, dict, "usage"))
        self._metadata |= as_dict(chunk.get("response_metadata"))
        _merge(self._additional_kwargs, as_dict(chunk.get("additional_kwargs")))

    def finish(self) -> _Events:
        for block in self.blocks.values():
            self._stamps.charge(sum(map(len, block.pieces)))
            yield BlockFinished(*self._head(), block.position, block.whole())
        yield MessageFinished(*self._head(), self._usage, self._metadata, self._additional_kwargs)

    def cut_stencil(self, payload: bytes, chunk: Json, delta: BlockDelta) -> None:
        """`delta` is all that came of `chunk`."""
        content = chunk.get("content")
        parts = content if isinstance(content, list) else [{}]
        is_bare = len(parts) == 1 and as_dict(parts[0]).keys() <= {"type", "index", "text", "thinking", "reasoning"}
        adds_more = any(map(chunk.get, ("usage_metadata", "additional_kwargs", "tool_call_chunks")))
        spelled = b":" + msgspec.json.encode(delta.piece.encode(errors="replace").decode())
        if is_bare and not adds_more and payload.count(spelled) == 1:
            before, _, after = payload.partition(spelled)
            if before.endswith((b'"content"', b'"text"', b'"thinking"', b'"reasoning"')):
                between = slice(len(before) + 1, -len(after))
                pieces = list(self.blocks.values())[delta.index].pieces
                self.stencil = Stencil(before + b":", after, between, delta, pieces)

    def _add_call(self, piece: Json) -> _Events:
        key = self._call_continued_by(piece)
        if key is None:
            key = "tool_call", str(len(self.blocks))
            self._calls.setdefault(str(piece.get("index")), []).append(key)
            start = {"type": "tool_call_chunk", "id": piece.get("id"), "name": piece.get("name")}
            yield from self._begin(key, start, "args")
        else:
            fields = self.blocks[key].fields
            fields["id"] = fields["id"] or piece.get("id") or fields["id"]
            if piece.get("name"):
                fields["name"] = f"{fields['name'] or ''}{piece['name']}"
        yield from self._extend(self.blocks[key], piece.get("args"))

    def _call_continued_by(self, piece: Json) -> tuple[str, str] | None:
        """As LangChain merges: by index, unless the ids differ. Gateways give every call the same index, or none."""
        call_id = piece.get("id")
        if piece.get("index") is None and (piece.get("name") or not call_id):
            return None
        for key in self._calls.get(str(piece.get("index")), ()):
            if not call_id or self.blocks[key].fields["id"] in (call_id, None, ""):
                return key
        return None

    def _add_block(self, block: Json) -> _Events:
        kind = str(block.get("type"))
        fields = {name: value for name, value in block.items() if name not in ("index", kind)}
        if kind in ("text", "reasoning"):
            key = kind, str(block.get("index"))
            yield from self._begin(key, {"type": kind}, "text" if kind == "text" else "reasoning")
            _merge(self.blocks[key].fields, fields)  # citations and signatures come in chunks of their own
            yield from self._extend(self.blocks[key], block.get(kind))
            return
        key = kind, str(block.get("index", f"unnumbered {len(self.blocks)}"))
        if key in self.blocks:
            _merge(self.blocks[key].fields, fields)
        elif kind == "server_tool_call" and not block.get("args"):
            yield from self._begin(key, block | {"type": "server_tool_call_chunk"}, "args")
        else:
            yield from self._begin(key, block, None)

    def _begin(self, key: tuple[str, str], start: Json, field: DeltaField | None) -> _Events:
        if key not in self.blocks:
            block = self.blocks[key] = _Block(len(self.blocks), dict(start), field, [])
            yield BlockStarted(*self._head(), block.position, start | {field: ""} if field else start)

    def _extend(self, block: _Block, piece: object) -> _Events:
        if piece and block.field:
            block.pieces.append(text := required(piece, str, block.field))
            yield BlockDelta(*self._head(), block.position, block.field, text)

    def _head(self) -> tuple[Origin, int, Namespace, str, str | None]:
        return *self._stamps.head(self._namespace), self.id, self._node


class ChunkDecoder:
    def __init__(self, stamps: Stamps) -> None:
        self._stamps = stamps
        self._open: dict[tuple[str, str], _ChunkedMessage] = {}  # by their task and their id

    def token_in(self, payload: bytes) -> BlockDelta | None:
        """The short way, for a frame that differs from its message's last one only in its text."""
        for message in self._open.values():
            if (stencil := message.stencil) and (piece := stencil.piece_in(payload)):
                stencil.pieces.append(piece)
                last = stencil.delta
                stamp = self._stamps.next()
                size = OVERHEAD + len(piece)
                return BlockDelta(
                    stamp, size, last.namespace, last.message_id, last.node, last.index, last.field, piece
                )
        return None

    def decode(self, namespace: Namespace, chunk: Json, metadata: Json, payload: bytes) -> list[MessageEvent]:
        key = str(metadata.get("langgraph_checkpoint_ns")), required(chunk.get("id"), str, "id")
        events: list[MessageEvent] = []
        self._stamps.charge(len(str(chunk["content"])))
        message = self._open.get(key) or self._renamed(*key)
        if message is None:
            node = optional(metadata.get("langgraph_node"), str, "node")
            message = _ChunkedMessage(key[1], namespace, node, self._stamps)
            events.append(message.start(key[0], metadata))
        self._open[key] = message
        events += message.add(chunk)
        if chunk.get("chunk_position") == "last":
            events += self._open.pop(key).finish()
        elif len(events) == 1 and isinstance(events[0], BlockDelta):
            message.cut_stencil(payload, chunk, events[0])
        return events

    def forget(self, task_id: str) -> None:
        """A task has ended, so its unfinished messages will get no more."""
        self._open = {key: message for key, message in self._open.items() if not key[0].endswith(task_id)}

    def _renamed(self, task: str, chunk_id: str) -> _ChunkedMessage | None:
        """Some providers put their own id on a first, empty chunk, and LangChain puts its own on the rest."""
        waiting = next((key for key, other in self._open.items() if key[0] == task and not other.blocks), None)
        if waiting and chunk_id.startswith("lc_run") and not waiting[1].startswith("lc_run"):
            return self._open.pop(waiting)
        return None


def _merge(total: Json, more: Json) -> None:
    """Add one chunk's fields to those before it: strings and lists grow, except those that name something."""
    for name, value in more.items():
        earlier = total.get(name)
        if isinstance(value, dict) and isinstance(earlier, dict):
            total[name] = dict(earlier)
            _merge(total[name], value)
        elif isinstance(value, str | list) and type(earlier) is type(value) and name not in ("type", "id", "name"):
            total[name] += value
        elif value is not None or name not in total:
            total[name] = value
