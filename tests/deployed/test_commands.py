"""Threads that belong to someone, users with few rights, and proxies that give odd answers."""

import asyncio
import threading
import uuid

import pytest

from langgraph_client import RetryPolicy, errors
from tests.deployed.conftest import TRANSPORTS, new_thread
from tests.faults.conftest import ALWAYS, IMPATIENT, side_by_side
from tests.support.proxy import Fault
from tests.support.reading import collect, first, hi, questions, runs_of, said, tokens, until, words


@pytest.fixture(params=TRANSPORTS)
def transport(request):
    return request.param


async def test_a_first_message_creates_the_users_thread_and_another_users_is_refused(network, deployed_url, transport):
    async def scenario(thread_id):
        net, stranger = network(deployed_url, transport), network(deployed_url, transport, user="bo")
        async with net.stream("progress", thread_id) as thread:
            await thread.run.start(input=hi())
            progress = await collect(thread.extensions["progress"].payloads)
            assert (thread.status, len(progress)) == ("completed", 0 if transport == "runs" else 3)
        async with stranger.stream("chat", thread.thread_id) as theirs:
            with pytest.raises(errors.NotFoundError):
                await theirs.run.start(input=hi())
        assert len(await runs_of(net.rest, thread)) == 1

    await side_by_side(scenario, [None, uuid.uuid4()])


async def test_a_reader_waits_for_a_thread_that_does_not_exist_yet(network, deployed_url, transport):
    net = network(deployed_url, transport)
    async with net.stream("chat") as starter, net.stream("chat", starter.thread_id) as thread:
        reading = asyncio.ensure_future(tokens(thread.messages))
        await starter.run.start(input=hi(tokens=40, delay=0.05))
        assert await reading == [words("w", 40)]


async def test_a_user_who_may_not_list_runs_can_stream_answer_and_reopen(network, deployed_url, transport):
    async def scenario(where):
        net = network(deployed_url, transport, user="no-search")
        async with net.stream("approve", await new_thread(net)) as thread:
            await thread.run.start(input=hi())
            assert await tokens(thread.messages) == [words("draft")]
            async with net.stream("approve", thread.thread_id) as reopened:
                answerer = thread if where == "here" else reopened
                assert questions(answerer) == ["send"]
                with pytest.raises(errors.InterruptError):
                    await answerer.run.start(input=hi("yes"))
                await answerer.run.respond("yes")
                assert await tokens(answerer.messages) == [words("sent")]
                with pytest.raises(errors.PermissionDeniedError):
                    await answerer.run.start(input=hi(), idempotency_key="needs the list")
        assert len(net.seen("command")) == 2

    await side_by_side(scenario, ["here", "elsewhere"])


async def test_without_the_list_a_thread_opens_on_the_run_that_has_just_been_started(network, deployed_url, transport):
    net = network(deployed_url, transport, user="no-search")
    async with net.stream("chat", await new_thread(net)) as thread:
        await (await thread.run.start(input=hi())).output
        run = await thread.run.start(input=hi(tokens=20, delay=0.05))
        async with net.stream("chat", thread.thread_id) as reopened:
            assert (reopened.run.id, await tokens(reopened.messages)) == (run.id, [words("w", 20)])


async def test_a_list_that_a_filter_empties_hides_no_pause_and_no_lost_command(network, deployed_url, transport):
    net = network(deployed_url, transport, user="blind-search")
    async with net.stream("approve", await new_thread(net)) as thread:
        net.plan("drop_reply", "command")
        await (await thread.run.start(input=hi())).output
        assert questions(thread) == ["send"]
        assert await tokens((await thread.run.respond("yes")).messages) == [words("sent")]
    assert len(net.seen("command")) == 2


@pytest.mark.parametrize("transport", ["runs"])
async def test_without_the_list_a_join_still_says_why_a_run_failed(network, deployed_url, transport):
    net = network(deployed_url, user="no-search")
    thread_id = await new_thread(net)
    run_id = (await net.client.runs.create(thread_id, "fail", input=hi()))["run_id"]
    await net.rest.get(f"/threads/{thread_id}/runs/{run_id}/join")
    *_, last = await collect(net.client.runs.join_stream(thread_id, run_id))
    assert (last.event, last.data["error"]) == ("error", "ConnectionError")


