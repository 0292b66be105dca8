"""How a whole result is asked for: by blocking on it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Generic, TypeAlias, TypeVar

T = TypeVar("T")

Eventual: TypeAlias = Annotated[T, "blocks until it is known"]


def eventual(get: Callable[[float | None], T]) -> T:
    return get(None)


class Whole(Generic[T]):
    """Something that arrives in parts, and whose `get` blocks for the whole."""

    def get(self, timeout: float | None = None) -> T:
        raise NotImplementedError


class WholeText(Whole[str]):
    def __str__(self) -> str:
        return self.get()
