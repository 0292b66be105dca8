"""Starting and stopping runs."""

import asyncio
import dataclasses
import datetime
import uuid

import pytest
from langchain_core.messages import HumanMessage

from langgraph_client.errors import ConflictError, InvalidInputError, RunCancelledError
from tests.support.reading import collect, first, hi, questions, runs_of, said, tokens, until, words

SLOW = hi("slow", tokens=1000, delay=0.05)


async def test_input_may_hold_messages_dataclasses_uuids_and_dates(stream):
    @dataclasses.dataclass
    class Input:
        messages: list
        log: list

    async with stream("chat") as thread:
        await thread.run.start(input=Input([HumanMessage("hello")], [uuid.UUID(int=1), datetime.date(2030, 1, 2)]))
        state = await thread.output
    assert (said(state)[0], state["log"]) == ("hello", [str(uuid.UUID(int=1)), "2030-01-02"])


async def test_input_that_cannot_be_serialised_is_refused_and_the_stream_goes_on(stream, rest):
    async with stream("chat") as thread:
        with pytest.raises(InvalidInputError, match=r"input cannot be serialised.*object"):
            await thread.run.start(input={"messages": object()})
        assert await runs_of(rest, thread) == []
        await thread.run.start(input=hi())
        assert await tokens(thread.messages) == [words("w")]


@pytest.mark.everywhere
async def test_a_busy_thread_rejects_on_request(stream, rest):
    async with stream("chat") as thread:
        run = await thread.run.start(input=SLOW)
        with pytest.raises(ConflictError):
            await thread.run.start(input=hi(), multitask_strategy="reject")
        assert (run.status, thread.run.id, len(await runs_of(rest, thread))) == ("running", run.id, 1)
        await run.cancel()


@pytest.mark.parametrize("strategy", ["interrupt", "rollback"])
@pytest.mark.parametrize("by", ["us", "someone else"])
async def test_a_new_run_can_end_the_running_one(stream, strategy, by):
    async with stream("chat") as thread, stream("chat", thread.thread_id) as other:
        old = await thread.run.start(input=SLOW)
        message = await first(old.messages)
        new = await (thread if by == "us" else other).run.start(
            input=hi("new", tokens=5, delay=0), multitask_strategy=strategy
        )
        assert await tokens(new.messages) == [words("w")]
        with pytest.raises(RunCancelledError):
            await old.output
        assert (old.status, message.status) == ("cancelled", "abandoned")
        assert ("slow" in said(await new.output)) == (strategy == "interrupt")


async def test_cancel_reaches_a_run_whose_start_has_not_returned(stream, rest):
    async with stream("chat") as thread:
        starts = [asyncio.ensure_future(thread.run.start(input=SLOW)) for _ in range(2)]
        # Nothing public shows the queue, and a sync `start` whose thread is late would come after the cancel.
        await until(lambda: thread.stats.command_attempts and thread._session.thread.command_count == 2)
        await thread.run.cancel()
        results = await asyncio.gather(*starts, return_exceptions=True)
        (run,) = [result for result in results if not isinstance(result, RunCancelledError)]
        assert run.status == "cancelled"
        assert [record["status"] for record in await runs_of(rest, thread)] == ["interrupted"]
        await thread.run.start(input=hi(tokens=2, delay=0))
        assert await tokens(thread.messages) == [words("w", 2)]


async def test_cancel_leaves_a_finished_run_and_a_humans_pause_alone(stream):
    async with stream("approve") as thread:
        await thread.run.cancel()
        await thread.run.start(input=hi())
        await thread.output
        await thread.run.cancel()
        assert (thread.status, questions(thread)) == ("interrupted", ["send"])
        await thread.run.respond("yes")
        await thread.output
        await thread.run.cancel()
        assert thread.status == "completed"


@pytest.mark.parametrize("action", ["interrupt", "rollback"])
@pytest.mark.everywhere
async def test_a_cancel_by_someone_else_ends_the_readers(stream, rest, action):
    async with stream("chat") as thread:
        run = await thread.run.start(input=SLOW)
        await rest.post(f"/threads/{thread.thread_id}/runs/{run.id}/cancel", params={"action": action})
        await collect(thread.messages)
        assert thread.status == "cancelled"


@pytest.mark.parametrize("graph", ["chat", "approve"])
@pytest.mark.everywhere
async def test_a_checkpoint_forks_the_thread(stream, rest, graph):
    async with stream(graph) as thread:
        await thread.run.start(input=hi("one"))
        await thread.output
        history = (await rest.post(f"/threads/{thread.thread_id}/history", json={"limit": 10})).json()
        checkpoint = next(state for state in history if len(state["values"]["messages"]) == 1)["checkpoint"]
        await thread.run.start(input=hi("two"), checkpoint_id=checkpoint["checkpoint_id"])
        state = await thread.output
        assert (said(state)[:2], len(said(state)), state["log"]) == (["one", "two"], 3, [])
        if graph == "approve":
            await thread.run.respond("yes")
            assert said(await thread.output)[:3] == said(state)


@pytest.mark.everywhere
async def test_an_idempotency_key_gives_its_first_run_on_any_stream(stream, rest):
    async with stream("chat") as thread:
        run = await thread.run.start(input=hi(tokens=2), idempotency_key="order 1")
        assert (await thread.run.start(input=hi(), idempotency_key="order 1")).id == run.id
        latest = await thread.run.start(input=hi(tokens=3))
        await latest.output
    async with stream("chat", thread.thread_id) as restarted:
        again = await restarted.run.start(input=hi(), idempotency_key="order 1")
        assert (again.id, restarted.run.id, await tokens(again.messages)) == (run.id, latest.id, [words("w", 2)])
        assert len((await again.output)["messages"]) == 2
    assert len(await runs_of(rest, thread)) == 2


async def test_cancelling_a_finished_run_leaves_the_next_alone(stream):
    async with stream("chat") as thread:
        old = await thread.run.start(input=hi())
        await old.output
        new, _ = await asyncio.gather(thread.run.start(input=hi()), old.cancel())
        assert (await tokens(new.messages), new.status) == ([words("w")], "completed")


async def test_the_run_of_an_old_key_is_as_it_was_when_it_paused(stream):
    async with stream("approve") as thread:
        await thread.run.start(input=hi(), idempotency_key="k")
        await thread.output
        await (await thread.run.respond("yes")).output
    async with stream("approve", thread.thread_id) as restarted:
        run = await restarted.run.start(input=hi(), idempotency_key="k")
        assert (run.status, questions(run), restarted.status) == ("interrupted", ["send"], "completed")


async def test_a_run_reads_as_the_dict_that_the_peer_returns(stream, flavour):
    async with stream("chat") as thread:
        run = await thread.run.start(input=hi())
    run = run.target if flavour == "sync" else run
    assert (dict(run), run.get("run_id"), run.get("other", 1)) == ({"run_id": run.id}, run.id, 1)
    assert ("run_id" in run, "other" in run) == (True, False)