async def test_without_the_list_a_lost_command_is_never_sent_again(network, deployed_url, transport):
    net = network(deployed_url, transport, user="no-search")
    async with net.stream("chat", await new_thread(net)) as thread:
        net.plan("drop_request", "command")
        with pytest.raises(errors.CommandOutcomeUnknownError):
            await thread.run.start(input=hi())
    assert len(net.seen("command")) == 1


async def test_a_cancel_that_is_refused_leaves_the_run_and_its_readers_alone(network, deployed_url, transport):
    net = network(deployed_url, transport, user="no-cancel")
    async with net.stream("chat", await new_thread(net)) as thread:
        run = await thread.run.start(input=hi(tokens=60, delay=0.05))
        await first(run.messages)
        with pytest.raises(errors.PermissionDeniedError):
            await run.cancel()
        assert run.status == "running"
        assert (await tokens(run.messages), run.status) == ([words("w", 60)], "completed")


async def test_a_run_whose_cancel_is_refused_late_is_taken_up_again(network, deployed_url, transport):
    net = network(deployed_url, transport, user="no-cancel")
    async with net.stream("tool_stall", await new_thread(net)) as thread:
        run = await thread.run.start(input=hi())
        await first(run.tool_calls)
        net.plan("delay", "cancel", seconds=1.5)
        with pytest.raises(errors.PermissionDeniedError):
            await run.cancel()
        await until(lambda: thread.status == "running")
        assert thread.run.id == run.id


async def test_someone_elses_answer_that_is_rolled_back_does_not_stay_the_current_run(network, deployed_url, transport):
    net = network(deployed_url, transport)
    async with net.stream("approve", await new_thread(net)) as thread:
        paused = await thread.run.start(input=hi(tokens=1))
        await paused.output
        asked, runs = thread.interrupts, f"/threads/{thread.thread_id}/runs"
        command = {"resume": {item["interrupt_id"]: "yes" for item in asked}, "update": {"tokens": 2000, "delay": 0.5}}
        body = {"assistant_id": thread.assistant_id, "command": command, "stream_resumable": True}
        run_id = (await net.rest.post(runs, json=body)).json()["run_id"]
        await until(lambda: thread.run.id == run_id)
        await first(thread.values)  # one that is still pending is only cancelled
        await net.rest.post(f"{runs}/{run_id}/cancel", params={"action": "rollback"})
        await until(lambda: thread.run.id == paused.id)


async def test_cancelling_an_old_run_again_leaves_the_new_runs_tools_alone(network, deployed_url, transport):
    net, began, release = network(deployed_url, transport, retry=IMPATIENT), threading.Event(), threading.Event()

    def read_local(path):
        began.set()
        return release.wait(30)

    async with net.stream("client_tools", await new_thread(net), tools=[read_local]) as thread:
        old = await thread.run.start(input=hi())
        net.plan("answer", "cancel", status=503, times=IMPATIENT.max_attempts)
        with pytest.raises(errors.InternalServerError):
            await old.cancel()
        new = await thread.run.start(input=hi("again"), multitask_strategy="interrupt")
        began.clear()
        await until(began.is_set)
        await old.cancel()
        release.set()
        assert said(await new.output)[-4:] == ["true"] * 3 + ["done0 done1 "]


@pytest.mark.parametrize("transport", ["sse"])
async def test_slow_connections_that_break_do_not_keep_a_command_from_being_sent(network, real_url, transport):
    net = network(real_url, transport, retry=RetryPolicy(max_attempts=4))
    async with net.stream("chat", await new_thread(net)) as earlier:
        await (await earlier.run.start(input=hi())).output
    net.requests.clear()
    net.plan("cut", times=ALWAYS, at=b'"type":"event"')
    net.improvise = lambda request: Fault("delay", seconds=1.1) if request.path.endswith("/events") else None
    async with net.stream("chat", earlier.thread_id) as thread:
        await thread.run.start(input=hi())
        assert len([request for request in net.requests if request.path.endswith("/events")]) <= 6
    assert len(await runs_of(net.rest, thread)) == 2
