"""What an agent is made of: nodes, in stages."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise, product, zip_longest
from typing import Any, Protocol, TypeAlias
from uuid import uuid4

from ._messages import Json, add_messages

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


class Context(Protocol):
    """What a node can see and do."""

    node: Node
    state: Any
    kwargs: Json  # as in the run's record
    on_thread_protocol: bool

    def emit(self, kind: str, data: Any, *, model: str | None = None) -> None: ...

    def ask(self, value: Any) -> Any:
        """Pause the run. The next one starts this node again, and then this returns the answer."""

    def then(self, plan: Plan) -> None:
        """Run these stages next, before the rest of the graph."""

    async def enter(self, graph: Graph, given: Any, *, agent_name: str | None = None, **started: Any) -> Any:
        """Run a subgraph from where it last stopped, and return its state."""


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


class Handoff(ValueError):
    """Ends a subgraph, as `Command(graph=Command.PARENT)` does. Its parent takes `messages`, and goes to `to`."""

    def __init__(self, to: str, messages: list[Json]) -> None:
        super().__init__("A handoff must be inside a subgraph.")  # all that the root can make of it
        self.to = to
        self.messages = messages


class InvalidUpdateError(ValueError):
    """Named as LangGraph names it, since the name goes on the wire."""
