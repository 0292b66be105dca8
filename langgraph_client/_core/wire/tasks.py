"""A run's own stream has no events for subgraphs or tools, so they are read out of the graph's tasks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.events import Event, Lifecycle, Namespace, ToolFailed, ToolFinished, ToolStarted, is_within
from langgraph_client._core.states import messages_in
from langgraph_client._core.wire.checks import optional, required
from langgraph_client._core.wire.stamps import Stamps

_Events = Iterator[Event]


class TaskDecoder:
    def __init__(self, stamps: Stamps) -> None:
        self._stamps = stamps
        self._children: dict[Namespace, Literal["seen", "started", "ended"]] = {}
        self._tasks: dict[str, list[str]] = {}  # those running, with the ids of their tool calls
        self._calls: set[tuple[Namespace, str]] = set()

    def notice(self, namespace: Namespace, mode: str, data: object) -> _Events:
        """A subgraph starts with the first frame in its namespace."""
        if not namespace or namespace[-1].isdigit() or self._children.get(namespace, "seen") != "seen":
            return
        if mode == "values" and namespace not in self._children:
            self._children[namespace] = "seen"  # its name comes with its first task
        else:
            agent = as_dict(as_dict(data).get("metadata")).get("lc_agent_name") if mode == "tasks" else None
            yield self._start_child(namespace, optional(agent, str, "agent's name"))

    def decode(self, namespace: Namespace, task: Json) -> _Events:
        task_id = required(task.get("id"), str, "id")
        return self._start(namespace, task_id, task) if "input" in task else self._end(namespace, task_id, task)

    def result(self, namespace: Namespace, message: Json) -> _Events:
        call_id = str(message.get("tool_call_id"))
        if (namespace, call_id) in self._calls:
            self._calls.remove((namespace, call_id))
            yield ToolFinished(*self._stamps.head(namespace), call_id, message)

    def _start_child(self, namespace: Namespace, agent: str | None) -> Lifecycle:
        self._children[namespace] = "started"
        node, _, task_id = namespace[-1].partition(":")
        calls = self._tasks.get(task_id, [])
        cause = calls[0] if len(calls) == 1 else None
        return Lifecycle(*self._stamps.head(namespace), "started", None, agent or node, task_id or None, cause)

    def _start(self, namespace: Namespace, task_id: str, task: Json) -> _Events:
        self._tasks[task_id] = []
        for call in _calls_of(task):
            call_id = str(call.get("id"))
            self._tasks[task_id].append(call_id)
            self._calls.add((namespace, call_id))
            yield ToolStarted(*self._stamps.head(namespace), call_id, str(call.get("name") or ""), call.get("args"))

    def _end(self, namespace: Namespace, task_id: str, task: Json) -> _Events:
        error = str(as_dict(task["error"]).get("message") or task["error"]) if task.get("error") else None
        status = "interrupted" if task.get("interrupts") else "failed" if error else "completed"
        own = (*namespace, f"{task.get('name')}:{task_id}")
        for child, stage in reversed(list(self._children.items())):
            if stage != "ended" and is_within(child, own):
                if stage == "seen":
                    yield self._start_child(child, None)
                self._children[child] = "ended"
                yield Lifecycle(*self._stamps.head(child), status, error)
        for call_id in self._tasks.pop(task_id, ()):
            if status == "failed" and (namespace, call_id) in self._calls:
                yield ToolFailed(*self._stamps.head(namespace), call_id, str(error))
            self._calls.discard((namespace, call_id))


def _calls_of(task: Json) -> list[Json]:
    given = task["input"]
    calls = [
        call
        for call in dicts_in(given) or [as_dict(as_dict(given).get("tool_call"))]
        if call.get("type") == "tool_call"
    ]
    if not calls and "tool" in str(task.get("name")).lower():
        # A hand-built `ToolNode` is given the whole state, so only its name sets it apart from a review step.
        messages = [message for _, _, message in messages_in(given)]
        calls = dicts_in(messages[-1].get("tool_calls")) if messages else []
    return calls
