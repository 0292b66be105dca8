"""Any projection, in any order."""

import asyncio
import gc
import weakref
from copy import deepcopy

import pytest

from langgraph_client.errors import (
    InvalidInputError,
    NoRunError,
    NotFoundError,
    StreamGapError,
    UnprocessableEntityError,
)
from tests.support.reading import collect, first, hi, said, texts, tokens, words

PROJECTIONS = ["values", "messages", "tool_calls", "subgraphs", "all_messages", "all_tool_calls", "events"]


async def read_all(view):
    return {name: await collect(getattr(view, name)) for name in PROJECTIONS}


async def test_a_run_streams_its_tokens_and_ends_with_its_state(stream):
    async with stream("chat") as thread:
        assert thread.status == "idle"
        run = await thread.run.start(input=hi())
        assert await tokens(thread.messages) == [words("w")]
        assert said(await thread.output) == ["hi", "".join(words("w"))]
        assert await thread.values == await thread.output == await run.output == (await collect(thread.values))[-1]
        assert (thread.status, thread.interrupted, thread.interrupts, thread.next) == ("completed", False, [], [])
        assert run.id == run["run_id"] == thread.run.id
        assert thread.usage == {"input_tokens": 13, "output_tokens": 5, "total_tokens": 18}
        assert (thread.stats.reconnects, thread.stats.command_attempts) == (0, 1)


async def test_concurrent_nested_repeated_and_late_readers_get_the_same(stream):
    async def nested(thread):
        async for _ in thread.values:
            async for _ in thread.messages:
                return await read_all(thread)
        return None

    async with stream("subagent") as thread:
        await thread.run.start(input=hi())
        together = asyncio.gather(*(collect(getattr(thread, name)) for name in PROJECTIONS))
        concurrent, inside, in_sequence = await asyncio.gather(together, nested(thread), read_all(thread))
        again = await read_all(thread)
    after_close = await read_all(thread)
    assert dict(zip(PROJECTIONS, concurrent, strict=True)) == inside == in_sequence == again == after_close
    assert [len(again[name]) for name in PROJECTIONS[:-1]] == [4, 2, 1, 1, 3, 1]


async def test_a_reader_2000_tokens_behind_gets_them_all(stream):
    async with stream("chat") as thread:
        await thread.run.start(input=hi(tokens=2001))
        deltas = aiter((await first(thread.messages)).text)
        head = await anext(deltas)
        await thread.output
        assert [head, *await collect(deltas)] == words("w", 2001)


async def test_one_token_repeated_arrives_as_often_as_it_was_sent(stream):
    async with stream("repeated") as thread:
        await thread.run.start(input=hi(tokens=1500))
        assert await tokens(thread.messages) == [["ha"] * 1500]
        assert thread.stats.reconnects == 0


async def test_tokens_arrive_while_the_run_is_going(stream):
    async with stream("chat") as thread:
        await thread.run.start(input=hi(tokens=1000, delay=0.05))
        message = await first(thread.messages)
        assert await first(message.text) == "w0 "
        assert (message.status, message.done, thread.status) == ("streaming", False, "running")
        await thread.run.cancel()


@pytest.mark.parametrize("reader_first", [True, False])
async def test_a_reader_launched_with_a_command_reads_the_new_run(stream, flavour, reader_first):
    if flavour == "sync":
        pytest.skip("threads have no turns of a loop")
    async with stream("chat") as thread:
        for count in (1, 2):
            both = [tokens(thread.messages), thread.run.start(input=hi(tokens=count))]
            results = await asyncio.gather(*(both if reader_first else both[::-1]))
            assert results[0 if reader_first else 1] == [words("w", count)]


async def test_a_waiting_reader_gets_the_error_of_a_failed_command(stream):
    async with stream("no_such_graph") as thread:
        results = await asyncio.gather(collect(thread.values), thread.run.start(input=hi()), return_exceptions=True)
    assert all(isinstance(result, NotFoundError | UnprocessableEntityError) for result in results)
    assert "no_such_graph" in str(results[1])


async def test_a_reader_on_a_thread_with_no_run_gives_up(stream):
    async with stream("chat", run_start_timeout=0.05) as thread:
        with pytest.raises(NoRunError, match="run_start_timeout") as raised:
            await thread.output
    assert isinstance(raised.value, TimeoutError)


async def test_a_timeout_on_output_leaves_the_run_alone(stream):
    async with stream("chat") as thread:
        await thread.run.start(input=hi(delay=0.1))
        with pytest.raises(TimeoutError):
            await thread.output.with_timeout(0.01)
        assert len((await thread.output.with_timeout(30))["messages"]) == 2


@pytest.mark.everywhere
async def test_each_run_keeps_its_own_projections_over_many_turns(stream):
    async with stream("chat") as thread:
        runs = [await thread.run.start(input=hi(f"turn {count}", tokens=count)) for count in (1, 2, 3)]
        assert [await tokens(run.messages) for run in runs] == [[words("w", count)] for count in (1, 2, 3)]
        assert [len((await run.output)["messages"]) for run in runs] == [2, 4, 6]
        assert await texts(thread.messages) == ["w0 w1 w2 "]


