"""Other clients, delayed runs and edits of the state."""

import asyncio
import uuid

import pytest

from langgraph_client.errors import InterruptError, InvalidInputError, NotFoundError, RunFailedError
from tests.faults.conftest import side_by_side
from tests.field.test_stopping import HELLO, outbox, stored
from tests.support.reading import hi, runs_of, said

APPROVE = {"decisions": [{"type": "approve"}]}


async def turn(thread, text, **options):
    return await (await thread.run.start(input=hi(text), **options)).output


async def delayed_run(rest, thread, *, cancelled):
    body = {"assistant_id": thread.assistant_id, "input": hi("later"), "after_seconds": 600}
    path = f"/threads/{thread.thread_id}/runs"
    run_id = (await rest.post(path, json=body)).json()["run_id"]
    if cancelled:
        (await rest.post(f"{path}/{run_id}/cancel")).raise_for_status()
    return f"{path}/{run_id}"


async def test_of_two_clients_that_approve_at_once_one_is_refused(stream, rest):
    async def scenario(_):
        async with stream("assistant") as one:
            await turn(one, "email")
            async with stream("assistant", one.thread_id) as other:
                answers = (thread.run.respond(APPROVE) for thread in (one, other))
                outcomes = await asyncio.gather(*answers, return_exceptions=True)
                (won,) = [outcome for outcome in outcomes if not isinstance(outcome, InterruptError)]
                assert await won.text == "Result: sent to a@example.com"
        assert await outbox(rest, one) == ["a@example.com"]
        async with stream("assistant", one.thread_id) as reopened:
            assert (reopened.run.id, reopened.status) == (won.id, "completed")

    await side_by_side(scenario, range(3))


async def test_a_failure_names_its_cause_and_not_the_branches_that_it_cancelled(stream):
    async with stream("branches") as thread:
        with pytest.raises(RunFailedError, match="no such city"):
            await turn(thread, "hi")
    async with stream("branches", thread.thread_id) as reopened:
        with pytest.raises(RunFailedError, match="no such city"):
            await reopened.output


async def test_an_unknown_checkpoint_is_refused_and_changes_nothing(stream, rest):
    async with stream("assistant") as thread:
        await turn(thread, "hi")
        for unknown in (str(uuid.uuid4()), "nonsense"):
            with pytest.raises(InvalidInputError, match="no checkpoint"):
                await thread.run.start(input=hi(), checkpoint_id=unknown)
    assert (len(await stored(rest, thread)), len(await runs_of(rest, thread))) == (2, 1)


async def test_an_interrupt_from_a_subgraph_is_the_same_after_reopening(stream):
    async def scenario(graph):
        async with stream(graph) as thread:
            await turn(thread, "pay")
        async with stream(graph, thread.thread_id) as reopened:
            assert reopened.interrupts == thread.interrupts
            assert len(thread.interrupts[0]["namespace"]) == 1

    await side_by_side(scenario, ["payment_delegated", "payment_remembered"])


async def test_a_run_that_never_began_hides_no_pause(stream, rest):
    async def scenario(how):
        async with stream("payment") as thread:
            await turn(thread, "pay")
        if how == "cancelled while pending":
            path = await delayed_run(rest, thread, cancelled=False)
            body = {"assistant_id": "payment", "input": hi(), "after_seconds": 1}
            run_id = (await rest.post(path.rpartition("/")[0], json=body)).json()["run_id"]
            await rest.post(f"{path.rpartition('/')[0]}/{run_id}/cancel")
        else:
            await delayed_run(rest, thread, cancelled=how == "cancelled")
        async with stream("payment", thread.thread_id) as reopened:
            assert reopened.interrupts == thread.interrupts != []
            with pytest.raises(InterruptError):
                await reopened.run.start(input=hi("yes"))
            assert await (await reopened.run.respond("no")).text == "Not paid."

    await side_by_side(scenario, ["pending", "cancelled", "cancelled while pending"])


async def test_a_cancelled_delayed_run_does_not_let_a_message_approve_someone_elses_pause(stream, rest):
    async with stream("payment") as thread:
        await turn(thread, "pay")
        await delayed_run(rest, thread, cancelled=True)
        await (await thread.run.respond("no")).output
        async with stream("payment", thread.thread_id) as other:
            await turn(other, "pay")
        with pytest.raises(InterruptError):
            await thread.run.start(input=hi("yes"))
    assert await outbox(rest, thread) == []


async def test_a_delayed_run_holds_up_no_start_and_stays_pending(stream, rest):
    async def scenario(strategy):
        async with stream("assistant") as thread:
            await turn(thread, "hi")
        delayed = await delayed_run(rest, thread, cancelled=False)
        async with stream("assistant", thread.thread_id) as reopened:
            assert said(await turn(reopened, "hi", multitask_strategy=strategy)) == ["hi", HELLO] * 2
        assert (await rest.get(delayed)).json()["status"] == "pending"

    await side_by_side(scenario, ["enqueue", "reject", "interrupt"])


async def test_an_answer_after_an_edit_of_the_state_points_to_resume(stream, client):
    async with stream("payment") as thread:
        await turn(thread, "pay")
        await client.threads.update_state(thread.thread_id, {"note": "Thanks."})
        async with stream("payment", thread.thread_id) as reopened:
            for each in (reopened, thread):
                with pytest.raises(InterruptError, match="resume"):
                    await each.run.respond("yes")
        await (await thread.run.resume()).output
        assert await (await thread.run.respond("yes")).text == "Paid. Thanks."


async def test_a_deleted_thread_takes_no_answer_and_begins_anew(stream, client, rest):
    async with stream("payment") as thread:
        await turn(thread, "pay")
        await client.threads.delete(thread.thread_id)
        with pytest.raises(InterruptError):
            await thread.run.respond("yes")
        with pytest.raises(NotFoundError):
            async with stream("payment", thread.thread_id, must_exist=True):
                pass
        assert said(await turn(thread, "again")) == ["again"]
        async with stream("payment", thread.thread_id, must_exist=True) as reopened:
            assert reopened.interrupted
    assert await outbox(rest, thread) == []


async def test_answers_keep_the_options_of_their_run(stream, rest):
    async with stream("assistant") as thread:
        await turn(thread, "email", durability="sync", interrupt_after=["tools"])
    async with stream("assistant", thread.thread_id) as reopened:
        await (await reopened.run.respond(APPROVE)).output
        assert (reopened.status, reopened.interrupts, reopened.next) == ("interrupted", [], ["model"])
        assert await (await reopened.run.resume()).text == "Result: sent to a@example.com"
    assert [record["kwargs"]["durability"] for record in await runs_of(rest, thread)] == ["sync"] * 3
