"""Many streams in one process."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from benchmarks import front_end, measures
from benchmarks.clients import DEFAULT, FAST, FLOOR, OURS, PEER, Client
from benchmarks.measures import Load, require, run_input
from benchmarks.processes import isolated, serving
from benchmarks.tables.bench import WIRES, Bench, Rows, at_most, verdict

PEER_PATIENCE = 30  # seconds. Most of its streams never get a connection.
_CROWD_HEADING = "Finished", "Open together", "Peak, MB", "CPU, s", "Wall time, s", "Target"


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
    yield "Wire", *_CROWD_HEADING
    for transport, wire in WIRES.items():
        count, load = _crowd(bench, measures.load, replace(DEFAULT, transport=transport), count=5000, tokens=10)
        yield wire, *_cells(count, load), verdict("All finish", load.finished == count)


def ten_thousand(bench: Bench) -> Rows:
    """Memory follows the streams that are open, so the target holds only if it does with all of them open at once.

    With Python's full collections, one core may not get that far. Without, a run need only outlast the openings.
    """
    yield "Wire", "Full collections", "Tokens", *_CROWD_HEADING
    for (transport, wire), collects in product(WIRES.items(), (True, False)):
        measure = measures.load if collects else measures.load_without_full_collections
        tokens = 60 if collects or transport == "runs" else 90
        count, load = _crowd(bench, measure, replace(FAST, transport=transport), count=10_000, tokens=tokens)
        is_met = load.finished == count and load.peak_memory < 800e6 and (collects or load.most_open == count)
        target = verdict(f"All {'finish' if collects else 'open together'} in 800 MB", is_met)
        yield wire, "On" if collects else "Off", bench.scaled(tokens), *_cells(count, load), target


def _crowd(
    bench: Bench, measure: Callable[..., Coroutine[Any, Any, Load]], client: Client, count: int, tokens: int
) -> tuple[int, Load]:
    count = bench.scaled(count) // (10 if bench.quick else 1)
    load = isolated(measure, client, bench.url, run_input(bench.scaled(tokens), delay=1), count)
    require(load.finished == count or not bench.quick, f"{load.finished} of {count} streams finished")
    return count, load


def _cells(count: int, load: Load) -> list[str]:
    amounts = f"{load.peak_memory / 1e6:.0f}", f"{load.cpu:.0f}", f"{load.wall:.0f}"
    return [f"{load.finished:,} of {count:,}", f"{load.most_open:,}", *amounts]


def chats(bench: Bench) -> Rows:
    yield "Client", "Wire", "Reading, CPU s", "Relaying, CPU s", "Ratio", "Target"
    count, given = bench.scaled(1000), run_input(bench.scaled(100), delay=0.1)

    def cpu(client: Client, relays: bool) -> float:
        if not relays:
            return bench.load(client, given, count).cpu
        with serving(front_end.serve, client, bench.url, given) as url:
            return isolated(front_end.cpu_of_chats, url, given, count)

    for install, (transport, wire) in product(OURS, WIRES.items()):
        client = replace(install, transport=transport)
        reading, relaying = bench.mean([False, True], partial(cpu, client)).values()
        ratio = relaying / reading
        yield client.label, wire, f"{reading:.1f}", f"{relaying:.1f}", f"{ratio:.2f}", at_most(ratio, 2)
