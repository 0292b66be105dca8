"""Close and cancel act at once, and leave nothing behind."""

import asyncio
import gc
import re
import threading
import warnings
from contextlib import suppress

import anyio
import httpx
import pytest

from langgraph_client import RetryPolicy
from langgraph_client.errors import RunCancelledError, StreamClosedError
from tests.faults.conftest import ALWAYS, SLOW, has_statuses, side_by_side, statuses
from tests.support.reading import collect, first, hi, until

AT_ONCE = 4  # generous for a busy machine, and far below what is being waited for
PATIENT = RetryPolicy(initial_delay=60, max_delay=60)


async def nothing_is_left(net):
    assert [task for task in asyncio.all_tasks() if task.get_name() == "langgraph-client"] == []
    assert [thread for thread in threading.enumerate() if re.search("langgraph|recv_events", thread.name)] == []
    await until(lambda: net.open_streams == 0, AT_ONCE)
    await net.client.aclose()
    await until(lambda: net.open_connections == 0, AT_ONCE)
    gc.collect(0)  # what was not closed warns, and warnings are errors


async def get_stuck(net, thread, where):
    """Start a run, and leave the client waiting for at least 30 s."""
    run = await thread.run.start(input=hi(**SLOW))
    await first(run.messages)
    fault = net.plan("stall" if where == "read" else "cut")
    if where == "handshake":
        fault = net.plan("stall_request", "stream")
    elif where == "retry-after":
        fault = net.plan("answer", "stream", status=503, headers={"retry-after": "30"})
    await until(lambda: fault.hits)
    return run


@pytest.fixture(params=["read", "handshake", "retry-after", "backoff"])
def where(request):
    return request.param


@pytest.fixture
def stuck_net(network, fake_url, where):
    return network(fake_url, **({"retry": PATIENT} if where == "backoff" else {}))


@pytest.mark.parametrize("closing", ["stream", "client"])
async def test_close_releases_readers_at_once(stuck_net, where, closing):
    async with stuck_net.stream("chat", idle_timeout=60) as thread:
        run = await get_stuck(stuck_net, thread, where)
        reader = asyncio.ensure_future(collect(run.values))
        async with asyncio.timeout(AT_ONCE):
            await (thread.close() if closing == "stream" else stuck_net.client.aclose())
            with pytest.raises(StreamClosedError):
                await reader
    await nothing_is_left(stuck_net)
    assert await statuses(stuck_net, thread) == ["running"]


@pytest.mark.parametrize("install", ["sync"])
@pytest.mark.parametrize("transport", ["runs", "websocket"])
async def test_close_ends_a_blocked_read_on_a_users_http_client(network, fake_url):
    with httpx.Client(verify=False) as own:
        net = network(fake_url, http_client=own)
        await net.client.info()  # the stream then reuses a connection
        async with net.stream("chat", idle_timeout=None) as thread:
            await get_stuck(net, thread, "read")
        await until(lambda: net.open_streams == 0)


@pytest.mark.parametrize("install", ["sync"])
@pytest.mark.parametrize("transport", ["runs"])
async def test_close_ends_the_wait_for_a_response_on_a_reused_connection(net):
    await net.client.info()
    async with net.stream("chat", idle_timeout=None) as thread:
        fault = net.plan("stall_request", "command")
        starting = asyncio.ensure_future(thread.run.start(input=hi()))
        await until(lambda: fault.hits)
    with pytest.raises(StreamClosedError):
        await starting
    await until(lambda: not [thread for thread in threading.enumerate() if thread.name == "langgraph-client"])


async def test_cancel_releases_readers_at_once_and_the_next_turn_waits_for_nothing(stuck_net, where):
    async with stuck_net.stream("chat", idle_timeout=60) as thread:
        run = await get_stuck(stuck_net, thread, where)
        async with asyncio.timeout(AT_ONCE):
            await run.cancel()
            with pytest.raises(RunCancelledError):
                await run.output
        assert await statuses(stuck_net, thread) == ["interrupted"]
        if where != "retry-after":  # that holds for the next turn too
            async with asyncio.timeout(AT_ONCE):
                await (await thread.run.start(input=hi(tokens=1, delay=0))).output
    await nothing_is_left(stuck_net)


