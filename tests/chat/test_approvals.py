import json

import pytest

from langgraph_client.errors import InterruptError
from tests.chat.conftest import PROVIDERS, both_wires, lines, only, say, together
from tests.faults.conftest import side_by_side
from tests.support.programs import python
from tests.support.reading import collect

TO_A, TO_Z = ({"to": f"{name}@example.com", "body": "hi"} for name in "az")


async def asked_calls(run):
    return [call["id"] async for message in run.all_messages for call in await message.tool_calls]


async def test_one_action_is_approved(stream, outbox):
    async def play(graph):
        async with stream(graph) as thread:
            assert thread.approvals == []
            run = await thread.run.send("email")
            calls = await asked_calls(run)
            [approval] = thread.approvals
            assert run.approvals == [approval]
            assert (approval.name, approval.args, [approval.tool_call_id]) == ("send_email", TO_A, calls)
            assert approval.interrupt_id == thread.interrupts[0]["interrupt_id"]
            assert approval.allowed == ["approve", "edit", "reject"]
            assert "requires approval" in approval.description

            assert await (await thread.run.decide([approval.approve()])).text == "Result: sent to a@example.com"
            assert (thread.approvals, await outbox(thread)) == ([], ["a@example.com"])
            with pytest.raises(InterruptError, match="already decided"):
                await thread.run.decide([approval.approve()])

    await side_by_side(play, PROVIDERS)


@only("websocket", "sync")
async def test_decisions_on_one_message_may_come_in_any_order_but_must_fit(stream, client, outbox):
    async def play(graph):
        async with stream(graph) as thread:
            calls = await asked_calls(await thread.run.send("two emails"))
            a, b = thread.approvals
            assert [a.tool_call_id, b.tool_call_id] == calls
            for reason, decisions in {
                "no decision": [a.approve()],
                "two decisions": [a.approve(), b.approve(), a.reject()],
                "not allowed": [a.approve(), b.respond("by hand")],
                "at least one": [],
            }.items():
                with pytest.raises(InterruptError, match=reason):
                    await thread.run.decide(decisions)
            assert (len(await client.runs.list(thread.thread_id)), thread.approvals) == (1, [a, b])

            await (await thread.run.decide([b.reject("Not to B."), a.edit(TO_Z)])).output
            assert await outbox(thread) == ["z@example.com"]
            [refusal] = [message for message in await thread.transcript() if message.is_error]
            assert (refusal.tool_call_id, "Not to B." in refusal.text) == (b.tool_call_id, True)

    await side_by_side(play, PROVIDERS)


@both_wires
async def test_each_shape_gets_the_answer_that_it_expects(stream, outbox):
    async def older(decide, results, sent):
        async with stream("mailer_older") as thread:
            calls = await asked_calls(await thread.run.send("two emails"))
            a, b = thread.approvals
            assert ([a.tool_call_id, b.tool_call_id], a.allowed) == (calls, ["approve", "edit", "reject", "respond"])
            assert await (await thread.run.decide(decide(a, b))).text == f"Result: {results}"
            assert await outbox(thread) == sent

    async def per_call():
        async with stream("mailer_per_call") as thread:
            calls = await asked_calls(await thread.run.send("two emails"))
            a, b = sorted(thread.approvals, key=lambda approval: approval.args["to"])
            assert ([a.tool_call_id, b.tool_call_id], a.allowed) == (calls, ["approve", "edit"])
            await (await thread.run.decide([a.edit(TO_Z), b.approve()])).output
            assert await outbox(thread) == ["b@example.com", "z@example.com"]

    async def responded():
        async with stream("mailer") as thread:
            await say(thread, "email")
            assert await (await thread.run.decide([thread.approvals[0].respond("by hand")])).text == "Result: by hand"
            assert await outbox(thread) == []

    async def another_kind():
        async with stream("payment") as thread:
            await say(thread, "pay")
            assert (thread.approvals, len(thread.interrupts)) == ([], 1)
            await (await thread.run.decide([], responses={thread.interrupts[0]["interrupt_id"]: "no"})).output
            assert await lines(thread) == ["pay", "Not paid."]

    await together(
        lambda: older(lambda a, b: [b.edit(TO_Z), a.approve()], "accept; edit", ["a@example.com", "z@example.com"]),
        lambda: older(lambda a, b: [a.reject(), b.respond("by hand")], "ignore; by hand", []),
        per_call,
        responded,
        another_kind,
    )


