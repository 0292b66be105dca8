"""A thread always takes another turn. The mock provider refuses a history that a real one would."""

import asyncio

import pytest

from langgraph_client.errors import RunFailedError
from tests.faults.conftest import side_by_side
from tests.support.reading import collect, first, hi, said, text_of

HELLO = "Hello there, friend."
AGENTS = ["assistant", "assistant_openai"]


async def outbox(rest, thread):
    found = await rest.post("/store/items/search", json={"namespace_prefix": ["outbox", thread.thread_id]})
    return [item["value"]["action"] for item in found.json()["items"]]


async def stored(rest, thread):
    return (await rest.get(f"/threads/{thread.thread_id}/state")).json()["values"]["messages"]


def results(messages):
    return [(message["status"], text_of(message)) for message in messages if message["type"] == "tool"]


async def stop_in_tool(thread):
    run = await thread.run.start(input=hi("slow"))
    call = await first(run.tool_calls)
    await run.cancel()
    return call


async def test_a_call_that_a_cancel_cut_short_gets_one_result_from_any_process(stream, rest):
    async def scenario(agent, where):
        async with stream(agent) as thread:
            await stop_in_tool(thread)
            async with stream(agent, thread.thread_id) as reopened:
                sender = thread if where == "here" else reopened
                for _ in range(2):
                    run = await sender.run.start(input=hi())
                    assert (await run.text, await collect(run.tool_calls)) == (HELLO, [])
        assert results(await stored(rest, thread)) == [("error", "The call was stopped, and its result is unknown.")]

    await side_by_side(scenario, AGENTS, ["here", "elsewhere"])


async def test_discarded_approvals_are_closed_as_not_run(stream, rest):
    async def scenario(agent):
        async with stream(agent) as thread:
            await (await thread.run.start(input=hi("two emails"))).output
            assert await (await thread.run.start(input=hi(), discard_interrupts=True)).text == HELLO
        assert results(await stored(rest, thread)) == [("error", "The call was not run.")] * 2
        assert await outbox(rest, thread) == []

    await side_by_side(scenario, AGENTS)


async def test_a_result_that_the_input_brings_is_not_doubled_and_closing_can_be_left_out(stream, rest):
    async def scenario(how):
        async with stream("assistant") as thread:
            call = await stop_in_tool(thread)
            if how == "left out":
                with pytest.raises(RunFailedError):
                    await (await thread.run.start(input=hi(), close_tool_calls=False)).output
            else:
                result = {"role": "tool", "tool_call_id": call.tool_call_id, "content": "by hand"}
                assert await (await thread.run.start(input={"messages": [result, "hi"]})).text == HELLO
        assert results(await stored(rest, thread)) == ([] if how == "left out" else [("success", "by hand")])

    await side_by_side(scenario, ["brought", "left out"])


async def test_a_call_that_finished_beside_the_stopped_one_keeps_its_result(stream, rest):
    async with stream("assistant") as thread:
        run = await thread.run.start(input=hi("weather and slow"))
        async for call in run.tool_calls:
            if call.name == "get_weather":
                await call.output
                break
        while not results(await stored(rest, thread)):
            await asyncio.sleep(0.05)  # the server stores a task's result a moment after it streams it
        await run.cancel()
        assert await (await thread.run.start(input=hi())).text == HELLO
    assert [status for status, _ in results(await stored(rest, thread))] == ["success", "error"]


async def test_a_stopped_reply_can_be_kept_once_from_any_process(stream, rest):
    async def scenario(agent, where):
        async with stream(agent) as thread:
            message = await first((await thread.run.start(input=hi("until stopped"))).messages)
            await first(message.text)
            async with stream(agent, thread.thread_id) as other:
                stopper = thread if where == "here" else other
                for _ in range(2):
                    await stopper.run.cancel(keep_partial=True)
            _, kept = await stored(rest, thread)
            assert (kept["id"], kept["response_metadata"]) == (message.message_id, {"stopped": True})
            assert text_of(kept) == await message.text
            assert text_of(kept).startswith("w0 ")
            assert said(await (await thread.run.start(input=hi("count"))).output)[-1] == "3 messages"

    await side_by_side(scenario, AGENTS, ["here", "elsewhere"])


async def test_a_stop_with_no_text_stores_nothing(stream, rest):
    async with stream("assistant") as thread:
        run = await thread.run.start(input=hi("slow"))
        await first(run.tool_calls)
        await run.cancel(keep_partial=True)
        assert (run.status, [message["type"] for message in await stored(rest, thread)]) == (
            "cancelled",
            ["human", "ai"],
        )


async def test_the_stopped_reply_of_an_agent_that_is_a_node_is_kept(stream):
    async with stream("mailer_nested") as thread:
        run = await thread.run.send("until stopped")
        message = await first(run.all_messages)
        await first(message.text)
        await run.cancel(keep_partial=True)
        assert [kept.text for kept in await thread.transcript()] == ["until stopped", await message.text]
