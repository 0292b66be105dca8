"""The server forgets events after 4 s. What was read is not needed again, and what is gone is rebuilt."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import ANY

import pytest

from langgraph_client import RetryPolicy
from langgraph_client.errors import RunCancelledError, StreamGapError
from tests.deployed.conftest import TRANSPORTS, new_thread
from tests.faults.conftest import side_by_side
from tests.support.proxy import Fault
from tests.support.reading import collect, first, hi, questions, said, texts, tokens, until, words

KEPT = 4.1
PATIENT = RetryPolicy(max_attempts=1000, initial_delay=0.05, max_delay=0.5)
LONG = {"tokens": 40, "delay": 0.2}
LONG_REPLIES = [words("first", 3), words("w", 40)]


async def expiry(net, thread_id, run_id, of):
    """Wait until the server has had an event that holds `of`, and has forgotten it."""
    path = f"/threads/{thread_id}/runs/{run_id}/stream"
    found, first_at, silent_from = False, None, None
    async with net.rest.stream("GET", path, headers={"last-event-id": "-1"}) as response:
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as silence:
                async for line in response.aiter_lines():
                    found = found or of in line.encode()
                    if found and (logged := re.match(r"id: (\d+)-", line)):
                        first_at, silent_from = first_at or int(logged[1]), asyncio.get_running_loop().time()
                        if int(logged[1]) - first_at > 1000 * KEPT:
                            return  # a newer event has pushed it out
                        silence.reschedule(silent_from + KEPT)
                silent_from = asyncio.get_running_loop().time()  # the mark of the run's end is logged too
    await asyncio.sleep(silent_from + KEPT - asyncio.get_running_loop().time())  # nothing announces an expiry


async def before_the_gap(projection):
    items = []
    with pytest.raises(StreamGapError):
        async for item in projection:
            items.append(item)
    return items


async def play_all(scenarios, network, url):
    async def play(scenario, transport):
        net = network(url, transport, retry=PATIENT)
        await scenario(net, await new_thread(net))

    await side_by_side(play, scenarios, TRANSPORTS)


async def cut_in_a_long_reply(net, thread_id):
    net.plan("cut", at=b'"w30 "')
    async with net.stream("two_replies", thread_id) as thread:
        await thread.run.start(input=hi(**LONG))
        assert await tokens(thread.messages) == LONG_REPLIES


async def cut_in_a_long_reply_of_a_later_turn(net, thread_id):
    async with net.stream("two_replies", thread_id) as thread:
        await thread.run.start(input=hi(tokens=1))
        await thread.output
        for spot in (b'"w25 "', b'"w35 "'):
            net.plan("cut", at=spot)
        await thread.run.start(input=hi(**LONG))
        assert await tokens(thread.messages) == LONG_REPLIES


async def read_quiet_tool(thread):
    assert await texts(thread.messages) == ["", "done0 done1 "]  # a catch-up may get ahead of the tokens
    assert [call.status for call in await collect(thread.tool_calls)] == ["completed"]
    assert [len(state["messages"]) async for state in thread.values] == [1, 2, 3, 4]
    assert thread.stats.reconnects


async def watched_silence(net):
    """Wait until the last event has expired, and a heartbeat has then shown that nothing followed it."""
    await asyncio.sleep(KEPT)  # nothing announces an expiry
    earlier = net.heartbeats
    await until(lambda: net.heartbeats > earlier)


@asynccontextmanager
async def in_a_tool(net, thread):
    """The tool sends nothing until the block has ended, and the client has joined the run again."""
    with TemporaryDirectory() as directory:
        gate = Path(directory, "gate")
        await thread.run.start(input=hi(), config={"configurable": {"gate": str(gate)}})
        await first(thread.all_tool_calls)
        joins = len(net.seen("stream"))
        yield
        await until(lambda: net.open_streams and any("/runs/" in join.path for join in net.seen("stream")[joins:]))
        gate.touch()
        await thread.output


async def cut_in_a_silence(net, thread_id):
    async with net.stream("gated_tool", thread_id) as thread:
        async with in_a_tool(net, thread):
            await watched_silence(net)
            net.break_streams("cut")
        await read_quiet_tool(thread)
        assert await collect(thread.events)  # heartbeats had shown that the run was silent


async def be_down_in_a_tool(net, thread):
    async with in_a_tool(net, thread):
        net.go_down()
        await asyncio.sleep(5)
        net.come_up()


async def down_for_a_silence(net, thread_id):
    async with net.stream("gated_tool", thread_id) as thread:
        await be_down_in_a_tool(net, thread)
        await read_quiet_tool(thread)


async def down_for_a_silence_in_a_child(net, thread_id):
    async with net.stream("gated_child", thread_id) as thread:
        await be_down_in_a_tool(net, thread)
        assert await texts(thread.all_messages) == ["", "done0 done1 ", "".join(words("w"))]
        assert [child.status for child in await collect(thread.subgraphs)] == ["completed"]


async def cut_and_then_cancelled_in_a_silence(net, thread_id):
    async with net.stream("tool_stall", thread_id) as thread:
        run = await thread.run.start(input=hi())
        await first(thread.tool_calls)
        await watched_silence(net)  # no later state will show that nothing was lost
        net.break_streams("cut")
        await until(lambda: net.open_streams)
        await net.rest.post(f"/threads/{thread_id}/runs/{run.id}/cancel")
        assert await tokens(thread.messages) == [[]]
        with pytest.raises(RunCancelledError):
            await run.output


async def test_the_expiry_of_what_was_read_is_no_gap(network, deployed_url):
    scenarios = [cut_in_a_long_reply, cut_in_a_long_reply_of_a_later_turn, cut_in_a_silence, down_for_a_silence]
    await play_all(
        [*scenarios, down_for_a_silence_in_a_child, cut_and_then_cancelled_in_a_silence], network, deployed_url
    )


async def all_that_is_stored(run):
    return {
        "replies": [(each.message_id, await each.text, each.withdrawn) async for each in run.all_messages],
        "calls": [(call.tool_call_id, call.input, (await call.output)["content"]) async for call in run.all_tool_calls],
        "children": [(child.path, child.graph_name, child.tool_call_id) async for child in run.subgraphs],
        "states": [(said(state), state.get("log")) async for state in run.values],
        "text": ("".join(await collect(run.text)), await run.text),
        "usage": run.usage,
    }


async def open_late(net, thread_id, graph, input, spot):
    async with net.stream(graph, thread_id) as starter:
        run = await starter.run.start(input=input)
        await expiry(net, thread_id, run.id, spot)
        async with net.stream(graph, thread_id) as thread:
            assert await all_that_is_stored(thread) == await all_that_is_stored(starter)
            assert (thread.status, await before_the_gap(thread.events)) == ("completed", [ANY])  # its start
            assert (await first(thread.parts)).type == "gap"


async def opened_in_a_long_reply(net, thread_id):
    await open_late(net, thread_id, "two_replies", hi(**LONG), b'"w5 "')


async def opened_as_a_long_run_ends(net, thread_id):
    await open_late(net, thread_id, "two_replies", hi(**LONG), b'"w20 "')


async def opened_in_a_silence(net, thread_id):
    await open_late(net, thread_id, "quiet_tool", hi(), b'"ponder"')


async def opened_in_a_subagent(net, thread_id):
    await open_late(net, thread_id, "nested", hi(tokens=30, delay=0.1), b'"child3 "')


async def opened_when_it_is_all_gone(net, thread_id):
    async with net.stream("subagent", thread_id) as starter:
        await (await starter.run.start(input=hi("an earlier turn"))).output
        run = await starter.run.start(input=hi())
        await run.output
        await expiry(net, thread_id, run.id, b"metadata")
        async with net.stream("subagent", thread_id) as thread:
            assert (await thread.text, thread.usage) == (await run.text, run.usage)
            expected = await all_that_is_stored(run)
            # On the thread protocol, a starter that had to read a replay knows only the node's name.
            expected["children"] = [(path, "subagent", call_id) for path, _, call_id in expected["children"]]
            assert await all_that_is_stored(thread) == expected


async def opened_in_a_long_tool(net, thread_id):
    async with net.stream("tool_stall", thread_id) as starter:
        run = await starter.run.start(input=hi())
        running = await first(run.tool_calls)
        await expiry(net, thread_id, run.id, running.tool_call_id.encode())
    async with net.stream("tool_stall", thread_id) as thread:
        call = await first(thread.tool_calls)
        assert (call.tool_call_id, call.input, call.status) == (running.tool_call_id, running.input, "running")
        assert await before_the_gap(call.deltas) == []
        assert await thread.run.cancel(keep_partial=True) is False
        assert (thread.status, call.status) == ("cancelled", "interrupted")


async def opened_before_a_state(net, thread_id):
    """The first event that is left is a state, as at the start of a run."""
    await open_late(net, thread_id, "quiet_steps", hi(), b'["first"]')


async def connected_late_to_a_thread_that_was_empty(net, thread_id):
    net.improvise = lambda request: Fault("delay", seconds=7) if request.path.endswith("/events") else None
    async with net.stream("two_replies", thread_id) as thread:
        params = {"assistant_id": "two_replies", "input": hi(**LONG)}
        await net.rest.post(f"/threads/{thread_id}/commands", json={"id": 1, "method": "run.start", "params": params})
        assert await texts(thread.messages) == list(map("".join, LONG_REPLIES))
        assert len((await thread.output)["messages"]) == 3


async def start_and_miss(net, thread, input, first_missed, last_missed=None):
    """Start a run, and be unreachable from one of its events until that one, or a later one, has expired."""
    cut = net.plan("cut", at=first_missed, times=2)  # a run may be on its own stream and on the thread's
    net.improvise = lambda request: Fault("answer", status=503) if cut.hits and request.kind == "stream" else None
    run = await thread.run.start(input=input)
    await expiry(net, thread.thread_id, run.id, last_missed or first_missed)
    net.improvise = lambda request: None
    cut.times = cut.hits
    return run


async def down_in_a_long_reply(net, thread_id):
    async with net.stream("approve", thread_id) as thread:
        run = await start_and_miss(net, thread, hi(tokens=40, delay=0.2), b'"draft5 "')
        assert await tokens(run.messages) == [[*words("draft", 5), "".join(words("draft", 40)[5:])]]
        assert said(await run.output)[-1] == "".join(words("draft", 40))
        assert (thread.status, questions(thread)) == ("interrupted", ["send"])
        await thread.run.respond("yes", update={"tokens": 5, "delay": 0})
        assert await tokens(thread.messages) == [words("sent")]


async def down_until_the_run_is_forgotten(net, thread_id):
    async with net.stream("chat", thread_id) as thread:
        run = await start_and_miss(net, thread, hi(), b'"w2 "', b"w3 w4 ")
        assert await collect(run.text) == ["w0 ", "w1 ", "w2 w3 w4 "]
        assert (said(await run.output)[-1], run.status) == ("".join(words("w")), "completed")


async def down_for_a_step(net, thread_id):
    async with net.stream("quiet_steps", thread_id) as thread:
        run = await start_and_miss(net, thread, hi(), b'["first"]')
        assert [state["log"] async for state in run.values] == [[], ["first"], *[["first", "second"]] * 2]
        assert (await run.output)["log"] == ["first", "second"]


async def down_for_a_custom_event(net, thread_id):
    async with net.stream("quiet_reports", thread_id) as thread:
        run = await start_and_miss(net, thread, hi(), b"halfway")
        assert await before_the_gap(run.extensions["status"].payloads) == ["begun"]
        assert (await run.output)["log"] == ["reported"]


async def test_a_slow_answer_does_not_make_an_outage_pass_for_a_silence(network, deployed_url):
    """The connection breaks while the client is asking whether the quiet run has ended."""

    async def scenario(net, thread_id):
        async def slow_down():
            await until(lambda: net.seen("command"))
            net.plan("delay", "read", seconds=3.5)

        await asyncio.gather(down_for_a_custom_event(net, thread_id), slow_down())

    await play_all([scenario], network, deployed_url)


async def cancelled_after_a_gap(net, thread_id):
    async with net.stream("chat", thread_id) as starter:
        run = await starter.run.start(input=hi(tokens=2000, delay=0.5))
        await expiry(net, thread_id, run.id, b"event: messages")
    async with net.stream("chat", thread_id) as thread:
        await before_the_gap(thread.events)
        assert thread.status == "running"
        assert await thread.run.cancel(keep_partial=True) is False  # the start of its text is gone
        assert thread.status == "cancelled"


async def test_what_is_gone_is_rebuilt_from_the_stored_state(network, deployed_url):
    late = [opened_in_a_long_reply, opened_as_a_long_run_ends, opened_in_a_silence, opened_before_a_state]
    late += [opened_in_a_subagent, opened_in_a_long_tool, opened_when_it_is_all_gone]
    down = [down_in_a_long_reply, down_until_the_run_is_forgotten, down_for_a_step, down_for_a_custom_event]
    others = [connected_late_to_a_thread_that_was_empty, cancelled_after_a_gap]
    await play_all([*late, *down, *others], network, deployed_url)


async def test_the_run_routes_tell_an_expiry_from_a_gap(network, deployed_url):
    modes = {"stream_mode": ["values", "messages-tuple"], "stream_resumable": True}

    async def cut_in_a_silence(net, thread_id):
        parts = net.client.runs.stream(thread_id, "quiet_tool", input=hi(), **modes)
        net.plan("cut", at=b"heartbeat", skip=0)
        states = [part.data async for part in parts if part.event == "values"]
        assert [len(state["messages"]) for state in states] == [1, 2, 3, 4]

    async def joined_late(net, thread_id):
        run_id = (await net.client.runs.create(thread_id, "chat", input=hi(tokens=40, delay=0.2), **modes))["run_id"]
        for spot in (b'"w1 "', b"w38 w39 "):
            await expiry(net, thread_id, run_id, spot)
            assert await before_the_gap(net.client.runs.join_stream(thread_id, run_id, last_event_id="-1")) == []

    async def scenario(play):
        net = network(deployed_url)
        await play(net, await new_thread(net))

    await side_by_side(scenario, [cut_in_a_silence, joined_late])


async def test_a_subagents_history_outlasts_its_events(network, deployed_url):
    starter = network(deployed_url)
    async with starter.stream("subagent", await new_thread(starter)) as thread:
        run = await thread.run.start(input=hi())
        call_id = (await run.output)["messages"][2]["tool_call_id"]

    async def is_forgotten():
        path = f"/threads/{thread.thread_id}/runs/{run.id}/stream"
        replay = await starter.rest.get(path, headers={"last-event-id": "-1"})
        return "note0" not in replay.raise_for_status().text

    async def reopen(transport):
        async with network(deployed_url, transport).stream("subagent", thread.thread_id) as later:
            history = await later.history(tool_call_id=call_id)
        assert [(message.role, message.text) for message in history] == [
            ("user", "otters"),
            ("assistant", "".join(words("note"))),
        ]

    await until(is_forgotten, timeout=60)
    await side_by_side(reopen, TRANSPORTS)
