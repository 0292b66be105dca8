"""One chat message, put together from its events."""

from __future__ import annotations

import dataclasses
import json
import re
import weakref
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from langgraph_client._core.blocks import Gist, all_blocks, finished, gist_of, joined
from langgraph_client._core.codec import Json, as_dict, copy_of
from langgraph_client._core.events import (
    UNSTAMPED,
    BlockDelta,
    BlockFinished,
    BlockStarted,
    DeltaField,
    Head,
    MessageEvent,
    MessageFinished,
    MessageStarted,
)
from langgraph_client._core.folds.damage import is_damaged
from langgraph_client._core.folds.scopes import Journal

MessageStatus = Literal["streaming", "completed", "abandoned", "failed"]
Role = Literal["user", "assistant", "tool", "system"]
Withdrawal = Literal["retried", "rewritten", "removed", "resynced", "unstored"]
_WHITESPACE = re.compile(r"\s")
_WORD = re.compile(r"\w").search
_DELTA_FIELDS: tuple[DeltaField, ...] = ("text", "reasoning", "args")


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
    """A whole message. `content` is its blocks, in order.

    `tool_call_id`, `is_error` and `artifact` are a tool message's.
    """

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
    artifact: Any = None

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
            fields["status"] = "error" if self.is_error else "success"
            return ToolMessage(**fields, tool_call_id=self.tool_call_id, artifact=self.artifact)
        return HumanMessage(**fields) if self.role == "user" else SystemMessage(**fields)


