import asyncio
import json
from functools import partial

import pytest

from langgraph_client.errors import InterruptError, RunFailedError, ToolInterruptedError
from tests.support.reading import collect, first, hi, id_of, questions, runs_of, said, texts, tokens, until, words


async def pause(thread, **options):
    await thread.run.start(input=hi(), **options)
    return await thread.output


@pytest.mark.parametrize(
    ("graph", "asked", "depth"),
    [
        ("approve", [["send"]], 0),
        ("approve_parallel", [["a", "b"], ["b"]], 0),
        ("approve_nested", [["inner"]], 1),
        ("approve_twice", [["first"], ["second"]], 0),
        ("tool_approve", [["delete"]], 0),
    ],
)
@pytest.mark.everywhere
async def test_a_pause_lists_its_interrupts_and_an_answered_one_never_comes_back(stream, graph, asked, depth):
    async with stream(graph) as thread:
        await thread.run.start(input=hi())
        for expected in asked:
            await collect(thread.messages)
            assert (thread.status, questions(thread)) == ("interrupted", expected)
            assert {len(interrupt["namespace"]) for interrupt in thread.interrupts} == {depth}
            await thread.run.respond("yes", interrupt_id=id_of(thread, expected[0]))
            assert expected[0] not in questions(thread)
        assert "yes" in json.dumps(await thread.output)
        assert (thread.status, thread.interrupts, thread.stats.reconnects) == ("completed", [], 0)


async def test_each_side_of_a_pause_is_its_own_run(stream, rest):
    async with stream("approve") as thread:
        before = await thread.run.start(input=hi())
        await thread.output
        assert thread.next == ["review"]
        after = await thread.run.respond({"ok": True}, update={"log": ["edited"]})
        assert (await after.output)["log"] == ["edited", "send={'ok': True}"]
        assert (await before.output)["log"] == []
        assert [await tokens(run.messages) for run in (before, after)] == [[words("draft")], [words("sent")]]
        assert [record["run_id"] for record in await runs_of(rest, thread)] == [before.id, after.id]


async def test_none_is_an_answer(stream):
    async with stream("approve") as thread:
        await pause(thread)
        await thread.run.respond(None)
        assert (await thread.output)["log"] == ["send=None"]


async def test_a_pause_waits_for_the_nodes_beside_it(stream):
    async with stream("approve_while_talking") as thread:
        await thread.run.start(input=hi(tokens=10))
        assert await tokens(thread.messages) == [words("w", 10)]
        assert said(await thread.output) == ["hi", "".join(words("w", 10))]
        assert (questions(thread), thread.stats.reconnects) == (["send"], 0)
        await thread.run.respond("yes")
        assert await texts(thread.messages) == []


async def test_an_interrupt_can_be_answered_as_soon_as_it_is_seen(stream):
    async with stream("approve_while_talking") as thread:
        await thread.run.start(input=hi())
        await first(thread.subscribe(["input"]))
        await thread.run.respond("early")
        assert (await thread.output)["log"] == ["send=early"]


async def test_a_paused_tool_and_a_paused_subgraph_end_interrupted(stream):
    async with stream("tool_approve") as thread, stream("approve_nested") as nested:
        await asyncio.gather(pause(thread), pause(nested))
        with pytest.raises(ToolInterruptedError):
            await (await first(thread.tool_calls)).output
        child = await first(nested.subgraphs)
        assert (child.status, child.namespace) == ("interrupted", nested.interrupts[0]["namespace"])
        await thread.run.respond("yes")
        assert [(await call.output)["content"] async for call in thread.tool_calls] == ["delete: yes"]


async def test_an_answer_that_fits_no_interrupt_sends_nothing(stream, rest):
    async with stream("approve_parallel") as thread:
        with pytest.raises(InterruptError, match="no pending"):
            await thread.run.respond("yes")
        await pause(thread)
        with pytest.raises(InterruptError, match="Several"):
            await thread.run.respond("yes")
        with pytest.raises(InterruptError, match="unknown"):
            await thread.run.respond_all({id_of(thread, "a"): 1, "nonsense": 2})
        with pytest.raises(InterruptError, match="paused"):
            await thread.run.resume()
        assert (len(await runs_of(rest, thread)), questions(thread)) == (1, ["a", "b"])


