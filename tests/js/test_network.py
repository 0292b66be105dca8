"""The JavaScript server sends no heartbeat, so a silent tool must be told from a dead network."""

import json
from itertools import product

import httpx
import pytest

from langgraph_client import RetryPolicy, errors, get_client
from tests.deployed.conftest import TRANSPORTS, new_thread
from tests.faults.conftest import ALWAYS, SLOW, side_by_side
from tests.js.conftest import statuses
from tests.support.parts import read
from tests.support.proxy import Fault
from tests.support.reading import collect, first, hi, tokens, words

TWICE = RetryPolicy(max_attempts=2, initial_delay=0.01, max_delay=0.01)
STREAMS = ("command", "stream")


async def test_a_broken_connection_loses_and_repeats_nothing(network, js_url, transport):
    async def scenario(how, at):
        net = network(js_url, transport)
        async with net.stream("chat") as thread:  # from here on, the client has no thread connection to break
            await (await thread.run.start(input=hi())).output
        net.plan(how, STREAMS, at=at)
        async with net.stream("nested_tools", idle_timeout=2) as thread:
            run = await thread.run.start(input=hi(tokens=30, delay=0.01))
            assert await tokens(run.all_messages) == [[], words("done", 2), words("end", 30)]
            assert [await collect(call.deltas) async for call in run.all_tool_calls] == [words("hit", 3), []]
            assert await statuses(net, thread) == ["success"]

    await side_by_side(scenario, ["cut", "close", "stall"], [b"hit1", b"end7 "])


async def test_a_stream_that_ends_early_is_not_whole_just_because_the_state_is(net):
    net.plan("close", STREAMS, at=b"event: tasks")
    net.improvise = lambda request: Fault("delay", seconds=1) if request.kind == "read" else None
    async with net.stream("custom_events") as thread:
        run = await thread.run.start(input=hi())
        assert len(await collect(run.subscribe(["custom"]))) == 4


async def test_a_lost_reply_starts_one_run(net):
    net.plan("drop_reply", "command")
    async with net.stream("chat") as thread:
        assert await tokens((await thread.run.start(input=hi())).messages) == [words("w")]
        assert await statuses(net, thread) == ["success"]


@pytest.mark.timeout(120)
async def test_a_silent_tool_is_no_stall(network, js_url):
    """The tool takes 20 s. A shorter `idle_timeout` would trip whenever the server stops to save its data."""

    async def own(net):
        async with net.stream("quiet_tool", idle_timeout=6) as thread:
            run = await thread.run.start(input=hi())
            assert await tokens(run.messages) == [[], words("done", 2)]
            assert [call.status async for call in run.tool_calls] == ["completed"]
            assert thread.stats.reconnects >= TWICE.max_attempts

    async def someone_elses(net):
        thread_id = await new_thread(net)
        await net.rest.post(f"/threads/{thread_id}/runs", json={"assistant_id": "quiet_tool", "input": hi()})
        async with net.stream("quiet_tool", thread_id, idle_timeout=6) as thread:
            assert (await thread.output)["messages"][-1]["content"] == "done0 done1 "

    async def by_the_runs_resource(net):
        asked = {"input": hi(), "stream_resumable": True, "if_not_exists": "create"}
        parts = await collect(net.client.runs.stream(await new_thread(net), "quiet_tool", **asked))
        assert [len(part.data["messages"]) for part in parts if part.event == "values"] == [1, 2, 3, 4]

    async def scenario(case):
        follow, transport = case
        await follow(network(js_url, transport, retry=TWICE, timeout=6))

    await side_by_side(scenario, [*product([own, someone_elses], TRANSPORTS), (by_the_runs_resource, "runs")])


@pytest.mark.timeout(120)
async def test_a_run_in_the_queue_is_no_stall(js_url):
    async def delay(request):
        if request.url.path.endswith("/runs/stream"):
            delayed = httpx.Request("POST", request.url, json=json.loads(request.content) | {"after_seconds": 14})
            request.stream, request.headers = delayed.stream, delayed.headers

    async with httpx.AsyncClient(event_hooks={"request": [delay]}, verify=False) as http:
        client = get_client(url=js_url, http_client=http, retry=TWICE)
        async with client, client.threads.stream(assistant_id="chat", transport="runs", idle_timeout=6) as thread:
            assert await tokens((await thread.run.start(input=hi())).messages) == [words("w")]
            assert thread.stats.reconnects >= TWICE.max_attempts


@pytest.mark.timeout(120)
async def test_a_dead_network_is_given_up_within_the_attempts(network, js_url):
    async def scenario(how, transport):
        net = network(js_url, transport, retry=TWICE)
        async with net.stream("quiet_tool", idle_timeout=4) as thread:
            run = await thread.run.start(input=hi())
            await first(run.tool_calls)
            net.plan(how, "stream", times=ALWAYS)
            net.requests.clear()
            with pytest.raises(errors.APITimeoutError):
                await run.output
            assert len(net.seen("stream")) == TWICE.max_attempts
        await net.rest.post(f"/threads/{thread.thread_id}/runs/{run.id}/cancel")

    await side_by_side(scenario, ["stall_request", "stall"], TRANSPORTS)  # the second lets the headers through


async def test_a_replay_that_is_not_what_was_read_is_mended_from_the_stored_state(network, js_url, transport):
    async def scenario(edit):
        net = network(js_url, transport)
        async with net.stream("chat") as thread:
            run = await thread.run.start(input=hi(tokens=40, delay=SLOW["delay"]))
            message = await first(run.messages)
            await first(message.text)
            net.improvise = lambda request: setattr(net, "edit", edit) if request.kind == "stream" else None
            net.break_streams("cut")
            deltas, error = await read(message.text)
            assert (error, await run.text) == (None, "".join(words("w", 40)))
            assert "".join(deltas) == await run.text or (edit is another_attempt and message.withdrawn)
            assert isinstance((await read(run.events))[1], errors.StreamGapError)
            assert len((await run.output)["messages"]) == 2

    def expired(event):
        return [event] if b"event: end" in event else []

    def another_attempt(event):
        return [event.replace(b'id":"', b'id":"other-')]

    await side_by_side(scenario, [expired, another_attempt])
