"""Whatever the timing, new input is never an answer, and an answer, a key and a client-side call each act once."""

import asyncio
import sys
import uuid
from contextlib import AsyncExitStack

import pytest

from langgraph_client import ClientTool
from langgraph_client.errors import InterruptError, RunFailedError
from tests.agents.conftest import outbox
from tests.deployed.conftest import bearer
from tests.faults.conftest import side_by_side
from tests.support.reading import first, hi, runs_of, until


def asked(thread):
    return [interrupt["value"] for interrupt in thread.interrupts]


async def pause(thread, text="hi"):
    await (await thread.run.send(text)).output
    assert thread.interrupted


async def outcomes(*commands):
    """The runs that the commands started, once those have ended, and the errors of the others."""
    results = await asyncio.gather(*commands, return_exceptions=True)
    runs = [result for result in results if not isinstance(result, Exception)]
    for run in runs:
        await run.output
    return runs, [type(result) for result in results if isinstance(result, Exception)]


async def threads_of(client):
    return [thread["thread_id"] for thread in await client.threads.search(limit=1000)]


async def test_a_message_that_arrives_after_someone_elses_pause_pays_nothing(user, rest):
    ana, ben, thread_id = user(), user(), str(uuid.uuid4())
    async with ana.stream("payment", thread_id) as hers, ben.stream("payment", thread_id) as his:
        held = ben.hold("command")
        sending = asyncio.ensure_future(his.run.send("what does it cost?"))
        await until(lambda: held.hits)
        await pause(hers)
        held.release.set()
        await (await sending).output
        assert (await outbox(rest, his), asked(his)) == ([], ["Pay?"])


async def test_a_request_that_arrives_after_its_own_retry_has_paused_pays_nothing(user, rest):
    ana = user()
    async with ana.stream("payment") as thread:
        late = ana.hold("command", how="deliver_late")
        await pause(thread)
        late.release.set()
        await until(lambda: late.is_delivered)

        async def is_idle():
            return (await rest.get(f"/threads/{thread.thread_id}")).json()["status"] != "busy"

        await until(is_idle)
        assert (await outbox(rest, thread), len(await runs_of(rest, thread))) == ([], 1)  # the copy was taken back
        await until(lambda: asked(thread) == ["Pay?"])


async def test_messages_that_are_sent_together_pay_nothing(user, rest):
    async def scenario(_):
        thread_id = str(uuid.uuid4())
        async with user().stream("payment", thread_id) as hers, user().stream("payment", thread_id) as his:
            _, errors = await outcomes(hers.run.send("buy it"), his.run.send("what does it cost?"))
            assert (await outbox(rest, hers), set(errors) - {InterruptError}) == ([], set())

    await side_by_side(scenario, range(4))


async def test_a_message_that_drops_an_unseen_approval_leaves_a_thread_that_works(user, rest):
    ana, ben, thread_id = user(), user(), str(uuid.uuid4())
    async with ana.stream("mailer", thread_id) as hers, ben.stream("mailer", thread_id) as his:
        held = ben.hold("command")
        sending = asyncio.ensure_future(his.run.send("hi"))
        await until(lambda: held.hits)
        await pause(hers, "email ana")
        held.release.set()
        with pytest.raises(RunFailedError, match="no result"):
            await (await sending).output
        assert await (await his.run.send("again")).text == "Heard ['email ana', 'hi', 'again']"
        assert (await (await hers.run.send("more")).text).endswith("'more']")
        assert await outbox(rest, his) == []


@pytest.mark.parametrize("seconds", [0.5, 4])
async def test_an_answer_that_is_held_up_never_reaches_the_next_question(user, rest, seconds):
    ana, ben = user(), user()
    async with ana.stream("two_questions") as hers:
        await pause(hers)
        async with ben.stream("two_questions", hers.thread_id) as his:
            held = ben.plan("delay", "command", seconds=seconds)
            answering = asyncio.ensure_future(his.run.respond("his"))
            await until(lambda: held.hits)
            runs, errors = await outcomes(answering, hers.run.respond("hers"))
            assert (len(runs), errors, asked(his)) == (1, [InterruptError], ["Delete the account?"])
            await (await his.run.respond("no")).output
    assert await outbox(rest, hers) == ["first=his second=no"]


async def test_of_many_decisions_at_once_one_counts(user, rest):
    async with AsyncExitStack() as stack:
        opener = await stack.enter_async_context(user().stream("mailer"))
        await pause(opener, "email ana")
        tabs = [await stack.enter_async_context(user().stream("mailer", opener.thread_id)) for _ in range(4)]
        choices = [tab.approvals[0].approve() if i % 2 else tab.approvals[0].reject() for i, tab in enumerate(tabs)]
        [run], errors = await outcomes(*(tab.run.decide([one]) for tab, one in zip(tabs, choices, strict=True)))
        assert errors == [InterruptError] * 3
        assert await outbox(rest, opener) == (["ana"] if await run.text == "sent to ana" else [])
        assert len(await runs_of(rest, opener)) == 2


