"""What a whole turn needs of threads: a time limit, and a way to call code that may block."""

from __future__ import annotations

import contextvars
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langgraph_client._sync.native.concurrency import call_user_function
from langgraph_client.errors import LangGraphError


@contextmanager
def time_limit(seconds: float | None, message: str, abort: Callable[[], None]) -> Iterator[None]:
    """Raises `TimeoutError` if the block takes too long. `abort` is then called, and must end the block's waits."""
    if seconds is None:
        yield
        return
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        abort()

    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), contextvars.copy_context().run, [expire])
    timer.name = "langgraph-client"
    timer.daemon = True
    timer.start()
    try:
        yield
    except LangGraphError:
        if not expired.is_set():
            raise
    finally:
        timer.cancel()
        timer.join()
    if expired.is_set():
        raise TimeoutError(message)


def call_blocking(function: Callable[[Any], Any], argument: object) -> Any:
    """On the caller's own thread, which a terminal, SQLite and Streamlit all need."""
    result = function(argument)
    return call_user_function(lambda: result, True, lambda: None) if inspect.isawaitable(result) else result
