"""What an agent is made of, and the checkpoints that remember how far it got."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import reduce
from itertools import pairwise, product, zip_longest
from typing import TYPE_CHECKING, Any, TypeAlias
from uuid import uuid4

from ._messages import Json, add_messages, garbled

if TYPE_CHECKING:
    from ._engine import Context

Namespace: TypeAlias = tuple[str, ...]
Work: TypeAlias = Callable[["Context"], Awaitable[Any]]
Stage: TypeAlias = tuple["Node", ...]  # nodes that run side by side
Plan: TypeAlias = tuple[Stage, ...]


def new_id() -> str:
    return str(uuid4())


def now() -> str:
    return datetime.now(UTC).isoformat()


def side_by_side(*plans: Plan) -> Plan:
    """One plan that advances all of these in step."""
    return tuple(sum(stages, ()) for stages in zip_longest(*plans, fillvalue=()))


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    work: Work | Graph
    sent: Any = None  # its own input in place of the state, as with LangGraph's `Send`
    is_breakpoint: bool = False


@dataclass(frozen=True, eq=False)
class Graph:
    plan: Plan = ()
    initial: Any = field(default_factory=lambda: {"messages": []})  # lists here grow; other keys are replaced
    keys: frozenset[str] | None = None  # the only keys that its state has, if it has a schema
    has_transformers: bool = True  # without them the thread protocol carries no `updates` and no `custom`
    branches: tuple[tuple[str, str], ...] = ()  # edges that its nodes choose, for the drawing

    def apply(self, state: Any, update: Any) -> Any:
        if isinstance(self.initial, list):
            return add_messages(state if isinstance(state, list) else [], update or [])
        if not isinstance(update, dict | None):
            raise InvalidUpdateError(f"Expected dict, got {update}")
        merged = {**self.initial, **(state if isinstance(state, dict) else {})}
        for key, value in (update or {}).items():
            if key == "messages":
                merged[key] = add_messages(merged[key], value)
            else:
                merged[key] = merged[key] + value if key in self.initial else value
        return {key: value for key, value in merged.items() if self.keys is None or key in self.keys}

    def plan_from(self, name: str) -> Plan:
        for position, stage in enumerate(self.plan):
            if named := tuple(node for node in stage if node.name == name):
                return (named, *self.plan[position + 1 :])
        return ()

    def drawing(self, *, xray: bool) -> Json:
        layers = [["__start__"], *self._layers("", xray), ["__end__"]]
        straight = [edge for pair in pairwise(layers) for edge in product(*pair)]
        edges = [*(edge for edge in straight if edge not in self.branches), *self.branches]
        names = dict.fromkeys(name for edge in edges for name in edge if name != "__end__")
        return {
            "nodes": [*({"id": name, "type": "runnable", "data": {"name": name}} for name in names), {"id": "__end__"}],
            "edges": [
                {"source": edge[0], "target": edge[1], **({"conditional": True} if edge in self.branches else {})}
                for edge in dict.fromkeys(edges)
            ],
        }

    def _layers(self, prefix: str, xray: bool) -> Iterator[list[str]]:
        for stage in self.plan:
            columns = [
                node.work._layers(f"{prefix}{node.name}:", xray)
                if xray and isinstance(node.work, Graph)
                else [[prefix + node.name]]
                for node in stage
            ]
            for row in zip_longest(*columns, fillvalue=()):
                yield [name for names in row for name in names]


class InvalidUpdateError(ValueError):
    """Named as LangGraph names it, since the name goes on the wire."""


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
    id: str = field(default_factory=new_id)
    created_at: str = field(default_factory=now)

    @property
    def unfinished(self) -> list[Task]:
        return [task for task in self.tasks if not task.done]

    @property
    def interrupts(self) -> list[Json]:
        return [interrupt for task in self.tasks for interrupt in task.interrupts]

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
            "checkpoint": self._address(thread_id),
            "parent_checkpoint": self.parent and self.parent._address(thread_id),
            "interrupts": self.interrupts,
            "checkpoint_id": self.id,
            "parent_checkpoint_id": self.parent and self.parent.id,
        }

    def _address(self, thread_id: str) -> Json:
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
