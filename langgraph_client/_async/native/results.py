"""How a whole result is asked for: by awaiting it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Eventual(Generic[T]):
    """A result that can be awaited any number of times."""

    def __init__(self, get: Callable[[float | None], Awaitable[T]]) -> None:
        self._get = get

    def __await__(self) -> Generator[Any, None, T]:
        return self._get(None).__await__()

    def with_timeout(self, seconds: float | None) -> Eventual[T]:
        """The same result, raising `TimeoutError` if it takes longer. The run is not affected."""
        return Eventual(lambda _: self._get(seconds))


def eventual(get: Callable[[float | None], Awaitable[T]]) -> Eventual[T]:
    return Eventual(get)


class Whole(Generic[T]):
    """Something that arrives in parts, and can be awaited as a whole."""

    async def get(self, timeout: float | None = None) -> T:
        raise NotImplementedError

    def __await__(self) -> Generator[Any, None, T]:
        return self.get().__await__()


class WholeText(Whole[str]):
    pass
