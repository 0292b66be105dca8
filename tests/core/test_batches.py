"""Chunks that have arrived together are handled together, and none waits for the next."""

import asyncio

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
        await in_batches(source(), lambda data: (taken.append(data), seen.set()))
    assert taken == [b"ab", b"c"]


async def test_a_source_that_never_waits_is_not_held_whole():
    async def source():
        for _ in range(1000):
            yield bytes(1000)

    taken = []
    await in_batches(source(), lambda data: taken.append(len(data)))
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

    task = asyncio.create_task(in_batches(source(), take))
    with pytest.raises(ending):
        await task
    assert steps == ["cleaned up"]
