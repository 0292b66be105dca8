"""From the journal to parts.

The other folds keep each message's and each tool's pieces in lists of their own, and note in the journal only which
list grew. This fold walks the journal when a reader asks, and takes the next piece from the list that an entry names.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any, cast

from langgraph_client._core.codec import as_dict
from langgraph_client._core.events import Namespace
from langgraph_client._core.folds import parts
from langgraph_client._core.folds.message import MessageRecord
from langgraph_client._core.folds.scopes import Scope, path_of
from langgraph_client._core.folds.tool_fold import ToolRecord

_Shared = parts.Part | Callable[[], parts.Part]
"""A part, or, if it holds data that a reader could change, what makes each reader's own."""

_BATCH = 256  # entries at a time, so that a late reader of a long run holds up nothing else


class _OpenMessage:
    """How far the fold has come in each of a message's lists."""

    def __init__(self, record: MessageRecord, message_id: str) -> None:
        self.id = message_id
        self.namespace = list(path_of(record.namespace))
        self.text = iter(record.text)
        self.reasoning = iter(record.reasoning)
        self.args = iter(record.call_chunks)


class PartFold:
    """Every reader of a run shares one, so that they all get the same parts."""

    def __init__(self, journal: list[Any]) -> None:
        self.parts: list[_Shared] = []
        self._journal = journal
        self._position = 0
        self._messages: dict[MessageRecord, _OpenMessage] = {}
        self._tools: dict[ToolRecord, Iterator[Any]] = {}
        self._subgraphs: set[Namespace] = {()}
        self._early: dict[object, list[Any]] = {}  # entries that came before the start of what they belong to

    @property
    def is_behind(self) -> bool:
        return self._position < len(self._journal)

    def advance(self) -> None:
        entries = self._journal[self._position : self._position + _BATCH]
        self._position += len(entries)
        self._take(entries)

    def _take(self, entries: list[Any]) -> None:
        add = self.parts.append
        for entry in entries:
            if type(entry) is tuple:
                self._take_change(entry)
            elif message := self._messages.get(entry):
                add(parts.TextDelta(message.id, next(message.text), namespace=message.namespace))
            else:
                self._early.setdefault(entry, []).append(entry)

    def _take_change(self, entry: tuple[str, Any]) -> None:
        change, subject = entry
        if type(subject) is tuple:
            self._take_published(entry, *subject)
        elif subject in self._messages:
            self.parts.append(self._of_message(change, subject))
        elif subject in self._tools:
            self.parts.append(partial(deepcopy, self._of_tool(change, subject)))
        elif change != "subgraph_end":
            self._early.setdefault(subject, []).append(entry)
        elif subject.namespace and subject.namespace in self._subgraphs:
            ending = cast(Any, subject.status), subject.failure
            self.parts.append(parts.SubgraphEnd(*_names_of(subject), *ending, namespace=list(subject.namespace)))

    def _take_published(self, entry: tuple[str, Any], kind: str, path: Namespace, item: Any) -> None:
        add = self.parts.append
        namespace = list(path)
        if kind == "messages":
            message = self._messages[item] = _OpenMessage(item, item.id or f"unnamed-{len(self._messages)}")
            kinds = {"is_reply": item.is_reply, "is_internal": item.is_internal}
            add(parts.MessageStart(message.id, item.node, namespace=namespace, **kinds))
            self._take(self._early.pop(item, []))
        elif kind == "tool_calls":
            self._tools[item] = iter(item.deltas)
            add(partial(deepcopy, parts.ToolStart(item.id, item.name, item.input, namespace=namespace)))
            self._take(self._early.pop(item, []))
        elif kind == "subgraphs":
            self._subgraphs.add(item.namespace)
            add(
                parts.SubgraphStart(
                    *_names_of(item), namespace=list(item.namespace), is_run_by_tool=item.is_run_by_tool
                )
            )
            self._take(self._early.pop(item.namespace, []))
        elif kind == "values" and path in self._subgraphs:
            add(lambda: parts.State(item.copy(), namespace=list(path)))
        elif kind == "values":  # the server sends a subgraph's first state before it says that the subgraph started
            self._early.setdefault(path, []).append(entry)
        elif kind == "gap":
            add(parts.Gap())
        elif kind == "custom":
            add(lambda: parts.Custom(*name_and_payload(item.copy()), namespace=list(path)))

    def _of_message(self, change: str, record: MessageRecord) -> _Shared:
        message = self._messages[record]
        namespace = message.namespace
        if change == "reasoning":
            return parts.ReasoningDelta(message.id, next(message.reasoning), namespace=namespace)
        if change == "args":
            chunk = next(message.args)
            call_id = chunk["id"] or ""
            name = chunk["name"] or ""
            return parts.ToolArgsDelta(message.id, call_id, name, chunk["args"], namespace=namespace)
        if change == "withdrawn":
            return parts.MessageWithdrawn(message.id, cast(Any, record.withdrawn), namespace=namespace)
        end = parts.MessageEnd(message.id, cast(Any, record.status), record.message(), namespace=namespace)
        return partial(deepcopy, end)

    def _of_tool(self, change: str, record: ToolRecord) -> parts.Part:
        namespace = list(path_of(record.namespace))
        if change == "tool_delta":
            return parts.ToolDelta(record.id, next(self._tools[record]), namespace=namespace)
        error = str(record.error) if record.error else None
        status = cast(Any, record.status)
        return parts.ToolEnd(record.id, status, record.output, error, name=record.name, namespace=namespace)


def _names_of(subgraph: Scope) -> tuple[str | None, str | None]:
    return subgraph.graph_name, subgraph.tool_call_id


def name_and_payload(data: Any) -> tuple[str | None, Any]:
    """A custom event's name, and its payload as `extensions[name].payloads` has it."""
    name = as_dict(data).get("name")
    if not isinstance(name, str) or not name:
        return None, data
    return name, data.get("payload", {key: value for key, value in data.items() if key != "name"})
