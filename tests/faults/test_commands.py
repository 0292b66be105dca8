"""A command starts at most one run, whatever happens to it or to its reply."""

import asyncio

import pytest

from langgraph_client import errors
from tests.faults.conftest import ALWAYS, IMPATIENT, SLOW, has_statuses, side_by_side, statuses
from tests.support.proxy import Fault
from tests.support.reading import first, hi, questions, said, tokens, until, words

MISHAPS = [
    ("drop_request", {}, 2),
    ("drop_reply", {}, 1),
    ("stall_reply", {}, 1),
    ("replace_reply", {"status": 504}, 1),
    ("replace_reply", {"body": b"<html>"}, 1),
    ("deliver_late", {"seconds": 0.5}, 1),
    ("answer", {"status": 503}, 2),
    ("answer", {"status": 429}, 2),
]


async def test_a_start_or_an_answer_takes_effect_once(network, real_url):
    async def scenario(mishap, command):
        net, (how, details, attempts) = network(real_url, timeout=2), mishap
        net.plan(how, "command", skip=command == "respond", **details)
        async with net.stream("approve_twice" if command == "respond" else "approve", idle_timeout=2) as thread:
            run = await thread.run.start(input=hi())
            if command == "respond":
                await run.output
                run = await thread.run.respond("yes")
            assert await tokens(run.messages) == ([] if command == "respond" else [words("draft")])
            assert questions(thread) == (["second"] if command == "respond" else ["send"])
            assert run.stats.command_attempts == attempts == len(net.seen("command")) - (command == "respond")
        assert await statuses(net, thread) == ["success"] * (1 + (command == "respond"))

    await side_by_side(scenario, MISHAPS, ["start", "respond"])


async def test_a_request_that_arrives_after_its_retry_is_refused_by_the_busy_thread(network, real_url):
    net = network(real_url)
    late = net.hold("command", how="deliver_late")
    async with net.stream("chat") as thread:
        await thread.run.start(input=hi(tokens=30, delay=0.05))
        late.release.set()
        assert await tokens(thread.messages) == [words("w", 30)]
    assert (len(net.seen("command")), await statuses(net, thread)) == (2, ["success"])


@pytest.mark.parametrize("strategy", ["enqueue", "reject"])
async def test_a_retry_that_its_first_copy_overtakes_takes_up_that_run(net, strategy):
    net.plan("deliver_late", "command", seconds=3)
    net.plan("delay", "command", seconds=1.2)
    async with net.stream("chat") as thread:
        run = await thread.run.start(input=hi(**SLOW), multitask_strategy=strategy)
        assert (run.status, await statuses(net, thread)) == ("running", ["running"])
        await run.cancel()


async def test_an_unknown_outcome_is_an_error_and_its_key_finds_the_run_later(network, real_url):
    net = network(real_url, retry=IMPATIENT)
    async with net.stream("chat") as thread:
        net.plan("drop_reply", "command")
        net.improvise = lambda request: Fault("drop_request") if net.seen("command") else None
        with pytest.raises(errors.CommandOutcomeUnknownError):
            await thread.run.start(input=hi(), idempotency_key="order-7")
    assert len(net.seen("command")) == 1
    restarted = network(real_url)
    async with restarted.stream("chat", thread.thread_id) as thread:
        run = await thread.run.start(input=hi(), idempotency_key="order-7")
        assert await tokens(run.messages) == [words("w")]
    assert (restarted.seen("command"), await statuses(net, thread)) == ([], ["success"])


async def test_a_failure_after_a_lost_reply_never_says_that_nothing_was_sent(network, fake_url):
    """The first copy is still on its way, so a plain error would invite a second run."""
    net = network(fake_url, retry=IMPATIENT)
    async with net.stream("chat") as thread:
        net.plan("stall_request", "command")
        starting = asyncio.ensure_future(thread.run.start(input=hi()))
        await until(lambda: net.seen("command"))
        net.go_down()
        with pytest.raises(errors.CommandOutcomeUnknownError):
            await starting


async def test_the_run_of_an_unknown_outcome_is_taken_up_when_the_network_returns(network, fake_url):
    net = network(fake_url, retry=IMPATIENT)
    async with net.stream("approve") as thread:
        net.plan("drop_reply", "command")
        net.plan("drop_request", "read", times=ALWAYS)
        with pytest.raises(errors.CommandOutcomeUnknownError):
            await thread.run.start(input=hi(delay=0.02))
        net.heal()
        with pytest.raises(errors.InterruptError):
            await thread.run.start(input=hi())
        assert (await tokens(thread.messages), await statuses(net, thread)) == ([words("draft")], ["success"])


