"""What a whole turn needs of asyncio: a time limit, and a way to call code that may block."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from langgraph_client._async.native.concurrency import call_user_function


@asynccontextmanager
async def time_limit(seconds: float | None, message: str, abort: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Raises `TimeoutError` if the block takes too long. `abort` is for threads, which cannot be cancelled."""
    limit = asyncio.timeout(seconds)
    try:
        async with limit:
            yield
    except TimeoutError:
        if not limit.expired():
            raise
        raise TimeoutError(message) from None


async def call_blocking(function: Callable[[Any], Any], argument: object) -> Any:
    """A plain function gets a thread, since it may wait for a person or a disk."""
    return await call_user_function(partial(function, argument), inspect.iscoroutinefunction(function), lambda: None)
