"""The tables of `docs/performance.md`. Each function gives its heading row, then the others."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import TypeVar
from unittest import mock
from urllib.parse import urlsplit

import trustme

from benchmarks import footprint, measures, relay, tape_server
from benchmarks.clients import DEFAULT, FAST, FLOOR, OTHERS, PEER, Client
from benchmarks.measures import run_input
from benchmarks.processes import isolated, serving
from benchmarks.tape import Json
from servers import real_server

K = TypeVar("K")
Rows = Iterator[Sequence[object]]

ROUND_TRIP = 0.05
WORKER_POLL = 0.5  # the real server looks for new runs this often
OURS = [DEFAULT, FAST]


@dataclass(frozen=True)
class Bench:
    """`url` is the tape server's. A `quick` run shows that the benchmarks work, and its figures mean nothing."""

    url: str
    repeats: int
    quick: bool

    def scaled(self, size: int) -> int:
        return max(2, size // 100) if self.quick else size

    def medians(self, keys: Sequence[K], measure: Callable[[K], float]) -> dict[K, float]:
        """The keys take turns, so that a busy moment on the machine does not fall on one of them."""
        rounds = [[measure(key) for key in keys] for _ in range(self.repeats)]
        return {key: median(samples) for key, *samples in zip(keys, *rounds, strict=True)}

    def cpu(self, client: Client, given: Json, streams: int = 1) -> float:
        load = isolated(measures.load, client, self.url, given, streams)
        if load.finished != streams:
            raise measures.WrongTokensError(f"{client.label} finished {load.finished} of {streams} streams")
        return load.cpu

    def per_token(self, client: Client, tokens: int, delay: float = 0, streams: int = 1) -> float:
        tokens, streams = self.scaled(tokens), min(streams, self.scaled(streams))
        return 1e6 * self.cpu(client, run_input(tokens, delay), streams) / (tokens * streams)


def tokens(bench: Bench) -> Rows:
    yield "Client", "Burst, µs", "Over `langgraph-sdk`", "Paced, µs", "Over `langgraph-sdk`"
    clients = [PEER, *OURS, FLOOR, *OTHERS]
    burst = bench.medians(clients, partial(bench.per_token, tokens=50_000))
    paced = bench.medians(clients, partial(bench.per_token, tokens=300, delay=0.01, streams=50))
    for client in clients:
        pairs = ((f"{costs[client]:.1f}", f"{costs[client] / costs[PEER]:.2f}") for costs in (burst, paced))
        yield client.label, *(cell for pair in pairs for cell in pair)


def streams(bench: Bench) -> Rows:
    yield "Client", "Tokens each", "Finished", "CPU, s", "Wall time, s"
    count, short, long = map(bench.scaled, (1000, 100, 300))
    for client, length in (PEER, short), *product((*OURS, FLOOR), [short]), *product((*OURS, FLOOR), [long]):
        patience = 60 if client == PEER else 300  # most of its streams never get a connection
        load = isolated(measures.load, client, bench.url, run_input(length, delay=0.1), count, patience)
        if client != PEER and load.finished != count:
            raise measures.WrongTokensError(f"{client.label} finished {load.finished} of {count} streams")
        yield client.label, length, f"{load.finished:,} of {count:,}", f"{load.cpu:.1f}", f"{load.wall:.1f}"


def scaling(bench: Bench) -> Rows:
    yield "One run of", *(client.label for client in OURS)
    for count in (5000, 50_000, 500_000):
        costs = bench.medians(OURS, partial(bench.per_token, tokens=count))
        yield f"{bench.scaled(count):,} tokens", *(f"{cost:.1f} µs a token" for cost in costs.values())
    for size in map(bench.scaled, (500_000, 5_000_000, 50_000_000)):
        costs = bench.medians(OURS, partial(bench.cpu, given=run_input(5, size=size)))
        yield f"a {size / 1e6:g} MB state", *(f"{1e9 * cost / size:.1f} ms a MB" for cost in costs.values())


def memory(bench: Bench) -> Rows:
    yield "Bytes held by", *(client.label for client in OURS)
    turns = bench.scaled(1000)
    with _tape_over_tls() as secure:
        for label, measure, url, size in (
            ("Each token of the current run", measures.bytes_per_token, bench.url, bench.scaled(50_000)),
            ("An idle open stream", measures.bytes_per_idle_stream, bench.url, bench.scaled(200)),
            ("An idle open stream over TLS", measures.bytes_per_idle_stream, secure, bench.scaled(200)),
            (f"Each of {turns:,} further turns, cycle collector off", measures.bytes_per_turn, bench.url, turns),
        ):
            yield label, *(f"{isolated(measure, client, url, size):,.0f}" for client in OURS)


def turns(bench: Bench) -> Rows:
    count = bench.scaled(200)
    some = max(1, count // 20)
    yield "CPU for a turn of 100 tokens, ms", f"First {some} turns", f"Last {some} of {count}"
    for client in OURS:
        _, costs = isolated(measures.cpu_of_turns, client, bench.url, count, 100)
        yield client.label, *(f"{1e3 * median(part):.1f}" for part in (costs[:some], costs[-some:]))


def round_trips(bench: Bench) -> Rows:
    yield "Round trips to the first token", "Model's own wait, ms", "New thread", "Later turn", "Reopened thread"
    pauses = [ROUND_TRIP] * bench.repeats
    with serving(relay.serve, urlsplit(bench.url).port, ROUND_TRIP) as distant:
        for think, client in product((0, 0.3), (PEER, *OURS)):
            samples = isolated(measures.first_tokens, client, distant, pauses, think)
            yield client.label, f"{1e3 * think:.0f}", *_summarise(samples, lambda t: f"{min(t) // ROUND_TRIP:.0f}")


def first_token(bench: Bench) -> Rows:
    yield "Mean time to the first token, ms", "Added latency", "New thread", "Later turn", "Reopened thread"
    count = 2 * bench.repeats
    pauses = [WORKER_POLL * step / count for step in range(count)]  # spread over the worker's cycle
    with real_server() as url, serving(relay.serve, urlsplit(url).port, ROUND_TRIP) as distant:
        for latency, address in ((0, url), (ROUND_TRIP, distant)):
            for client in (PEER, *OURS):
                samples = isolated(measures.first_tokens, client, address, pauses)
                yield client.label, f"{1e3 * latency:.0f}", *_summarise(samples, lambda t: f"{1e3 * mean(t):.0f}")


def reopening(bench: Bench) -> Rows:
    count = bench.scaled(200)
    yield f"A thread of {count} turns", "CPU, ms", "Wall time, ms"
    with real_server() as url:
        thread_id, costs = isolated(measures.cpu_of_turns, DEFAULT, url, count, 20)
        yield "Its first turns, each", f"{1e3 * median(costs[:10]):.0f}", ""
        yield "Its last turns, each", f"{1e3 * median(costs[-10:]):.0f}", ""
        for transport in ("auto", "sse"):
            client = Client(f'Reopened with `transport="{transport}"`', transport=transport)
            samples = [isolated(measures.reopen, client, url, thread_id, 20) for _ in range(bench.repeats)]
            yield client.label, *(f"{1e3 * median(column):,.0f}" for column in zip(*samples, strict=True))


def install(bench: Bench) -> Rows:
    yield "Install", "Packages", "MB", "`import`, ms", "With `get_client` imported, ms", "And called, ms"
    with TemporaryDirectory() as name:
        wheel = footprint.build_wheel(Path(name))
        wanted = {PEER: footprint.peer_requirement(), DEFAULT: str(wheel), FAST: f"{wheel}[fast]"}
        for index, (client, requirement) in enumerate(wanted.items()):
            installed = footprint.install(requirement, Path(name, str(index)))
            package = "langgraph_sdk" if client == PEER else "langgraph_client"
            imported = f"from {package} import get_client"
            statements = [f"import {package}", imported, f"{imported}; get_client(url={bench.url!r})"]
            times = (footprint.import_time(installed.python, code, 3 * bench.repeats) for code in statements)
            yield client.label, installed.packages, f"{installed.size / 1e6:.1f}", *(f"{1e3 * t:.0f}" for t in times)


@contextmanager
def _tape_over_tls() -> Iterator[str]:
    authority = trustme.CA()
    with (
        authority.cert_pem.tempfile() as trusted,
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.tempfile() as certificate,
        mock.patch.dict(os.environ, SSL_CERT_FILE=trusted),
        serving(tape_server.serve, Path(certificate)) as url,
    ):
        yield url.replace("http", "https")


def _summarise(samples: list[list[float | None]], show: Callable[[list[float]], str]) -> Iterator[str]:
    for column in zip(*samples, strict=True):
        times = [time for time in column if time is not None]
        yield show(times) if len(times) == len(column) else "wrong tokens"


SELF_CONTAINED = [tokens, streams, scaling, memory, turns, round_trips]
ALL = [*SELF_CONTAINED, first_token, reopening, install]
