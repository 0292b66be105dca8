"""What a reader of `messages` ends up showing is what the server stored."""

import pytest

from langgraph_client import parts
from tests.faults.conftest import side_by_side
from tests.support.proxy import Proxy
from tests.support.reading import collect, first, hi, overlapping, said, text_of, texts, tokens, words

HELLO = "Hello there, friend."


async def shown(messages):
    return [(await message.text, message.withdrawn) for message in await collect(messages)]


async def test_a_retry_is_a_fresh_message_and_the_dead_one_is_withdrawn(stream, transport):
    async with stream("assistant") as thread:
        run = await thread.run.start(input=hi("flaky"))
        assert await overlapping(run.messages, transport) == [["Half ", "a "], words("ok", 40)]
        dead, retry = await collect(run.messages)
        assert (dead.status, dead.withdrawn, retry.withdrawn) == ("abandoned", "retried", None)
        assert await run.text == said(await run.output)[-1]
        if transport == "runs":  # the order of arrival, which no reader's speed can change
            order = [part.type async for part in run.parts]
            assert order[order.index("message_withdrawn") :].count("text_delta") > 20


async def test_two_model_calls_at_once_in_one_node_keep_their_own_tokens(stream):
    async with stream("together") as thread:
        run = await thread.run.start(input=hi())
        streamed = {message.message_id: "".join(await collect(message.text)) async for message in run.messages}
        output = await run.output
        assert streamed == {message["id"]: text_of(message) for message in output["messages"][1:]}
        assert [withdrawn for _, withdrawn in await shown(run.messages)] == [None, None]


async def test_a_call_that_stalls_beside_a_later_one_loses_nothing(stream):
    async with stream("staggered") as thread:
        run = await thread.run.start(input=hi())
        messages = await collect(run.messages)
        standing = ["".join(await collect(message.text)) for message in messages if not message.withdrawn]
        assert sorted(standing) == ["q0 q1 ", "s0 s1 s2 "]
        assert sorted("".join(await collect(run.text)).split()) == ["q0", "q1", "s0", "s1", "s2"]
        assert [await message.text for message in messages if message.withdrawn] in ([], ["s0 "])


async def test_citations_and_the_providers_own_tools_have_one_shape(stream):
    async with stream("assistant") as thread:
        run = await thread.run.start(input=hi("cite"))
        handle = await first(run.messages)
        assert (await collect(handle.tool_calls), await handle.tool_calls) == ([], [])
        search, result, text = (await handle.output).content
        assert (search["type"], search["name"], search["args"]) == (
            "server_tool_call",
            "web_search",
            {"query": "otters"},
        )
        assert (result["type"], result["tool_call_id"]) == ("server_tool_result", search["id"])
        assert result["output"][0]["title"] == "Otters"
        source = {"url": "https://example.com/otters", "title": "Otters", "extras": {"encrypted_index": "aW5kZXg="}}
        assert text["annotations"] == [{"type": "citation", "cited_text": "Otters hold hands.", **source}]
        assert await shown(run.messages) == [("Otters hold hands.", None)]
        stored = (await thread.transcript())[-1]
        assert stored.content == [
            {key: block[key] for key in block if key != "index"} for block in (search, result, text)
        ]
        assert "non_standard" not in str(await run.output)


async def test_thinking_keeps_its_signature(stream):
    async with stream("assistant") as thread:
        run = await thread.run.start(input=hi("think"))
        thought, _ = (await (await first(run.messages)).output).content
        assert (thought["reasoning"], thought["extras"]) == ("Let me think.", {"signature": "c2lnbmVk"})


async def test_a_cancel_keeps_each_parallel_messages_own_tokens(stream, transport):
    async with stream("panel") as thread:
        run = await thread.run.start(input=hi())
        count = 0
        async for event in run.subscribe(["messages"]):
            count += event["params"]["data"]["event"] == "content-block-delta"
            if count == 60:
                await run.cancel()
        got = await tokens(run.messages)
        assert len(got) == 2
        assert all(deltas in (words("w", len(deltas)), words("x", len(deltas))) for deltas in got)
        if transport == "runs":  # the thread protocol never says whose they were, so there they are only in `events`
            assert sum(map(len, got)) == count >= 60


@pytest.mark.parametrize("graph", ["assistant", "assistant_openai"])
async def test_a_message_names_its_node_where_the_wire_does(stream, transport, graph):
    async with stream(graph) as thread:
        run = await thread.run.start(input=hi("weather"))
        assert await shown(run.messages) == [("", None), ("It is sunny.", None)]
        assert {message.node async for message in run.messages} == {"model" if transport == "runs" else None}
        assert {(await message.output).name async for message in run.messages} == {graph}


