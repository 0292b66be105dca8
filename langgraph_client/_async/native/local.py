"""One value for each event loop, since a connection works only in the loop that made it."""

from __future__ import annotations

import asyncio
import os
import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from langgraph_client._core.timings import OTHER_LOOP_PATIENCE


class _Closable(Protocol):
    async def aclose(self) -> None: ...


T = TypeVar("T", bound=_Closable)
_Place: TypeAlias = tuple[int, asyncio.AbstractEventLoop]


def current_loop() -> object:
    return asyncio.get_running_loop()


class Local(Generic[T]):
    """A value is closed when its loop shuts down. Those inherited by a fork are the parent's, and are left alone."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[_Place, T] = {}
        self._closers: dict[_Place, AsyncGenerator[None, None]] = {}
        # This keeps them from the cycle collector, which would close their sockets behind the loop's back.
        weakref.finalize(self, self._closers.clear).atexit = False

    def get(self) -> T:
        place = os.getpid(), asyncio.get_running_loop()
        if place not in self._values:
            self._forget_closed_loops()
            self._values[place] = self._make()
            self._closers[place] = _close_at_shutdown(self._values, place)
            with suppress(StopIteration):
                self._closers[place].asend(None).send(None)
        return self._values[place]

    def values(self) -> list[T]:
        return [value for (pid, _), value in self._values.copy().items() if pid == os.getpid()]

    async def each(self, work: Callable[[T], Coroutine[Any, Any, None]]) -> None:
        """Do `work` on each value whose loop is running, in that loop."""
        for (pid, loop), value in self._values.copy().items():
            if pid == os.getpid() and loop is asyncio.get_running_loop():
                await work(value)
            elif pid == os.getpid() and loop.is_running():
                elsewhere = asyncio.run_coroutine_threadsafe(work(value), loop)
                await asyncio.wait([asyncio.wrap_future(elsewhere)], timeout=OTHER_LOOP_PATIENCE)

    async def aclose(self) -> None:
        async def close(_: T) -> None:
            if closer := self._closers.pop((os.getpid(), asyncio.get_running_loop()), None):
                await closer.aclose()

        await self.each(close)

    def _forget_closed_loops(self) -> None:
        for place in self._closers.copy():
            if place[1].is_closed():
                self._closers.pop(place, None)
                self._values.pop(place, None)


async def _close_at_shutdown(values: dict[_Place, T], place: _Place) -> AsyncGenerator[None, None]:
    """asyncio has no hook for a loop's end, but it closes each unfinished generator then, or once it is dropped."""
    try:
        yield
    finally:
        if place[0] == os.getpid() and not place[1].is_closed() and (value := values.pop(place, None)):
            await value.aclose()
