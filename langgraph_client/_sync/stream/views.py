# Generated from langgraph_client/_async/stream/views.py by scripts/generate-sync. Do not edit.
"""The projections of a run, or of one subgraph in it. Each reader is a cursor, so any number can read in any order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from time import monotonic
from typing import Any, Generic, TypeAlias, TypeVar, cast

from langgraph_client._core.codec import as_dict
from langgraph_client._core.events import CHANNELS, EventFilter, channel_of, channels_for, namespace_of, restore
from langgraph_client._core.run_state import RunState
from langgraph_client._core.scopes import Scope, SubgraphStatus, is_within, path_of
from langgraph_client._sync.native.results import Eventual, Whole, eventual
from langgraph_client._sync.stream.handles import (
    SyncMessageStream,
    SyncToolCallHandle,
    handle_for,
    raise_if,
    wait_or_time_out,
)
from langgraph_client._sync.stream.session import Session
from langgraph_client.errors import InvalidInputError, RunCancelledError

T = TypeVar("T")
State: TypeAlias = dict[str, Any]  # nearly always; a graph whose state is a list needs a cast

_CHANNEL_OF = {"values": "values", "messages": "messages", "tool_calls": "tools", "subgraphs": "lifecycle"}
_CHANNEL_OF |= {name: name for name in ("updates", "tasks", "checkpoints")}


class SyncProjection(Generic[T]):
    """Items in order. It can be iterated any number of times, during the run or after it."""

    def __init__(self, iterate: Callable[[], Iterator[T]]) -> None:
        self._iterate = iterate
        self._stepped: Iterator[T] | None = None

    def __iter__(self) -> Iterator[T]:
        return self._stepped or self._iterate()

    def __next__(self) -> T:
        """Stepping it by hand makes it an iterator: a later loop goes on from there."""
        self._stepped = iter(self)
        return next(self._stepped)

    def close(self) -> None:
        """There is nothing to release. It is here for code that closes its iterators."""


class SyncValuesProjection(SyncProjection[State], Whole[State]):
    """Iterate it for each state, or take it whole for the last."""

    def __init__(self, iterate: Callable[[], Iterator[State]], get: Callable[[float | None], State]) -> None:
        super().__init__(iterate)
        self._get = get

    def get(self, timeout: float | None = None) -> State:
        """`output`, raising `TimeoutError` after `timeout` seconds."""
        return self._get(timeout)


class SyncExtension(SyncProjection[dict[str, Any]]):
    """The data of each event on one `custom:<name>` channel."""

    @property
    def payloads(self) -> SyncProjection[Any]:
        """Each event's `payload`. For an event that has none, its fields other than `name`."""
        return SyncProjection(self._payloads)

    def _payloads(self) -> Iterator[Any]:
        for data in self:
            yield data["payload"] if "payload" in data else {key: item for key, item in data.items() if key != "name"}


class SyncExtensions:
    """`extensions[name]` is the channel `custom:<name>`."""

    __iter__ = None  # any name has a channel

    def __init__(self, iterate: Callable[[str], Iterator[dict[str, Any]]]) -> None:
        self._iterate = iterate

    def __getitem__(self, name: str) -> SyncExtension:
        if not isinstance(name, str) or not name:
            raise InvalidInputError(f"An extension's name must be a string that is not empty, not {name!r}.")
        return SyncExtension(lambda: self._iterate(name))


