"""The root graph and its subgraphs. Each has a timeline, over which every reader is a cursor."""

from __future__ import annotations

import weakref
from itertools import takewhile
from typing import Any, Literal

from langgraph_client._core.events import Lifecycle, Namespace, is_within
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.states import RUNS_TOOLS

SubgraphStatus = Literal["started", "completed", "failed", "interrupted"]
Entry = tuple[str, Namespace, Any]
"""What happened, in which scope, and the item for it."""


class Journal(list[Any]):
    """What grew or ended, in order, for `PartFold`: `(change, subject)`, or a message alone for a text delta."""


class Scope:
    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self.timeline: list[Entry] = []  # its own entries and those of all its descendants
        self.repeats: set[int] = set()  # the `id` of each entry that repeats a descendant's
        self.last_reply: Any = None  # if states that came late have put the timeline out of order
        self.sealed = False  # nothing more will be added
        self.error: Exception | None = None  # for its readers, after the last entry
        self.states: list[Snapshot] = []
        self.last_listed: Snapshot | None = None  # the last state in `timeline`, which may lag behind `states`
        self.is_announced = False
        node, _, task_id = namespace[-1].partition(":") if namespace else ("", "", "")
        self.graph_name = node or None
        self.task_id = task_id or None
        self.tool_call_id: str | None = None
        self.is_run_by_tool = bool(RUNS_TOOLS.fullmatch(node))
        self.status: SubgraphStatus = "started"
        self.failure: str | None = None
        self.handle: weakref.ref[Any] | None = None

    def unlisted(self) -> list[Snapshot]:
        """The states that readers of `values` have not had, since earlier ones are missing."""
        return list(takewhile(lambda state: state is not self.last_listed, reversed(self.states)))

    def note_start(self, start: Lifecycle) -> None:
        self.graph_name = start.graph_name or self.graph_name
        self.task_id = start.task_id or self.task_id
        self.tool_call_id = start.tool_call_id or self.tool_call_id
        self.is_run_by_tool |= start.is_in_tool or start.tool_call_id is not None

    def note_last_reply(self, reply: object) -> None:
        self.last_reply = reply


class Scopes:
    """All the scopes of a run. Only this class starts, ends and seals a scope."""

    def __init__(self) -> None:
        self.root = Scope(())
        self._all = {self.root.namespace: self.root}
        self.journal = Journal()

    def __getitem__(self, namespace: Namespace) -> Scope:
        namespace = path_of(namespace)
        if namespace not in self._all:
            self._all[namespace] = Scope(namespace)
        return self._all[namespace]

    def under(self, namespace: Namespace) -> list[Scope]:
        return [scope for path, scope in self._all.items() if is_within(path, path_of(namespace))]

    def is_in_tool(self, namespace: Namespace) -> bool:
        """Whether it is a tool's subagent, or a graph inside one."""
        path = path_of(namespace)
        return any(self[path[:depth]].is_run_by_tool for depth in range(1, len(path) + 1))

    def publish(self, kind: str, namespace: Namespace, item: Any, *, is_repeat: bool = False) -> None:
        """A repeat is of something in a subgraph, so it is only for those who read this scope and none below."""
        counted = namespace
        namespace = path_of(namespace)
        if counted != namespace and kind in ("messages", "tool_calls"):
            self.announce(namespace)  # only a task's first subgraph has a start, and it may have ended before a pause
        entry = (kind, namespace, item)
        if is_repeat:
            self[namespace].timeline.append(entry)
            self[namespace].repeats.add(id(entry))
            return
        self.journal.append((kind, entry))
        self._list(entry)

    def list_state(self, namespace: Namespace, state: Snapshot, *, is_repeat: bool = False) -> None:
        """Give it to readers of `values`, unless they have just had the same."""
        self[namespace].last_listed = state
        if not is_repeat:
            self._list(("values", path_of(namespace), state))

    def end(self, under: Namespace, status: SubgraphStatus, failure: str | None, error: Exception | None) -> None:
        for scope in sorted(self.under(under), key=lambda scope: -len(scope.namespace)):
            if scope.status == "started":
                scope.status = status
                scope.failure = failure
                self.journal.append(("subgraph_end", scope))
            if not scope.sealed:
                scope.error = error
                scope.sealed = True

    def unseal(self) -> None:
        """More is about to be rebuilt, for a reader that came late."""
        for scope in self._all.values():
            scope.sealed = False

    def _list(self, entry: Entry) -> None:
        namespace = entry[1]
        for length in range(len(namespace) + 1):
            self[namespace[:length]].timeline.append(entry)

    def announce(self, namespace: Namespace, start: Lifecycle | None = None) -> None:
        scope = self[namespace := path_of(namespace)]
        if start:
            scope.note_start(start)
        if namespace and not scope.is_announced:
            self.announce(namespace[:-1])
            scope.is_announced = True
            self.publish("subgraphs", namespace[:-1], scope)

    def announce_anew(self, path: Namespace) -> None:
        """Start a subgraph that has the same namespace each time that it runs."""
        if self[path].status != "started":
            for scope in self.under(path):
                del self._all[scope.namespace]
        self.announce(path)


def path_of(namespace: Namespace) -> Namespace:
    """A node that runs a subgraph again, or is retried, adds a counter to the namespace. That is no deeper scope."""
    return tuple(segment for segment in namespace if not segment.isdigit())
