"""Pauses, later turns, stopping, and other people's runs."""

import asyncio

import pytest

from langgraph_client import errors
from tests.deployed.conftest import new_thread
from tests.faults.conftest import SLOW, side_by_side
from tests.js.conftest import statuses
from tests.support.parts import check_parts
from tests.support.reading import collect, first, hi, tokens, until, words


async def command(net, thread_id, method, **params):
    """Someone else's, by the thread protocol."""
    reply = await net.rest.post(f"/threads/{thread_id}/commands", json={"id": 1, "method": method, "params": params})
    assert reply.json()["type"] == "success"


async def create_run(net, thread_id, **body):
    """Someone else's, by the run routes."""
    reply = await net.rest.post(f"/threads/{thread_id}/runs", json={"assistant_id": "chat", "input": hi(), **body})
    return reply.raise_for_status().json()["run_id"]


async def test_a_pause_is_answered_from_this_stream_or_a_new_one(net):
    async def scenario(graph, reopens):
        async def answer(thread):
            [asked] = thread.interrupts
            assert (asked["value"], len(asked["namespace"])) == ({"question": "send"}, graph == "nested_approve")
            run = await thread.run.respond("yes")
            assert await tokens(run.all_messages) == [words("sent")]
            assert (await run.output)["log"] == ["send=yes"]
            assert await statuses(net, thread) == ["success"] * 2
            await check_parts(run)

        async with net.stream(graph) as thread:
            run = await thread.run.start(input=hi())
            assert await tokens(run.all_messages) == [words("draft")]
            assert (run.status, len((await run.output)["messages"])) == ("interrupted", 1 + (graph == "approve"))
            if not reopens:
                return await answer(thread)
        async with net.stream(graph, thread.thread_id) as thread:
            return await answer(thread)

    await side_by_side(scenario, ["approve", "nested_approve"], [False, True])


async def test_parallel_questions_are_answered_one_by_one(net):
    async with net.stream("two_questions") as thread:
        await (await thread.run.start(input=hi())).output
        ids = {asked["value"]["question"]: asked["interrupt_id"] for asked in thread.interrupts}
        assert (await (await thread.run.respond(1, interrupt_id=ids["first"])).output)["messages"]
        assert [asked["interrupt_id"] for asked in thread.interrupts] == [ids["second"]]
        assert sorted((await (await thread.run.respond(2)).output)["log"]) == ["first=1", "second=2"]


async def test_an_agents_call_is_approved_edited_or_rejected(net):
    async def scenario(decision):
        decide, result = decision
        async with net.stream("assistant") as thread:
            await (await thread.run.send("Email Ana")).output
            [approval] = thread.approvals
            assert (approval.name, approval.args) == ("send_email", {"to": "ana"})
            run = await thread.run.decide([decide(approval)])
            assert await collect(run.text) == ["It is ", "done."]
            await check_parts(run)
            user, asking, tool, answer = await thread.transcript()
            assert (user.text, asking.reasoning, answer.text) == ("Email Ana", "Let me see.", "It is done.")
            assert tool.tool_call_id == approval.tool_call_id
            assert result in tool.text

    decisions = [
        (lambda approval: approval.approve(), "sent to ana"),
        (lambda approval: approval.edit({"to": "bo"}), "sent to bo"),
        (lambda approval: approval.reject("Not today"), "Not today"),
    ]
    await side_by_side(scenario, decisions)


async def test_a_reopened_thread_shows_its_latest_run(net):
    async def after_two_turns():
        async with net.stream("chat") as thread:
            for count in (2, 3):
                run = await thread.run.start(input=hi(tokens=count))
                assert await tokens(run.messages) == [words("w", count)]
        return thread.thread_id, run.id

    async def after_twelve():
        thread_id = await new_thread(net)
        for _ in range(11):  # never run, since each would take a second
            run_id = await create_run(net, thread_id, after_seconds=60)
            await net.rest.post(f"/threads/{thread_id}/runs/{run_id}/cancel")
        async with net.stream("chat", thread_id) as thread:
            run = await thread.run.start(input=hi(tokens=3))
            await run.output
        return thread_id, run.id

    async def scenario(prepare):
        thread_id, latest = await prepare()
        async with net.stream("chat", thread_id) as thread:
            assert (thread.current_run.id, thread.status) == (latest, "completed")
            assert await tokens(thread.messages) == [words("w", 3)]
            assert await tokens((await thread.run.start(input=hi(tokens=4))).messages) == [words("w", 4)]

    await side_by_side(scenario, [after_two_turns, after_twelve])


async def test_someone_elses_run_is_followed_however_it_was_started(net):
    async def by_protocol(thread_id):
        await command(net, thread_id, "run.start", assistant_id="chat", input=hi(delay=0.3))

    async def by_run_routes(thread_id):
        await create_run(net, thread_id, input=hi(delay=0.3), stream_mode=["messages-tuple"], stream_resumable=True)

    async def scenario(start, is_open_first):
        thread_id = await new_thread(net)
        if not is_open_first:
            await start(thread_id)
        async with net.stream("chat", thread_id) as thread:
            if is_open_first:
                await start(thread_id)
            run = await first(thread.runs)
            assert await tokens(run.messages) == [words("w")]
            assert len((await run.output)["messages"]) == 2

    await side_by_side(scenario, [by_protocol, by_run_routes], [False, True])


