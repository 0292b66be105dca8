"""One chat message, put together from its events."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from langgraph_client._core.codec import Json, as_dict, without_none
from langgraph_client._core.events import Namespace, Stored, restore
from langgraph_client._core.states import all_blocks
from langgraph_client.errors import LangGraphError, StreamGapError

MessageStatus = Literal["streaming", "completed", "abandoned", "failed"]
Role = Literal["user", "assistant", "tool", "system"]


class ToolCall(TypedDict):
    """A call that a model asks for."""

    type: Literal["tool_call"]
    id: str
    name: str
    args: dict[str, Any]


class ToolCallChunk(TypedDict):
    """A piece of the JSON arguments of the call at `index`."""

    type: Literal["tool_call_chunk"]
    index: int
    id: str | None
    name: str | None
    args: str


class Usage(TypedDict):
    """Token counts. Details that a model reports beyond these three are kept too."""

    input_tokens: int
    output_tokens: int
    total_tokens: int


@dataclass(frozen=True)
class Message:
    """A whole message. `content` is its blocks, in order. `tool_call_id` and `is_error` are a tool message's."""

    id: str | None
    text: str
    content: list[dict[str, Any]]
    tool_calls: list[ToolCall]
    invalid_tool_calls: list[dict[str, Any]]
    usage_metadata: Usage | None
    response_metadata: dict[str, Any]
    role: Role = "assistant"
    name: str | None = None
    reasoning: str = ""
    tool_call_id: str | None = None
    is_error: bool = False
    additional_kwargs: dict[str, Any] = dataclasses.field(default_factory=dict)

    def to_langchain(self) -> Any:
        """The same message as LangChain's class for its role. Needs `langchain-core`."""
        from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

        shared = ("id", "name", "content", "response_metadata", "additional_kwargs")
        fields = {name: getattr(self, name) for name in shared}
        if self.role == "assistant":
            fields["response_metadata"] = {**self.response_metadata, "output_version": "v1"}
            calls: Json = {"tool_calls": self.tool_calls, "invalid_tool_calls": self.invalid_tool_calls}
            return AIMessage(**fields, **calls, usage_metadata=self.usage_metadata)
        if self.content in ([], [{"type": "text", "text": self.text}]):
            fields["content"] = self.text
        if self.role == "tool":
            return ToolMessage(**fields, tool_call_id=self.tool_call_id, status="error" if self.is_error else "success")
        return HumanMessage(**fields) if self.role == "user" else SystemMessage(**fields)


