"""CPU for a token, a state and a turn."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from statistics import median

from benchmarks import measures
from benchmarks.clients import DEFAULT, FAST, FLOOR, OURS, PEER, SYNC, WEBSOCKET, Client
from benchmarks.measures import run_input
from benchmarks.processes import isolated
from benchmarks.tables.bench import Bench, Rows, at_most, verdict


def run_streams(bench: Bench) -> Rows:
    yield "Client", "Burst, µs", "Ratio", "Target", "Paced, µs", "Ratio", "Target"
    peer, default, fast, floor = map(Client.on_run_streams, (PEER, *OURS, FLOOR))
    clients = bench.with_earlier([peer, default, fast, floor])
    burst, paced = bench.least(clients, bench.burst), bench.mean(clients, bench.paced)
    targets = {default: (0.85, 1.05), fast: (0.25, 0.55)}
    for client in clients:
        cells = []
        for costs, target in zip((burst, paced), targets.get(client, (None, None)), strict=True):
            ratio = costs[client] / costs[peer]
            cells += [f"{costs[client]:.1f}", f"{ratio:.2f}", at_most(ratio, target)]
        yield client.label, *cells


def sse(bench: Bench) -> Rows:
    yield "Client", "Burst, µs", "Ratio", "Target", "Paced, µs", "Ratio", "Target"
    clients = [PEER, *OURS, FLOOR, WEBSOCKET, SYNC]
    measured = bench.with_earlier(clients)
    burst, paced = bench.least(measured, bench.burst), bench.mean(measured, bench.paced)
    for client in clients:
        cells, earlier = [], bench.earlier(client)
        for costs in (burst, paced):
            target = verdict(f"{costs[earlier]:.1f} µs", costs[client] <= costs[earlier]) if earlier else ""
            cells += [f"{costs[client]:.1f}", f"{costs[client] / costs[PEER]:.2f}", target]
        yield client.label, *cells


def readers(bench: Bench) -> Rows:
    yield "Client", "Read through", "Burst, µs", "Ratio", "Target"
    for plain in (DEFAULT.on_run_streams(), FAST.on_run_streams(), replace(FAST, label="With `fast`, on SSE")):
        costs = bench.least([plain, replace(plain, reads="parts"), replace(plain, reads="text")], bench.burst)
        for client, cost in costs.items():
            ratio, target = cost / costs[plain], None if client == plain else 1.25
            yield client.label, f"`{client.reads}`", f"{cost:.1f}", f"{ratio:.2f}", at_most(ratio, target)


def scaling(bench: Bench) -> Rows:
    def per_megabyte(client: Client, size: int) -> float:
        return 1e9 * bench.load(client, run_input(5, size=size)).cpu / size

    clients = bench.with_earlier([FAST])
    yield "One run of", *(client.label for client in clients)
    for count in (5000, 500_000):
        costs = bench.least(clients, partial(bench.burst, tokens=count))
        yield f"{bench.scaled(count):,} tokens", *(f"{cost:.1f} µs a token" for cost in costs.values())
    for size in map(bench.scaled, (500_000, 50_000_000)):
        costs = bench.least(clients, partial(per_megabyte, size=size))
        yield f"a {size / 1e6:g} MB state", *(f"{cost:.1f} ms a MB" for cost in costs.values())


def turns(bench: Bench) -> Rows:
    count = bench.scaled(200)
    some = max(1, count // 20)
    yield "CPU for a turn of 100 tokens, ms", f"First {some} turns", f"Last {some} of {count}"
    for client in bench.with_earlier(OURS):
        _, costs = isolated(measures.cpu_of_turns, client, bench.url, count, 100)
        yield client.label, *(f"{1e3 * median(part):.1f}" for part in (costs[:some], costs[-some:]))
