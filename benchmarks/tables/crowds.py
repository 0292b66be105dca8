"""Many streams in one process."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

from benchmarks import front_end, measures
from benchmarks.clients import DEFAULT, FAST, FLOOR, OURS, PEER, Client
from benchmarks.measures import require, run_input
from benchmarks.processes import isolated, serving
from benchmarks.tables.bench import WIRES, Bench, Rows, at_most, verdict

PEER_PATIENCE = 30  # seconds. Most of its streams never get a connection.


def streams(bench: Bench) -> Rows:
    yield "Client", "Finished", "CPU, s", "Wall time, s"
    count, given = bench.scaled(1000), run_input(bench.scaled(100), delay=0.1)
    for client in bench.with_earlier([PEER, *OURS, FLOOR]):
        if client == PEER:
            load = isolated(measures.load, client, bench.url, given, count, PEER_PATIENCE)
        else:
            load = bench.load(client, given, count)
        yield client.label, f"{load.finished:,} of {count:,}", f"{load.cpu:.1f}", f"{load.wall:.1f}"


def five_thousand(bench: Bench) -> Rows:
    return _crowd(bench, DEFAULT, count=5000, tokens=10, megabytes=None)


def ten_thousand(bench: Bench) -> Rows:
    """Memory follows the streams that are open, so the target counts only if all of them were at once."""
    return _crowd(bench, FAST, count=10_000, tokens=60, megabytes=800)


def _crowd(bench: Bench, client: Client, count: int, tokens: int, megabytes: int | None) -> Rows:
    yield "Client", "Wire", "Finished", "Open together", "Peak, MB", "CPU, s", "Wall time, s", "Target"
    count, given = bench.scaled(count) // (10 if bench.quick else 1), run_input(bench.scaled(tokens), delay=1)
    for transport, wire in WIRES.items():
        load = isolated(measures.load, replace(client, transport=transport), bench.url, given, count)
        require(load.finished == count or not bench.quick, f"{load.finished} of {count} streams finished")
        target, is_met = "All finish", load.finished == count
        if megabytes:
            target = f"All open together in {megabytes} MB"
            is_met = is_met and load.most_open == count and load.peak_memory < 1e6 * megabytes
        counts = f"{load.finished:,} of {count:,}", f"{load.most_open:,}", f"{load.peak_memory / 1e6:.0f}"
        yield client.label, wire, *counts, f"{load.cpu:.0f}", f"{load.wall:.0f}", verdict(target, is_met)


def chats(bench: Bench) -> Rows:
    yield "Client", "Wire", "Reading, CPU s", "Relaying, CPU s", "Ratio", "Target"
    count, given = bench.scaled(1000), run_input(bench.scaled(100), delay=0.1)
    for install, (transport, wire) in product(OURS, WIRES.items()):
        client = replace(install, transport=transport)
        reading = bench.load(client, given, count).cpu
        with serving(front_end.serve, client, bench.url, given) as url:
            relaying = isolated(front_end.cpu_of_chats, url, given, count)
        ratio = relaying / reading
        yield client.label, wire, f"{reading:.1f}", f"{relaying:.1f}", f"{ratio:.2f}", at_most(ratio, 2)
