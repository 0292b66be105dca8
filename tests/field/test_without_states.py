"""`channels=["messages"]` spares the thread protocol its states, and the replies are the same."""

import pytest

from tests.support.proxy import Proxy
from tests.support.reading import collect, first, hi, overlapping, said, texts, words

HELLO = "Hello there, friend."


@pytest.fixture(params=["sse", "websocket"])
def transport(request):
    return request.param


async def test_no_state_is_sent_and_each_turn_has_just_its_own_replies(connect, field_url, transport):
    received = []
    with Proxy(field_url) as proxy:
        proxy.edit = lambda event: received.append(event) or [event]
        options = {"assistant_id": "greeted", "transport": transport, "channels": ["messages"]}
        async with connect(proxy.url).threads.stream(**options) as thread:
            for _ in range(2):
                run = await thread.run.start(input={"messages": [{"role": "assistant", "content": "given"}, "hi"]})
                assert await texts(run.messages) == [HELLO, "Welcome."]  # what reached only the state comes last
                assert await run.text == said(await run.output)[-1] == HELLO
            assert {b'"method":"messages"' in event for event in received if b"Hello" in event} == {True}
            assert [len(state["messages"]) async for state in run.values] == [6, 7, 8]
            assert await texts(run.messages) == [HELLO, "Welcome."]


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("guarded", [(HELLO, "rewritten"), ("[withheld]", None)]),
        ("silenced", [(HELLO, "removed")]),
        ("rewrapped", [(HELLO, None)]),
    ],
)
async def test_a_reply_is_still_taken_back(stream, graph, expected):
    async with stream(graph, channels=["messages"]) as thread:
        run = await thread.run.start(input=hi())
        assert [(await message.text, message.withdrawn) for message in await collect(run.messages)] == expected


async def test_a_retry_and_parallel_calls_still_keep_their_text(stream, transport):
    async with stream("assistant", channels=["messages"]) as thread:
        run = await thread.run.start(input=hi("flaky"))
        assert await overlapping(run.messages, transport) == [["Half ", "a "], words("ok", 40)]
        assert [message.withdrawn async for message in run.messages] == ["retried", None]
    async with stream("together", channels=["messages"]) as thread:
        run = await thread.run.start(input=hi())
        assert sorted(await texts(run.messages)) == said(await run.output)[1:]


async def test_states_that_are_fetched_late_do_not_end_the_message_being_written(stream):
    async with stream("greeted", channels=["messages"]) as thread:
        run = await thread.run.start(input=hi("long"))
        message = await first(run.messages)
        await first(message.text)
        assert len(await collect(run.values)) == 3
        assert (await collect(message.text), message.withdrawn) == (words("w", 200), None)


async def test_a_pause_and_its_answer_have_their_replies(stream):
    async with stream("payment", channels=["messages"]) as thread:
        run = await thread.run.start(input=hi())
        assert (await texts(run.messages), run.status) == ([], "interrupted")
        assert await texts((await thread.run.respond("yes")).messages) == ["Paid."]
