# Generated from langgraph_client/_async/stream/handles.py by scripts/generate-sync. Do not edit.
"""Handles on the messages and tool calls of a run. Iterating one starts from the beginning, every time."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar, cast

from langgraph_client._core.folds.message import (
    Message,
    MessageRecord,
    MessageStatus,
    ToolCall,
    ToolCallChunk,
    Withdrawal,
)
from langgraph_client._core.folds.tool_fold import ToolRecord, ToolStatus
from langgraph_client._core.rendering import rendered
from langgraph_client._sync.native.concurrency import Monitor
from langgraph_client._sync.native.results import Eventual, Whole, WholeText, eventual
from langgraph_client._sync.stream.cursor import (
    Cursor,
    Growing,
    Reader,
    Selection,
    Selector,
    raise_if,
    wait_or_time_out,
)
from langgraph_client._sync.stream.reading import PartialCallsCursor
from langgraph_client.errors import LangGraphError, ToolCallError

T = TypeVar("T")


class _HasHandle(Protocol):
    handle: weakref.ref[Any] | None


def handle_for(record: _HasHandle, make: Callable[[], T], monitor: Monitor) -> T:
    """Every reader gets the same handle, and the record does not keep it alive."""
    with monitor:
        handle: T | None = record.handle() if record.handle else None
        if handle is None:
            handle = make()
            record.handle = weakref.ref(handle)
        return handle


class Deltas(Generic[T]):
    """The pieces of something, as they arrive."""

    def __init__(self, monitor: Monitor, record: Growing, items: Sequence[T]) -> None:
        self._monitor, self._record, self._items = monitor, record, items

    def __iter__(self) -> Reader[T]:
        # How a tool ended is told by its `output`. Only losing the stream is an error here.
        return Cursor(self._monitor, self._record, self._items, ignores=(ToolCallError,))

    def _await_end(self, timeout: float | None) -> None:
        wait_or_time_out(self._monitor, lambda: self._record.sealed, timeout)
        raise_if(self._record.error)


class SyncTextProjection(Deltas[str], WholeText):
    """Iterate it for the deltas, or take it whole."""

    def get(self, timeout: float | None = None) -> str:
        """The whole text, once the message has ended."""
        self._await_end(timeout)
        return "".join(self._items)


class SyncCallsProjection(Deltas[ToolCallChunk], Whole[list[ToolCall]]):
    """Iterate it for pieces of JSON arguments, or take it whole for the parsed calls."""

    def __init__(self, monitor: Monitor, message: MessageRecord) -> None:
        super().__init__(monitor, message, message.call_chunks)
        self._message = message

    def get(self, timeout: float | None = None) -> list[ToolCall]:
        """The calls, once the message has ended."""
        self._await_end(timeout)
        return self._message.message().tool_calls


class SyncMessageStream(Whole[Message]):
    """One AI message. Iterating it gives the data of its raw events."""

    def __init__(self, monitor: Monitor, record: MessageRecord) -> None:
        self._monitor, self._record = monitor, record

    @property
    def message_id(self) -> str | None:
        return self._record.id

    @property
    def node(self) -> str | None:
        """The node that wrote it, where the wire says."""
        return self._record.node

    @property
    def namespace(self) -> list[str]:
        return list(self._record.namespace)

    @property
    def status(self) -> MessageStatus:
        """`"abandoned"` means that its step was retried, paused or cancelled."""
        return self._record.status

    @property
    def is_reply(self) -> bool:
        """Whether it began as what the agent says to its user. If it proves not to be, it is `withdrawn`."""
        return self._record.is_reply

    @property
    def withdrawn(self) -> Withdrawal | None:
        """Why it is no longer a reply, if it is not. That can change until the run ends, and it keeps its text."""
        return self._record.withdrawn

    @property
    def done(self) -> bool:
        return self._record.sealed

    @property
    def text(self) -> SyncTextProjection:
        return SyncTextProjection(self._monitor, self._record, self._record.text)

    @property
    def reasoning(self) -> SyncTextProjection:
        return SyncTextProjection(self._monitor, self._record, self._record.reasoning)

    @property
    def tool_calls(self) -> SyncCallsProjection:
        return SyncCallsProjection(self._monitor, self._record)

    @property
    def partial_tool_calls(self) -> Reader[list[ToolCall]]:
        """The calls so far, each time that they grow, with their unfinished JSON arguments parsed."""
        return PartialCallsCursor(self._monitor, self._record)

    @property
    def output(self) -> Eventual[Message]:
        """The whole message. An abandoned one gives what arrived."""
        return eventual(self.get)

    def get(self, timeout: float | None = None) -> Message:
        """`output`, raising `TimeoutError` after `timeout` seconds."""
        wait_or_time_out(self._monitor, lambda: self.done, timeout)
        raise_if(None if self.status == "completed" else self._record.error)
        return self._record.message()

    def __iter__(self) -> Reader[dict[str, Any]]:
        return Selector(self._select_events)

    def _select_events(self) -> Selection[dict[str, Any]]:
        events = Cursor(self._monitor, self._record, self._record.events)
        return events, lambda event: [rendered(event)["params"]["data"]]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.message_id!r} {self.status}, {len(self._record.text)} text deltas>"


class _UpToGap:
    """A call as the readers of its deltas see it. Nothing stores those, so they end where events were lost."""

    def __init__(self, call: ToolRecord) -> None:
        self._call = call

    @property
    def sealed(self) -> bool:
        return self._call.sealed or self._call.gap is not None

    @property
    def error(self) -> Exception | None:
        return self._call.gap or self._call.error


class SyncToolCallHandle:
    """One call of a tool."""

    def __init__(self, monitor: Monitor, record: ToolRecord) -> None:
        self._monitor, self._record = monitor, record

    @property
    def tool_call_id(self) -> str:
        return self._record.id

    @property
    def name(self) -> str:
        return self._record.name

    @property
    def input(self) -> dict[str, Any]:
        """The arguments."""
        arguments: dict[str, Any] = self._record.input
        return arguments

    @property
    def namespace(self) -> list[str]:
        return list(self._record.namespace)

    @property
    def status(self) -> ToolStatus:
        return self._record.status

    @property
    def done(self) -> bool:
        return self._record.sealed

    @property
    def error(self) -> LangGraphError | None:
        """What `output` raises."""
        return cast("LangGraphError | None", self._record.error)  # anything else is a bug of ours

    @property
    def deltas(self) -> Deltas[str]:
        """The output that the tool streams while it runs."""
        return Deltas(self._monitor, _UpToGap(self._record), self._record.deltas)

    @property
    def output(self) -> Eventual[dict[str, Any]]:
        """The tool message. Raises `ToolCallError` if it failed, `ToolInterruptedError` if the run stopped first."""
        return eventual(self._get)

    def _get(self, timeout: float | None) -> dict[str, Any]:
        wait_or_time_out(self._monitor, lambda: self.done, timeout)
        raise_if(self.error)
        message: dict[str, Any] = self._record.output
        return message

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} {self.tool_call_id!r} {self.status}>"
