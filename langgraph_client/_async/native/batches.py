"""Reading a stream at the least cost for each token.

httpcore reads 64 KB from the socket and gives it out one HTTP chunk at a time, which is one token. Parsing, folding and
waking the readers for each costs twice what it does for all of them together. And a transport sets a timer for each
read, where one will do for the whole body.
"""

from __future__ import annotations

import asyncio
import types
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

from langgraph_client._core.timings import LAG_TICK

_LARGEST = 1 << 16  # bytes. A source that never waits, such as a decompressor, must not fill the memory.

T = TypeVar("T")
_Take = Callable[[bytes], None]


async def in_batches(
    chunks: AsyncIterator[bytes],
    timeouts: dict[str, float | None],
    parse: Callable[[bytes], T],
    take: Callable[[T], object],
) -> None:
    """Give `take` the chunks, parsed, joining those that come with no wait between them. None is held during a wait.

    `timeouts` are the request's. That for reading is taken over from the transport, and raises `TimeoutError`.
    """
    silence, timeouts["read"] = _Silence(timeouts["read"]), None

    def hear(data: bytes) -> None:
        silence.since = monotonic()
        take(parse(data))

    try:
        async with silence.deadline:
            await _join_between_waits(chunks, hear)
    finally:
        silence.stop()


async def _join_between_waits(chunks: AsyncIterator[bytes], take: _Take) -> None:
    batch: list[bytes] = []
    size = 0

    async def gather() -> None:
        nonlocal size
        async for chunk in chunks:
            batch.append(chunk)
            if (size := size + len(chunk)) >= _LARGEST:
                flush()

    def flush() -> None:
        nonlocal size
        if batch:
            data, size = b"".join(batch), 0
            batch.clear()
            take(data)

    try:
        await _before_each_wait(gather(), flush)
    except _CallbackFailed as failed:
        raise failed.error from failed.error.__cause__
    finally:
        flush()


class _Silence:
    """Ends `deadline` once `since` has not moved for `patience` seconds."""

    def __init__(self, patience: float | None) -> None:
        self.loop, self.deadline = asyncio.get_running_loop(), asyncio.timeout(None)
        self.since = monotonic()
        self._timer = None if patience is None else self.loop.call_later(patience, self._check, patience, False)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        del self.deadline  # it holds the task, whose cancel holds our frames: a cycle that would keep the whole stream

    def _check(self, patience: float, was_overdue: bool) -> None:
        left = self.since + patience - monotonic()
        if left <= 0 and was_overdue:
            self.deadline.reschedule(self.loop.time())
        else:  # a loop that was held up gets a moment to read what came meanwhile
            self._timer = self.loop.call_later(left if left > 0 else LAG_TICK, self._check, patience, left <= 0)


class _CallbackFailed(BaseException):
    """Unwinds the source as a cancel would. It might take the error itself for one of its own."""

    def __init__(self, error: Exception) -> None:
        self.error = error


@types.coroutine
def _before_each_wait(work: Coroutine[Any, Any, None], callback: Callable[[], None]) -> Generator[Any, None, None]:
    """Await `work`, as `await` does, and call `callback` whenever it is about to be suspended."""
    with suppress(StopIteration):
        awaited = work.send(None)
        while True:
            try:
                callback()
            except Exception as error:
                awaited = work.throw(_CallbackFailed(error))
                continue
            try:
                yield awaited
            except BaseException as cancel:
                awaited = work.throw(cancel)
            else:
                awaited = work.send(None)