@both_wires
async def test_subagents_that_ask_at_once_are_told_apart(stream, outbox):
    async with stream("team") as thread:
        run = await thread.run.send("go")
        calls = {tuple(child.namespace): await asked_calls(child) for child in await collect(run.subgraphs)}
        approvals = thread.approvals
        assert len({approval.id for approval in approvals}) == 4
        for interrupt in thread.interrupts:
            own = [
                approval.tool_call_id for approval in approvals if approval.interrupt_id == interrupt["interrupt_id"]
            ]
            assert own == calls[tuple(interrupt["namespace"])]

        # One subagent is answered first, and the others then together.
        [to_b] = [approval for approval in approvals if approval.args != TO_A]
        pair = [approval for approval in approvals if approval.interrupt_id == to_b.interrupt_id]
        others = [approval for approval in approvals if approval not in pair]
        await (await thread.run.decide(approval.approve() for approval in pair)).output
        assert sorted(thread.approvals, key=repr) == sorted(others, key=repr)
        await (await thread.run.decide([others[0].reject(), others[1].edit(TO_Z)])).output
        assert (thread.status, await outbox(thread)) == ("completed", [f"{name}@example.com" for name in "abz"])


@only("runs", "sync")
async def test_subagents_that_share_a_task_ask_in_turn_and_never_name_anothers_call(stream, outbox):
    async with stream("team_in_one_task") as thread:
        run = await thread.run.send("go")
        asked = {call["id"]: call["args"] async for message in run.all_messages for call in await message.tool_calls}
        decided = []
        while approvals := thread.approvals:
            decided += approvals
            await (await thread.run.decide([approval.approve() for approval in approvals])).output
        named = [approval for approval in decided if approval.tool_call_id in asked]
        assert [approval.args for approval in named] == [asked[approval.tool_call_id] for approval in named] != []
        assert len({approval.tool_call_id for approval in named}) == len(named)
        assert set(await outbox(thread)) == {"a@example.com", "b@example.com"}


@both_wires
async def test_a_reopened_thread_has_the_same_approvals(stream, client, outbox):
    async def play(graph, is_copy):
        async with stream(graph) as thread:
            await say(thread, "two emails")
            before = sorted(thread.approvals, key=repr)
        # A copy has no events, like a thread whose events have expired.
        thread_id = (await client.threads.copy(thread.thread_id))["thread_id"] if is_copy else thread.thread_id
        async with stream(graph, thread_id) as thread:
            assert sorted(thread.approvals, key=repr) == before
            assert all(approval.tool_call_id for approval in before)
            await (await thread.run.decide([approval.approve() for approval in before])).output
            assert (thread.status, len(await outbox(thread))) == ("completed", len(before))

    await together(
        lambda: play("mailer_nested", is_copy=False),
        lambda: play("mailer_per_call", is_copy=True),
        lambda: play("team", is_copy=True),
    )


ANOTHER_PROCESS = """
import json, sys
from langgraph_client import get_sync_client

with get_sync_client() as client, client.threads.stream(sys.argv[1], assistant_id="team") as thread:
    print(json.dumps({approval.id: approval.tool_call_id for approval in thread.approvals}))
    str(thread.run.decide([approval.approve() for approval in thread.approvals]).text)
"""


@only("auto", "async")
async def test_another_process_decides(stream, field_url, outbox):
    async with stream("team") as thread:
        await say(thread, "go")
        calls = {approval.id: approval.tool_call_id for approval in thread.approvals}
    assert json.loads(python("-c", ANOTHER_PROCESS, thread.thread_id, url=field_url)) == calls
    assert len(await outbox(thread)) == 4