@pytest.mark.parametrize(("how", "by"), [("stall_request", "close"), ("answer", "close"), ("answer", "cancel")])
async def test_a_command_that_is_stuck_is_released(net, how, by):
    async with net.stream("chat", idle_timeout=60) as thread:
        fault = net.plan(how, "command", status=429, headers={"retry-after": "30"})
        starting = asyncio.ensure_future(thread.run.start(input=hi()))
        await until(lambda: fault.hits)
        async with asyncio.timeout(AT_ONCE):
            await (thread.close() if by == "close" else thread.run.cancel())
            with pytest.raises(StreamClosedError if by == "close" else RunCancelledError):
                await starting
    await nothing_is_left(net)


@pytest.mark.parametrize("install", ["async", "fast"])
@pytest.mark.parametrize("on_close", ["detach", "cancel"])
@pytest.mark.parametrize("how", ["exception", "task cancelled", "anyio scope"])
async def test_the_block_can_be_left_in_any_way(net, how, on_close):
    thread, is_stuck = net.stream("chat", idle_timeout=60, on_close=on_close), asyncio.Event()

    async def handler():
        async with thread:
            run = await get_stuck(net, thread, "read")
            is_stuck.set()
            if how == "exception":
                raise KeyError
            await collect(run.messages)

    if how == "anyio scope":
        async with anyio.create_task_group() as group:
            group.start_soon(handler)
            await is_stuck.wait()
            group.cancel_scope.cancel()
    else:
        task = asyncio.create_task(handler())
        await is_stuck.wait()
        if how == "task cancelled":
            task.cancel()
        with pytest.raises(KeyError if how == "exception" else asyncio.CancelledError):
            await task
    await nothing_is_left(net)
    assert await statuses(net, thread) == ["interrupted" if on_close == "cancel" else "running"]


@pytest.mark.parametrize("install", ["async", "fast"])
async def test_a_scope_can_be_cancelled_at_any_moment(net):
    for milliseconds in range(40):
        thread = net.stream("chat")
        with anyio.move_on_after(milliseconds / 2000):
            async with thread:
                await thread.run.start(input=hi(tokens=20, delay=0.05))
                await thread.output
    await nothing_is_left(net)


async def test_a_stream_can_be_closed_at_any_moment(net):
    for step in range(40):
        async with net.stream("chat") as thread:
            starting = asyncio.ensure_future(thread.run.start(input=hi(tokens=20, delay=0.05)))
            await asyncio.sleep(step**2 / 100_000)
        with suppress(StreamClosedError):
            await starting
    await nothing_is_left(net)


async def test_on_close_cancel_stops_the_run_on_the_server(network, real_url):
    async def scenario(when):
        net = network(real_url)
        async with net.stream("chat", on_close="cancel", idle_timeout=60) as thread:
            if when == "stalled":
                await get_stuck(net, thread, "read")
            else:
                net.plan(when, "command", seconds=0.3)
                starting = asyncio.ensure_future(thread.run.start(input=hi(**SLOW)))
                await until(lambda: net.seen("command"))
        if when != "stalled":
            with suppress(StreamClosedError):
                await starting
        assert await has_statuses(net, thread, "interrupted")

    await side_by_side(scenario, ["stalled", "delay", "stall_reply", "deliver_late"])


@pytest.mark.parametrize("transport", ["sse"])
async def test_on_close_cancel_does_not_wait_long_for_a_dead_server(net, caplog, monkeypatch):
    monkeypatch.setattr("langgraph_client._core.thread.control.CANCEL_ON_CLOSE", 0.3)
    async with asyncio.timeout(AT_ONCE), net.stream("chat", on_close="cancel") as thread:
        await thread.run.start(input=hi(**SLOW))
        net.plan("stall_request", "cancel", times=ALWAYS)
    assert "could not be told to cancel" in caplog.text
    await nothing_is_left(net)


@pytest.mark.parametrize(("transport", "install"), [("runs", "async")])
@pytest.mark.parametrize("turns", [1, 2])
async def test_a_request_that_is_cancelled_while_expired_connections_close_leaks_none(
    connect, fake_url, transport, monkeypatch, turns
):
    monkeypatch.setattr("langgraph_client._core.rest.pool_shapes.KEEP_ALIVE", 0.5)
    client = connect(fake_url)
    await asyncio.gather(*(client.threads.create() for _ in range(8)))
    await asyncio.sleep(0.5)  # nothing signals that they have expired
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        request = asyncio.create_task(client.threads.create())
        for _ in range(turns):
            await asyncio.sleep(0)
        request.cancel()
        await asyncio.wait([request])
        await client.aclose()
        del request
        gc.collect()
    assert [warning.message for warning in caught] == []
