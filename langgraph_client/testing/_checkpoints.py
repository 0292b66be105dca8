"""The checkpoints that remember how far a graph got."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import count
from typing import Any
from uuid import UUID

from ._graph import Graph, InvalidUpdateError, Namespace, Node, Plan, new_id, now
from ._messages import Json, garbled

_GREGORIAN_TICKS = 0x01B21DD213814000  # tenths of a microsecond, from a UUID's epoch to Unix's
_SERIALS = count()


def _next_id() -> str:
    """A UUID of version 6, as LangGraph's are. They sort by time, which a history's `before` relies on."""
    ticks = time.time_ns() // 100 + _GREGORIAN_TICKS
    return str(UUID(int=(ticks >> 12) << 80 | (0x6000 | ticks & 0xFFF) << 64 | 0x8000 << 48 | next(_SERIALS)))


@dataclass(eq=False)
class Task:
    """One turn of a node. It outlives a run that pauses or fails, and the next run picks it up."""

    node: Node
    id: str = field(default_factory=new_id)
    answers: list[Any] = field(default_factory=list)
    interrupts: list[Json] = field(default_factory=list)
    error: str | None = None
    done: bool = False
    result: Any = None
    then: Plan = ()  # what it chose to run next
    child: Checkpoint | None = None  # how far its subgraph got


@dataclass(eq=False)
class Checkpoint:
    graph: Graph
    namespace: Namespace
    parent: Checkpoint | None
    metadata: Json
    values: Any
    tasks: list[Task]
    rest: Plan = ()
    id: str = field(default_factory=_next_id)
    created_at: str = field(default_factory=now)

    @property
    def unfinished(self) -> list[Task]:
        return [task for task in self.tasks if not task.done]

    @property
    def interrupts(self) -> list[Json]:
        return [interrupt for task in self.tasks for interrupt in task.interrupts]

    @property
    def node_names(self) -> set[str]:
        return {task.node.name for task in self.tasks}

    @property
    def plan(self) -> Plan:
        """All that is still to run."""
        return (tuple(task.node for task in self.tasks), *self.rest)

    def detached(self) -> Checkpoint:
        """A copy whose tasks can go on without changing the original's."""
        tasks = [
            replace(task, answers=[*task.answers], child=task.child and task.child.detached()) for task in self.tasks
        ]
        return replace(self, tasks=tasks)

    def values_so_far(self) -> Any:
        return reduce(self.graph.apply, (task.result for task in self.tasks if task.done), self.values)

    def state(self, thread_id: str, *, latest: bool, subgraphs: bool = False) -> Json:
        """Its record. Only the latest state counts what the finished tasks of an unfinished step wrote."""
        values = self.values_so_far() if latest else self.values
        if latest and any(task.done and "messages" in (task.result or ()) for task in self.tasks):
            values = {**values, "messages": list(map(garbled, values["messages"]))}
        return {
            "values": values,
            "next": [task.node.name for task in (self.unfinished if latest else self.tasks)],
            "tasks": [self._task_record(task, thread_id, subgraphs) for task in self.tasks],
            "metadata": self.metadata,
            "created_at": self.created_at,
            "checkpoint": self.address(thread_id),
            "parent_checkpoint": self.parent and self.parent.address(thread_id),
            "interrupts": self.interrupts,
            "checkpoint_id": self.id,
            "parent_checkpoint_id": self.parent and self.parent.id,
        }

    def address(self, thread_id: str) -> Json:
        return {"checkpoint_id": self.id, "thread_id": thread_id, "checkpoint_ns": "|".join(self.namespace)}

    def _task_record(self, task: Task, thread_id: str, subgraphs: bool) -> Json:
        name, is_subgraph = task.node.name, isinstance(task.node.work, Graph)
        child = {"thread_id": thread_id, "checkpoint_ns": "|".join((*self.namespace, f"{name}:{task.id}"))}
        return {
            "id": task.id,
            "name": name,
            "path": ["__pregel_push", self.tasks.index(task), False] if task.node.sent else ["__pregel_pull", name],
            "error": task.error,
            "interrupts": task.interrupts,
            "checkpoint": child if is_subgraph and not subgraphs else None,
            "state": task.child.state(thread_id, latest=True, subgraphs=True)
            if is_subgraph and subgraphs and task.child
            else None,
            "result": task.result,
        }


def new_checkpoint(
    graph: Graph, namespace: Namespace, parent: Checkpoint | None, values: Any, plan: Plan, metadata: Json
) -> Checkpoint:
    step = parent.metadata["step"] + 1 if parent else -1
    tasks = [Task(node) for node in dict.fromkeys(plan[0])] if plan else []
    return Checkpoint(graph, namespace, parent, {**metadata, "step": step}, values, tasks, plan[1:])


def updated(graph: Graph, base: Checkpoint | None, update: Any, as_node: str | None, metadata: Json) -> Checkpoint:
    """What follows `base` if this node, by default the last to run, writes `update`. Pending interrupts are lost."""
    start = base or new_checkpoint(graph, (), None, None, graph.plan, {"source": "input"})
    metadata = {**metadata, "source": "update"}
    if as_node == "__end__" and update is None:
        return new_checkpoint(start.graph, (), base, start.values_so_far(), (), metadata)
    plan = _plan_after(start, as_node)
    return new_checkpoint(start.graph, (), base, start.graph.apply(start.values, update), plan, metadata)


def _plan_after(base: Checkpoint, name: str | None) -> Plan:
    if name is None:
        if base.parent and base.metadata["source"] == "loop" and len(base.parent.node_names) > 1:
            raise InvalidUpdateError("Ambiguous update, specify as_node")
        return base.plan
    if name == "__start__":
        return base.graph.plan
    # A script uses a name many times, so take the nearest node that has it.
    earlier: Checkpoint | None = base
    while earlier:
        if name in earlier.node_names:
            return earlier.rest
        earlier = earlier.parent
    if plan := base.graph.plan_from(name):
        return plan[1:]
    raise InvalidUpdateError(f"Node {name} does not exist")
