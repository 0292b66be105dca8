"""Threads need no pacing: the kernel times their sockets, however busy the interpreter is."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext


def wait_for_turn() -> None:
    pass


def wait_to_open() -> None:
    pass


def watching_lag() -> AbstractContextManager[Callable[[], float]]:
    return nullcontext(lambda: 0.0)