class MessageRecord:
    def __init__(self, start: MessageStarted, journal: Journal) -> None:
        self.start = start
        self.id = start.message_id
        self.namespace = start.namespace
        self.node = start.node
        self.status: MessageStatus = "streaming"
        self.error: Exception | None = None
        self.withdrawn: Withdrawal | None = None
        self.is_reply = False
        self.is_internal = False
        """It is neither a reply nor what a tool's subagent says, so no user is meant to see it."""
        self.is_aside = False
        """A tool or a middleware made the call for itself, so it is not even its own graph's answer."""
        self.stored: Json | None = None
        """The same reply in the conversation, once it is there. A node may have wrapped it anew, under another id."""
        self.original: MessageRecord | None = None
        """The subgraph's reply that this one repeats in its parent."""
        self.replaces: MessageRecord | None = None
        """An earlier record of the same model call, which had not failed. It counts only once it is withdrawn."""
        self.is_copy = False
        """It was made from another message, and so cost no model call, whatever usage it carries."""
        self.events: list[MessageEvent] = [start]
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.call_chunks: list[ToolCallChunk] = []
        self.started_blocks: dict[int, Json] = {}
        self.finished_blocks: dict[int, Json] = {}
        self.usage: Any = None
        self.metadata = start.metadata
        self.handle: weakref.ref[Any] | None = None
        self._additional_kwargs: Json = {}
        self._journal = weakref.proxy(journal)  # it holds this, and a cycle would keep the whole run in memory

    @property
    def is_streamed(self) -> bool:
        """Whether a model wrote it piece by piece."""
        return any(isinstance(event, BlockDelta) for event in self.events)

    @property
    def sealed(self) -> bool:
        return self.status != "streaming"

    @property
    def was_taken_for_dead(self) -> bool:
        return self.withdrawn == "retried" and self.status == "abandoned"

    def apply(self, event: MessageEvent) -> None:
        self.events.append(event)
        if type(event) is BlockDelta:
            self._add(event.index, event.field, event.piece)
        elif isinstance(event, BlockStarted):
            self.started_blocks[event.index] = event.block
            for field in _DELTA_FIELDS:
                if isinstance(piece := event.block.get(field), str) and piece:
                    self._add(event.index, field, piece)
        elif isinstance(event, BlockFinished):
            self.finished_blocks[event.index] = event.block
        elif isinstance(event, MessageFinished):
            self.usage = event.usage
            self._additional_kwargs = event.additional_kwargs
            self.metadata = self.metadata | event.metadata
            if self._add_the_rest(is_stored=event.origin is UNSTAMPED):
                self.end("completed", None)
            else:
                self.withdraw("resynced")

    def finish_as(self, stored: Json) -> None:
        """End it with the rest of the stored message, in place of the events that never came."""
        self.started_blocks.clear()
        self.finished_blocks.clear()
        for event in steps_of(stored, self.node, lambda: (UNSTAMPED, 0, self.namespace))[1]:
            self.apply(event)

    def take_place_of(self, earlier: MessageRecord) -> None:
        self.replaces = earlier
        self.is_reply = earlier.is_reply
        self.is_aside = earlier.is_aside
        self.usage = self.usage or earlier.usage
        self.metadata = earlier.metadata | self.metadata

    def note_details(self, stored: Json) -> None:
        """Take the fields that the thread protocol trims from the message as it was stored."""
        self.stored = stored
        self.usage = self.usage or as_dict(stored.get("usage_metadata")) or None

    def end(self, status: MessageStatus, error: Exception | None) -> None:
        self.status = status
        self.error = error
        self._journal.append(("message_end", self))

    def withdraw(self, reason: Withdrawal) -> None:
        if not self.sealed:
            self.end("abandoned", None)
        if not self.withdrawn:
            self.withdrawn = reason
            self._journal.append(("withdrawn", self))
        if self.original:
            self.original.withdraw(reason)

    def says(self, message: Json) -> bool:
        """Whether a stored message has its text and its calls."""
        blocks = all_blocks(self.stored) if self.stored else self.blocks()
        ours = Gist.of(blocks)
        theirs = gist_of(message)
        # LangChain makes what it can of arguments that were cut short.
        return ours.text == theirs.text if _has_broken_call(blocks) else ours == theirs

    def is_damaged_form_of(self, message: Json, *, was_resumed: bool) -> bool:
        """Whether it differs from the stored message because the stream lost or repeated some of its tokens."""
        blocks = all_blocks(message)
        arguments = "".join(_compact(block.get("args")) for block in blocks if block.get("type") == "tool_call")
        pieces = [_WHITESPACE.sub("", chunk["args"]) for chunk in self.call_chunks]
        read = "".join(pieces)
        # LangChain closes arguments that the model itself cut short, but adds no word to them.
        is_cut = _has_broken_call(self.blocks()) and _WORD(arguments, len(read))
        if (is_cut or not arguments.startswith(read)) and all(piece in arguments for piece in pieces):
            return Gist.of(self.blocks()).calls != Gist.of(blocks).calls
        if self.is_streamed and not self.reasoning and joined(blocks, "reasoning"):
            return True
        fields = ((self.text, joined(blocks, "text")), (self.reasoning, joined(blocks, "reasoning")))
        return any(whole and is_damaged(read, whole, was_resumed=was_resumed) for read, whole in fields)

    def stands_for(self, message: Json) -> bool:
        return self.status == "completed" and not self.withdrawn and self.says(message)

    def message(self) -> Message:
        is_damaged = self.withdrawn == "resynced" and self.status == "abandoned"
        blocks = copy_of([*self._blocks_so_far().values()] if is_damaged else self.blocks())
        stored = self.stored or {}
        calls: list[Any] = [block for block in blocks if block.get("type") == "tool_call"]
        return Message(
            id=self.id,
            text=joined(blocks, "text"),
            content=blocks,
            tool_calls=calls,
            invalid_tool_calls=[block for block in blocks if block.get("type") == "invalid_tool_call"],
            usage_metadata=copy_of(self.usage),
            response_metadata=copy_of(self.metadata),
            reasoning=joined(blocks, "reasoning"),
            name=stored.get("name"),
            additional_kwargs=copy_of(self._additional_kwargs | as_dict(stored.get("additional_kwargs"))),
        )

    def blocks(self) -> list[Json]:
        """The message's blocks. An unfinished block is what its deltas add up to."""
        blocks = self.finished_blocks
        if not blocks or self.started_blocks.keys() - blocks.keys():
            blocks = self._blocks_so_far() | blocks
        return [blocks[index] for index in sorted(blocks)]

    def _blocks_so_far(self) -> dict[int, Json]:
        blocks = {index: dict(block) for index, block in self.started_blocks.items()}
        pieces: dict[tuple[int, str], list[str]] = {}
        for event in self.events:
            if isinstance(event, BlockDelta):
                pieces.setdefault((event.index, event.field), []).append(event.piece)
        for (index, field), parts in pieces.items():
            block = blocks.setdefault(index, {"type": "tool_call_chunk" if field == "args" else field})
            block[field] = str(block.get(field) or "") + "".join(parts)
        return {index: finished(block) for index, block in blocks.items()}

    def _add(self, index: int, field: DeltaField, piece: str) -> None:
        if field == "text":
            self.text.append(piece)
            self._journal.append(self)
        elif field == "reasoning":
            self.reasoning.append(piece)
            self._journal.append(("reasoning", self))
        else:
            call = self.started_blocks.get(index) or self.finished_blocks.get(index, {})
            if not str(call.get("type")).startswith("server_"):  # the provider runs that one, and asks nothing of us
                chunk = ToolCallChunk(
                    type="tool_call_chunk", index=index, id=call.get("id"), name=call.get("name"), args=piece
                )
                self.call_chunks.append(chunk)
                self._journal.append(("args", self))

    def _add_the_rest(self, *, is_stored: bool) -> bool:
        """Add what the finished blocks have beyond the deltas. False if the deltas are not how the blocks begin."""
        blocks = {index: self.finished_blocks[index] for index in sorted(self.finished_blocks)}
        prose: dict[DeltaField, list[str]] = {"reasoning": self.reasoning, "text": self.text}
        for field, deltas in prose.items():
            whole = joined(blocks.values(), field)
            read = "".join(deltas)
            if len(whole) > len(read) and whole.startswith(read):
                self._add(0, field, whole[len(read) :])
            elif whole != read and (is_stored or _lacks_tokens(deltas, whole)):
                return False
        for index, block in blocks.items():
            if block.get("type") == "tool_call":
                self._add_other_arguments(index, block)
        return True

    def _add_other_arguments(self, index: int, call: Json) -> None:
        own = [chunk for chunk in self.call_chunks if chunk["id"] == call.get("id") or chunk["index"] == index]
        read = "".join(chunk["args"] for chunk in own)
        for separators in ((", ", ": "), (",", ":")):
            whole = json.dumps(call.get("args"), separators=separators, ensure_ascii=False)
            if len(whole) > len(read) and whole.startswith(read):
                self._add(index, "args", whole[len(read) :])
                return


