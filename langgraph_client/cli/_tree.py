"""A run's parts as a tree of messages, tool calls and subgraphs, and that tree as rows.

A status comes at the foot of its branch, so the rows only ever grow at the end: a screen can print each one for good
as soon as it and those above it are final.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from queue import SimpleQueue

from langgraph_client import Message, SyncRun, parts
from langgraph_client.cli._background import in_background
from langgraph_client.cli._rows import Kind, Row, arguments_of, brief
from langgraph_client.cli._text import as_text, content_of, inert


@dataclass(eq=False)
class Branch:
    """With a `head`, a tool call or a subgraph. Without, a message or the run itself."""

    head: tuple[Kind, str, str] | None = None
    items: list[Branch | tuple[Kind, list[str]]] = field(default_factory=list)
    status: str = "running"
    outcome: str = ""
    is_hidden: bool = False  # it is in no tree

    @property
    def is_open(self) -> bool:
        return self.status == "running"

    def write(self, kind: Kind, piece: str) -> None:
        last = self.items[-1] if self.items else None
        if isinstance(last, tuple) and last[0] == kind:
            last[1].append(inert(piece))
        elif piece.strip():
            self.items.append((kind, [inert(piece)]))

    def add_line(self, kind: Kind, text: str) -> None:
        self.items.append(Branch(items=[(kind, [inert(text)])], status="completed"))

    def rows(self, depth: int) -> Iterator[Row]:
        inner = depth + 1 if self.head else depth
        if self.head:
            yield Row(self.head[0], depth, *self.head[1:])
        for item in self.items:
            if isinstance(item, Branch):
                yield from item.rows(inner)
            else:
                yield Row(item[0], inner, "".join(item[1]), is_final=not (self.is_open and item is self.items[-1]))
        if self.head:
            yield Row("foot", depth, self.status, self.outcome, is_final=not self.is_open)
        elif self.is_open:
            yield Row("more", depth, is_final=False)


class RunTree:
    """`find` may block, as a command does until its run has started, so the run is read on another thread."""

    def __init__(self, find: Callable[[], SyncRun], *, shows_input: bool = False) -> None:
        self._shows_input = shows_input
        self._root = Branch()
        self._branches: dict[tuple[str, ...], Branch] = {}  # by kind, id and namespace
        self._arrived: SimpleQueue[tuple[SyncRun, parts.Part]] = SimpleQueue()
        self.reading = in_background(lambda: self._read(find()))

    def rows(self) -> Iterator[Row]:
        is_read = self.reading.done()  # asked first: once it is true, every part has arrived
        for _ in range(self._arrived.qsize()):
            self._take(*self._arrived.get())
        if is_read:
            for branch in (self._root, *self._branches.values()):
                branch.status = "interrupted" if branch.is_open else branch.status
        return self._root.rows(0)

    def _read(self, run: SyncRun) -> None:
        for part in run.parts:
            self._arrived.put((run, part))

    def _take(self, run: SyncRun, part: parts.Part) -> None:
        branches, at = self._branches, part.namespace
        match part:
            case parts.State(values) if self._shows_input and not at:
                self._show_input(run.transcript_of(values))
            case parts.MessageStart(message_id, is_internal=True):
                branches["message", message_id, *at] = Branch(is_hidden=True)
            case parts.MessageStart(message_id):
                self._grow(self._graph(at), ("message", message_id, *at), Branch())
            case parts.TextDelta(message_id, text):
                branches["message", message_id, *at].write("text", text)
            case parts.ReasoningDelta(message_id, text):
                branches["message", message_id, *at].write("reasoning", text)
            case parts.MessageEnd(message_id, status):
                message = branches["message", message_id, *at]
                message.status = status
                if message.items and status == "abandoned" and run.status != "cancelled":  # a stopped reply is kept
                    message.add_line("note", "(abandoned)")
            case parts.MessageWithdrawn(message_id, reason):
                self._withdraw(branches["message", message_id, *at], self._graph(at), reason)
            case parts.ToolStart(call_id, name, given):
                head: tuple[Kind, str, str] = ("tool", brief(name), brief(arguments_of(given)))
                self._grow(self._graph(at), ("tool", call_id, *at), Branch(head))
            case parts.ToolDelta(call_id, delta):
                branches["tool", call_id, *at].write("output", as_text(delta))
            case parts.ToolEnd(call_id, status, output, error):
                call = branches["tool", call_id, *at]
                call.status, call.outcome = (
                    status,
                    "" if status == "interrupted" else brief(error or content_of(output)),
                )
            case parts.SubgraphStart(graph_name, caller_id):
                caller = branches.get(("tool", caller_id or "", *at[:-1]))
                parent = caller if caller and caller.is_open else self._graph(at[:-1])
                self._grow(parent, ("graph", *at), Branch(("subgraph", brief(str(graph_name)), "")))
            case parts.SubgraphEnd(status=status, error=error):
                subgraph = branches["graph", *at]
                subgraph.status, subgraph.outcome = status, brief(error or "")

    def _graph(self, namespace: list[str]) -> Branch:
        """The innermost open one, since the rows of one that has ended may be printed already."""
        enclosing = (self._branches.get(("graph", *namespace[:depth])) for depth in range(len(namespace), 0, -1))
        return next((branch for branch in enclosing if branch and branch.is_open), self._root)

    def _grow(self, parent: Branch, key: tuple[str, ...], branch: Branch) -> None:
        parent.items.append(branch)
        self._branches[key] = branch

    def _show_input(self, transcript: list[Message]) -> None:
        self._shows_input = False
        if transcript and transcript[-1].role == "user":
            self._root.add_line("input", transcript[-1].text)

    def _withdraw(self, message: Branch, graph: Branch, reason: str) -> None:
        has_note = message.items and isinstance(message.items[-1], Branch)
        if message.items and not (has_note or message.is_hidden):
            which = "the reply above" if graph.items[-1] is message else "an earlier reply"
            graph.add_line("note", f"({which} was withdrawn: {reason})")