async def test_projections_interleave_in_wire_order(stream):
    async with stream("subagent") as thread:
        await thread.run.start(input=hi())
        names = [
            name async for name, _ in thread.interleave_projections(["values", "messages", "tool_calls", "subgraphs"])
        ]
    assert names == ["values", "messages", "values", "tool_calls", "subgraphs", "values", "messages", "values"]


async def test_a_subscription_can_be_stepped_like_an_iterator(stream):
    async with stream("chat") as thread:
        await thread.run.start(input=hi())
        subscription = thread.subscribe(["lifecycle"])
        events = [await anext(subscription), *await collect(subscription)]
        await subscription.aclose()
    assert [event["params"]["data"]["event"] for event in events] == ["running", "completed"]


async def test_events_have_one_shape(stream):
    async with stream("nested") as thread:
        await thread.run.start(input=hi())
        events = await collect(thread.events)
    assert all(event.keys() == {"type", "event_id", "seq", "method", "params"} for event in events)
    assert all(event["params"].keys() >= {"namespace", "timestamp", "data"} for event in events)
    assert len({event["event_id"] for event in events}) == len(events)
    assert [events[end]["params"]["data"]["event"] for end in (0, -1)] == ["running", "completed"]


async def test_subscriptions_filter_by_channel_namespace_and_depth(stream):
    async with stream("nested") as thread:
        await thread.run.start(input=hi())

        async def depths(**where):
            events = await collect(thread.subscribe(["messages"], **where))
            assert {event["method"] for event in events} == {"messages"}
            return {len(event["params"]["namespace"]) for event in events}

        assert await depths() == {0, 1, 2}
        assert await depths(depth=1) == {0, 1}
        assert await depths(namespaces=[["child"]]) == {1, 2}
        assert await depths(namespaces=[["child"]], depth=0) == {1}
        with pytest.raises(InvalidInputError, match="mesages"):
            thread.subscribe(["mesages"])


@pytest.mark.parametrize("when", ["mid-run", "afterwards"])
@pytest.mark.parametrize("turn", [1, 2])
async def test_messages_that_were_left_out_are_rebuilt_with_no_loss_or_repeat(stream, when, turn):
    async with stream("nested", channels=["values"]) as thread:
        for _ in range(turn):
            await thread.run.start(input=hi(tokens=10, delay=0.01))
        values = aiter(thread.values)
        seen = [await anext(values), await anext(values)]
        if when == "afterwards":
            await thread.output
        assert await texts(thread.all_messages) == ["".join(words(name, 10)) for name in ("root", "child", "grand")]
        assert len([*seen, *await collect(values)]) == 3
        assert await texts((await first(thread.subgraphs)).messages) == ["".join(words("child", 10))]


async def test_extensions_give_whole_events_and_payloads(stream, setup):
    async with stream("progress") as thread:
        await thread.run.start(input=hi())
        status = thread.extensions["status"]
        assert await collect(status) == [{"name": "status", "payload": "finished"}, {"name": "status", "step": "flat"}]
        assert await collect(status.payloads) == ["finished", {"step": "flat"}]
        assert len(await collect(thread.subscribe(["custom:status"]))) == 2
        progress = [payload["percent"] async for payload in thread.extensions["progress"].payloads]
        assert progress == ([0, 50, 100] if setup.has_protocol else [])


async def test_an_extension_is_one_object_that_can_be_read_again_and_in_later_runs(stream):
    async with stream("progress") as thread:
        status = thread.extensions["status"]
        for _ in range(2):
            await thread.run.start(input=hi())
            assert thread.extensions["status"] == status  # by identity, also through the sync bridge
            assert len(await collect(status)) == len(await collect(status)) == 2
        head = await anext(status)
        assert await collect(thread.extensions["status"]) == [head, *await collect(status)]


async def test_a_state_of_megabytes_passes(stream):
    async with stream("big_state") as thread:
        await thread.run.start(input=hi())
        assert len((await thread.output)["blob"]) == 3_000_000


async def test_a_state_need_not_be_a_dict(stream):
    async with stream("list_state") as thread:
        await thread.run.start(input=hi()["messages"])
        assert [message["content"] for message in await thread.output] == ["hi", "in a list"]
        assert await texts(thread.messages) == ["in a list"]
        assert (thread.status, thread.interrupts) == ("completed", [])


async def test_the_agent_describes_its_graph(stream):
    async with stream("nested") as thread:
        assert {"intro", "child"} <= {node["id"] for node in (await thread.agent.get_tree())["nodes"]}
        assert "child:talk" in {node["id"] for node in (await thread.agent.get_tree(xray=True))["nodes"]}