async def test_a_message_outside_the_conversation_is_no_reply(stream):
    async with stream("drafting") as thread:
        assert await texts((await thread.run.start(input=hi())).messages) == [HELLO]


async def test_the_conversation_may_be_under_another_key(stream):
    for key, replies in (("chat", ["Hi."]), ("messages", [])):
        async with stream("other_key", messages_key=key) as thread:
            assert await texts((await thread.run.start(input={"chat": ["hi"]})).messages) == replies


async def test_a_reply_that_is_wrapped_anew_comes_once_with_what_was_added(stream):
    async with stream("rewrapped") as thread:
        run = await thread.run.start(input=hi())
        assert (await run.output)["messages"][-1]["additional_kwargs"] == {"card": "greeting"}
        (handle,) = await collect(run.messages)
        message = await handle.output
        assert (message.text, message.name, message.additional_kwargs) == (HELLO, "writer", {"card": "greeting"})


async def test_a_subgraphs_reply_that_its_parent_repeats_is_in_each_view_once(stream):
    async with stream("supervised") as thread:
        run = await thread.run.start(input=hi())
        assert await texts(run.messages) == await texts(run.all_messages) == [HELLO]
        assert await texts((await first(run.subgraphs)).messages) == [HELLO]
        assert "".join([part.text async for part in run.parts if isinstance(part, parts.TextDelta)]) == HELLO


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("guarded", [(HELLO, "rewritten"), ("[withheld]", None)]),
        ("replaced", [(HELLO, "rewritten"), ("[withheld]", None)]),
        ("guarded_child", [(HELLO, "rewritten"), ("[withheld]", None)]),
        ("silenced", [(HELLO, "removed")]),
        ("wrapped_later", [(HELLO, None)]),
    ],
)
async def test_a_later_node_can_take_a_reply_back(stream, graph, expected):
    async with stream(graph) as thread:
        run = await thread.run.start(input=hi())
        assert await shown(run.all_messages) == expected
        assert [text for text, withdrawn in expected if not withdrawn] == said(await run.output)[1:]
        edges = [part.type async for part in run.parts if part.type.startswith("message_")]
        whole = ["message_start", "message_end"]
        assert edges == [edge for _, withdrawn in expected for edge in whole + ["message_withdrawn"] * bool(withdrawn)]


async def test_a_call_that_a_later_node_changes_comes_again_as_it_will_run(stream):
    async with stream("redirected") as thread:
        run = await thread.run.start(input=hi("weather"))
        calls = [((await m.tool_calls)[0]["args"], m.withdrawn) for m in await collect(run.messages)]
        assert calls == [({"city": "Paris"}, "rewritten"), ({"city": "Rome"}, None)]
        assert [call.input async for call in run.tool_calls] == [{"city": "Rome"}]


async def test_summarising_the_history_withdraws_nothing(stream):
    async with stream("summarising") as thread:
        run = await thread.run.start(input=hi("weather"))
        assert "summary" in said(await run.output)[0]
        assert await shown(run.messages) == [("", None), (said(await run.output)[-1], None)]


async def test_a_runs_text_and_usage_are_those_of_what_was_stored_and_what_was_called(stream):
    async def scenario(graph):
        text, calls = {"judged": (HELLO, 2), "shouted": (HELLO.upper(), 1), "unstreamed": (HELLO, 1)}[graph]
        async with stream(graph) as thread:
            run = await thread.run.send("hi")
            assert (await run.text, run.usage["input_tokens"], run.usage_is_complete) == (text, 10 * calls, True)
            assert list(run.usage_by_model.values()) == [run.usage]

    await side_by_side(scenario, ["judged", "shouted", "unstreamed"])


async def test_someone_elses_answer_that_shows_only_its_last_state_still_has_its_reply(connect, field_url):
    async with connect(field_url).threads.stream(assistant_id="payment") as thread:
        await (await thread.run.start(input=hi())).output
        await (await thread.run.respond("yes")).output

    def only_the_ends(event):
        is_last_state = b"event: values" in event and b"Paid." in event
        return [event] if is_last_state or b"event: metadata" in event else []

    with Proxy(field_url) as proxy:
        proxy.edit = only_the_ends
        async with connect(proxy.url).threads.stream(thread.thread_id, assistant_id="payment") as reopened:
            assert (await texts(reopened.messages), await reopened.text) == (["Paid."], "Paid.")
            assert "gap" in [part.type async for part in reopened.parts]
