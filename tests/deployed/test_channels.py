"""`channels` decides a run's stream modes. What it leaves out is rebuilt for the readers that want it."""

import asyncio
import json
from contextlib import suppress

import pytest

from langgraph_client.errors import LangGraphError, RunFailedError
from tests.deployed.conftest import new_thread
from tests.deployed.test_expiry import PATIENT, expiry
from tests.faults.conftest import side_by_side
from tests.support.reading import collect, first, hi, said, texts, tokens, until, words

NARROW = {"transport": "runs", "channels": ["messages"]}


@pytest.fixture
def install():
    return "async"


def plan(steps, *then):
    return hi(" ".join([*["add"] * steps, *then]))


def replies(steps):
    return [[*words(f"s{step}-", 10), "x" * 2000] for step in range(steps + 1)]


def node_of(update):
    return next(iter(update["params"]["data"]))


async def reach(run, step):
    """The middle of a reply."""
    async for message in run.messages:
        if await first(message.text) == f"s{step}-0 ":
            return


async def all_of(run):
    async def result_of(call):
        with suppress(LangGraphError):
            return await call.output

    async def items_of(projection):
        items = []
        with suppress(RunFailedError):
            async for item in projection:
                items.append(item)
        return items

    return {
        "states": list(dict.fromkeys(tuple(said(state)) for state in await items_of(run.values))),
        "replies": [("".join(await collect(each.text)), each.withdrawn) for each in await items_of(run.all_messages)],
        "updates": [node_of(event) for event in await items_of(run.subscribe(["updates"]))],
        "calls": [(call.tool_call_id, str(await result_of(call))[:9]) for call in await items_of(run.tool_calls)],
        "children": [(child.tool_call_id, child.status) for child in await items_of(run.subgraphs)],
        "ending": (run.status, [interrupt["value"] for interrupt in run.interrupts]),
    }


@pytest.mark.parametrize("server", ["real_url", "previous_url"])
async def test_no_states_come(network, request, server):
    net, states = network(request.getfixturevalue(server)), []
    net.edit = lambda event: states.append(event.count(b"event: values")) or [event]
    async with net.stream("many_steps", **NARROW) as thread:
        for _ in range(2):
            states.clear()
            run = await thread.run.start(input=plan(20))
            assert await tokens(run.messages) == replies(20)
            assert await run.text == said(await run.output)[-1] == "".join(replies(20)[-1])
            assert sum(states) == 0


@pytest.mark.parametrize("server", ["real_url", "previous_url", "old_url"])
async def test_whatever_is_read_later_is_what_a_whole_reading_gives(network, request, server):
    url = request.getfixturevalue(server)

    async def scenario(then, when):
        net = network(url)
        async with net.stream("many_steps", **NARROW) as narrow, net.stream("many_steps", transport="runs") as whole:
            runs = [await thread.run.start(input=plan(16, *then)) for thread in (narrow, whole)]
            if when == "mid-run":
                await reach(runs[0], 14)
            else:
                await until(lambda: runs[0].status != "running", 60)
            ours, theirs = await asyncio.gather(*map(all_of, runs))
            assert ours == theirs
            assert [text for text, _ in ours["replies"][:17]] == list(map("".join, replies(16)))

    await scenario([], "mid-run")
    await side_by_side(scenario, [[], ["confirm"], ["explode"], ["delegate", "add"]], ["afterwards"])


async def test_a_step_that_does_more_than_add_a_reply_is_seen_as_in_a_whole_reading(network, real_url):
    async def read(net, then, **options):
        async with net.stream("odd_steps", **{"transport": "runs", **options}) as thread:
            run = await thread.run.start(input=plan(14, *then.split()))
            messages = [(await collect(each.text), each.withdrawn) for each in await collect(run.messages)]
            return messages, await run.text, said(await run.output), sorted(await run.output)

    async def scenario(then):
        net = network(real_url)
        ours, theirs = await asyncio.gather(read(net, then, **NARROW), read(net, then))
        assert ours == theirs

    await side_by_side(scenario, ["redact add", "remove add", "compact unstreamed", "secret add", "fall_back add"])


async def test_a_dead_message_holds_up_no_reader_and_a_cancel_keeps_the_last_reply(network, real_url):
    async def scenario(then):
        net = network(real_url)
        async with net.stream("odd_steps", **NARROW) as thread:
            run = await thread.run.start(input=plan(14, then, "stall"))
            async for message in run.messages:
                if (await message.text).startswith("s15-"):
                    break
            await run.cancel(keep_partial=True)
            assert (await thread.transcript())[-1].text == "".join(replies(15)[-1])

    await side_by_side(scenario, ["add", "catch"])


async def test_a_short_run_takes_no_further_request(network, real_url):
    net = network(real_url)
    async with net.stream("many_steps", **NARROW) as thread:
        assert await tokens((await thread.run.start(input=plan(2))).messages) == replies(2)
    assert [request.path.rpartition("/")[2] for request in net.requests] == ["stream", "runs", "state"]


async def test_a_cancel_ends_a_narrow_reading(network, real_url):
    net = network(real_url)
    async with net.stream("many_steps", **NARROW) as thread:
        run = await thread.run.start(input=plan(14, "stall"))
        await reach(run, 14)
        await run.cancel()
        assert (await tokens(run.messages))[:14] == replies(13)
        assert run.status == "cancelled"


async def test_no_fault_loses_or_repeats_an_event(network, real_url):
    async def scenario(how, at):
        net = network(real_url, retry=PATIENT)
        net.plan(how, at=at, times=2)
        async with net.stream("many_steps", **NARROW) as thread:
            run = await thread.run.start(input=plan(16))
            assert await tokens(run.messages) == replies(16)
            nodes = [node_of(event) async for event in run.subscribe(["updates"])]
            assert nodes == ["model", "tools"] * 16 + ["model"]
            assert [len(state["messages"]) async for state in run.values] == list(range(1, 35))
            assert await tokens(run.messages) == replies(16)

    await side_by_side(scenario, ["cut", "close"], [json.dumps(text).encode() for text in ("s14-5 ", "s16-9 ")])


async def test_expired_events_are_rebuilt_without_downloading_every_state(network, deployed_url):
    async def scenario(options):
        net = network(deployed_url, retry=PATIENT)
        async with net.stream("many_steps", await new_thread(net), **NARROW) as starter:
            run = await starter.run.start(input=plan(60))
            state = len(json.dumps(await run.output))
            await expiry(net, starter.thread_id, run.id, b'"s60-0 "')
        async with net.stream("many_steps", starter.thread_id, **options) as thread:
            net.received = 0
            assert await texts(thread.messages) == list(map("".join, replies(60)))
            assert [call.status async for call in thread.tool_calls] == ["completed"] * 60
            assert net.received < 4 * state
            assert [len(state["messages"]) async for state in thread.values] == list(range(1, 123))

    await side_by_side(scenario, [NARROW, {}])


async def test_an_outage_that_outlasts_the_events_loses_no_reply(network, deployed_url):
    net = network(deployed_url, retry=PATIENT)
    async with net.stream("many_steps", await new_thread(net), **NARROW) as thread:
        run = await thread.run.start(input=plan(60))
        await reach(run, 14)
        net.go_down()
        await expiry(net, thread.thread_id, run.id, b'"s17-0 "')
        net.come_up()
        assert "".join(await collect(run.text)) == "".join(map("".join, replies(60)))
        assert len((await run.output)["messages"]) == 122
