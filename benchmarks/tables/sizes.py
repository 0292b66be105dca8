"""Bytes in memory, on the wire and on disk."""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import trustme

from benchmarks import footprint, measures, tape_server
from benchmarks.clients import DEFAULT, FAST, OURS, PEER
from benchmarks.processes import isolated, serving
from benchmarks.tables.bench import WIRES, Bench, Rows, verdict
from servers import real_server


def long_run(bench: Bench) -> Rows:
    yield "MB", *WIRES.values(), "Target"
    steps, clients = bench.scaled(1000), [replace(DEFAULT, transport=transport) for transport in WIRES]

    def measure(count: int, channels: list[str] | None = None) -> list[list[float]]:
        results = [isolated(measures.long_run, client, bench.url, count, channels) for client in clients]
        return [[size / 1e6 for size in sizes] for sizes in zip(*results, strict=True)]

    def cells(sizes: list[float]) -> Iterator[str]:
        return (f"{size:,.1f}" for size in sizes)

    peaks, received = measure(steps)
    yield "Peak memory of the process", *cells(peaks), verdict("Under 100", max(peaks) < 100)
    yield "Received", *cells(received), verdict("Run streams no more than SSE", received[0] <= received[1])
    (_, half), (_, whole) = measure(steps // 2, ["updates"]), measure(steps, ["updates"])
    yield f'Received with `channels=["updates"]`, {steps // 2:,} steps', *cells(half), ""
    growth = (verdict(wire, all_ < 2.1 * some) for wire, all_, some in zip(WIRES.values(), whole, half, strict=True))
    yield f"The same, {steps:,} steps", *cells(whole), f"Linear. {'. '.join(growth)}"


def idle(bench: Bench) -> Rows:
    yield "Transport", "A minute idle, kB", "Target", "Before a `start`, kB", "Target"
    clients = [replace(DEFAULT, transport=transport) for transport in ("runs", "auto", "sse")]
    sizes = 11, bench.scaled(500_000), bench.scaled(60)
    with real_server() as url, ThreadPoolExecutor() as pool:
        results = pool.map(lambda client: isolated(measures.quiet_bytes, client, url, *sizes), clients)
        for client, (resting, starting) in zip(clients, results, strict=True):
            yield (
                f'`"{client.transport}"`',
                *(f"{resting / 1e3:,.1f}", verdict("Under 100", resting < 100_000)),
                *(f"{starting / 1e3:,.1f}", verdict("Under 50", starting < 50_000)),
            )


def memory(bench: Bench) -> Rows:
    clients = bench.with_earlier(OURS)
    yield "Bytes held by", *(client.label for client in clients)
    turns = bench.scaled(1000)
    with _tape_over_tls() as secure:
        for label, measure, url, size in (
            ("Each token of the current run", measures.bytes_per_token, bench.url, bench.scaled(50_000)),
            ("An idle open stream", measures.bytes_per_idle_stream, bench.url, bench.scaled(200)),
            ("An idle open stream over TLS", measures.bytes_per_idle_stream, secure, bench.scaled(200)),
            (f"Each of {turns:,} further turns, cycle collector off", measures.bytes_per_turn, bench.url, turns),
        ):
            yield label, *(f"{isolated(measure, client, url, size):,.0f}" for client in clients)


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