async def test_an_interrupt_that_someone_else_answers_is_no_longer_offered(net):
    async with net.stream("approve") as thread:
        await (await thread.run.start(input=hi())).output
        [asked] = thread.interrupts
        await net.client.runs.create(thread.thread_id, "approve", command={"resume": {asked["interrupt_id"]: "no"}})
        await until(lambda: not thread.interrupts)
        with pytest.raises(errors.InterruptError):
            await thread.run.respond("yes")
        assert (await thread.output)["log"] == ["send=no"]


async def test_of_two_answers_at_once_one_is_no_longer_pending(net):
    async with net.stream("approve") as one:
        await (await one.run.start(input=hi())).output
        async with net.stream("approve", one.thread_id) as other:
            slow = {"delay": 1}  # the server refuses the second answer only while the first one's run lasts
            sending = one.run.respond("a", update=slow), other.run.respond("b", update=slow)
            answers = await asyncio.gather(*sending, return_exceptions=True)
            (won,) = [answer for answer in answers if not isinstance(answer, errors.InterruptError)]
            assert len((await won.output)["log"]) == 1


async def test_writes_that_clash_fail_the_run_and_not_the_thread(net):
    async with net.stream("clashing_writes") as thread:
        with pytest.raises(errors.RunFailedError, match="one value per step"):
            await (await thread.run.start(input=hi())).output
    async with net.stream("chat", thread.thread_id) as reopened:
        assert reopened.status == "failed"
        assert await tokens((await reopened.run.start(input=hi())).messages) == [words("w")]


async def test_a_busy_thread_rejects_queues_or_gives_way(net):
    async def scenario(strategy):
        async with net.stream("chat") as one:
            slow = await one.run.start(input=hi(tokens=40, delay=0.05) if strategy == "enqueue" else hi(**SLOW))
            await first(slow.text)
            async with net.stream("chat", one.thread_id) as two:
                starting = two.run.start(input=hi(tokens=2, delay=0), multitask_strategy=strategy)
                if strategy == "reject":
                    with pytest.raises(errors.ConflictError):
                        await starting
                    await slow.cancel()
                else:
                    assert await tokens((await starting).messages) == [words("w", 2)]
            await collect(slow.messages)
            assert slow.status == ("completed" if strategy == "enqueue" else "cancelled")
            assert await statuses(net, one) == expected[strategy]

    expected = {
        "reject": ["interrupted"],
        "enqueue": ["success", "success"],
        "interrupt": ["interrupted", "success"],
        "rollback": ["success"],
    }
    await side_by_side(scenario, expected)


async def test_of_two_starts_that_race_to_reject_only_one_runs(net):
    async with net.stream("chat") as one:
        await (await one.run.start(input=hi())).output
        async with net.stream("chat", one.thread_id) as two:
            starts = (thread.run.start(input=hi(**SLOW), multitask_strategy="reject") for thread in (one, two))
            results = await asyncio.gather(*starts, return_exceptions=True)
            assert sum(isinstance(result, errors.ConflictError) for result in results) == 1
            assert len(await statuses(net, one)) == 2
            await next(result for result in results if not isinstance(result, Exception)).cancel()


async def test_a_thread_takes_another_turn_after_a_stop(net):
    async def in_a_reply():
        async with net.stream("chat") as thread:
            run = await thread.run.start(input=hi(**SLOW))
            await first(run.text)
            await run.cancel(keep_partial=True)
            [message] = await collect(run.messages)
            assert (run.status, message.status) == ("cancelled", "abandoned")
            _, kept = await thread.transcript()
            assert (kept.id, kept.text) == (message.message_id, "".join(await collect(message.text)))
            assert kept.response_metadata["stopped"]
            assert await tokens((await thread.run.start(input=hi(tokens=2, delay=0))).messages) == [words("w", 2)]

    async def in_a_tool():
        async with net.stream("quiet_tool") as thread:
            call = await first((await thread.run.start(input=hi())).tool_calls)
            await thread.run.cancel()
            assert call.status == "interrupted"
            await first((await thread.run.send("again")).tool_calls)
            await thread.run.cancel()
            messages = await thread.transcript()
            assert [message.role for message in messages] == ["user", "assistant", "tool", "user", "assistant"]
            assert (messages[2].tool_call_id, messages[2].is_error) == (call.tool_call_id, True)

    await side_by_side(lambda scenario: scenario(), [in_a_reply, in_a_tool])


async def test_a_context_reaches_the_graph_on_a_clients_first_run(network, js_url, transport):
    async def scenario(config):
        async with network(js_url, transport).stream("whoami") as thread:
            run = await thread.run.start(input=hi(), context={"user": "ana"}, config=config)
            assert (await run.output)["log"] == ["ana"]

    await side_by_side(scenario, [None, {"configurable": {"model": "small"}}])


async def test_a_thread_can_change_its_assistant_but_not_to_an_unknown_one(net):
    async with net.stream("chat") as thread:
        await (await thread.run.start(input=hi())).output
    async with net.stream("nobody", thread.thread_id) as thread:
        with pytest.raises(errors.NotFoundError, match="No assistant"):
            await thread.run.start(input=hi())
    async with net.stream("unstreamed", thread.thread_id) as thread:
        assert await (await thread.run.start(input=hi())).text == "Hello."
