from dataclasses import replace

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from langgraph_client import thread_id_for
from langgraph_client.errors import InterruptError, InvalidInputError
from tests.chat.conftest import PROVIDERS, both_wires, lines, only, say, together
from tests.faults.conftest import side_by_side
from tests.support.proxy import Proxy

PICTURE = {"type": "image", "url": "https://example.com/otter.png"}


def gist(message):
    """Without what differs from run to run."""
    content = [{key: value for key, value in block.items() if "id" not in key} for block in message.content]
    return replace(message, id=None, tool_call_id=None, tool_calls=[], content=content)


@only("sse", "async")
async def test_the_transcript_is_the_same_whichever_wire_or_provider_stored_it(stream):
    transcripts = {}

    async def play(graph, transport):
        async with stream(graph, transport=transport) as thread:
            assert await thread.transcript() == []
            for script in ("weather", "think", "cite"):
                await say(thread, script)
            transcripts[graph, transport] = await thread.transcript()

    await side_by_side(play, PROVIDERS, ["sse", "runs"])
    for graph in PROVIDERS:
        assert list(map(gist, transcripts[graph, "sse"])) == list(map(gist, transcripts[graph, "runs"]))
    for messages in transcripts.values():
        assert [(message.role, message.text) for message in messages] == [
            *[("user", "weather"), ("assistant", ""), ("tool", "sunny"), ("assistant", "It is sunny.")],
            *[("user", "think"), ("assistant", "The answer is 42.")],
            *[("user", "cite"), ("assistant", "Otters hold hands.")],
        ]
        call = {"type": "tool_call", "id": messages[2].tool_call_id, "name": "get_weather", "args": {"city": "Paris"}}
        assert messages[1].tool_calls == messages[1].content == [call]
        assert (messages[2].name, messages[2].is_error) == ("get_weather", False)
        assert messages[3].usage_metadata == {"input_tokens": 30, "output_tokens": 3, "total_tokens": 33}
    assert transcripts["assistant", "runs"][5].reasoning == "Let me think."


@only("runs", "sync")
async def test_a_transcript_goes_back_to_langchain_and_into_a_new_thread(stream):
    said = [
        SystemMessage("Be brief.", id="1"),
        HumanMessage([{"type": "text", "text": "Look."}, PICTURE], id="2", name="ana", additional_kwargs={"tag": 1}),
        AIMessage("", id="3", tool_calls=[{"id": "call", "name": "look", "args": {}}]),
        ToolMessage("Too dark.", id="4", tool_call_id="call", name="look", status="error"),
    ]
    async with stream("dialogue", messages_key="dialogue") as thread:
        await (await thread.run.start(input={"dialogue": said})).output
        system, user, assistant, tool, _ = [message.to_langchain() for message in await thread.transcript()]
    assert [system, user, tool] == [said[0], said[1], said[3]]
    assert (type(assistant), assistant.id, assistant.tool_calls) == (AIMessage, "3", said[2].tool_calls)


@only("websocket", "sync")
async def test_send_takes_blocks_an_id_and_the_options_of_start(stream, client):
    thread_id = thread_id_for("ana", (await client.threads.create())["thread_id"])
    async with stream("dialogue", thread_id, messages_key="dialogue") as thread:
        blocks = [{"type": "text", "text": "Look."}, PICTURE]
        run = await thread.run.send(blocks, message_id="mine", metadata={"via": "web"}, idempotency_key="once")
        assert await run.text == "1: Look."
        assert (await thread.run.send(blocks, idempotency_key="once")).id == run.id
        asked, _ = await thread.transcript()
        assert (asked.id, asked.role, asked.content) == ("mine", "user", blocks)
        assert thread.transcript_of(await run.output) == await thread.transcript()
        for content in ("", [], None, {"type": "text", "text": "bare"}, [{"role": "user", "content": "hi"}]):
            with pytest.raises(InvalidInputError, match="content"):
                await thread.run.send(content)
        [record] = await client.runs.list(thread_id)
        assert record["metadata"]["via"] == "web"


async def test_edit_and_regenerate_fork_and_keep_the_earlier_branch(stream, client, transport):
    async with stream(PROVIDERS[transport == "websocket"]) as thread:
        await say(thread, "weather", message_id="first")
        await say(thread, "hi", message_id="second")
        old = await thread.transcript()

        assert await (await thread.run.regenerate()).text == "Hello there, friend."
        new = await thread.transcript()
        assert (new[:-1], new[-1].id != old[-1].id) == (old[:-1], True)

        assert await (await thread.run.edit("second", "count")).text == "5 messages"
        assert await (await thread.run.regenerate(old[2].id)).text == "It is sunny."  # from the tool's message
        assert await lines(thread) == ["weather", "", "sunny", "It is sunny."]

        await (await thread.run.edit("first", "count")).output
        assert await lines(thread) == ["count", "1 messages"]
        history = await client.threads.get_history(thread.thread_id, limit=100)
        assert old in [thread.transcript_of(state["values"]) for state in history]