async def test_two_racing_answers_send_one_command(stream, rest):
    async with stream("approve") as thread:
        await pause(thread)
        results = await asyncio.gather(thread.run.respond("a"), thread.run.respond("b"), return_exceptions=True)
        assert sum(isinstance(result, InterruptError) for result in results) == 1
        assert len((await thread.output)["log"]) == 1
        assert len(await runs_of(rest, thread)) == 2


@pytest.mark.everywhere
async def test_one_run_answers_several_interrupts(stream, rest):
    async with stream("approve_parallel") as thread:
        await pause(thread)
        await thread.run.respond_all({id_of(thread, "a"): 1, id_of(thread, "b"): 2})
        assert sorted((await thread.output)["log"]) == ["a=1", "b=2"]
        assert len(await runs_of(rest, thread)) == 2


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize("how", ["in a loop", "concurrently", "slowly"])
async def test_the_runs_that_answer_one_pause_read_as_one(stream, how, order):
    async with stream("approve_then_talk") as thread:
        await pause(thread)
        answers = [partial(thread.run.respond, "yes", interrupt_id=id_of(thread, name)) for name in order]
        if how == "concurrently":
            await asyncio.gather(*(answer() for answer in answers))
        else:
            await answers[0]()
            assert len(thread.interrupts) == 1
            await until(lambda: how == "in a loop" or thread.interrupted)
            await answers[1]()
        assert sorted(await tokens(thread.messages)) == [words("a"), words("b")]
        assert (sorted((await thread.output)["log"]), thread.status) == (["a=yes", "b=yes"], "completed")


async def test_a_reply_beside_a_pause_comes_once_to_a_reader_whose_channel_was_left_out(stream):
    async with stream("approve_then_talk", channels=["values"]) as thread:
        await pause(thread)
        for interrupt_id in [id_of(thread, "b"), id_of(thread, "a")]:
            await thread.run.respond("yes", interrupt_id=interrupt_id)
        await thread.output
        assert sorted(await texts(thread.messages)) == ["".join(words("a")), "".join(words("b"))]


@pytest.mark.parametrize("when", ["paused", "about to pause", "about to pause elsewhere"])
@pytest.mark.everywhere
async def test_a_new_message_never_approves_anything(stream, rest, when):
    async with stream("approve") as thread, stream("approve", thread.thread_id) as other:
        await thread.run.start(input=hi(delay=0.05))
        if when == "paused":
            await thread.output
        sender = other if "elsewhere" in when else thread
        with pytest.raises(InterruptError, match="discard_interrupts"):
            await sender.run.start(input=hi("something else"))
        assert (questions(sender), len(await runs_of(rest, thread))) == (["send"], 1)


async def test_discarding_interrupts_begins_a_fresh_turn(stream):
    async with stream("approve") as thread:
        await pause(thread)
        await thread.run.start(input=hi("instead"), discard_interrupts=True)
        assert await tokens(thread.messages) == [words("draft")]
        state = await thread.output
        assert (said(state)[2], state["log"], questions(thread)) == ("instead", [], ["send"])
        await thread.run.respond("yes")
        assert await tokens(thread.messages) == [words("sent")]


async def test_input_after_a_cancelled_answer_is_not_taken_as_an_answer(stream):
    async with stream("approve_then_talk") as thread:
        await thread.run.start(input=hi(tokens=1000, delay=0.05))
        await thread.output
        await thread.run.respond_all({interrupt["interrupt_id"]: "yes" for interrupt in thread.interrupts})
        await first(thread.messages)
        await thread.run.cancel()
        await thread.run.start(input=hi("instead"))
        assert (said(await thread.output)[-1], questions(thread)) == ("instead", ["a", "b"])