class View:
    """What a thread stream, a run and a subgraph have in common."""

    _session: Session

    def _bind(self, timeout: float | None = None) -> tuple[RunState, Scope]:
        raise NotImplementedError

    @property
    def values(self) -> SyncValuesProjection:
        """Each state of this graph."""
        return SyncValuesProjection(lambda: self._items("values"), self._output)

    @property
    def output(self) -> Eventual[State]:
        """The state with which it completed or paused. Raises `RunFailedError` or `RunCancelledError`."""
        return eventual(self._output)

    @property
    def messages(self) -> SyncProjection[SyncMessageStream]:
        """Each AI message of this graph, as it starts."""
        return SyncProjection(lambda: self._items("messages"))

    @property
    def tool_calls(self) -> SyncProjection[SyncToolCallHandle]:
        """Each tool call of this graph, as it starts."""
        return SyncProjection(lambda: self._items("tool_calls"))

    @property
    def subgraphs(self) -> SyncProjection[SyncSubgraphHandle]:
        """Each direct child, as it starts."""
        return SyncProjection(lambda: self._items("subgraphs"))

    @property
    def subagents(self) -> SyncProjection[SyncSubgraphHandle]:
        """Another name for `subgraphs`."""
        return self.subgraphs

    @property
    def all_messages(self) -> SyncProjection[SyncMessageStream]:
        """`messages` from every depth, in arrival order."""
        return SyncProjection(lambda: self._items("messages", any_depth=True))

    @property
    def all_tool_calls(self) -> SyncProjection[SyncToolCallHandle]:
        """`tool_calls` from every depth, in arrival order."""
        return SyncProjection(lambda: self._items("tool_calls", any_depth=True))

    @property
    def extensions(self) -> SyncExtensions:
        """The named custom events, from every depth."""
        return SyncExtensions(lambda name: self._items(f"custom:{name}"))

    @property
    def events(self) -> SyncProjection[dict[str, Any]]:
        """The protocol events on the stream's channels, from every depth."""
        return SyncProjection(lambda: self._events(None))

    def subscribe(
        self, channels: Sequence[str], *, namespaces: Sequence[Sequence[str]] | None = None, depth: int | None = None
    ) -> SyncProjection[dict[str, Any]]:
        """The protocol events on `channels`.

        Args:
            channels: Such as `"messages"` or `"custom:progress"`.
            namespaces: Prefixes of which an event must have one. A node's name matches each of its tasks.
            depth: How far below the prefix, or below this graph, an event may be.
        """
        event_filter = EventFilter(channels, namespaces, depth)
        return SyncProjection(lambda: self._events(event_filter))

    def interleave_projections(self, channels: Iterable[str]) -> SyncProjection[tuple[str, Any]]:
        """`(name, item)` for several projections, in wire order.

        A name is `values`, `messages`, `tool_calls`, `subgraphs`, `updates`, `tasks`, `checkpoints` or an extension.
        """
        if isinstance(channels, str):
            raise InvalidInputError(f"Projections come in a list: [{channels!r}].")
        aliases = {"subagents": "subgraphs"}
        names = {
            aliases.get(name) or (name if name in _CHANNEL_OF else f"custom:{name.removeprefix('custom:')}"): name
            for name in channels
        }
        return SyncProjection(lambda: self._entries(names))

    def _output(self, timeout: float | None) -> State:
        began = monotonic()
        run, scope = self._bind(timeout)
        if scope.namespace:
            self._session.widen(run, channels_for(["values"]))
        left = timeout and max(0.0, timeout - (monotonic() - began))
        wait_or_time_out(self._session.monitor, lambda: scope.sealed, left)
        if not scope.namespace:
            return cast(State, run.output())
        raise_if(scope.error)
        if scope.status == "interrupted" and isinstance(run.failure, RunCancelledError):
            raise_if(run.failure)
        return scope.states[-1] if scope.states else {}

    def _items(self, key: str, *, any_depth: bool = False) -> Iterator[Any]:
        for _, item in self._entries({key: key}, any_depth=any_depth):
            yield item

    def _entries(self, names: dict[str, str], *, any_depth: bool = False) -> Iterator[tuple[str, Any]]:
        """`names` maps each wanted kind of entry, or `custom:<name>`, to what the caller calls it."""
        run, scope = self._bind()
        self._session.widen(run, channels_for(_CHANNEL_OF.get(key, key) for key in names))
        for kind, namespace, item in self._cursor(run, scope, scope.timeline):
            key = f"custom:{as_dict(item).get('name')}" if kind == "custom" else kind
            if key in names and (any_depth or kind == "custom" or namespace == scope.namespace):
                yield names[key], self._present(run, kind, item)

    def _events(self, event_filter: EventFilter | None) -> Iterator[dict[str, Any]]:
        run, scope = self._bind()
        if event_filter:
            self._session.widen(run, event_filter.needs)
        for stored in self._cursor(run, scope, run.projections.events):
            event = restore(stored)
            event.setdefault("params", {})
            if not is_within(path_of(namespace_of(event)), scope.namespace):
                continue
            if (
                event_filter.matches(event, scope.namespace)
                if event_filter
                else channel_of(event) not in CHANNELS - run.channels
            ):
                yield event

    def _cursor(self, run: RunState, scope: Scope, items: Sequence[T]) -> Iterator[T]:
        run.has_readers, position = True, 0

        def has_news() -> bool:
            return position < len(items) or scope.sealed

        while True:
            while position < len(items):
                yield items[position]
                position += 1
            if self._session.monitor.wait(has_news) and position == len(items):
                raise_if(scope.error)
                return

    def _present(self, run: RunState, kind: str, item: Any) -> Any:
        monitor = self._session.monitor
        if kind == "messages":
            return handle_for(item, lambda: SyncMessageStream(monitor, item), monitor)
        if kind == "tool_calls":
            return handle_for(item, lambda: SyncToolCallHandle(monitor, item), monitor)
        if kind == "subgraphs":
            return handle_for(item, lambda: SyncSubgraphHandle(self._session, run, item), monitor)
        return item


class SyncSubgraphHandle(View):
    """One run of a subgraph, with the projections of its own scope."""

    def __init__(self, session: Session, run: RunState, scope: Scope) -> None:
        self._session, self._run, self._scope = session, run, scope

    def _bind(self, timeout: float | None = None) -> tuple[RunState, Scope]:
        return self._run, self._scope

    @property
    def path(self) -> tuple[str, ...]:
        """A `node:task id` for each level below the root."""
        return self._scope.namespace

    @property
    def namespace(self) -> list[str]:
        return list(self.path)

    @property
    def graph_name(self) -> str | None:
        return as_dict(self._scope.start).get("graph_name")

    @property
    def trigger_call_id(self) -> str | None:
        """The id of the parent's task that runs it."""
        return as_dict(self._scope.start).get("trigger_call_id")

    @property
    def tool_call_id(self) -> str | None:
        """The tool call that spawned it, if one did."""
        return self._scope.tool_call_id

    @property
    def status(self) -> SubgraphStatus:
        return self._scope.status

    @property
    def error(self) -> str | None:
        return self._scope.failure

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.graph_name!r} {self.status} at {self.path!r}>"
