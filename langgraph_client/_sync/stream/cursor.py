# Generated from langgraph_client/_async/stream/cursor.py by scripts/generate-sync. Do not edit.
"""A reader's place in an append-only list.

These are classes and not generators, because a generator dies when a wait inside it is cancelled. A loop that puts a
timeout on each step would then end as if the run had.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from time import monotonic
from typing import Any, Generic, Protocol, Self, TypeVar

from langgraph_client._sync.native.concurrency import Monitor

T = TypeVar("T")


class Growing(Protocol):
    """What a list belongs to."""

    @property
    def sealed(self) -> bool: ...

    @property
    def error(self) -> Exception | None: ...


def raise_if(error: Exception | None) -> None:
    if error:
        raise error.with_traceback(None)  # many readers get the same error


def wait_or_time_out(monitor: Monitor, condition: Callable[[], object], timeout: float | None) -> None:
    """A run's lists can be unsealed for a late reader, so `condition` may hold and then not hold again."""
    deadline = math.inf if timeout is None else monotonic() + timeout
    while not monitor.wait(condition, None if timeout is None else max(0.0, deadline - monotonic())):
        if monotonic() >= deadline:
            raise TimeoutError("There was no result in time.")


class Reader(Generic[T]):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        raise NotImplementedError

    def close(self) -> None:
        """There is nothing to release. It is here for code that closes its iterators."""


class Cursor(Reader[T]):
    """Each item of a list. At its end, the owner's error is raised unless it is one of `ignores`."""

    def __init__(
        self, monitor: Monitor, owner: Growing, items: Sequence[T], ignores: tuple[type[Exception], ...] = ()
    ) -> None:
        self._monitor, self._owner, self._items, self._ignores = monitor, owner, items, ignores
        self._position = 0

    def __next__(self) -> T:
        while self._position == len(self._items):
            if not self._owner.sealed:
                self._monitor.wait_for_news(self._has_news)
            elif self._monitor.wait(self._has_news) and self._position == len(self._items):
                raise_if(None if isinstance(self._owner.error, self._ignores) else self._owner.error)
                self._move_on()
        self._position += 1
        return self._items[self._position - 1]

    def _move_on(self) -> None:
        """The list is over. A subclass may turn to another."""
        raise StopIteration

    def _has_news(self) -> bool:
        return self._position < len(self._items) or self._owner.sealed


Selection = tuple[Reader[Any], Callable[[Any], Iterable[T]]]
"""A source, and what to give for each of its items: one thing, or nothing."""


def all_of(source: Reader[T]) -> Selection[T]:
    return source, _itself


def _itself(item: T) -> tuple[T]:
    return (item,)


class Selector(Reader[T]):
    """Some of another reader's items. That reader is opened at the first step."""

    def __init__(self, open_source: Callable[[], Selection[T]]) -> None:
        self._open_source = open_source
        self._selection: Selection[T] | None = None

    def __next__(self) -> T:
        if self._selection and self._selection[1] is _itself:  # as for tokens, where a layer more would show
            source: Reader[T] = self._selection[0]
            return source.__next__()
        return self._next_selected()

    def _next_selected(self) -> T:
        source, select = self._selection = self._selection or self._open_source()
        while True:
            for item in select(next(source)):
                return item


class Chain(Reader[T]):
    """The items of several selections, one after another."""

    def __init__(self, selections: Sequence[Selection[T]]) -> None:
        self._selections = list(selections)

    def __next__(self) -> T:
        while self._selections:
            source, select = self._selections[0]
            for entry in source:
                for item in select(entry):
                    return item
            del self._selections[0]
        raise StopIteration
