import pytest

from langgraph_client.errors import ConflictError, InvalidInputError, NotFoundError, RunFailedError
from tests.resources.conftest import HI, collect

REPLY = "w0 w1 w2 w3 w4 "
LATER = {"input": HI, "after_seconds": 600}


def reply(state):
    return state["messages"][-1]["content"]


async def test_a_background_run_is_joined_read_and_deleted(client, thread_id, tag):
    created = []
    run = await client.runs.create(thread_id, "chat", input=HI, metadata=tag, on_run_created=created.append)
    assert created == [{"run_id": run["run_id"], "thread_id": thread_id}]
    assert reply(await client.runs.join(thread_id, run["run_id"])) == REPLY
    record = await client.runs.get(thread_id, run["run_id"])
    assert (record["status"], record["metadata"]["test"]) == ("success", tag["test"])
    await client.runs.delete(thread_id, run["run_id"])
    assert await client.runs.list(thread_id) == []


async def test_wait_gives_a_pause_and_a_command_answers_it(client, thread_id):
    paused = await client.runs.wait(thread_id, "approve", input=HI)
    assert paused["__interrupt__"][0]["value"] == {"question": "send"}
    assert (await client.runs.wait(thread_id, "approve", command={"resume": "yes"}))["log"] == ["send=yes"]


async def test_wait_raises_for_a_failed_run_unless_told_not_to(client, thread_id):
    with pytest.raises(RunFailedError, match="ConnectionError") as raised:
        await client.runs.wait(thread_id, "fail", input=HI)
    assert (await client.runs.join(thread_id, raised.value.run_id))["__error__"]["error"] == "ConnectionError"
    assert "__error__" in await client.runs.wait(None, "fail", input=HI, raise_error=False)


async def test_runs_need_no_thread(client):
    batch = await client.runs.create_batch([{"assistant_id": "chat", "input": HI, "webhook": None}] * 2)
    single = await client.runs.create(None, "chat", input=HI)
    assert len({run["thread_id"] for run in [*batch, single]}) == 3
    assert reply(await client.runs.wait(None, "chat", input=HI)) == REPLY


async def test_runs_are_listed_and_cancelled(client, thread_id):
    ids = [(await client.runs.create(thread_id, "chat", **LATER))["run_id"] for _ in range(3)]
    with pytest.raises(ConflictError):
        await client.runs.create(thread_id, "chat", input=HI, multitask_strategy="reject")
    assert [run["run_id"] for run in await collect(client.runs.iter_list(thread_id, page_size=2))] == ids[::-1]
    await client.runs.cancel(thread_id, ids[0])
    await client.runs.cancel_many(thread_id=thread_id, run_ids=ids[1:2])
    assert await client.runs.list(thread_id, status="pending", select=["run_id"]) == [{"run_id": ids[2]}]
    await client.runs.cancel(thread_id, ids[2], action="rollback")
    with pytest.raises(NotFoundError):
        await client.runs.get(thread_id, ids[2])


async def test_cancel_can_wait_and_ends_the_runs_stream(client, thread_id):
    async for part in client.runs.stream(thread_id, "tool_stall", input=HI):
        if part.event == "metadata":
            assert await client.runs.cancel(thread_id, part.data["run_id"], wait=True) is None
    assert [run["status"] for run in await client.runs.list(thread_id)] == ["interrupted"]


async def test_a_command_must_be_a_mapping(mocked):
    with pytest.raises(InvalidInputError, match="command"):
        await mocked.runs.create("t", "chat", command="yes")


@pytest.mark.parametrize("cleanly", [False, True])
async def test_wait_joins_its_run_after_a_cut(relayed, relay, thread_id, cleanly):
    relay.breaks("/wait", at=b"w2", cleanly=cleanly)
    relay.breaks("/join", at=b"{", cleanly=cleanly)
    created = []
    assert reply(await relayed.runs.wait(thread_id, "chat", input=HI, on_run_created=created.append)) == REPLY
    assert [method for method, _ in relay.requests] == ["POST", "GET", "GET"]
    assert len(created) == 1


async def test_wait_finds_the_failure_that_a_cut_hid(relayed, relay, thread_id):
    relay.breaks("/wait", at=b"__error__")
    with pytest.raises(RunFailedError, match="ConnectionError"):
        await relayed.runs.wait(thread_id, "fail", input=HI)


async def test_wait_raises_if_a_cut_outlasts_a_run_without_a_thread(relayed, relay):
    relay.breaks("/wait", at=b"w2")
    with pytest.raises(NotFoundError):
        await relayed.runs.wait(None, "chat", input=HI)