class MessageRecord:
    def __init__(self, start: Json, namespace: Namespace, node: str | None, journal: list[Any]) -> None:
        self.id: str | None = start.get("id") or start.get("message_id")
        self.namespace = namespace
        self.node = node or as_dict(start.get("metadata")).get("langgraph_node")
        self.status: MessageStatus = "streaming"
        self.error: LangGraphError | None = None
        self.events: list[Stored] = []
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.call_chunks: list[ToolCallChunk] = []
        self.started_blocks: dict[int, Json] = {}
        self.usage: Any = None
        self.handle: Callable[[], Any] = lambda: None  # a weak reference, once there is a handle
        self.finished_blocks: dict[int, Json] = {}
        self.metadata: Json = {}
        self.withdrawn: Literal["retried", "rewritten", "removed"] | None = None
        self._journal = journal

    @property
    def is_streamed(self) -> bool:
        """Whether a model wrote it piece by piece."""
        return any(restore(event)["params"]["data"].get("event") == "content-block-delta" for event in self.events)

    @property
    def sealed(self) -> bool:
        return self.status != "streaming"

    def apply(self, data: Json, event: Stored) -> None:
        self.events.append(event)
        kind = data.get("event")
        if kind == "content-block-delta":
            delta = data.get("delta")
            if delta and (text := delta.get("text")):
                self.text.append(text)
                self._journal.append(self)
            else:
                self._add(data.get("index", 0), delta or as_dict(data.get("content")))
        elif kind == "content-block-start":
            block = self.started_blocks[data.get("index", 0)] = as_dict(data.get("content"))
            self._add(data.get("index", 0), block)
        elif kind == "content-block-finish":
            self.finished_blocks[data.get("index", 0)] = as_dict(data.get("content"))
        elif kind in ("message-start", "message-finish"):
            self.metadata |= as_dict(data.get("metadata"))
            if kind == "message-finish":
                self._complete(data.get("usage") or None)

    def end(self, status: MessageStatus, error: LangGraphError | None) -> None:
        self.status, self.error = status, error
        self._journal.append(("message_end", self))

    def message(self) -> Message:
        blocks = self._blocks()
        calls: list[Any] = [block for block in blocks if block.get("type") == "tool_call"]
        invalid = [block for block in blocks if block.get("type") == "invalid_tool_call"]
        text, reasoning = joined(blocks, "text"), joined(blocks, "reasoning")
        return Message(self.id, text, blocks, calls, invalid, self.usage, self.metadata, reasoning=reasoning)

    def _add(self, index: int, piece: Json) -> None:
        if text := piece.get("text"):
            self.text.append(text)
            self._journal.append(self)
        elif thought := piece.get("reasoning"):
            self.reasoning.append(thought)
            self._journal.append(("reasoning", self))
        elif isinstance(args := piece.get("args"), str) and args:
            self._add_chunk(index, self.started_blocks.get(index, piece), args)

    def _add_chunk(self, index: int, call: Json, args: str) -> None:
        chunk = ToolCallChunk(type="tool_call_chunk", index=index, id=call.get("id"), name=call.get("name"), args=args)
        self.call_chunks.append(chunk)
        self._journal.append(("args", self))

    def _complete(self, usage: Any) -> None:
        """Add whatever the finished blocks hold beyond their deltas."""
        blocks = [block for _, block in sorted(self.finished_blocks.items())]
        for kind, deltas in (("text", self.text), ("reasoning", self.reasoning)):
            whole, got = joined(blocks, kind), "".join(deltas)
            if len(whole) > len(got) and whole.startswith(got):
                self._add(0, {kind: whole[len(got) :]})
            elif len(whole) > len(got):
                self.error = StreamGapError("Some of this message's tokens never arrived. Its `output` is whole.")
        for index, block in sorted(self.finished_blocks.items()):
            if block.get("type") == "tool_call":
                got = "".join(chunk["args"] for chunk in self.call_chunks if chunk["index"] == index)
                for separators in ((", ", ": "), (",", ":")):
                    whole = json.dumps(block.get("args"), separators=separators, ensure_ascii=False)
                    if len(whole) > len(got) and whole.startswith(got):
                        self._add_chunk(index, block, whole[len(got) :])
                        break
        self.usage = usage
        self.end("completed", self.error)

    def _blocks(self) -> list[Json]:
        blocks = dict(self.finished_blocks)
        if not blocks or self.started_blocks.keys() - blocks.keys():
            blocks = blocks_from(restore(event)["params"]["data"] for event in self.events) | blocks
        return [block for _, block in sorted(blocks.items())]


def joined(blocks: Iterable[Json], kind: str) -> str:
    return "".join(block.get(kind) or "" for block in blocks if block.get("type") == kind)


def blocks_from(steps: Iterable[Json]) -> dict[int, Json]:
    """The blocks that a message's starts and deltas add up to."""
    blocks: dict[int, Json] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    for data in steps:
        index, piece = data.get("index", 0), as_dict(data.get("delta") or data.get("content"))
        if data.get("event") == "content-block-start":
            blocks[index] = dict(piece)
        elif data.get("event") != "content-block-delta":
            continue
        for field in ("text", "reasoning", "args"):
            if isinstance(piece.get(field), str):
                pieces.setdefault((index, field), []).append(piece[field])
    for (index, field), parts in pieces.items():
        blocks.setdefault(index, {"type": "tool_call_chunk" if field == "args" else field})[field] = "".join(parts)
    return {
        index: _parsed(block) if block.get("type") == "tool_call_chunk" else block for index, block in blocks.items()
    }


def _parsed(chunk: Json) -> Json:
    call = {"id": chunk.get("id"), "name": chunk.get("name")}
    args = parse_arguments(chunk.get("args") or "{}")
    if args is None:
        return {"type": "invalid_tool_call", **call, "args": chunk.get("args"), "error": "Not a whole JSON object."}
    return {"type": "tool_call", **call, "args": args}


def parse_arguments(text: str) -> Json | None:
    try:
        args = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
    return args if isinstance(args, dict) else None


def opening_of(message: Json) -> Json:
    return without_none(event="message-start", role="ai", id=message.get("id"))


def ending_of(blocks: Iterable[tuple[int, Json]], message: Json) -> list[Json]:
    """The steps that finish a message. `message` has its usage and metadata."""
    finishes = [{"event": "content-block-finish", "index": index, "content": block} for index, block in blocks]
    usage, metadata = message.get("usage_metadata"), message.get("response_metadata") or None
    return [*finishes, without_none(event="message-finish", usage=usage, metadata=metadata)]


def stored_ending_of(message: Json) -> list[Json]:
    return ending_of(enumerate(all_blocks(message)), message)


def add_usage(total: Any, more: Any) -> Any:
    if isinstance(total, dict) and isinstance(more, dict):
        return total | {key: add_usage(total.get(key), value) for key, value in more.items()}
    if isinstance(total, int | float) and isinstance(more, int | float):
        return total + more
    return total if more is None else more