@pytest.mark.parametrize("reopened", [False, True])
@pytest.mark.everywhere
async def test_an_answer_keeps_the_paused_runs_settings(stream, reopened):
    config = {"configurable": {"model": "big"}, "recursion_limit": 40}
    async with stream("settings") as thread:
        await pause(thread, config=config, context={"user": "ada"}, metadata={"ticket": "t1"})
        async with stream("settings", thread.thread_id) as other:
            answerer = other if reopened else thread
            await answerer.run.respond("yes")
            before, _, after = (await answerer.output)["log"]
    assert (
        json.loads(before)
        == json.loads(after)
        == {"user": "ada", "model": "big", "ticket": "t1", "recursion_limit": 40}
    )


async def test_an_answer_can_override_them(stream):
    async with stream("settings") as thread:
        await pause(thread, config={"configurable": {"model": "big"}}, context={"user": "ada"})
        await thread.run.respond("yes", context={"user": "bob"}, metadata={"ticket": "t2"})
        after = json.loads((await thread.output)["log"][-1])
    assert (after["user"], after["model"], after["ticket"]) == ("bob", "big", "t2")


async def test_a_static_breakpoint_is_a_pause_with_no_interrupts(stream):
    async with stream("breakpoint") as thread:
        await pause(thread)
        assert (thread.status, thread.interrupts, thread.next) == ("interrupted", [], ["finish"])
        await thread.run.resume()
        assert (await tokens(thread.messages), thread.status, thread.next) == ([words("sent")], "completed", [])


async def test_resume_retries_a_failed_step(stream, rest):
    async with stream("tool_error") as thread:
        with pytest.raises(RunFailedError):
            await pause(thread)
        await thread.run.resume()
        assert (await first(thread.tool_calls)).name == "explode"
        with pytest.raises(RunFailedError):
            await thread.output


async def test_an_interrupt_that_someone_else_answers_leaves_the_list(stream, rest):
    async with stream("approve") as thread:
        await pause(thread)
        async with stream("approve", thread.thread_id) as other:
            await other.run.respond("theirs")
        await until(lambda: not thread.interrupts)
        assert (await tokens(thread.messages), (await thread.output)["log"]) == ([words("sent")], ["send=theirs"])


async def test_a_stale_answer_starts_no_second_run(stream, rest):
    async with stream("approve") as thread:
        await pause(thread)
        async with stream("approve", thread.thread_id) as other:
            await other.run.respond("theirs")
            with pytest.raises(InterruptError):
                await thread.run.respond("ours")
        assert len(await runs_of(rest, thread)) == 2


async def test_a_user_id_in_the_context_is_kept_by_an_answer_after_reopening(stream, rest):
    async with stream("approve") as thread:
        await pause(thread, context={"user_id": "u1"})
    async with stream("approve", thread.thread_id) as reopened:
        await (await reopened.run.respond("yes")).output
    record = (await runs_of(rest, thread))[-1]
    assert record.get("kwargs", record)["context"]["user_id"] == "u1"


async def test_reopening_while_one_answer_runs_lists_the_other_interrupt(stream):
    async with stream("approve_then_talk") as thread:
        await thread.run.start(input=hi(delay=0.2))
        await thread.output
        await thread.run.respond("yes", interrupt_id=id_of(thread, "a"))
        async with stream("approve_then_talk", thread.thread_id) as reopened:
            assert questions(reopened) == ["b"]
            await reopened.run.respond("yes")
            assert sorted((await reopened.output)["log"]) == ["a=yes", "b=yes"]


async def test_there_is_nothing_to_resume_before_a_run_or_after_a_completed_one(stream, rest):
    async with stream("chat") as thread:
        with pytest.raises(InterruptError, match="no run"):
            await thread.run.resume()
        await pause(thread)
        with pytest.raises(InterruptError, match="completed"):
            await thread.run.resume()
        assert len(await runs_of(rest, thread)) == 1


@pytest.mark.parametrize("reads_first", [False, True])
async def test_what_a_run_contains_does_not_depend_on_whether_an_earlier_one_was_read(stream, reads_first):
    async with stream("approve_then_talk") as thread:
        await pause(thread)
        one = await thread.run.respond("yes", interrupt_id=id_of(thread, "a"))
        await (collect(one.messages) if reads_first else until(lambda: one.interrupted))
        other = await thread.run.respond("yes")
        assert [await tokens(run.messages) for run in (other, one)] == [[words("b")], [words("a")]]
