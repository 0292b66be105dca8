"""What is measured. Each coroutine runs in a fresh process, and fails unless every token arrived, in order."""

from __future__ import annotations

import asyncio
import resource
import sys
import tracemalloc
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter, process_time
from uuid import uuid4

import httpx

from benchmarks.clients import Client, Opener, Turn, connect, thread_opener
from benchmarks.relay import Traffic, metered
from benchmarks.tape import Json, note_text, token


class WrongTokensError(Exception):
    pass


def require(holds: bool, failure: str) -> None:
    if not holds:
        raise WrongTokensError(failure)


def run_input(tokens: int, delay: float = 0) -> Json:
    """The tape server waits `delay` seconds between tokens."""
    return {"messages": [{"role": "user", "content": "hi"}], "tokens": tokens, "delay": delay}


def require_whole(received: list[str], tokens: int) -> None:
    expected = [token(index) for index in range(tokens)]
    require(received == expected, f"{len(received)} tokens arrived, which are not the {tokens} that were sent")


def peak_memory() -> int:
    """The process's. Linux's `getrusage` would count the parent's too."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


@dataclass
class Load:
    """`most_open` counts the streams that were between their first token and their end at one time."""

    cpu: float
    most_open: int
    peak_memory: int


async def load(client: Client, url: str, tokens: int, delay: float = 0, streams: int = 1) -> Load:
    """One turn on each of `streams` new threads at once. They start within one token's delay, or 0.1 s."""
    expected = [token(index) for index in range(tokens)]
    now_open = most_open = 0

    async def one(open_thread: Opener, index: int) -> None:
        nonlocal now_open
        received: list[str] = []

        def on_token(text: str) -> None:
            nonlocal now_open, most_open
            if not received:
                now_open += 1
                most_open = max(most_open, now_open)
            received.append(text)

        await asyncio.sleep(min(delay, 0.1) * index / streams)
        async with open_thread() as turn:
            await turn(run_input(tokens, delay), on_token)
        now_open -= 1
        require(received == expected, f"{client.label}: a stream's tokens are not those that were sent")

    async with thread_opener(client, url) as open_thread:
        async with open_thread() as turn:
            await turn(run_input(100), len)  # imports, and the first connection
        began = process_time()
        await asyncio.gather(*[one(open_thread, index) for index in range(streams)])
        return Load(process_time() - began, most_open, peak_memory())


async def first_tokens(client: Client, url: str, tries: int) -> list[float]:
    """The least seconds to the first token: on a new thread, on its next turn, and after opening it again."""

    async def timed(turn: Turn, began: float) -> float:
        arrivals: list[tuple[float, str]] = []
        await turn(run_input(3), lambda text: arrivals.append((perf_counter(), text)))
        require_whole([text for _, text in arrivals], 3)
        return arrivals[0][0] - began

    samples = []
    async with thread_opener(client, url) as open_thread:
        for _ in range(tries + 1):  # the first loads what is loaded on first use
            began = perf_counter()
            async with open_thread() as turn:
                new = await timed(turn, began)
                later = await timed(turn, perf_counter())
            async with open_thread(thread_id := str(uuid4())) as turn:
                await timed(turn, 0)
            began = perf_counter()
            async with open_thread(thread_id) as turn:
                samples.append((new, later, await timed(turn, began)))
    return [min(column) for column in zip(*samples[1:], strict=True)]


async def long_thread(url: str, messages: int) -> tuple[str, int]:
    """A thread on the real server whose messages have 200 characters each: its id, and the bytes of its state."""
    thread_id = str(uuid4())
    earlier = [{"role": ("user", "assistant")[index % 2], "content": "x" * 200} for index in range(messages - 2)]
    given = {"messages": [*earlier, {"role": "user", "content": " "}]}
    async with httpx.AsyncClient(base_url=f"{url}/threads/{thread_id}", timeout=60) as http:
        run = {"assistant_id": "many_steps", "input": given, "if_not_exists": "create"}
        (await http.post("/runs/wait", json=run)).raise_for_status()
        state = (await http.get("/state")).raise_for_status()
    require(len(state.json()["values"]["messages"]) == messages, "the thread has other messages than it was given")
    return thread_id, len(state.content)


async def tool_turns(client: Client, url: str, thread_id: str) -> tuple[Traffic, Traffic]:
    """The traffic of opening a thread and taking a turn with one tool call, and that of the next such turn."""

    async def take(turn: Turn) -> None:
        received: list[str] = []
        await turn({"messages": [{"role": "user", "content": "add"}]}, received.append)
        replies = ("".join(f"s{step}-{index} " for index in range(10)) + "x" * 2000 for step in range(2))
        require("".join(received) == "".join(replies), f"{client.label}: the replies are not those that were sent")

    async with metered(url) as meter, thread_opener(client, meter.url) as open_thread:
        async with open_thread(thread_id, "many_steps") as turn:
            await take(turn)
            first = meter.reset()
            await take(turn)
        return first, meter.reset()


async def long_run(client: Client, url: str, steps: int) -> tuple[int, int]:
    """Peak memory and bytes received. The messages are read, and with all channels every state after them."""
    async with (
        metered(url) as meter,
        connect(client, meter.url) as connected,
        connected.threads.stream(assistant_id="chat", channels=client.channels) as thread,
    ):
        await thread.run.start(input=run_input(0) | {"steps": steps})
        texts = [await message.text async for message in thread.messages]
        require(texts == [note_text(step) for step in range(steps)], "a message is wrong")
        if client.channels is None:
            lengths = [len(state["messages"]) async for state in thread.values]
            require(lengths == list(range(1, steps + 2)), "a state is missing")
        return peak_memory(), meter.traffic.received


async def bytes_per_token(client: Client, url: str, tokens: int) -> float:
    """What an open thread stream holds for each token of its latest run."""
    async with thread_opener(client, url) as open_thread, open_thread() as turn:
        await turn(run_input(5), len)
        tracemalloc.start()
        received: list[str] = []
        await turn(run_input(tokens), received.append)
        require_whole(received, tokens)
        received.clear()
        return tracemalloc.get_traced_memory()[0] / tokens
