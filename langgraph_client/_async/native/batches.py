"""Handling what has arrived all at once.

httpcore reads 64 KB from the socket and gives it out one HTTP chunk at a time, which is one token. Parsing, folding and
waking the readers for each costs twice what it does for all of them together.
"""

from __future__ import annotations

import types
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from contextlib import suppress
from typing import Any

_LARGEST = 1 << 16  # bytes. A source that never waits, such as a decompressor, must not fill the memory.


async def in_batches(chunks: AsyncIterator[bytes], take: Callable[[bytes], None]) -> None:
    """Give `take` the chunks, joining those that come with no wait between them. None is held during a wait."""
    batch: list[bytes] = []
    size = 0

    def flush() -> None:
        nonlocal size
        if batch:
            data, size = b"".join(batch), 0
            batch.clear()
            take(data)

    async def gather() -> None:
        nonlocal size
        async for chunk in chunks:
            batch.append(chunk)
            if (size := size + len(chunk)) >= _LARGEST:
                flush()

    try:
        await _before_each_wait(gather(), flush)
    except _CallbackFailed as failed:
        raise failed.error from failed.error.__cause__
    finally:
        flush()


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
