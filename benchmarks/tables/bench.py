"""What the tables share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TypeVar

from benchmarks import measures
from benchmarks.clients import Client, Transport
from benchmarks.measures import Load, require, run_input
from benchmarks.processes import isolated
from benchmarks.tape import Json

K = TypeVar("K")
Rows = Iterator[Sequence[object]]

WIRES: dict[Transport, str] = {"runs": "Run streams", "sse": "SSE"}


@dataclass(frozen=True)
class Bench:
    """`url` is the tape server's. A `quick` run shows that the benchmarks work, and its figures mean nothing.

    `earlier_source` is the folder of the commit to compare with, if there is one.
    """

    url: str
    repeats: int
    quick: bool
    earlier_source: str | None

    def scaled(self, size: int) -> int:
        return max(2, size // 100) if self.quick else size

    def with_earlier(self, clients: Sequence[Client]) -> list[Client]:
        """Each client, and after each of ours the same one at the earlier commit."""
        return [each for client in clients for each in (client, self.earlier(client)) if each]

    def earlier(self, client: Client) -> Client | None:
        if not (self.earlier_source and client.is_ours):
            return None
        return replace(client, label=f"{client.label}, earlier", source=self.earlier_source)

    def least(self, keys: Sequence[K], measure: Callable[[K], float]) -> dict[K, float]:
        """A shared core halves its speed for seconds at a time. So the keys take turns, and each keeps its best."""
        return {key: min(samples) for key, samples in self._in_turns(keys, measure).items()}

    def mean(self, keys: Sequence[K], measure: Callable[[K], float]) -> dict[K, float]:
        """For what takes seconds. Few tries run at full speed throughout, so the least would show who was lucky."""
        return {key: fmean(samples) for key, samples in self._in_turns(keys, measure).items()}

    def _in_turns(self, keys: Sequence[K], measure: Callable[[K], float]) -> dict[K, list[float]]:
        rounds = [[measure(key) for key in keys] for _ in range(self.repeats)]
        return {key: samples for key, *samples in zip(keys, *rounds, strict=True)}

    def load(self, client: Client, given: Json, streams: int = 1) -> Load:
        load = isolated(measures.load, client, self.url, given, streams)
        require(load.finished == streams, f"{client.label} finished {load.finished} of {streams} streams")
        return load

    def burst(self, client: Client, tokens: int = 50_000) -> float:
        """Microseconds for a token."""
        tokens = self.scaled(tokens)
        return 1e6 * self.load(client, run_input(tokens)).cpu / tokens

    def paced(self, client: Client) -> float:
        tokens, streams = self.scaled(300), self.scaled(50)
        return 1e6 * self.load(client, run_input(tokens, delay=0.01), streams).cpu / (tokens * streams)


def verdict(target: str, is_met: bool) -> str:
    return f"{target}: {'met' if is_met else '**missed**'}"


def at_most(ratio: float, limit: float | None) -> str:
    return "" if limit is None else verdict(f"{limit:.2f}", round(ratio, 2) <= limit)
