"""A thread cannot tell whether its next read will block, so each chunk is handled as it comes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")


def in_batches(
    chunks: Iterator[bytes],
    timeouts: dict[str, float | None],
    parse: Callable[[bytes], T],
    take: Callable[[T], object],
) -> None:
    for chunk in chunks:  # the socket itself times each read
        take(parse(chunk))
