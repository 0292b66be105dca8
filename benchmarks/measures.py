"""What is measured. Each coroutine runs in a fresh process, and fails unless every token arrived, in order."""

from __future__ import annotations

import asyncio
import gc
import resource
import sys
import tracemalloc
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

from benchmarks.clients import Client, Turn, connected, stream_opener, take_turn
from benchmarks.relay import metered
from benchmarks.tape import Json, note_text, token


class WrongTokensError(Exception):
    pass


def run_input(tokens: int, delay: float = 0, size: int = 0, think: float = 0) -> Json:
    """The server takes `think` seconds to begin, and `delay` between tokens. The last state has `size` bytes."""
    question = {"role": "user", "content": "hi"}
    return {"messages": [question], "tokens": tokens, "delay": delay, "size": size, "think": think}


def require(holds: bool, failure: str) -> None:
    if not holds:
        raise WrongTokensError(failure)


def require_whole(received: list[str], tokens: int) -> None:
    expected = [token(index) for index in range(tokens)]
    require(received == expected, f"{len(received)} tokens arrived, which are not the {tokens} that were sent")


@dataclass
class Load:
    """`most_open` counts the streams that were between their first token and their end at one time."""

    cpu: float
    wall: float
    finished: int
    most_open: int = 0
    peak_memory: int = 0


def peak_memory() -> int:
    """The process's. Linux's `getrusage` would count the parent's too."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


async def load(client: Client, url: str, given: Json, streams: int = 1, patience: float = 300) -> Load:
    """One turn on each of `streams` new threads at once. They start within one token's delay, or 0.1 s."""
    received: dict[int, list[str]] = {}
    expected = [token(index) for index in range(given["tokens"])]
    most_open = finished = 0

    async def one(turn: Turn, index: int) -> None:
        nonlocal most_open, finished
        await asyncio.sleep(min(given["delay"], 0.1) * index / streams)
        tokens = received[index] = []
        try:
            await turn(given, tokens.append)
            if not finished:
                most_open = sum(map(bool, received.values()))
            finished += tokens == expected
        finally:
            del received[index]

    async with connected(client, url) as turn:
        await turn(run_input(100), len)  # imports, and the first connection
        wall, cpu = perf_counter(), process_time()
        tasks = [asyncio.create_task(one(turn, index)) for index in range(streams)]
        _, late = await asyncio.wait(tasks, timeout=patience)
        result = Load(process_time() - cpu, perf_counter() - wall, finished, most_open, peak_memory())
        for task in late:
            task.cancel()
        errors = await asyncio.gather(*tasks, return_exceptions=True)
    if client.is_ours and any(errors):
        print(f"{client.label}: {Counter(type(error).__name__ for error in errors if error)}", file=sys.stderr)
    return result


async def load_without_full_collections(client: Client, url: str, given: Json, streams: int) -> Load:
    """As `load`, with the setting that the manual suggests for such crowds. It saves CPU, and no memory."""
    gc.set_threshold(*gc.get_threshold()[:2], 1_000_000)
    return await load(client, url, given, streams)


async def long_run(client: Client, url: str, steps: int, channels: list[str] | None = None) -> tuple[int, int]:
    """Peak memory and bytes received. `messages` is read and then `values`, or with `channels`, only `updates`."""
    async with metered(url) as meter, stream_opener(client, meter.url) as stream, stream(channels=channels) as thread:
        await thread.run.start(input=run_input(0) | {"steps": steps})
        if channels:
            require(len([None async for _ in thread.subscribe(channels)]) == steps, "an update is missing")
        else:
            texts = [await message.text async for message in thread.messages]
            require(texts == [note_text(step) for step in range(steps)], "a message is wrong")
            lengths = [len(state["messages"]) async for state in thread.values]
            require(lengths == list(range(1, steps + 2)), "a state is missing")
        return peak_memory(), meter.received


