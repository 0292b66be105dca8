"""The readers behind `parts`, `text` and `partial_tool_calls`."""

from __future__ import annotations

from functools import reduce

from langgraph_client._async.native.concurrency import Monitor
from langgraph_client._async.stream.cursor import Cursor, Reader, raise_if
from langgraph_client._core.folds.message import MessageRecord, ToolCall, add_usage
from langgraph_client._core.folds.parts import Gap, Part, RunEnd, SubgraphEnd, SubgraphStart
from langgraph_client._core.folds.replies import Replies
from langgraph_client._core.folds.scopes import Scope
from langgraph_client._core.reading.partial_calls import PartialCalls
from langgraph_client._core.reading.text import is_in_text
from langgraph_client._core.reading.usage import messages_under
from langgraph_client._core.thread.run import RunState
from langgraph_client.errors import RunFailedError, StreamGapError


class PartCursor(Reader[Part]):
    """The parts of one scope and of those below it, and then its `RunEnd`."""

    def __init__(self, monitor: Monitor, run: RunState, scope: Scope) -> None:
        self._monitor, self._run, self._scope = monitor, run, scope
        self._fold, self._path = run.projections.parts, list(scope.namespace)
        self._position = 0
        self._has_ended = False
        self._error: Exception | None = None

    async def __anext__(self) -> Part:
        fold = self._fold
        while not self._has_ended:
            if self._position < len(fold.parts):
                shared = fold.parts[self._position]
                part = shared() if callable(shared) else shared
                self._position += 1
                if not self._path or self._is_inside(part):
                    return part
                continue
            if not (fold.is_behind or self._scope.sealed):
                await self._monitor.wait_for_news(self._has_news)
            with self._monitor:
                if fold.is_behind:
                    fold.advance()
                elif self._position == len(fold.parts) and self._scope.sealed:
                    return self._end()
        raise_if(self._error)
        raise StopAsyncIteration

    def _has_news(self) -> bool:
        return self._fold.is_behind or self._position < len(self._fold.parts) or self._scope.sealed

    def _is_inside(self, part: Part) -> bool:
        """A subgraph's own start and end are its parent's parts."""
        is_own_edge = isinstance(part, SubgraphStart | SubgraphEnd) and part.namespace == self._path
        return isinstance(part, Gap) or (self._covers(part.namespace) and not is_own_edge)

    def _covers(self, namespace: list[str]) -> bool:
        return namespace[: len(self._path)] == self._path

    def _end(self) -> RunEnd:
        run = self._run
        scope = self._scope
        self._has_ended = True
        self._error = scope.error
        return RunEnd(
            status=("running" if scope.status == "started" else scope.status) if self._path else run.status,
            interrupts=[interrupt.copy() for interrupt in run.interrupts if self._covers(interrupt["namespace"])],
            usage=reduce(add_usage, (message.usage for message in messages_under(scope)), None),
            error=str(self._error) if self._error else None,
            namespace=self._path,
        )


class _NoMessageYet:
    sealed, error = True, None


class TextCursor(Cursor[str]):
    """The text deltas of one scope's messages, a message at a time, so that parallel ones do not mix."""

    def __init__(self, monitor: Monitor, replies: Replies, scope: Scope) -> None:
        # The scope raises its failure, after the text of every message.
        super().__init__(monitor, _NoMessageYet(), [], ignores=(RunFailedError,))
        self._scope = scope
        self._replies = None if scope.namespace else replies  # until their closing text has been given
        self._entries = Cursor(monitor, scope, scope.timeline)
        self._given: dict[MessageRecord, int] = {}  # how many deltas of each message it gave
        self._message: MessageRecord | None = None

    async def _move_on(self) -> None:
        if self._message:
            self._given[self._message] = self._position
        async for kind, _, item in self._entries:
            if kind == "messages" and is_in_text(item, self._scope):
                self._turn_to(item)
                return
        closing = self._replies and self._replies.closing_text()
        if not closing:
            raise StopAsyncIteration
        self._replies = self._message = None
        self._owner = _NoMessageYet()
        self._items = [closing]
        self._position = 0

    def _turn_to(self, message: MessageRecord) -> None:
        """A message that replaces one which was partly given goes on from where that one stopped."""
        previous = next((other for other in reversed(self._given) if self._given[other]), None)
        self._owner = self._message = message
        self._items = message.text
        self._position = 0
        earlier = message.replaces
        while earlier and earlier not in self._given:
            earlier = earlier.replaces
        given = earlier.text[: self._given[earlier]] if earlier and earlier.withdrawn else []
        start = "".join(given)
        whole = "".join(message.text)
        is_too_late = given and earlier is not previous and not message.is_streamed and whole != start
        if message.text[: len(given)] == given and not is_too_late:
            self._position = len(given)
            return
        if is_too_late or not whole.startswith(start):  # the rest cannot follow another message's text
            self._position = len(message.text)
            raise StreamGapError(
                "The stream lost or repeated some of the text so far. Await `text` for the stored reply."
            )
        self._items = [start, whole[len(start) :]] if whole != start else [start]
        self._position = 1


class PartialCallsCursor(Reader[list[ToolCall]]):
    def __init__(self, monitor: Monitor, message: MessageRecord) -> None:
        self._message, self._calls = message, PartialCalls()
        self._chunks = Cursor(monitor, message, message.call_chunks)

    async def __anext__(self) -> list[ToolCall]:
        message, calls = self._message, None
        try:
            while calls is None:
                calls = self._calls.add(await anext(self._chunks))
        except Exception:  # the cursor raises the same again at the next step
            is_whole = message.status == "completed"
            calls = self._calls.if_new(message.message().tool_calls) if is_whole else self._calls.so_far()
            if calls is None:
                raise
        return calls
