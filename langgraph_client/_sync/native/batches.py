"""A thread cannot tell whether its next read will block, so each chunk is handled as it comes."""

from __future__ import annotations

from collections.abc import Callable, Iterator


def in_batches(
    chunks: Iterator[bytes], timeouts: dict[str, float | None], take: Callable[[bytes], None], tap: None = None
) -> None:
    for chunk in chunks:  # the socket itself times each read
        take(chunk)
