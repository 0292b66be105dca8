"""A broken connection is resumed, and readers see each event once."""

import asyncio
import time
import uuid
from contextlib import nullcontext
from email.utils import formatdate

import pytest

from langgraph_client import RetryPolicy
from langgraph_client.errors import RunCancelledError, StreamGapError
from tests.faults.conftest import ALWAYS, SLOW, side_by_side, statuses
from tests.support.chaos import take_turn
from tests.support.proxy import Fault
from tests.support.reading import collect, first, hi, questions, said, tokens, until, words

BREAKS = ["cut", "close", "stall"]
PACES = [{"tokens": 300, "delay": 0}, {"tokens": 30, "delay": 0.02}]


async def test_each_token_arrives_once_on_the_first_turn_and_on_later_ones(network, real_url, transport):
    async def scenario(how, graph, pace):
        net = network(real_url)
        async with net.stream(graph, idle_timeout=2) as thread:
            for count in (pace["tokens"] // 2, pace["tokens"]):
                spot = count * 2 // 3  # which a replay of the shorter first turn does not reach
                fault = net.plan(
                    how, **({"at": b'"w%d "' % spot} if graph == "chat" else {"at": b'"ha"', "skip": spot})
                )
                await thread.run.start(input=hi(tokens=count, delay=pace["delay"]))
                assert await tokens(thread.messages) == [words("w", count) if graph == "chat" else ["ha"] * count]
                assert (thread.status, fault.hits) == ("completed", 1)
                # After a slow replay the run is read from its own stream. The fault may then hit the thread's.
                has_spare = transport != "runs" and net.seen("command")[-1].carries_events
                assert thread.stats.reconnects or has_spare

    await side_by_side(scenario, BREAKS, ["chat", "repeated"], PACES)


async def test_threads_whose_cursors_shift_lose_nothing(network, real_url):
    async def scenario(how, history):
        net = network(real_url)
        async with net.stream("progress" if history == "progress" else "chat") as earlier:
            run = await earlier.run.start(input=hi(**SLOW))
            if history == "rollback":
                await first(run.messages)
                await earlier.run.start(input=hi(tokens=1, delay=0), multitask_strategy="rollback")
            await earlier.output
        async with net.stream("chat", earlier.thread_id, idle_timeout=2) as thread:
            await collect(thread.events)
            net.plan(how, at=b'"w19 "')
            await thread.run.start(input=hi(tokens=40, delay=0.01))
            assert await tokens(thread.messages) == [words("w", 40)]

    await side_by_side(scenario, BREAKS, ["progress", "rollback"])


async def test_every_kind_of_run_reads_as_it_does_on_a_good_network(network, real_url):
    async def account(net, graph):
        async with net.stream(graph, idle_timeout=2) as thread:
            return await take_turn(thread, hi())

    async def scenario(graph):
        nets = [network(real_url) for _ in range(4)]
        for net, how in zip(nets, BREAKS, strict=False):
            net.plan(how, skip=4)
        *broken, whole = await asyncio.gather(*(account(net, graph) for net in nets))
        for accounts in broken:
            assert [(one - other, other - one) for one, other in zip(accounts, whole, strict=True)] == [({}, {})] * len(
                whole
            )

    await side_by_side(scenario, ["tools", "nested", "parallel_chat", "progress", "retry", "fail", "tool_approve"])


async def test_a_break_in_the_tail_of_a_pause_hides_no_interrupt(network, real_url):
    async def scenario(how, graph):
        net = network(real_url)
        net.plan(how, at=b'"question"', skip=graph == "approve_parallel")
        async with net.stream(graph, idle_timeout=2) as thread:
            await thread.run.start(input=hi())
            if graph == "approve_parallel":
                await thread.output
                assert questions(thread) == ["a", "b"]
            else:
                assert (await tokens(thread.messages), questions(thread)) == ([words("w")], ["send"])
            await thread.run.respond_all({item["interrupt_id"]: "yes" for item in thread.interrupts})
            assert (await thread.output)["log"][0].endswith("=yes")
            assert thread.status == "completed"

    await side_by_side(scenario, BREAKS, ["approve_parallel", "approve_while_talking"])


async def test_client_tools_run_once_whatever_happens_to_their_answer(network, real_url):
    async def scenario(how):
        net, paths = network(real_url), []
        net.plan(how, "command", **({"at": b'"done0 "'} if how in BREAKS else {"skip": 1}))

        def read_local(path):
            paths.append(path)
            return path

        async with net.stream("client_tools", tools=[read_local], idle_timeout=2) as thread:
            await thread.run.start(input=hi())
            assert await tokens(thread.messages) == [[], words("done", 2)]
            assert [call.status for call in await collect(thread.tool_calls)] == ["completed"] * 3
        assert (sorted(paths), await statuses(net, thread)) == (["a", "b", "c"], ["success"] * 2)

    await side_by_side(scenario, [*BREAKS, "drop_request", "drop_reply"])


async def test_a_break_between_turns_costs_the_next_turn_nothing(network, real_url):
    async def scenario(how):
        net = network(real_url)
        async with net.stream("chat", idle_timeout=2) as thread:
            for turn in range(2):
                await thread.run.start(input=hi(tokens=5 + turn))
                assert await tokens(thread.messages) == [words("w", 5 + turn)]
                net.break_streams(how)

    await side_by_side(scenario, BREAKS)


async def test_another_clients_run_is_noticed_after_a_break(network, fake_url):
    async def scenario(how):
        net = network(fake_url)
        async with net.stream("approve", idle_timeout=0.5) as thread:
            await thread.run.start(input=hi())
            await thread.output
            net.break_streams(how)
            async with network(fake_url).stream("approve", thread.thread_id) as other:
                await other.run.respond("yes")
            await until(lambda: thread.status == "completed")
            assert (thread.interrupts, await tokens(thread.messages)) == ([], [words("sent")])

    await side_by_side(scenario, BREAKS)


async def test_busy_gateways_are_tried_again_and_counted(network, real_url):
    async def scenario(status):
        net = network(real_url)
        async with net.stream("chat") as thread:
            net.plan("answer", "stream", status=status, times=3, after=net.plan("cut", at=b'"w9 "'))
            await thread.run.start(input=hi(tokens=20, delay=0.02))
            assert await tokens(thread.messages) == [words("w", 20)]
            connections = sum(request.carries_events for request in net.requests)
            assert (thread.stats.reconnects, thread.stats.command_attempts) == (connections - 1, 1)
            assert connections >= 5

    await side_by_side(scenario, [429, 502, 503])


async def test_retry_after_is_honoured_in_seconds_and_as_a_date(network, fake_url):
    async def scenario(form, on):
        net, began = network(fake_url), time.monotonic()
        later = "1" if form == "seconds" else formatdate(time.time() + 4, usegmt=True)
        async with net.stream("chat") as thread:
            busy = {"status": 429, "headers": {"retry-after": later}}
            # A stream is refused only after a cut, since the thread's own connection is not retried.
            net.plan("answer", on, **busy, after=net.plan("cut", at=b'"w19 "') if on == "stream" else None)
            await thread.run.start(input=hi(tokens=20, delay=0.05))
            assert await tokens(thread.messages) == [words("w", 20)]
        refused, retried = net.seen(on)[-2:]
        assert retried.time - refused.time >= 1 if form == "seconds" else retried.time - began >= 3

    await side_by_side(scenario, ["seconds", "date"], ["stream", "command"])


async def test_clean_ends_at_one_spot_are_not_taken_for_the_end_of_the_run(network, fake_url):
    """No message in the state gives the loss away."""

    async def scenario(spot):
        net = network(fake_url)
        net.plan("close", at=spot, times=3)
        async with net.stream("progress") as thread:
            await thread.run.start(input=hi())
            assert await collect(thread.extensions["status"].payloads) == ["finished", {"step": "flat"}]
            assert (await thread.output)["log"] == ["reported"]

    await side_by_side(scenario, [b'"finished"', b'"reported"'])


async def test_progress_renews_the_attempts(network, fake_url):
    net = network(fake_url, retry=RetryPolicy(max_attempts=2, initial_delay=0.01))
    for index in range(1, 9):
        net.plan("cut", at=f'"w{4 * index} "'.encode())
    async with net.stream("chat") as thread:
        await thread.run.start(input=hi(tokens=40, delay=0.01))
        assert await tokens(thread.messages) == [words("w", 40)]


async def test_connections_too_short_to_hold_a_replay_still_get_through(network, real_url):
    async def scenario(how):
        net = network(real_url)
        net.improvise = lambda request: Fault(how, skip=15)
        async with net.stream("chat") as thread:
            for _ in range(2):
                await thread.run.start(input=hi(tokens=40, delay=0.005))
                assert await tokens(thread.messages) == [words("w", 40)]
        async with net.stream("chat", thread.thread_id) as thread:
            assert await tokens(thread.messages) == [words("w", 40)]

    await side_by_side(scenario, ["cut", "close"])


async def test_a_run_outlasts_refused_connections(network, fake_url):
    net = network(fake_url, retry=RetryPolicy(max_attempts=1000, initial_delay=0.01, max_delay=0.01))
    async with net.stream("chat") as thread:
        await thread.run.start(input=hi(tokens=20, delay=0.02))
        await first(thread.messages)
        net.go_down()
        await until(lambda: thread.stats.reconnects >= 10)
        net.come_up()
        assert await tokens(thread.messages) == [words("w", 20)]
        assert said(await thread.output)[-1] == "".join(words("w", 20))


async def test_the_default_policy_waits_out_half_a_minute(network, fake_url, caplog, monkeypatch):
    """It runs a hundred times as fast, with the least patient jitter."""
    default = RetryPolicy()
    monkeypatch.setattr("random.uniform", min)
    caplog.set_level("INFO", "langgraph_client")
    net = network(
        fake_url, retry=RetryPolicy(default.max_attempts, default.initial_delay / 100, default.max_delay / 100)
    )
    async with net.stream("chat") as thread:
        net.plan("cut", at=b'"w2 "')
        await thread.run.start(input=hi(delay=0.05))
        net.plan("answer", "stream", status=502, times=default.max_attempts - 1)
        assert await tokens(thread.messages) == [words("w")]
    assert 100 * sum(record.args[-1] for record in caplog.records) > 30


async def test_a_cancel_by_someone_else_is_noticed_through_a_dead_connection(net, connect):
    async with net.stream("chat", idle_timeout=0.5) as thread:
        net.plan("stall", at=b'"w2 "')
        run = await thread.run.start(input=hi(**SLOW))
        await until(lambda: net.faults[0].hits)
        await connect(net.upstream).runs.cancel(thread.thread_id, run.id)
        with pytest.raises(RunCancelledError):
            await run.output


async def test_reads_that_fail_do_not_end_a_healthy_stream(net):
    async with net.stream("chat") as thread:
        await thread.run.start(input=hi(tokens=2, delay=0.6))
        await first(thread.messages)
        outage = net.plan("answer", "read", status=503, times=ALWAYS)
        await until(lambda: outage.hits >= 2)
        net.heal()
        assert await tokens(thread.messages) == [words("w", 2)]


@pytest.mark.parametrize("lost", [b'"w19 "', b'"w7 "'], ids=["the last", "one in the middle"])
async def test_a_live_reader_of_text_gets_the_rest_or_an_error_and_never_wrong_text(net, lost):
    net.edit = lambda event: [] if lost in event else [event]
    async with net.stream("chat") as thread:
        run, given = await thread.run.start(input=hi(tokens=20, delay=0.02)), []
        with pytest.raises(StreamGapError) if lost == b'"w7 "' else nullcontext():
            async for text in run.text:
                given.append(text)
        assert given == [word for word in words("w", 20) if word != "w7 " or lost != b'"w7 "']
        assert await run.text == "".join(words("w", 20))


@pytest.mark.parametrize("transport", ["runs", "sse"])
@pytest.mark.parametrize(
    "frame", [b"control\ndata: done", b'gap\ndata: {"reason": "too_large"}'], ids=["control", "gap"]
)
async def test_a_servers_remark_about_the_stream_ends_no_reading(net, frame):
    net.plan("inject", at=b'"w2 "', body=b"event: %b\n\n" % frame)
    async with net.stream("chat") as thread:
        assert await (await thread.run.start(input=hi(delay=0.02))).text == "".join(words("w"))
        assert "".join(await collect(thread.text)) == "".join(words("w"))


@pytest.mark.parametrize("transport", ["runs"])
@pytest.mark.parametrize("status", [500, 429])
async def test_a_raw_stream_rejoins_after_a_passing_fault(net, status):
    error = b'event: error\ndata: {"error": "HTTPException", "message": "%d: try again"}\n\n' % status
    net.plan("inject", at=b'"w2 "', body=error)
    options = {"input": hi(), "stream_mode": "messages-tuple", "stream_resumable": True, "if_not_exists": "create"}
    parts = await collect(net.client.runs.stream(str(uuid.uuid4()), "chat", **options))
    assert "".join(part.data[0]["content"] for part in parts[1:]) == "".join(words("w"))
