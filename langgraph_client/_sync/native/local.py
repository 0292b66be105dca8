"""One value for each process, since a forked child that used its parent's sockets would read its parent's replies."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar


class _Closable(Protocol):
    def close(self) -> None: ...


T = TypeVar("T", bound=_Closable)


def current_loop() -> object:
    """Threads can share a connection, so they count as one loop."""
    return None


class Local(Generic[T]):
    """Values inherited by a fork are the parent's, and are left alone. It has no lock, which a fork may find held."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[int, T] = {}

    def get(self) -> T:
        return self._values.get(os.getpid()) or self._values.setdefault(os.getpid(), self._make())

    def values(self) -> list[T]:
        return [value] if (value := self._values.get(os.getpid())) else []

    def each(self, work: Callable[[T], None]) -> None:
        for value in self.values():
            work(value)

    def close(self) -> None:
        self.each(lambda value: value.close())