@pytest.mark.parametrize("status", [401, 403, 429, 503])
async def test_a_command_that_is_always_refused_raises_its_status(network, fake_url, status):
    net = network(fake_url, retry=IMPATIENT)
    async with net.stream("approve") as thread:
        await thread.run.start(input=hi())
        await thread.output
        refusals = net.plan("answer", "command", status=status, times=ALWAYS)
        with pytest.raises(errors.APIStatusError) as caught:
            await thread.run.respond("yes")
        assert caught.value.status_code == status
        assert thread.stats.command_attempts == refusals.hits == (3 if status > 403 else 1)
        net.heal()
        await thread.run.respond("no")
        assert (await thread.output)["log"] == ["send=no"]


async def test_a_cancel_before_start_returns_is_not_lost(network, real_url):
    async def scenario(mishap):
        net, (how, details) = network(real_url), mishap
        net.plan(how, "command", **details)
        async with net.stream("chat") as thread:
            starting = asyncio.ensure_future(thread.run.start(input=hi(**SLOW)))
            await until(lambda: net.seen("command"))
            await asyncio.wait_for(thread.run.cancel(), 8)
            if how == "drop_request":
                with pytest.raises(errors.RunCancelledError):
                    await starting
                assert await statuses(net, thread) == []
            else:
                assert (await starting).status == "cancelled"
                assert await statuses(net, thread) == ["interrupted"]

    late = {"seconds": 0.5}
    mishaps = [("delay", late), ("deliver_late", late), ("stall_reply", {}), ("drop_reply", {}), ("drop_request", {})]
    await side_by_side(scenario, mishaps)


async def test_a_message_after_a_cancelled_answer_is_not_taken_as_that_answer(network, real_url):
    async def scenario(seconds):
        net = network(real_url)
        async with net.stream("approve") as thread:
            await (await thread.run.start(input=hi())).output
            run = await thread.run.respond("yes", update=SLOW)
            await (first(run.messages) if seconds is None else asyncio.sleep(seconds))
            await run.cancel()
            await thread.run.start(input=hi("new", tokens=2, delay=0))
            assert await tokens(thread.messages) == [words("draft", 2)]

    await side_by_side(scenario, [0, 0.25, 0.5, None])


async def test_a_cancel_is_sent_until_it_gets_through(net):
    async with net.stream("chat") as thread:
        await first((await thread.run.start(input=hi(**SLOW))).messages)
        net.plan("drop_request", "cancel")
        net.plan("drop_reply", "cancel")
        await thread.run.cancel()
        assert (thread.status, await statuses(net, thread)) == ("cancelled", ["interrupted"])


async def test_a_cancel_that_cannot_get_through_says_so_and_can_be_repeated(network, fake_url):
    net = network(fake_url, retry=IMPATIENT)
    async with net.stream("chat") as thread:
        await first((await thread.run.start(input=hi(**SLOW))).messages)
        net.plan("drop_request", "cancel", times=3)
        with pytest.raises(errors.APIConnectionError):
            await asyncio.wait_for(thread.run.cancel(), 5)
        await thread.run.cancel()
        assert await has_statuses(net, thread, "interrupted")


async def test_a_cancel_after_an_unknown_outcome_stops_the_run(network, fake_url):
    net = network(fake_url, retry=IMPATIENT)
    async with net.stream("chat") as thread:
        net.plan("drop_reply", "command")
        net.plan("drop_request", "read", times=ALWAYS)
        with pytest.raises(errors.CommandOutcomeUnknownError):
            await thread.run.start(input=hi(**SLOW))
        net.heal()
        await thread.run.cancel()
        assert await has_statuses(net, thread, "interrupted")


async def test_an_answer_that_someone_else_gave_first_is_not_sent_again(network, fake_url):
    net = network(fake_url)
    async with net.stream("approve_twice") as thread:
        await thread.run.start(input=hi())
        await thread.output
        lost = net.plan("drop_request", "command")
        answering = asyncio.ensure_future(thread.run.respond("ours"))
        await until(lambda: lost.hits)
        await network(fake_url).client.runs.wait(thread.thread_id, "approve_twice", command={"resume": "theirs"})
        with pytest.raises(errors.InterruptError):
            await answering
        assert (questions(thread), len(await statuses(net, thread))) == (["second"], 2)


async def test_a_lost_reply_does_not_make_a_replacing_run_replace_itself(network, fake_url):
    async def scenario(strategy):
        net = network(fake_url)
        async with net.stream("chat") as thread:
            await first((await thread.run.start(input=hi("old", **SLOW))).messages)
            net.plan("drop_reply", "command")
            run = await thread.run.start(input=hi("new", tokens=5, delay=0.02), multitask_strategy=strategy)
            assert await tokens(run.messages) == [words("w")]
            assert said(await run.output).count("new") == 1

    await side_by_side(scenario, ["interrupt", "rollback"])
