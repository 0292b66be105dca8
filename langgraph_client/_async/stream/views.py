"""The projections of a run, or of one subgraph in it. Each reader is a cursor, so any number can read in any order."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from time import monotonic
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast
from weakref import WeakValueDictionary

from langgraph_client._async.native.results import Eventual, Whole, WholeText, eventual
from langgraph_client._async.stream.cursor import (
    Cursor,
    Reader,
    Selection,
    Selector,
    all_of,
    raise_if,
    wait_or_time_out,
)
from langgraph_client._async.stream.handles import MessageStream, ToolCallHandle, handle_for
from langgraph_client._async.stream.reading import PartCursor, TextCursor
from langgraph_client._async.stream.session import Session
from langgraph_client._core.codec import as_dict
from langgraph_client._core.event_filter import EventFilter
from langgraph_client._core.events import CHANNELS, Event, Lost, is_within
from langgraph_client._core.folds.message import Usage
from langgraph_client._core.folds.parts import Part
from langgraph_client._core.folds.scopes import Entry, Scope, SubgraphStatus, path_of
from langgraph_client._core.reading import typed_output, usage
from langgraph_client._core.reading.text import last_text
from langgraph_client._core.rendering import rendered
from langgraph_client._core.thread.run import RunState
from langgraph_client.errors import InvalidInputError, RunCancelledError, StreamGapError

T = TypeVar("T")
State: TypeAlias = dict[str, Any]  # nearly always; a graph whose state is a list needs a cast


class _Row(NamedTuple):
    """A projection: which entries of a scope's timeline it gives.

    Attributes:
        handle: Makes the handle on a record. An entry that needs none is JSON, of which each reader gets a copy.
        wants: What a catch-up must rebuild in full for it: see `RunState.wanted`.
        channel: The channel that alone has it, if the server stores it nowhere.
    """

    kind: str
    handle: Callable[[Session, RunState, Any], object] | None = None
    is_deep: bool = False
    wants: tuple[str, ...] = ()
    channel: str | None = None


_MESSAGES = _Row("messages", lambda session, _, record: MessageStream(session.monitor, record))
_TOOL_CALLS = _Row("tool_calls", lambda session, _, record: ToolCallHandle(session.monitor, record), wants=("tools",))
_EXTENSIONS = _Row("custom", is_deep=True, channel="custom")
_PROJECTIONS = {
    "values": _Row("values", wants=("values",)),
    "updates": _Row("updates", channel="updates"),
    "tasks": _Row("tasks", channel="tasks"),
    "checkpoints": _Row("checkpoints", channel="checkpoints"),
    "messages": _MESSAGES,
    "all_messages": _MESSAGES._replace(is_deep=True, wants=("subgraphs",)),
    "tool_calls": _TOOL_CALLS,
    "all_tool_calls": _TOOL_CALLS._replace(is_deep=True, wants=("tools", "subgraphs")),
    "subgraphs": _Row("subgraphs", lambda *place: SubgraphHandle(*place), wants=("subgraphs",)),
}


def _kind_named(name: str) -> str:
    if name in ("tools", "lifecycle", "input", "custom"):
        raise InvalidInputError(f"{name!r} is a channel and not a projection. Its events are in subscribe([{name!r}]).")
    kind = {"subagents": "subgraphs"}.get(name, name)
    return kind if kind in _PROJECTIONS else f"custom:{str(name).removeprefix('custom:')}"


def _require_channels(run: RunState, channels: frozenset[str]) -> None:
    if left_out := channels - run.latest.intake.channels:
        raise StreamGapError(
            f"The run was started without the {min(left_out)!r} channel, and nothing stores its events. "
            "Name it in threads.stream(channels=...), or subscribe before the run starts."
        )


class Projection(Reader[T]):
    """Items in order. It can be iterated any number of times, during the run or after it."""

    def __init__(self, open_source: Callable[[], Awaitable[Selection[T]]]) -> None:
        self._open_source = open_source
        self._stepped: Reader[T] | None = None

    def __aiter__(self) -> Reader[T]:  # type: ignore[override]
        return self._stepped or Selector(self._open_source)

    async def __anext__(self) -> T:
        """Stepping it by hand makes it an iterator: a later loop goes on from there."""
        self._stepped = aiter(self)
        return await anext(self._stepped)


class ValuesProjection(Projection[State], Whole[State]):
    """Iterate it for each state, or take it whole for the last."""

    def __init__(self, view: View) -> None:
        super().__init__(lambda: view._select({"values": None}))
        self._output = _Output(view)

    async def get(self, timeout: float | None = None) -> State:
        """`output`, raising `TimeoutError` after `timeout` seconds."""
        return await self._output.get(timeout)


class ReplyText(Projection[str], WholeText):
    """Iterate it for the text deltas of each reply, or take it whole for the text of the last that stands."""

    def __init__(self, view: View) -> None:
        super().__init__(view._select_text)
        self._view = view
        self._bound: tuple[RunState, Scope] | None = None

    async def get(self, timeout: float | None = None) -> str:
        """The text, once the graph has stopped. Raises `TimeoutError` after `timeout` seconds."""
        began = monotonic()
        run, scope = self._bound = self._bound or await self._view._bind(timeout)
        self._view._want(run)
        left = timeout and max(0.0, timeout - (monotonic() - began))
        await wait_or_time_out(self._view._session.monitor, lambda: scope.sealed, left)
        raise_if(scope.error)
        return last_text(run.projections.replies, scope)


class Extension(Projection[dict[str, Any]]):
    """The data of each event on one `custom:<name>` channel."""

    @property
    def payloads(self) -> Projection[Any]:
        """Each event's `payload`. For an event that has none, its fields other than `name`."""
        return Projection(self._select_payloads)

    async def _select_payloads(self) -> Selection[Any]:
        return aiter(self), lambda data: [data.get("payload", {key: data[key] for key in data if key != "name"})]