async def test_a_step_that_times_out_loses_nothing(stream, flavour):
    if flavour == "sync":
        pytest.skip("a blocking step cannot be given a timeout")

    async def patiently(projection):
        items, iterator = [], aiter(projection)
        while True:
            try:
                items.append(await asyncio.wait_for(anext(iterator), 0.005))
            except TimeoutError:
                continue
            except StopAsyncIteration:
                return items

    async with stream("chat") as thread:
        await thread.run.start(input=hi(delay=0.05))
        states, deltas = await asyncio.gather(patiently(thread.values), patiently((await first(thread.messages)).text))
    assert (len(states), deltas) == (2, words("w"))


async def test_an_output_that_is_held_stays_with_its_run(stream, flavour):
    if flavour == "sync":
        pytest.skip("a blocking output is a value already")
    async with stream("chat") as thread:
        await thread.run.start(input=hi())
        output = thread.output
        before = await output
        await thread.run.start(input=hi())
        assert await output == before != await thread.output


async def test_a_reader_launched_with_a_command_that_is_invalid_gets_its_error(stream, flavour):
    if flavour == "sync":
        pytest.skip("threads have no turns of a loop")
    async with stream("chat") as thread:
        results = await asyncio.gather(collect(thread.values), thread.run.start(input=object()), return_exceptions=True)
    assert [type(result) for result in results] == [InvalidInputError] * 2


async def test_what_a_reader_does_to_a_state_reaches_nobody_else(stream):
    async with stream("tools") as thread:
        run = await thread.run.start(input=hi("hi " * 500))
        states, events, output = await collect(run.values), await collect(run.events), await run.output
        expected = deepcopy((states, events, output))
        for state in (*states, output, *(event["params"]["data"] for event in events if event["method"] == "values")):
            state["messages"][0].clear()
        async for call in run.tool_calls:
            call.input.clear()
            (await call.output).clear()
        assert (await collect(run.values), await collect(run.events), await run.output) == expected


@pytest.fixture
def no_cycle_collector(setup):
    if setup.server not in ("real", "fake"):
        pytest.skip("It refuses a first request, and that error's traceback is a cycle.")
    gc.disable()
    yield
    gc.enable()


async def read_a_run(thread):
    """Gives an event that is set once no part of the run is left in memory."""
    await thread.run.start(input=hi())
    await collect(thread.parts)
    message, freed = (await read_all(thread))["messages"][0], asyncio.Event()
    weakref.finalize(message._record, asyncio.get_running_loop().call_soon_threadsafe, freed.set).atexit = False
    return freed


@pytest.mark.usefixtures("no_cycle_collector")
async def test_a_run_is_freed_by_the_next_run_and_the_last_with_its_stream(stream):
    async with stream("subagent") as thread:
        earlier_is_freed, last_is_freed = await read_a_run(thread), await read_a_run(thread)
        await asyncio.wait_for(earlier_is_freed.wait(), 5)
        assert not last_is_freed.is_set()
    del thread
    await asyncio.wait_for(last_is_freed.wait(), 5)


async def test_a_subscription_widens_the_runs_that_start_after_it(stream):
    async with stream("chat", channels=["messages"]) as thread:
        narrow = await thread.run.start(input=hi())
        with pytest.raises(StreamGapError, match="without the 'values' channel"):
            await collect(narrow.subscribe(["values"]))
        wide = await thread.run.start(input=hi())
        assert [len(event["params"]["data"]["messages"]) async for event in wide.subscribe(["values"])] == [3, 4]
        assert await tokens(wide.messages) == [words("w")]


async def test_states_that_are_read_late_hold_up_no_other_reader(stream):
    async def states(run):
        await run.output
        return [len(state["messages"]) async for state in run.values]

    async with stream("chat", channels=["messages"]) as thread:
        run = await thread.run.start(input=hi())
        assert await asyncio.gather(states(run), run.text.get()) == [[1, 2], "".join(words("w"))]


async def test_a_reader_waits_for_a_command_that_was_launched_through_other_tasks(stream, flavour):
    if flavour == "sync":
        pytest.skip("threads have no turns of a loop")

    def wrapped(work, depth):
        return wrapped(asyncio.wait_for(work, 30), depth - 1) if depth else work

    async with stream("chat") as thread:
        await (await thread.run.start(input=hi(tokens=1))).output
        read, _ = await asyncio.gather(tokens(thread.messages), wrapped(thread.run.start(input=hi(tokens=2)), 6))
        assert read == [words("w", 2)]


async def test_a_refused_command_does_not_turn_readers_from_the_one_in_flight(stream, flavour):
    if flavour == "sync":
        pytest.skip("threads have no turns of a loop")
    async with stream("chat") as thread:
        await (await thread.run.start(input=hi(tokens=1))).output
        sending = asyncio.ensure_future(thread.run.start(input=hi(tokens=2)))
        await asyncio.sleep(0)
        with pytest.raises(InvalidInputError):
            await thread.run.send("")
        assert await thread.text == await (await sending).text == "w0 w1 "
