"""How long the first token takes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from statistics import mean, median
from urllib.parse import urlsplit

from benchmarks import measures, relay
from benchmarks.clients import DEFAULT, OURS, PEER
from benchmarks.processes import isolated, serving
from benchmarks.tables.bench import WIRES, Bench, Rows, verdict
from servers import real_server

ROUND_TRIP = 0.05
WORKER_POLL = 0.5  # the real server looks for new runs this often


def round_trips(bench: Bench) -> Rows:
    """The model waits two round trips, in which the peer can subscribe. That wait is not counted."""
    yield "Client", "Wire", "New thread", "Later turn", "Reopened thread", "Target"
    pauses, targets = [ROUND_TRIP] * bench.repeats, {"runs": (1, 2, 3), "auto": (3, 2, 4)}
    with serving(relay.serve, urlsplit(bench.url).port, ROUND_TRIP) as distant:
        for (transport, wire), client in product(WIRES.items(), (PEER, *OURS)):
            contender = client.on_run_streams() if transport == "runs" else client
            samples = isolated(measures.first_tokens, contender, distant, pauses, 2 * ROUND_TRIP)
            cells, target = list(_summarise(samples, lambda times: f"{min(times) // ROUND_TRIP:.0f}")), ""
            if client.is_ours:
                is_met = all(int(cell) <= most for cell, most in zip(cells, targets[transport], strict=True))
                target = verdict(", ".join(map(str, targets[transport])), is_met)
            yield client.label, wire, *cells, target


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
            client = replace(DEFAULT, label=f'Reopened with `transport="{transport}"`', transport=transport)
            samples = [isolated(measures.reopen, client, url, thread_id, 20) for _ in range(bench.repeats)]
            yield client.label, *(f"{1e3 * median(column):,.0f}" for column in zip(*samples, strict=True))


def _summarise(samples: list[list[float | None]], show: Callable[[list[float]], str]) -> Iterator[str]:
    for column in zip(*samples, strict=True):
        times = [time for time in column if time is not None]
        yield show(times) if len(times) == len(column) else "wrong tokens"
