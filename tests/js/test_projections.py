"""A JavaScript graph reads as the same graph in Python does."""

import pytest

from langgraph_client import errors
from langgraph_client.parts import Custom
from tests.faults.conftest import side_by_side
from tests.support.parts import check_parts, read
from tests.support.reading import collect, first, hi, tokens, words


async def play(net, **checks):
    """Runs each graph, and gives its run to its check."""

    async def scenario(graph):
        async with net.stream(graph) as thread:
            run = await thread.run.start(input=hi())
            await checks[graph](run)
            await check_parts(run)

    await side_by_side(scenario, checks)


async def test_each_message_comes_once_with_its_tokens_node_and_usage(net):
    async def chat(run):
        assert await tokens(run.messages) == [words("w")]
        [message] = await collect(run.messages)
        assert (message.node, message.status, message.withdrawn) == ("answer", "completed", None)
        assert (await message.output).usage_metadata == {"input_tokens": 13, "output_tokens": 5, "total_tokens": 18}
        assert (await run.output)["messages"][-1]["id"] == message.message_id
        assert run.usage["total_tokens"] == 18
        assert await collect(run.subgraphs) == []
        assert [list(update["params"]["data"]) for update in await collect(run.subscribe(["updates"]))] == [["answer"]]

    async def parallel(run):
        assert sorted(await tokens(run.messages)) == [words("l"), words("r")]
        assert {message.node async for message in run.messages} == {"left", "right"}

    async def two_calls(run):
        assert sorted(await tokens(run.messages)) == [words("a", 3), words("aside", 2), words("b", 3)]
        ends = {
            (await message.text)[:3]: (message.status, message.withdrawn) for message in await collect(run.messages)
        }
        assert ends == {"a0 ": ("completed", None), "b0 ": ("completed", None), "asi": ("completed", "unstored")}

    async def unstreamed(run):
        assert await tokens(run.messages) == [["Hello."]]

    async def rewrapped(run):
        assert await collect(run.text) == words("w")

    async def whole_replies(run):
        asking, answer = await collect(run.messages)
        assert (await asking.text, await answer.text) == ("Adding.", "Five.")
        assert [(call["name"], call["args"]) for call in await asking.tool_calls] == [("add", {"a": 2, "b": 3})]
        assert (asking.withdrawn, answer.withdrawn) == (None, None)

    await play(
        net,
        chat=chat,
        parallel=parallel,
        two_calls=two_calls,
        unstreamed=unstreamed,
        rewrapped=rewrapped,
        whole_replies=whole_replies,
    )


async def test_a_message_that_breaks_off_fails_or_is_replaced(net):
    async def fail(run):
        [message], error = await read(run.messages)
        assert isinstance(error, errors.RunFailedError)
        assert "provider went away" in str(error)
        assert (message.status, (await read(message.text))[0]) == ("failed", ["partial "])
        assert run.status == "failed"

    async def nested_fail(run):
        [child], _ = await read(run.subgraphs)
        assert (child.status, child.error) == ("failed", "provider went away")

    async def retried(run):
        bad, good = await collect(run.messages)
        assert (bad.status, bad.withdrawn, good.status) == ("abandoned", "retried", "completed")
        assert await run.text == "".join(words("good"))

    await play(net, fail=fail, nested_fail=nested_fail, retried=retried)


async def check_tools(view):
    search, add = await collect(view.tool_calls)
    assert [(call.name, call.input) for call in (search, add)] == [
        ("search", {"query": "otters"}),
        ("add", {"a": 2, "b": 3}),
    ]
    assert (await collect(search.deltas), await collect(add.deltas)) == (words("hit", 3), [])
    assert [(await call.output)["content"] for call in (search, add)] == ["found otters", "5"]
    asking, answer = await collect(view.messages)
    assert [call["id"] for call in await asking.tool_calls] == [search.tool_call_id, add.tool_call_id]
    assert await collect(answer.text) == words("done", 2)
    assert await collect(view.subgraphs) == []


async def test_tool_calls_have_their_input_deltas_and_result(net):
    async def nested_tools(run):
        [worker] = await collect(run.subgraphs)
        await check_tools(worker)
        assert await collect(run.tool_calls) == []
        assert await run.text == "".join(words("end"))

    async def broken_tool(run):
        [call] = await collect(run.tool_calls)
        with pytest.raises(errors.ToolCallError, match="no such city"):
            await call.output
        assert run.status == "completed"

    await play(net, tools=check_tools, nested_tools=nested_tools, broken_tool=broken_tool)


async def test_subgraphs_nest_and_name_the_call_that_spawned_them(net):
    async def nested(run):
        [child] = await collect(run.subgraphs)
        [grandchild] = await collect(child.subgraphs)
        assert [(graph.graph_name, graph.status) for graph in (child, grandchild)] == [
            ("child", "completed"),
            ("grandchild", "completed"),
        ]
        assert await tokens(run.all_messages) == [words("root"), words("child"), words("grand")]
        assert await tokens(grandchild.messages) == [words("grand")]
        assert await collect(grandchild.subgraphs) == []

    async def supervisor(run):
        calls, children = await collect(run.tool_calls), await collect(run.subgraphs)
        assert [(await call.output)["content"] for call in calls] == ["They float."] * 2
        assert {child.tool_call_id for child in children} == {call.tool_call_id for call in calls}
        for child in children:
            assert (child.graph_name, child.status, await child.text) == ("researcher", "completed", "They float.")
            assert await collect((await first(child.tool_calls)).deltas) == words("hit", 3)
        asking, answer = await collect(run.messages)
        assert await collect(asking.reasoning) == ["Let me ", "see."]
        assert [block["type"] for block in (await asking.output).content] == ["reasoning", "tool_call", "tool_call"]
        assert await collect(answer.text) == ["Both ", "float."]
        assert run.usage["total_tokens"] == 6 * 14

    await play(net, nested=nested, supervisor=supervisor)


async def test_custom_events_arrive_as_they_were_written(net):
    async def custom_events(run):
        assert await collect(run.extensions["step"].payloads) == [1, {"count": 2}]
        unnamed = [part.data async for part in run.parts if isinstance(part, Custom) and part.name is None]
        assert unnamed == [{"payload": 3}, "four"]

    async def progress(run):
        assert (
            await collect(run.extensions["progress"].payloads) == []
        )  # only the protocol's own start runs transformers

    await play(net, custom_events=custom_events, progress=progress)
