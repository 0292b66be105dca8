"""A run as a tree of messages, tool calls and subgraphs, and that tree as rows.

A status comes at the foot of its branch, so the rows only ever grow at the end: a screen can print each one for good
as soon as it and those above it are final.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from langgraph_client import SyncMessageStream, SyncRun, SyncSubgraphHandle, SyncToolCallHandle, ThreadStream
from langgraph_client.cli._background import in_background
from langgraph_client.cli._text import as_text, content_of, inert, one_line

Kind = Literal["input", "text", "reasoning", "output", "note", "tool", "subgraph", "foot", "more"]
Graph: TypeAlias = ThreadStream | SyncRun | SyncSubgraphHandle

LONGEST_DETAIL = 240  # characters of a call's arguments, or of its result


@dataclass(frozen=True)
class Row:
    """`text` and `detail` are safe to print. A row of kind `more` holds the place of what may still come."""

    kind: Kind
    depth: int
    text: str = ""
    detail: str = ""
    is_final: bool = True


class Branch:
    """Reads one handle on a thread of its own, from the first time that its rows are asked for."""

    def __init__(self) -> None:
        self._items: list[Branch | tuple[Kind, list[str]]] = []
        self._reading: Future[None] | None = None

    def rows(self, depth: int) -> Iterator[Row]:
        raise NotImplementedError

    def _read(self) -> None:
        raise NotImplementedError

    def _is_read(self) -> bool:
        """Ask before looking at the items: once this is true, they are all there."""
        self._reading = self._reading or in_background(self._read)
        return self._reading.done()

    def _write(self, kind: Kind, piece: str) -> None:
        last = self._items[-1] if self._items else None
        if isinstance(last, tuple) and last[0] == kind:
            last[1].append(inert(piece))
        elif piece.strip():
            self._items.append((kind, [inert(piece)]))

    def _item_rows(self, depth: int, *, is_whole: bool) -> Iterator[Row]:
        items = self._items.copy()
        for item in items:
            if isinstance(item, Branch):
                yield from item.rows(depth)
            else:
                yield Row(item[0], depth, "".join(item[1]), is_final=is_whole or item is not items[-1])


class MessageBranch(Branch):
    def __init__(self, message: SyncMessageStream) -> None:
        super().__init__()
        self._message = message

    def rows(self, depth: int) -> Iterator[Row]:
        is_read = self._is_read()
        yield from self._item_rows(depth, is_whole=is_read)
        if not is_read:
            yield Row("more", depth, is_final=False)
        elif self._items and self._message.status == "abandoned":
            yield Row("note", depth, "(abandoned)")

    def _read(self) -> None:
        reasoning, text = iter(self._message.reasoning), iter(self._message.text)
        for event in self._message:  # the events say whose turn it is
            match event:
                case {"delta": {"reasoning": piece}} if piece:
                    self._write("reasoning", next(reasoning, ""))
                case {"delta": {"text": piece}} if piece:
                    self._write("text", next(text, ""))
        self._write("reasoning", "".join(reasoning))  # what came whole, and not as deltas
        self._write("text", "".join(text))


class ToolBranch(Branch):
    def __init__(self, call: SyncToolCallHandle) -> None:
        super().__init__()
        self.may_adopt = True
        self._call = call
        self._head = one_line(call.name, LONGEST_DETAIL), one_line(_arguments(call.input), LONGEST_DETAIL)
        self._result = ""

    def adopt(self, subagent: GraphBranch) -> None:
        self._items.append(subagent)

    def rows(self, depth: int) -> Iterator[Row]:
        is_read = self._is_read()
        is_whole = is_read and not self.may_adopt
        yield Row("tool", depth, *self._head)
        yield from self._item_rows(depth + 1, is_whole=is_whole)
        yield Row("foot", depth, self._call.status if is_read else "running", self._result, is_whole)

    def _read(self) -> None:
        call = self._call
        for delta in call.deltas:
            self._write("output", as_text(delta))
        if call.status != "interrupted":
            self._result = one_line(str(call.error) if call.error else content_of(call.output), LONGEST_DETAIL)


class GraphBranch(Branch):
    """`find` may block, as a command does until its run has started."""

    def __init__(self, find: Callable[[], Graph], *, shows_input: bool = False) -> None:
        super().__init__()
        self._find, self._shows_input = find, shows_input
        self._calls: dict[str | None, ToolBranch] = {}  # those of the step under way

    def rows(self, depth: int = 0) -> Iterator[Row]:
        is_read = self._is_read()
        yield from self._item_rows(depth, is_whole=True)
        if not is_read:
            yield Row("more", depth, is_final=False)

    @property
    def error(self) -> BaseException | None:
        """What the reading ended with, once every row is final."""
        return self._reading.exception() if self._reading else None

    def _read(self) -> None:
        try:
            for name, item in self._find().interleave_projections(["values", "messages", "tool_calls", "subgraphs"]):
                self._take(name, item)
        finally:
            self._end_step()

    def _take(self, name: str, item: Any) -> None:
        if name == "values":
            self._take_state(item)
        elif name == "messages":
            self._items.append(MessageBranch(item))
        elif name == "tool_calls":
            if failed_attempt := self._calls.get(item.tool_call_id):
                failed_attempt.may_adopt = False
            self._calls[item.tool_call_id] = call = ToolBranch(item)
            self._items.append(call)
        elif caller := self._calls.get(item.tool_call_id):
            caller.adopt(SubgraphBranch(item))
        else:
            self._items.append(SubgraphBranch(item))

    def _take_state(self, state: Any) -> None:
        match state:
            case {"messages": [*_, {"type": "human"} as message]} if self._shows_input:
                self._write("input", content_of(message))
        self._shows_input = False
        self._end_step()

    def _end_step(self) -> None:
        while self._calls:
            self._calls.popitem()[1].may_adopt = False


class SubgraphBranch(GraphBranch):
    def __init__(self, subgraph: SyncSubgraphHandle) -> None:
        super().__init__(lambda: subgraph)
        self._subgraph = subgraph

    def rows(self, depth: int = 0) -> Iterator[Row]:
        subgraph, is_read = self._subgraph, self._is_read()
        yield Row("subgraph", depth, one_line(str(subgraph.graph_name), LONGEST_DETAIL))
        yield from self._item_rows(depth + 1, is_whole=True)
        error = one_line(subgraph.error or "", LONGEST_DETAIL)
        yield Row("foot", depth, subgraph.status if is_read else "running", error, is_read)


def _arguments(given: object) -> str:
    if not isinstance(given, dict):
        return "" if given is None else as_text(given)
    return ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in given.items())
