"""Chunks that have arrived together are handled together, and none waits for the next."""

import asyncio
import time

import pytest

from langgraph_client._async.native.batches import in_batches


async def test_chunks_are_joined_until_the_source_waits():
    taken, seen = [], asyncio.Event()

    async def source():
        yield b"a"
        yield b"b"
        await seen.wait()
        yield b"c"
        raise ConnectionError

    with pytest.raises(ConnectionError):
        await in_batches(source(), {"read": None}, bytes, lambda data: (taken.append(data), seen.set()))
    assert taken == [b"ab", b"c"]


async def test_a_source_that_never_waits_is_not_held_whole():
    async def source():
        for _ in range(1000):
            yield bytes(1000)

    taken = []
    await in_batches(source(), {"read": None}, bytes, lambda data: taken.append(len(data)))
    assert sum(taken) == 1_000_000 and max(taken) < 100_000


@pytest.mark.parametrize("ending", [ValueError, asyncio.CancelledError])
async def test_a_failure_or_a_cancel_lets_the_source_clean_up_and_comes_out_as_itself(ending):
    steps = []

    async def source():
        try:
            yield b"a"
            await asyncio.Event().wait()
        except ValueError:
            steps.append("mistaken for its own")
        finally:
            await asyncio.sleep(0)
            steps.append("cleaned up")

    def take(_):
        if ending is ValueError:
            raise ValueError
        task.cancel()

    task = asyncio.create_task(in_batches(source(), {"read": None}, bytes, take))
    with pytest.raises(ending):
        await task
    assert steps == ["cleaned up"]


async def test_silence_times_out_but_a_loop_that_was_held_up_reads_first():
    taken, timeouts = [], {"read": 0.05}

    async def source():
        loop, has_come = asyncio.get_running_loop(), asyncio.Event()
        loop.call_soon(time.sleep, 0.1)
        loop.call_later(0.06, has_come.set)
        await has_come.wait()
        yield b"late"
        await asyncio.Event().wait()

    with pytest.raises(TimeoutError):
        await in_batches(source(), timeouts, bytes, taken.append)
    assert (taken, timeouts) == ([b"late"], {"read": None})