async def test_one_key_from_two_clients_starts_one_run(user, rest):
    async def scenario(obstacle):
        ana, ben, thread_id = user(), user(), str(uuid.uuid4())
        async with ana.stream("mailer_unasked", thread_id) as hers, ben.stream("mailer_unasked", thread_id) as his:
            if obstacle == "held":
                ben.plan("delay", "command", seconds=2)
            elif obstacle == "busy":
                await hers.run.send("later x")
            sending = asyncio.ensure_future(his.run.send("email ana", idempotency_key="k"))
            if obstacle == "held":
                await until(lambda: ben.seen("command"))
            runs, errors = await outcomes(sending, hers.run.send("email ana", idempotency_key="k"))
            assert (errors, sorted(run.is_duplicate for run in runs), runs[0].id) == ([], [False, True], runs[1].id)
            assert [await run.text for run in runs] == ["sent to ana"] * 2
        assert (await outbox(rest, hers)).count("ana") == 1

    await side_by_side(scenario, ["none", "held", "busy"])


async def test_a_plain_message_takes_no_claim(user):
    ana = user()
    async with ana.stream("mailer", uuid.uuid4()) as thread:
        await (await thread.run.send("hi")).output
        ana.requests.clear()
        await thread.run.send("again")
        before = ana.requests[: ana.requests.index(ana.seen("command")[0])]
        assert {(request.method, request.path.rpartition("/")[2]) for request in before} == {("GET", "runs")}


@pytest.mark.parametrize("eager", [False, True])
async def test_a_call_runs_once_though_two_streams_have_its_tool(user, eager):
    calls, thread_id = [], str(uuid.uuid4())

    async def read_local(path):
        calls.append(path)
        await until(lambda: len(other.seen("stream")) and theirs.status == "running")
        return "apples"

    tools, other = [ClientTool(read_local, eager=eager)], user()
    async with (
        user().stream("client_tool", thread_id, tools=tools) as ours,
        other.stream("client_tool", thread_id, tools=tools) as theirs,
    ):
        run = await ours.run.send("read")
        assert [await run.text, await (await first(theirs.runs)).text, calls] == ["apples", "apples", ["a"]]


DIES_IN_A_TOOL = """
import os, sys
from langgraph_client import get_sync_client

def read_local(path):
    os._exit(7)

url, thread_id = sys.argv[1:]
with get_sync_client(url=url).threads.stream(thread_id, assistant_id="client_tool", tools=[read_local]) as thread:
    thread.run.send("read").output
"""


@pytest.mark.parametrize("transport", ["auto"])
@pytest.mark.parametrize("install", ["async"])
async def test_a_call_whose_process_dies_is_not_run_again(stream, url):
    thread_id = str(uuid.uuid4())
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", DIES_IN_A_TOOL, url, thread_id)
    assert await process.wait() == 7
    async with stream("client_tool", thread_id, tools=[ClientTool(pytest.fail, name="read_local")]) as thread:
        assert "The result of this call is unknown" in await thread.text


class TestWithAuth:
    @pytest.fixture
    def url(self, deployed_url):
        return deployed_url

    @pytest.fixture
    def transport(self):
        return "auto"

    async def test_a_holder_that_dies_blocks_nobody_for_long_and_leaves_nothing_behind(self, user):
        name = bearer(uuid.uuid4())
        ana, ben = user(headers=name), user(headers=name)
        async with ana.stream("approve") as hers:
            await pause(hers)
            ana.plan("stall_request", "command")
            answering = asyncio.ensure_future(hers.run.respond("hers"))
            await until(lambda: len(ana.seen("command")) == 2)
            ana.go_down()
            assert len(await threads_of(ben.client)) == 2
            async with ben.stream("approve", hers.thread_id) as his:
                assert (await (await his.run.respond("his")).output)["log"] == ["send=his"]
            await asyncio.gather(answering, return_exceptions=True)
        assert await threads_of(ben.client) == [hers.thread_id]

    @pytest.mark.parametrize("name", ["no-delete", "blind-delete", "no-cancel"])
    async def test_a_user_who_lacks_a_right_still_has_one_answer_used(self, user, name):
        ana, ben = user(headers=bearer(name)), user(headers=bearer(name))
        async with ana.stream("approve_twice") as hers:
            await pause(hers)
            async with ben.stream("approve_twice", hers.thread_id) as his:
                held = ben.plan("delay", "command", seconds=2.5)
                answering = asyncio.ensure_future(his.run.respond("his"))
                await until(lambda: held.hits)
                runs, errors = await outcomes(answering, hers.run.respond("hers"))
                assert (len(runs), errors) == (1, [InterruptError])
        async with ana.stream("approve_twice", hers.thread_id) as thread:
            assert asked(thread) == [{"question": "second"}]
            await (await thread.run.respond("last")).output
            run = await thread.run.start(input=hi(), idempotency_key="k")
            assert (await thread.run.start(input=hi(), idempotency_key="k")).id == run.id
        if name != "blind-delete":  # only a delete that fails shows such a filter
            metadata = [thread["metadata"] for thread in await ana.client.threads.search(limit=1000)]
            assert name == "no-cancel" or not [each for each in metadata if "langgraph_client_claim" in each]