class Extensions:
    """`extensions[name]` is the channel `custom:<name>`, and the same object each time."""

    __iter__ = None  # any name has a channel

    def __init__(self, view: View) -> None:
        self._view = view

    def __getitem__(self, name: str) -> Extension:
        if not isinstance(name, str) or not name:
            raise InvalidInputError(f"An extension's name must be a string that is not empty, not {name!r}.")
        view = self._view
        extension = view._extensions.get(name)
        if extension is None or extension._stepped:  # one that was stepped by hand is now its holder's iterator
            extension = view._extensions[name] = Extension(lambda: view._select({f"custom:{name}": None}))
        return extension


class _Output:
    """The last state of the run that it binds to when it is first asked."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._bound: tuple[RunState, Scope] | None = None

    async def get(self, timeout: float | None) -> State:
        session, began = self._view._session, monotonic()
        run, scope = self._bound = self._bound or await self._view._bind(timeout)
        if scope.namespace:
            self._view._want(run, *(() if scope.states else ("values",)))
        left = timeout and max(0.0, timeout - (monotonic() - began))
        await wait_or_time_out(session.monitor, lambda: scope.sealed and (scope.namespace or run.has_ended), left)
        if not scope.namespace:
            raise_if(run.failure)
            return cast(State, run.last_state())
        raise_if(scope.error)
        if scope.status == "interrupted" and isinstance(run.failure, RunCancelledError):
            raise_if(run.failure)
        return scope.states[-1].copy() if scope.states else {}


class View:
    """What a thread stream, a run and a subgraph have in common."""

    _session: Session

    async def _bind(self, timeout: float | None = None) -> tuple[RunState, Scope]:
        raise NotImplementedError

    def _place(self) -> tuple[RunState, Scope] | None:
        """The run and scope that the view shows at this moment, without waiting for a command."""
        raise NotImplementedError

    @property
    def parts(self) -> Projection[Part]:
        """Everything that happens, from every depth, in arrival order. `RunEnd` comes last."""
        return Projection(self._select_parts)

    @property
    def text(self) -> ReplyText:
        """The replies as text: each delta if iterated, or else the last reply. A subgraph's are its own messages."""
        return ReplyText(self)

    async def output_as(self, type: type[T], *, key: str | None = None) -> T:
        """`output`, or its `key`, as a pydantic model, dataclass, `TypedDict` or msgspec struct.

        Raises `OutputError` if it does not fit.
        """
        return typed_output.output_as(type, await self.output, key)

    @property
    def usage_by_model(self) -> dict[str, Usage]:
        """Token totals so far, from every depth. A model that gives no name is `"unknown"`."""
        place = self._place()
        return usage.usage_by_model(usage.messages_under(place[1])) if place else {}

    @property
    def usage_is_complete(self) -> bool:
        """Whether every model call so far has reported its usage. A cancelled one never does."""
        place = self._place()
        return place is None or usage.is_complete(*place)

    @property
    def values(self) -> ValuesProjection:
        """Each state of this graph."""
        return ValuesProjection(self)

    @property
    def output(self) -> Eventual[State]:
        """The state with which it completed or paused. Raises `RunFailedError` or `RunCancelledError`."""
        return eventual(_Output(self).get)

    @property
    def messages(self) -> Projection[MessageStream]:
        """Each AI message of this graph, as it starts."""
        return Projection(lambda: self._select({"messages": None}))

    @property
    def tool_calls(self) -> Projection[ToolCallHandle]:
        """Each tool call of this graph, as it starts."""
        return Projection(lambda: self._select({"tool_calls": None}))

    @property
    def subgraphs(self) -> Projection[SubgraphHandle]:
        """Each direct child, as it starts."""
        return Projection(lambda: self._select({"subgraphs": None}))

    @property
    def subagents(self) -> Projection[SubgraphHandle]:
        """Another name for `subgraphs`."""
        return self.subgraphs

    @property
    def all_messages(self) -> Projection[MessageStream]:
        """`messages` from every depth, in arrival order."""
        return Projection(lambda: self._select({"all_messages": None}))

    @property
    def all_tool_calls(self) -> Projection[ToolCallHandle]:
        """`tool_calls` from every depth, in arrival order."""
        return Projection(lambda: self._select({"all_tool_calls": None}))

    @property
    def extensions(self) -> Extensions:
        """The named custom events, from every depth."""
        return Extensions(self)

    @cached_property
    def _extensions(self) -> WeakValueDictionary[str, Extension]:
        return WeakValueDictionary()

    @property
    def events(self) -> Projection[dict[str, Any]]:
        """The protocol events on the stream's channels, from every depth."""
        return Projection(lambda: self._select_events(None))

    def subscribe(
        self, channels: Sequence[str], *, namespaces: Sequence[Sequence[str]] | None = None, depth: int | None = None
    ) -> Projection[dict[str, Any]]:
        """The protocol events on `channels`.

        Args:
            channels: Such as `"messages"` or `"custom:progress"`.
            namespaces: Prefixes of which an event must have one. A node's name matches each of its tasks.
            depth: How far below the prefix, or below this graph, an event may be.
        """
        event_filter = EventFilter(channels, namespaces, depth)
        self._subscribe(event_filter.needs)
        return Projection(lambda: self._select_events(event_filter))

    def interleave_projections(
        self, names: Iterable[str] = (), *, channels: Iterable[str] = ()
    ) -> Projection[tuple[str, Any]]:
        """`(name, item)` for several projections, in wire order.

        Args:
            names: Of `values`, `messages`, `tool_calls`, `subgraphs`, `all_messages`, `all_tool_calls`, `updates`,
                `tasks`, `checkpoints`, or of extensions.
            channels: `langgraph-sdk`'s name for `names`.
        """
        if isinstance(names, str) or isinstance(channels, str):
            raise InvalidInputError(f"Projections come in a list: [{names or channels!r}].")
        labels: dict[str, str | None] = {_kind_named(name): name for name in (*names, *channels)}
        self._subscribe(frozenset(filter(None, (_PROJECTIONS.get(name, _EXTENSIONS).channel for name in labels))))
        return Projection(lambda: self._select(labels))

    async def _select(self, labels: Mapping[str, str | None]) -> Selection[Any]:
        """`labels` has the projections that are wanted. Where one has a label, its items come paired with that."""
        rows = {name: _PROJECTIONS.get(name, _EXTENSIONS) for name in labels}
        unstored = frozenset(row.channel for row in rows.values() if row.channel)
        run, scope = await self._bind()
        _require_channels(run, unstored)
        self._want(run, *(wanted for row in rows.values() for wanted in row.wants))

        def select(entry: Entry) -> Iterator[Any]:
            kind, namespace, item = entry
            if kind == "gap" and unstored:
                raise_if(item)
            for name, row in rows.items():
                is_in_view = id(entry) not in scope.repeats if row.is_deep else namespace == scope.namespace
                if row.kind != kind or not is_in_view:
                    continue
                if row is not _EXTENSIONS or name == f"custom:{as_dict(item.view()).get('name')}":
                    shown = self._present(run, row, item)
                    yield shown if labels[name] is None else (labels[name], shown)

        return Cursor(self._session.monitor, scope, scope.timeline), select

    async def _select_events(self, event_filter: EventFilter | None) -> Selection[dict[str, Any]]:
        run, scope = await self._bind()
        _require_channels(run, event_filter.needs if event_filter else frozenset())
        self._want(run)

        def select(event: Event) -> Iterator[dict[str, Any]]:
            if isinstance(event, Lost):
                raise_if(event.error)
            if event_filter:
                is_wanted = event_filter.matches(event, scope.namespace)
            else:
                is_wanted = event.channel in run.channels or event.channel not in CHANNELS
            if is_wanted and is_within(path_of(event.namespace), scope.namespace):
                yield rendered(event)

        return Cursor(self._session.monitor, scope, run.projections.events), select

    async def _select_text(self) -> Selection[str]:
        run, scope = await self._bind()
        self._want(run)
        return all_of(TextCursor(self._session.monitor, run.projections.replies, scope))

    async def _select_parts(self) -> Selection[Part]:
        run, scope = await self._bind()
        self._want(run, "subgraphs")
        return all_of(PartCursor(self._session.monitor, run, scope))

    def _subscribe(self, channels: frozenset[str]) -> None:
        """The runs that start from now on carry these too."""
        with self._session.monitor:
            self._session.thread.subscribe(channels)

    def _want(self, run: RunState, *wanted: str) -> None:
        self._session.read(run, frozenset(wanted))
        run.has_readers = True

    def _present(self, run: RunState, row: _Row, item: Any) -> Any:
        if row.handle is None:
            return item.copy()
        return handle_for(item, partial(row.handle, self._session, run, item), self._session.monitor)


class SubgraphHandle(View):
    """One run of a subgraph, with the projections of its own scope."""

    def __init__(self, session: Session, run: RunState, scope: Scope) -> None:
        self._session, self._run, self._scope = session, run, scope

    async def _bind(self, timeout: float | None = None) -> tuple[RunState, Scope]:
        return self._run, self._scope

    def _place(self) -> tuple[RunState, Scope]:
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
        return self._scope.graph_name

    @property
    def trigger_call_id(self) -> str | None:
        """The id of the parent's task that runs it."""
        return self._scope.task_id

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