def steps_of(message: Json, node: str | None, head: Callable[[], Head]) -> tuple[MessageStarted, list[MessageEvent]]:
    """The events that start and that finish a message that came whole."""
    message_id = str(message["id"]) if message.get("id") else None
    start = MessageStarted(*head(), message_id, node, "ai", {})
    blocks = [BlockFinished(*head(), message_id, node, *numbered) for numbered in enumerate(all_blocks(message))]
    usage = as_dict(message.get("usage_metadata")) or None
    metadata = as_dict(message.get("response_metadata"))
    finish = MessageFinished(*head(), message_id, node, usage, metadata, as_dict(message.get("additional_kwargs")))
    return start, [*blocks, finish]


def _lacks_tokens(deltas: list[str], whole: str) -> bool:
    """Blocks that were streamed in turns have the same letters in another order, which is no loss."""
    read = "".join(deltas)
    return len(whole) > len(read) or (Counter(whole) != Counter(read) and is_damaged(deltas, whole, was_resumed=True))


def _has_broken_call(blocks: list[Json]) -> bool:
    return any(block.get("type") == "invalid_tool_call" for block in blocks)


def _compact(arguments: object) -> str:
    return _WHITESPACE.sub("", json.dumps(arguments, ensure_ascii=False))


def add_usage(total: Any, more: Any) -> Any:
    if isinstance(total, dict) and isinstance(more, dict):
        return total | {key: add_usage(total.get(key), value) for key, value in more.items()}
    if isinstance(total, int | float) and isinstance(more, int | float):
        return total + more
    return total if more is None else more