async def quiet_bytes(client: Client, url: str, turns: int, size: int, seconds: float) -> tuple[int, int]:
    """After turns with large inputs: the bytes received while idle, and between calling `start` and its request."""
    given = run_input(2) | {"messages": [{"role": "user", "content": "x" * size}]}
    async with metered(url) as meter, stream_opener(client, meter.url) as stream, stream() as thread:
        for _ in range(turns):
            await take_turn(client, thread, given, len)
            await thread.output
        before = meter.received
        await asyncio.sleep(seconds)
        after = meter.received
        await checked_turn(client, thread, 2)
        return after - before, meter.received_before_start - after


async def first_tokens(client: Client, url: str, pauses: list[float], think: float = 0) -> list[list[float | None]]:
    """Seconds to the first token on a new thread, a later turn and a reopened thread, after each of `pauses`.

    A turn that gives other tokens than its own has `None`.
    """

    async def timed(thread: Any, tokens: int, began: float) -> float | None:
        with suppress(WrongTokensError):
            return await checked_turn(client, thread, tokens, think) - began - think
        return None

    samples, thread_ids = [], []
    async with stream_opener(client, url) as stream:
        for pause in [0, *pauses]:  # the first loads what is loaded on first use
            await asyncio.sleep(pause)
            began = perf_counter()
            async with stream() as thread:
                new = await timed(thread, 2, began)
                await asyncio.sleep(pause)
                samples.append([new, await timed(thread, 3, perf_counter())])
            thread_ids.append(thread.thread_id)
        # Last, since a client that reads the wrong run leaves its own to hold up the next.
        for pause, thread_id, sample in zip([0, *pauses], thread_ids, samples, strict=True):
            await asyncio.sleep(pause)
            began = perf_counter()
            async with stream(thread_id) as thread:
                sample.append(await timed(thread, 4, began))
    return samples[1:]


async def checked_turn(client: Client, thread: Any, tokens: int, think: float = 0) -> float:
    """Gives the time at which its first token came."""
    arrivals: list[tuple[float, str]] = []
    await take_turn(
        client, thread, run_input(tokens, think=think), lambda text: arrivals.append((perf_counter(), text))
    )
    require_whole([text for _, text in arrivals], tokens)
    return arrivals[0][0]


@contextmanager
def _tracing() -> Iterator[None]:
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


def _held() -> int:
    return tracemalloc.get_traced_memory()[0]


async def bytes_per_token(client: Client, url: str, tokens: int) -> float:
    async with stream_opener(client, url) as stream, stream() as thread:
        await checked_turn(client, thread, 5)
        with _tracing():
            await checked_turn(client, thread, tokens)
            return _held() / tokens


async def bytes_per_idle_stream(client: Client, url: str, streams: int) -> float:
    async with stream_opener(client, url) as stream, AsyncExitStack() as stack:
        await checked_turn(client, await stack.enter_async_context(stream()), 5)
        with _tracing():
            for _ in range(streams):
                await checked_turn(client, await stack.enter_async_context(stream()), 5)
            gc.collect()
            return _held() / streams


async def bytes_per_turn(client: Client, url: str, turns: int) -> float:
    """How much each further turn on one stream leaves behind."""
    async with stream_opener(client, url) as stream, stream() as thread:
        gc.disable()
        with _tracing():
            held = []
            for count in (turns // 5, turns):  # the first fill the bounded caches
                for _ in range(count):
                    await checked_turn(client, thread, 20)
                held.append(_held())
            return (held[1] - held[0]) / turns


async def cpu_of_turns(client: Client, url: str, turns: int, tokens: int) -> tuple[str, list[float]]:
    """A new thread's id, and what each turn on it cost."""
    costs = []
    async with stream_opener(client, url) as stream, stream() as thread:
        for _ in range(turns):
            began = process_time()
            await checked_turn(client, thread, tokens)
            costs.append(process_time() - began)
        return thread.thread_id, costs


async def reopen(client: Client, url: str, thread_id: str, tokens: int) -> tuple[float, float]:
    """CPU and wall time to open a thread and read its latest run."""
    async with stream_opener(client, url) as stream:
        async with stream() as thread:
            await checked_turn(client, thread, 5)
        wall, cpu = perf_counter(), process_time()
        async with stream(thread_id) as thread:
            received = [text async for message in thread.messages async for text in message.text]
            await thread.output
        require_whole(received, tokens)
        return process_time() - cpu, perf_counter() - wall
