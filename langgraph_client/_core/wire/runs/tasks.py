"""A run's own stream has no events for subgraphs or tools, so they are read out of the graph's tasks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.events import Event, Lifecycle, Namespace, ToolFailed, ToolFinished, ToolStarted, is_within
from langgraph_client._core.states import RUNS_TOOLS, messages_in
from langgraph_client._core.wire.checks import optional, required
from langgraph_client._core.wire.stamps import Stamps

_Events = Iterator[Event]

EDITS_KEY = "hitl_edited_tool_calls"  # where `HumanInTheLoopMiddleware` notes an edit, leaving the call as it was
_NAMING = ("tasks", "messages")  # the stream modes whose metadata names a subagent


class TaskDecoder:
    def __init__(self, stamps: Stamps) -> None:
        self._stamps = stamps
        self._children: dict[Namespace, Literal["seen", "started", "failed", "ended"]] = {}
        self._tasks: dict[str, list[str]] = {}  # those running, with the ids of their tool calls
        self._places: dict[str, Namespace] = {}  # of those running
        self._calls: set[tuple[Namespace, str]] = set()
        self._edits: dict[Namespace, Json] = {}

    def notice(self, namespace: Namespace, mode: str, data: object) -> _Events:
        """A subgraph starts with the first frame in its namespace."""
        if self._children.get(namespace) == "failed":
            self._children[namespace] = "started"  # a retry, which will have another end
        if not namespace or namespace[-1].isdigit() or self._children.get(namespace, "seen") != "seen":
            return
        if mode == "values" and namespace not in self._children:
            self._children[namespace] = "seen"  # its name comes with its first task
        else:
            yield self._start_child(namespace, as_dict(as_dict(data).get("metadata")) if mode in _NAMING else {})

    def decode(self, namespace: Namespace, task: Json) -> _Events:
        task_id = required(task.get("id"), str, "id")
        return self._start(namespace, task_id, task) if "input" in task else self._end(namespace, task_id, task)

    def start_call(self, namespace: Namespace, task_id: str | None, call: Json) -> _Events:
        """Start a call once, though both its task and the server's `tools` frames may tell of it."""
        call_id = str(call.get("id"))
        if (namespace, call_id) not in self._calls:
            self._calls.add((namespace, call_id))
            owners = [task_id] if task_id else [task for task, place in self._places.items() if place == namespace]
            if len(owners) == 1 and owners[0] in self._tasks:
                self._tasks[owners[0]].append(call_id)
            run = as_dict(self._edits.get(namespace, {}).get(call_id)) or call
            yield ToolStarted(*self._stamps.head(namespace), call_id, str(run.get("name") or ""), run.get("args"))

    def finish_call(self, namespace: Namespace, call_id: str, output: object) -> _Events:
        if (namespace, call_id) in self._calls:
            self._calls.remove((namespace, call_id))
            yield ToolFinished(*self._stamps.head(namespace), call_id, output)

    def fail_call(self, namespace: Namespace, call_id: str, reason: str) -> _Events:
        if (namespace, call_id) in self._calls:
            self._calls.remove((namespace, call_id))
            yield ToolFailed(*self._stamps.head(namespace), call_id, reason)

    def _start_child(self, namespace: Namespace, metadata: Json) -> Lifecycle:
        agent = optional(metadata.get("lc_agent_name"), str, "agent's name")
        self._children[namespace] = "started"
        node, _, task_id = namespace[-1].partition(":")
        calls = self._tasks.get(task_id, [])
        cause = calls[0] if len(calls) == 1 else None
        if len(namespace) == 1 and task_id not in self._tasks:  # deeper down, the id may be that of an outer call
            cause = optional(metadata.get("lc_tool_call_id"), str, "tool call's id")
        head = self._stamps.head(namespace)
        is_in_tool = bool(calls or metadata.get("lc_tool_call_id"))
        return Lifecycle(*head, "started", None, agent or node, task_id or None, cause, is_in_tool)

    def _start(self, namespace: Namespace, task_id: str, task: Json) -> _Events:
        self._tasks[task_id] = []
        self._places[task_id] = namespace
        for call in _calls_of(task):
            self._calls.discard((namespace, str(call.get("id"))))  # that of an attempt that never ended
            yield from self.start_call(namespace, task_id, call)

    def _end(self, namespace: Namespace, task_id: str, task: Json) -> _Events:
        error = str(as_dict(task["error"]).get("message") or task["error"]) if task.get("error") else None
        status = "interrupted" if task.get("interrupts") else "failed" if error else "completed"
        if EDITS_KEY in (writes := as_dict(task.get("result"))):
            self._edits[namespace] = as_dict(writes[EDITS_KEY])
        own = (*namespace, f"{task.get('name')}:{task_id}")
        # A subgraph with its own checkpointer goes by its node's name alone, which says only where a failure was.
        remembered = (*namespace, str(task.get("name"))) if error else own
        for child, stage in reversed(list(self._children.items())):
            if stage in ("seen", "started") and (is_within(child, own) or is_within(child, remembered)):
                if stage == "seen":
                    yield self._start_child(child, {})
                self._children[child] = "failed" if error else "ended"
                yield Lifecycle(*self._stamps.head(child), status, error)
        self._places.pop(task_id, None)
        calls = self._tasks.pop(task_id, ())
        # A tool that returns a `Command` may give its message as a dict, which gets no frame of its own.
        results = {str(item.get("tool_call_id")): item for _, _, item in messages_in(writes)} if calls else {}
        for call_id in calls:
            if status == "failed":
                yield from self.fail_call(namespace, call_id, str(error))
            elif call_id in results:
                yield from self.finish_call(namespace, call_id, results[call_id])
            self._calls.discard((namespace, call_id))


def _calls_of(task: Json) -> list[Json]:
    given = task["input"]
    sent = as_dict(given).get("tool_call") or as_dict(given).get("lg_tool_call")  # the second is JavaScript's
    calls = [call for call in dicts_in(given) or [as_dict(sent)] if call.get("type") == "tool_call"]
    if not calls and RUNS_TOOLS.fullmatch(str(task.get("name"))):
        messages = [message for _, _, message in messages_in(given)]
        calls = dicts_in(messages[-1].get("tool_calls")) if messages else []
    return calls
