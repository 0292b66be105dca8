"""The tables of `docs/performance.md`. Each function gives its heading row, then the others."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from unittest import mock
from urllib.parse import urlsplit

import trustme

from benchmarks import measures, relay, tape_server
from benchmarks.clients import DEFAULT, FAST, PEER, Client
from benchmarks.processes import isolated, serving
from servers import real_server

Rows = Iterator[Sequence[object]]

ROUND_TRIP = 0.05
ALL_CHANNELS = Client("All channels")
ONLY_MESSAGES = Client('`channels=["messages"]`', channels=("messages",))


@dataclass(frozen=True)
class Bench:
    """`url` is the tape server's. A `quick` run shows that the benchmarks work, and its figures mean nothing."""

    url: str
    repeats: int
    quick: bool

    def scaled(self, size: int) -> int:
        return max(2, size // 100) if self.quick else size


def cpu(bench: Bench) -> Rows:
    clients = [PEER, DEFAULT, FAST]

    def cells(tokens: int, delay: float, streams: int) -> Iterator[tuple[str, str]]:
        """A shared core changes its speed. So the clients take turns, and each is compared within its round."""
        rounds = [
            {client: isolated(measures.load, client, bench.url, tokens, delay, streams).cpu for client in clients}
            for _ in range(bench.repeats)
        ]
        for client in clients:
            cost = 1e6 * median(costs[client] for costs in rounds) / (tokens * streams)
            ratios = [costs[client] / costs[PEER] for costs in rounds]
            ratio = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            yield f"{cost:.1f}", "" if client == PEER else ratio

    yield "Client", "Burst, µs", "Ratio", "Paced, µs", "Ratio"
    bursts = cells(bench.scaled(50_000), delay=0, streams=1)
    paced_runs = cells(bench.scaled(300), delay=0.01, streams=bench.scaled(20))
    for client, burst, paced in zip(clients, bursts, paced_runs, strict=True):
        yield client.label, *burst, *paced


def traffic(bench: Bench) -> Rows:
    yield "Client", "Opening and a turn, kB", "Requests", "The next turn, kB", "Requests"
    with real_server() as url:
        for client in (PEER, ONLY_MESSAGES, ALL_CHANNELS):
            thread_id, state_size = asyncio.run(measures.long_thread(url, 100))
            turns = isolated(measures.tool_turns, client, url, thread_id)
            yield client.label, *(cell for turn in turns for cell in (f"{turn.received / 1e3:.0f}", turn.requests))
    yield "One `get_state` before the turn", f"{state_size / 1e3:.0f}", 1, "", ""


def first_token(bench: Bench) -> Rows:
    yield "Client", "Round trip, ms", "New thread, ms", "Next turn, ms", "Reopened thread, ms"
    with serving(relay.serve, urlsplit(bench.url).port, ROUND_TRIP) as distant:
        for round_trip, url in ((0, bench.url), (ROUND_TRIP, distant)):
            for client in (PEER, DEFAULT):
                times = isolated(measures.first_tokens, client, url, bench.repeats)
                yield client.label, *(f"{1e3 * seconds:.0f}" for seconds in (round_trip, *times))


def streams(bench: Bench) -> Rows:
    yield "Client", "Streams", "Scheme", "Most open together", "Peak, MB", "CPU, s"
    with _tape_over_tls() as secure:
        for count, url in ((5000, bench.url), (1000, secure)):
            for client in (DEFAULT, FAST):
                load = isolated(measures.load, client, url, bench.scaled(10), 1, bench.scaled(count))
                amounts = f"{load.most_open:,}", f"{load.peak_memory / 1e6:.0f}", f"{load.cpu:.0f}"
                yield client.label, f"{bench.scaled(count):,}", urlsplit(url).scheme, *amounts


def long_run(bench: Bench) -> Rows:
    yield "Client", "Steps", "Received, MB", "Peak memory, MB"
    for client in (ONLY_MESSAGES, ALL_CHANNELS):
        for steps in map(bench.scaled, (500, 1000)):
            peak, received = isolated(measures.long_run, client, bench.url, steps)
            yield client.label, f"{steps:,}", f"{received / 1e6:,.1f}", f"{peak / 1e6:.0f}"


def memory(bench: Bench) -> Rows:
    yield "Client", "Bytes held for each token"
    yield DEFAULT.label, f"{isolated(measures.bytes_per_token, DEFAULT, bench.url, bench.scaled(20_000)):.0f}"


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


ALL = [cpu, traffic, first_token, streams, long_run, memory]
