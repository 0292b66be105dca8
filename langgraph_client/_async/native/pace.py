"""Starting work no faster than the event loop gets through it.

Thousands of requests that start together share each turn of the loop, so a turn takes seconds and all their timeouts
run out. Here only so many start in each turn. Nothing is held afterwards, so no request waits for another one's answer.
"""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from langgraph_client._core.timings import LAG_TICK

REQUESTS_PER_TURN = 64  # fewer would keep the last waiting in a busy loop, and more would take more memory
STREAMS_PER_TURN = 16  # each makes several requests, and their queue is to stay short


class _Turnstile:
    def __init__(self, per_turn: int) -> None:
        self._per_turn = self._left = per_turn
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def enter(self) -> None:
        loop = asyncio.get_running_loop()
        if self._left == self._per_turn:
            loop.call_soon(self._next_turn)
        if self._left:
            self._left -= 1
        else:
            self._waiting.append(loop.create_future())
            await self._waiting[-1]

    def _next_turn(self) -> None:
        self._left = self._per_turn
        while self._left and self._waiting:
            if not (waiter := self._waiting.popleft()).cancelled():
                waiter.set_result(None)
                self._left -= 1
        if self._left < self._per_turn:
            asyncio.get_running_loop().call_soon(self._next_turn)


class _Pace:
    """One loop's, whichever clients use it. `lag` is the seconds by which its timers were late, while watched."""

    def __init__(self) -> None:
        self.requests, self.streams = _Turnstile(REQUESTS_PER_TURN), _Turnstile(STREAMS_PER_TURN)
        self.lag, self.watchers, self.is_ticking = 0.0, 0, False

    def tick(self, due: float) -> None:
        loop = asyncio.get_running_loop()
        self.lag += max(0.0, loop.time() - due)
        self.is_ticking = self.watchers > 0
        if self.is_ticking:
            loop.call_later(LAG_TICK, self.tick, loop.time() + LAG_TICK)


_paces: WeakKeyDictionary[asyncio.AbstractEventLoop, _Pace] = WeakKeyDictionary()


def _pace() -> _Pace:
    loop = asyncio.get_running_loop()
    return _paces.get(loop) or _paces.setdefault(loop, _Pace())


async def wait_for_turn() -> None:
    """Before a request, and before its timeouts start."""
    await _pace().requests.enter()


async def wait_to_open() -> None:
    """Before a thread stream does anything, and before its clocks start."""
    await _pace().streams.enter()


@contextmanager
def watching_lag() -> Iterator[Callable[[], float]]:
    """Gives the seconds for which the loop has been too busy to attend to its sockets, since the block began."""
    pace = _pace()
    pace.watchers += 1
    if not pace.is_ticking:
        pace.tick(asyncio.get_running_loop().time())
    before = pace.lag
    try:
        yield lambda: pace.lag - before
    finally:
        pace.watchers -= 1
