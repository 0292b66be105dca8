"""LangGraph's less common shapes, on the real server."""

import json
import re

import pytest

from langgraph_client import ClientTool
from langgraph_client._core.thread import tool_requests
from langgraph_client.errors import RunFailedError
from tests.stream.conftest import Setup
from tests.support.reading import collect, first, hi, overlapping, questions, said, texts, tokens, words

pytestmark = pytest.mark.parametrize("setup", [Setup("real", "sse"), Setup("real", "runs")], ids=str)


async def test_the_functional_api_streams_and_pauses(stream, setup):
    async with stream("functional") as thread:
        await thread.run.start(input={})
        assert sorted(await overlapping(thread.messages, setup.transport)) == [words("a", 3), words("b", 3)]
        await thread.run.respond("yes")
        assert (await thread.output, await texts(thread.messages)) == (["a0 a1 a2 ", "b0 b1 b2 ", "yes"], [])


async def test_a_call_that_pauses_beside_another_in_its_node_repeats_no_token(stream):
    async with stream("pausing_neighbour") as thread:
        run = await thread.run.start(input=hi())
        streamed = "".join(await collect(run.text))
        assert sorted(re.findall(r"[ab]\d ", streamed)) == words("a", 4) + words("b", 4)
        assert said(await run.output)[1:] == ["".join(words(name, 4)) for name in "ab"]


async def test_parallel_messages_made_of_the_same_words_are_told_apart(stream):
    async with stream("same_words") as thread:
        await thread.run.start(input=hi())
        streamed = {message.message_id: "".join(await collect(message.text)) async for message in thread.messages}
        assert [streamed[message["id"]] for message in (await thread.output)["messages"][1:]] == [
            *("xyx", "xxyz", "xyx")
        ]


async def test_a_pause_waits_for_a_neighbour_that_leaves_no_trace_in_the_state(stream):
    async with stream("silent_neighbour") as thread:
        await thread.run.start(input=hi())
        assert (await tokens(thread.messages), questions(thread)) == ([words("aside", 3)], ["go"])


async def test_messages_with_no_ids_come_once_each(stream):
    async with stream("no_ids") as thread:
        await thread.run.start(input=hi())
        assert await texts(thread.messages) == ["same", "same"]


async def test_an_output_schema_is_not_taken_for_a_cut_stream(stream, setup):
    async with stream("output_schema") as thread:
        await thread.run.start(input=hi())
        assert (await tokens(thread.messages), (await thread.output)["log"]) == ([words("w")], ["noted"])
        # With no first state, the thread's connection gives way to a join, and a join in mid-run may need repeating.
        assert thread.stats.reconnects == 0 or setup.has_protocol


@pytest.mark.parametrize("graph", ["clashing_writes", "fail_beside"])
async def test_a_step_that_fails_halfway_is_a_failed_run_now_and_on_reopening(stream, graph):
    async with stream(graph) as thread:
        await thread.run.start(input=hi())
        with pytest.raises(RunFailedError):
            await collect(thread.values)
    async with stream(graph, thread.thread_id) as reopened:
        with pytest.raises(RunFailedError):
            await collect(reopened.values)


async def test_an_edited_state_does_not_change_what_a_run_gave(stream, client):
    async with stream("chat") as thread:
        await thread.run.start(input=hi())
        output = await thread.output
    await client.threads.update_state(thread.thread_id, hi("added later"))
    async with stream("chat", thread.thread_id) as reopened:
        assert (await tokens(reopened.messages), await reopened.output) == ([words("w")], output)


async def test_a_node_that_runs_a_subgraph_twice_is_one_child(stream):
    async with stream("subgraph_twice") as thread:
        await thread.run.start(input=hi())
        (child,) = await collect(thread.subgraphs)
        assert (await tokens(child.messages), await collect(child.subgraphs)) == ([words("k")] * 2, [])
        assert await collect(thread.messages) == []


async def test_a_subagents_interrupt_keeps_its_namespace_on_reopening(stream):
    async with stream("subagent_approve") as thread:
        await thread.run.start(input=hi())
        await thread.output
        assert thread.interrupts[0]["namespace"] == (await first(thread.subagents)).namespace
    async with stream("subagent_approve", thread.thread_id) as reopened:
        await reopened.output
        assert reopened.interrupts == thread.interrupts
        await reopened.run.respond("yes")
        assert said(await reopened.output)[2] == "inner: yes"


async def test_a_tool_that_returns_a_command_gives_its_message(stream):
    async with stream("tool_command") as thread:
        await thread.run.start(input=hi())
        assert [(await call.output)["content"] async for call in thread.tool_calls] == ["by command"]


async def test_a_call_under_review_has_no_handle_until_it_runs(stream):
    async with stream("reviewed") as thread:
        await thread.run.start(input=hi())
        assert await collect(thread.tool_calls) == []
        await thread.run.respond({"decisions": [{"type": "approve"}]})
        assert [(await call.output)["content"] async for call in thread.tool_calls] == ["3"]


@pytest.mark.parametrize("eager", [False, True])
@pytest.mark.parametrize(
    ("graph", "paths"), [("nested_client_tools", ["inner", "outer"]), ("client_tool_node", ["a", "b"])]
)
async def test_client_tools_run_once_in_a_subagent_and_in_a_tool_node(stream, graph, paths, eager):
    ran = []
    tool = ClientTool(lambda path: ran.append(path) or path, name="read_local", eager=eager)
    async with stream(graph, tools=[tool]) as thread:
        await thread.run.start(input=hi())
        calls = [call async for call in thread.all_tool_calls if call.name == "read_local"]
        assert sorted([json.loads((await call.output)["content"]) for call in calls]) == sorted(ran) == paths


@pytest.mark.parametrize("graph", ["rewritten_call", "abandoned_call"])
async def test_an_eager_call_that_was_not_the_one_asked_for_is_not_run_again(stream, graph):
    ran = []
    tool = ClientTool(lambda path: ran.append(path) or "early", name="read_local", eager=True)
    async with stream(graph, tools=[tool]) as thread:
        await thread.run.start(input=hi())
        assert "unknown" in json.loads(said(await thread.output)[2])["error"]
    assert ran == ["a"]


async def test_an_eager_tool_does_not_parse_a_long_argument_after_each_chunk(stream, monkeypatch):
    parsed, ran, parse = [], [], tool_requests.parse_arguments
    monkeypatch.setattr(tool_requests, "parse_arguments", lambda text: parsed.append(text) or parse(text))
    tool = ClientTool(lambda path: ran.append(path), name="read_local", eager=True)
    async with stream("long_argument", tools=[tool]) as thread:
        await thread.run.start(input=hi(tokens=300))
        assert said(await thread.output)[-1] == "done0 done1 "
    assert ran == ["{x}" * 300]
    assert len(parsed) < 5