@both_wires
async def test_a_fork_is_made_whatever_state_the_thread_is_in(stream, client, outbox):
    async def paused():
        async with stream("assistant") as thread:
            await say(thread, "email", message_id="asked")
            [dropped] = thread.approvals
            await (await thread.run.regenerate()).output
            assert len(thread.approvals) == 1
            with pytest.raises(InterruptError):
                await thread.run.decide([dropped.approve()])
            await (await thread.run.edit("asked", "hi")).output
            assert await lines(thread) == ["hi", "Hello there, friend."]
            assert (thread.status, thread.approvals, await outbox(thread)) == ("completed", [], [])

    async def failed():
        async with stream("assistant") as thread:
            await thread.run.send("broken", message_id="asked")
            assert await (await thread.run.edit("asked", "count")).text == "1 messages"  # it waits its turn

    async def running():
        async with stream("assistant") as thread:
            await anext(aiter((await thread.run.send("until stopped", message_id="asked")).text))
            assert await (await thread.run.edit("asked", "count", multitask_strategy="interrupt")).text == "1 messages"

    async def after_calls_were_closed():
        async with stream("assistant") as thread:
            await say(thread, "two emails")
            await say(thread, "hi", message_id="asked", discard_interrupts=True)
            assert await (await thread.run.edit("asked", "count")).text == "5 messages"

    async def with_its_start_forgotten():
        async with stream("forgetful") as thread:
            for text in "abc":
                await say(thread, text, message_id=text)
            await (await thread.run.edit("b", "count")).output
            assert await lines(thread) == ["a", "You said: a", "count", "3 messages"]

    async def with_one_checkpoint_a_turn():
        async with stream("dialogue", messages_key="dialogue") as thread:
            for text in "ab":
                await say(thread, text, message_id=text, durability="exit")
            assert await (await thread.run.edit("b", "c", durability="exit")).text == "3: c"
            await (await thread.run.edit("a", "d")).output
            assert await lines(thread) == ["d", "1: d"]

    async def seeded():
        async with stream("payment") as thread:
            history = [{"role": role, "content": role, "id": role} for role in ("system", "user", "assistant")]
            await (await thread.run.start(input={"messages": history, "note": "Thanks."})).output
            await (await thread.run.edit("user", "pay")).output
            await (await thread.run.respond("yes")).output
            assert await lines(thread) == ["system", "pay", "Paid. Thanks."]

    async def made_with_its_messages():
        values = {"dialogue": [{"role": role, "content": role, "id": role} for role in ("user", "assistant")]}
        steps = [{"updates": [{"values": values, "as_node": "echo"}]}]
        made = await client.threads.create(graph_id="dialogue", supersteps=steps)
        async with stream("dialogue", made["thread_id"], messages_key="dialogue") as thread:
            await (await thread.run.regenerate()).output
            assert await lines(thread) == ["user", "1: user"]

    await together(
        paused,
        failed,
        running,
        after_calls_were_closed,
        with_its_start_forgotten,
        with_one_checkpoint_a_turn,
        seeded,
        made_with_its_messages,
    )


@only("sse", "async")
async def test_a_fork_that_cannot_be_made_sends_nothing_and_one_with_a_key_is_made_once(stream, client):
    async with stream("dialogue", messages_key="dialogue") as thread:
        with pytest.raises(InvalidInputError, match="no user message"):
            await thread.run.regenerate()
        await say(thread, "hi")
        _, reply = await thread.transcript()
        for reason, attempt in {
            "no message 'unknown'": lambda: thread.run.regenerate("unknown"),
            "no message 'other'": lambda: thread.run.edit("other", "hi"),
            "Only a user's message": lambda: thread.run.edit(reply.id, "hi"),
            "checkpoint_id": lambda: thread.run.regenerate(checkpoint_id="mine"),
            "rollback": lambda: thread.run.regenerate(multitask_strategy="rollback"),
        }.items():
            with pytest.raises(InvalidInputError, match=reason):
                await attempt()
        assert len(await client.runs.list(thread.thread_id)) == 1

        run = await thread.run.regenerate(reply.id, idempotency_key="again")
        await run.output
        assert (await thread.run.regenerate(reply.id, idempotency_key="again")).id == run.id  # that reply is gone


@only("auto", "async")
async def test_a_fork_in_a_long_thread_reads_a_handful_of_states(connect, client, field_url, transport):
    steps = [
        {"updates": [{"values": {"dialogue": [{"role": role, "content": "x", "id": f"{role}{n}"}]}, "as_node": "echo"}]}
        for n in range(200)
        for role in ("user", "assistant")
    ]
    made = await client.threads.create(graph_id="dialogue", supersteps=steps)
    with Proxy(field_url) as proxy:
        threads = connect(proxy.url).threads
        async with threads.stream(made["thread_id"], assistant_id="dialogue", messages_key="dialogue") as thread:
            assert await (await thread.run.edit("user77", "new")).text == "155: new"
    looks = [request for request in proxy.requests if request.path.endswith("/history")]
    assert 0 < len(looks) <= 4
    assert all(b'"limit":1,' in look.body for look in looks)


async def test_the_javascript_server_holds_a_conversation(connect, transport, js_url):
    async with connect(js_url).threads.stream(assistant_id="tools", transport=transport) as thread:
        await say(thread, "one", message_id="first")
        await say(thread, "two")
        await (await thread.run.edit((await thread.transcript())[5].id, "three")).output
        messages = await thread.transcript()
        assert [message.role for message in messages] == ["user", "assistant", "tool", "tool", "assistant"] * 2
        assert [call["id"] for call in messages[1].tool_calls] == [message.tool_call_id for message in messages[2:4]]
        assert [message.text for message in messages[4:6]] == ["done0 done1 ", "three"]
        await (await thread.run.regenerate("first")).output
        assert await lines(thread) == [message.text for message in messages[:5]]
