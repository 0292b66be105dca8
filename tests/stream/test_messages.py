import json

import pytest

from langgraph_client.errors import RunFailedError
from tests.support.reading import collect, first, hi, overlapping, text_of, texts, words


@pytest.mark.everywhere
async def test_a_message_has_its_text_usage_and_raw_events(stream):
    async with stream("chat") as thread:
        await thread.run.start(input=hi(tokens=2))
        (handle,) = await collect(thread.messages)
        message = await handle.output
        assert message == await handle
        assert (message.id, message.text) == (handle.message_id, "w0 w1 ")
        assert message.id == (await thread.output)["messages"][-1]["id"]
        assert message.content == [{"type": "text", "text": "w0 w1 "}]
        assert message.usage_metadata == {"input_tokens": 13, "output_tokens": 2, "total_tokens": 15}
        assert (handle.status, handle.done, handle.namespace, handle.node) == ("completed", True, [], "answer")
        assert "completed" in repr(handle)
        assert [event["event"].removeprefix("content-block-") async for event in handle] == [
            *("message-start", "start", "delta", "delta", "finish", "message-finish")
        ]
        assert message.to_langchain().text == "w0 w1 "


@pytest.mark.everywhere
async def test_reasoning_and_text_are_kept_apart(stream):
    async with stream("reasoning") as thread:
        await thread.run.start(input=hi())
        message = await first(thread.messages)
        assert await collect(message.reasoning) == ["let me ", "think"]
        assert await collect(message.text) == ["héllo ", "世界\u2028🙂"]
        assert (await message.output).usage_metadata is None
        await thread.output
        assert thread.usage is None


@pytest.mark.everywhere
async def test_tool_calls_stream_as_chunks_and_end_parsed(stream):
    async with stream("tools") as thread:
        await thread.run.start(input=hi())
        message = await first(thread.messages)
        chunks, calls = await collect(message.tool_calls), await message.tool_calls
        assert [(call["name"], call["args"]) for call in calls] == [
            ("search", {"query": "otters"}),
            ("add", {"a": 2, "b": 3}),
        ]
        assert len(chunks) == 4
        for call in calls:
            assert json.loads("".join(chunk["args"] for chunk in chunks if chunk["id"] == call["id"])) == call["args"]
        assert (await message.output).to_langchain().tool_calls == calls
        assert await texts(thread.messages) == ["", "done0 done1 "]


async def test_a_retried_attempt_is_abandoned_and_shares_nothing_with_the_next(stream, setup):
    async with stream("retry") as thread:
        await thread.run.start(input=hi())
        assert await overlapping(thread.messages, setup.transport) == [["partial "], words("ok", 2)]
        lost, kept = await collect(thread.messages)
        assert (lost.status, kept.status) == ("abandoned", "completed")
        assert lost.message_id != kept.message_id
        assert ((await lost.output).text, (await lost.output).usage_metadata) == ("partial ", None)
        assert thread.usage["output_tokens"] == 2


@pytest.mark.everywhere
async def test_parallel_messages_each_have_their_own_tokens(stream, setup):
    async with stream("parallel_chat") as thread:
        await thread.run.start(input=hi(tokens=20))
        assert sorted(await overlapping(thread.messages, setup.transport)) == [words("L", 20), words("R", 20)]
        streamed = {message.message_id: await message.text async for message in thread.messages}
        assert streamed == {message["id"]: text_of(message) for message in (await thread.output)["messages"][1:]}
        assert thread.usage["output_tokens"] == 40


async def test_a_message_that_no_model_wrote_comes_once(stream):
    async with stream("canned") as thread:
        for _ in range(2):
            await thread.run.start(input={"messages": [{"role": "assistant", "content": "from the input"}]})
            assert await texts(thread.messages) == ["no model wrote this"]


@pytest.mark.everywhere
async def test_a_failed_run_gives_what_arrived_and_then_raises(stream):
    async with stream("fail") as thread:
        run = await thread.run.start(input=hi())
        handles, deltas, states = [], [], []
        with pytest.raises(RunFailedError) as raised:
            async for message in thread.messages:
                handles.append(message)
        with pytest.raises(RunFailedError):
            async for delta in handles[0].text:
                deltas.append(delta)
        with pytest.raises(RunFailedError):
            async for state in thread.values:
                states.append(state)
        with pytest.raises(RunFailedError):
            await thread.output
        assert (deltas, len(states), handles[0].status, thread.status) == (["partial "], 1, "failed", "failed")
        assert isinstance(raised.value, RuntimeError) and raised.value.run_id == run.id
