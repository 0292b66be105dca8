"""A run as it should look now.

The folds note each change in the run's journal. A view reads the notes since the last view, and works out again only
what they name. Everything else is shared with the view before.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from langgraph_client._core.chat.approvals import Approval
from langgraph_client._core.events import Namespace
from langgraph_client._core.folds.message import MessageRecord, Usage
from langgraph_client._core.folds.part_fold import name_and_payload
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.folds.scopes import Scope, SubgraphStatus, path_of
from langgraph_client._core.jobs.tool_uses import ToolUse, ToolUses
from langgraph_client._core.outcome import PendingInterrupt, RunStatus
from langgraph_client._core.reading.text import is_in_text


@dataclass(frozen=True)
class SubagentSnapshot:
    """A subgraph that the tool call `tool_call_id` started. `text` is its own, and `tool_calls` any depth's."""

    name: str | None
    tool_call_id: str | None
    status: SubgraphStatus
    text: str
    tool_calls: list[ToolUse]


@dataclass(frozen=True)
class Snapshot:
    """A run at one moment, to be drawn whole. Later views share its unchanged items, so do not change them.

    Attributes:
        text: The replies that stand, joined by a blank line.
        reasoning: Their reasoning, joined likewise.
        tool_calls: Each call once, from every depth.
        subagents: The subgraphs that tool calls started.
        custom: The latest payload of each named custom event.
        status: `"running"` in every view but the last.
        approvals: The actions that await a decision.
        interrupts: The questions that await an answer.
        usage: Token totals so far.
    """

    text: str = ""
    reasoning: str = ""
    tool_calls: list[ToolUse] = field(default_factory=list)
    subagents: list[SubagentSnapshot] = field(default_factory=list)
    custom: dict[str, Any] = field(default_factory=dict)
    status: RunStatus = "running"
    approvals: list[Approval] = field(default_factory=list)
    interrupts: list[PendingInterrupt] = field(default_factory=list)
    usage: Usage | None = None


class _Joined:
    """A growing list of pieces as one string. Each piece is joined once."""

    def __init__(self, pieces: list[str]) -> None:
        self._pieces = pieces
        self._count = 0
        self._text = ""

    def now(self) -> str:
        if self._count < len(self._pieces):
            self._text += "".join(self._pieces[self._count :])
            self._count = len(self._pieces)
        return self._text


class _Section:
    """The messages and the calls of one graph, and of the graphs below it."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.messages: list[MessageRecord] = []
        self.calls = ToolUses()


class SnapshotFold:
    def __init__(self, projections: Projections) -> None:
        self._projections = projections
        self._journal = projections.scopes.journal
        self._position = 0
        self._sections: dict[Namespace, _Section] = {}
        self._texts: dict[MessageRecord, _Joined] = {}
        self._reasonings: dict[MessageRecord, _Joined] = {}
        self._subagents: dict[Namespace, SubagentSnapshot] = {}
        self._custom: dict[str, Any] = {}
        self._changed: set[Namespace] = set()
        self._text = ""
        self._reasoning = ""
        self._usage: Usage | None = None

    @property
    def is_behind(self) -> bool:
        return self._position < len(self._journal)

    def view(self, status: RunStatus, interrupts: list[PendingInterrupt], approvals: list[Approval]) -> Snapshot:
        self._advance()
        if status != "running":  # the stored state has the last word, and not all that it mends is noted
            self._changed.update(self._sections)
            self._usage = self._projections.usage
        for path in self._changed:
            self._redraw(path)
        self._changed.clear()
        return Snapshot(
            text=self._text,
            reasoning=self._reasoning,
            tool_calls=self._section(()).calls.as_list(),
            subagents=[self._subagents[path] for path in self._sections if path in self._subagents],
            custom=dict(self._custom),
            status=status,
            approvals=approvals,
            interrupts=interrupts,
            usage=self._usage,
        )

    def _advance(self) -> None:
        notes = self._journal[self._position :]
        self._position += len(notes)
        previous = None
        has_new_usage = False
        for note in notes:
            if note is previous:  # one more token of the same message
                continue
            previous = note
            change, subject = note if type(note) is tuple else ("text", note)
            if type(subject) is tuple:
                self._take_new(*subject)
            elif change == "tool_end":
                for section in self._touch(subject.namespace):
                    section.calls.update(subject)
            elif change not in ("args", "tool_delta"):
                self._touch(subject.namespace)
            has_new_usage |= change == "message_end"
        if has_new_usage:
            self._usage = self._projections.usage

    def _take_new(self, kind: str, path: Namespace, item: Any) -> None:
        if kind == "messages":
            self._texts[item] = _Joined(item.text)
            self._reasonings[item] = _Joined(item.reasoning)
            for section in self._touch(path):
                section.messages.append(item)
        elif kind == "tool_calls":
            for section in self._touch(path):
                section.calls.add(item)
        elif kind == "subgraphs":
            self._touch(item.namespace)[-1].scope = item
        elif kind == "custom":
            name, payload = name_and_payload(item.copy())
            if name:
                self._custom[name] = payload

    def _touch(self, namespace: Namespace) -> list[_Section]:
        """The sections that hold `namespace`, from the root down. Each is drawn again."""
        path = path_of(namespace)
        paths = [path[:length] for length in range(len(path) + 1)]
        self._changed.update(paths)
        return [self._section(each) for each in paths]

    def _section(self, path: Namespace) -> _Section:
        if path not in self._sections:
            self._sections[path] = _Section(self._projections.scopes[path])
        return self._sections[path]

    def _redraw(self, path: Namespace) -> None:
        section = self._sections[path]
        scope = section.scope
        standing = [message for message in section.messages if is_in_text(message, scope) and not message.withdrawn]
        texts = [self._texts[message].now() for message in standing]
        if not path:
            self._text = _paragraphs([*texts, self._projections.replies.closing_text()])
            self._reasoning = _paragraphs(self._reasonings[message].now() for message in standing)
        elif scope.tool_call_id:
            text = _paragraphs(texts)
            calls = section.calls.as_list()
            self._subagents[path] = SubagentSnapshot(scope.graph_name, scope.tool_call_id, scope.status, text, calls)


def _paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, texts))
