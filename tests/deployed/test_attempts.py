"""A server can run one run twice, and can fail to read a run's events while the run goes on."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial

import pytest

from langgraph_client import RetryPolicy, get_client, get_sync_client
from langgraph_client.errors import APIConnectionError, RunFailedError, StreamGapError
from servers import free_port, real_server
from tests.deployed.conftest import TRANSPORTS, bearer, new_thread
from tests.faults.conftest import ALWAYS, IMPATIENT, side_by_side
from tests.support.bridge import bridge
from tests.support.reading import collect, first, hi, said, texts, tokens, until, words

RUN_READ_FAILURE = b'event: error\r\ndata: {"error": "ConnectionError", "message": "An internal error"}\r\n\r\n'
THREAD_READ_FAILURE = b'{"type": "error", "id": null, "error": "unknown_error", "message": "Stream failed."}'


async def test_a_worker_retry_fails_no_handle(network, deployed_url):
    expected = {
        "worker_retry": [(words("root"), "completed"), (words("ok", 2), "completed")],
        "worker_retry_midway": [(words("lost", 2), "abandoned"), (words("ok", 2), "completed")],
    }

    async def scenario(transport, graph, cut):
        net = network(deployed_url, transport)
        if cut:
            net.plan("cut", at=b'"ok1 "')
        async with net.stream(graph, await new_thread(net)) as thread:
            run = await thread.run.start(input=hi())
            child = await first(run.subgraphs)
            assert said(await child.output)[-1] == "ok0 ok1 "
            messages = [(await collect(message.text), message.status) async for message in run.all_messages]
            assert messages == expected[graph]
            assert (await collect(run.subgraphs), child.status, child.error) == ([child], "completed", None)
            assert run.status == "completed"

    await side_by_side(scenario, TRANSPORTS, expected, [False, True])


def fail_to_read(net, at, times=1):
    """End a stream as the server does when it cannot read the run's events."""

    def edit(event):
        if at not in event or len(failures) >= times:
            return [event]
        failures.append(event)
        if b"data: " not in event:
            return [THREAD_READ_FAILURE]
        is_threads = b'"event_id"' in event
        return [b"event: error\r\ndata: %b\r\n\r\n" % THREAD_READ_FAILURE if is_threads else RUN_READ_FAILURE]

    failures, net.edit = [], edit
    return failures


async def test_a_failure_to_read_events_is_a_broken_connection(network, real_url):
    async def scenario(transport, spot, times):
        net = network(real_url, transport)
        failures = fail_to_read(net, spot, times)
        async with net.stream("chat", await new_thread(net)) as thread:
            run = await thread.run.start(input=hi(delay=0.05))
            assert await tokens(run.messages) == [words("w")]
            lifecycle = [event["params"]["data"]["event"] async for event in run.subscribe(["lifecycle"])]
            assert (lifecycle, run.status, len(failures)) == (["running", "completed"], "completed", times)

    await side_by_side(scenario, TRANSPORTS, [b'"w2 "', b"w3 w4 "], [1, 5])


async def test_a_server_that_never_reads_them_is_given_up(network, real_url):
    async def scenario(transport):
        net = network(real_url, transport, retry=IMPATIENT)
        fail_to_read(net, b'"w2 "', ALWAYS)
        async with net.stream("chat", await new_thread(net)) as thread:
            await thread.run.start(input=hi())
            with pytest.raises(APIConnectionError):
                await tokens(thread.messages)

    await side_by_side(scenario, TRANSPORTS)


async def test_the_run_routes_tell_that_failure_from_the_runs_own(network, deployed_url):
    async def scenario(graph, spot, last):
        net = network(deployed_url)
        failures = fail_to_read(net, spot)
        options = {"input": hi(), "stream_mode": "messages-tuple", "stream_resumable": True}
        parts = await collect(net.client.runs.stream(await new_thread(net), graph, **options))
        assert ([part.event for part in parts], len(failures)) == (["metadata", *last], 1)

    await asyncio.gather(
        scenario("chat", b'"w2 "', ["messages"] * 6), scenario("fail", b"partial", ["messages", "error"])
    )


@pytest.mark.timeout(400)
async def test_a_restart_in_a_reply_abandons_it_and_streams_the_next_attempt_whole(tmp_path):
    """One restart serves every transport and both clients, since it is slow."""
    place = {"port": free_port(), "env": {"SERVER_DIRECTORY": str(tmp_path), "RESUMABLE_STREAM_TTL_SECONDS": "600"}}
    settings = {"headers": bearer("ana"), "retry": RetryPolicy(10_000, 0.2, 0.5)}

    def is_saved():
        saved = b"".join(path.read_bytes() for path in (tmp_path / ".langgraph_api").glob("*checkpoint*.pckl"))
        return all(run.id.encode() in saved for run in runs)

    async with AsyncExitStack() as clients:
        with real_server("deployed", **place) as url:
            runs, openers = [], []
            for client in (get_client(url=url, **settings), bridge(get_sync_client(url=url, **settings))):
                await clients.enter_async_context(client)
                for transport in TRANSPORTS:
                    thread_id = (await client.threads.create())["thread_id"]
                    openers.append(
                        partial(client.threads.stream, thread_id, assistant_id="endless_once", transport=transport)
                    )
                    runs.append(await (await clients.enter_async_context(openers[-1]())).run.start(input=hi()))
            for run in runs:
                await first((await first(run.messages)).text)
            await until(is_saved, 60)
            await asyncio.sleep(1)  # its other files are written next
        (tmp_path / "restarted").touch()
        with real_server("deployed", **place):
            for run in runs:
                cut_short, whole = await collect(run.messages)
                got = await collect(cut_short.text)
                assert (got, cut_short.status) == (words("w", len(got)), "abandoned")
                assert (await collect(whole.text), whole.status) == (words("w", 150), "completed")
                assert said(await run.output) == ["hi", "".join(words("w", 150))]
            for open_again in openers:  # the second attempt's events are all there, but they are not the whole run
                async with open_again() as thread:
                    assert await texts(thread.messages) == ["".join(words("w", 150))]
                    with pytest.raises(StreamGapError):
                        await collect(thread.events)


@pytest.mark.parametrize("status", [500, 429])
async def test_a_raw_stream_rejoins_after_a_passing_fault_that_the_server_reports(network, real_url, status):
    net = network(real_url)
    frame = b'event: error\ndata: {"error": "HTTPException", "message": "%d: try again"}\n\n' % status
    net.plan("inject", at=b'"w2 "', body=frame)
    parts = net.client.runs.stream(
        await new_thread(net), "chat", input=hi(delay=0.05), stream_mode="messages-tuple", stream_resumable=True
    )
    assert "".join([part.data[0]["content"] async for part in parts if part.event != "metadata"]) == "".join(words("w"))


async def test_a_run_whose_state_the_server_cannot_give_fails_soon(network, deployed_url):
    net = network(deployed_url, retry=RetryPolicy())
    async with net.stream("huge_argument", await new_thread(net)) as thread, asyncio.timeout(20):
        with pytest.raises(RunFailedError):
            await (await thread.run.send("hi")).output
