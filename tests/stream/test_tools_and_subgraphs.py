import pytest

from langgraph_client.errors import RunCancelledError, RunFailedError, ToolCallError, ToolInterruptedError
from tests.support.reading import collect, first, hi, said, texts, tokens, words


@pytest.mark.parametrize("graph", ["tools", "tool_node"])
@pytest.mark.everywhere
async def test_each_call_has_one_handle_in_call_order(stream, setup, graph):
    async with stream(graph) as thread:
        await thread.run.start(input=hi())
        search, add = await collect(thread.tool_calls)
        assert [(call.name, call.input, call.status, call.error) for call in (search, add)] == [
            ("search", {"query": "otters"}, "completed", None),
            ("add", {"a": 2, "b": 3}, "completed", None),
        ]
        output = await search.output
        assert (output["content"], output["tool_call_id"]) == ("found otters", search.tool_call_id)
        has_deltas = setup.has_protocol and graph == "tools"
        assert await collect(search.deltas) == (words("hit", 3) if has_deltas else [])
        assert await collect(thread.subgraphs) == []
        assert "search" in repr(search)


async def test_a_tool_that_raises_fails_its_handle_and_the_run(stream):
    async with stream("tool_error") as thread:
        await thread.run.start(input=hi())
        call = await first(thread.tool_calls)
        with pytest.raises(ToolCallError, match="tool blew up"):
            await call.output
        with pytest.raises(RunFailedError, match="tool blew up"):
            await collect(thread.tool_calls)
        assert call.status == "failed" and not isinstance(call.error, ToolInterruptedError)


async def test_an_error_that_comes_back_as_a_message_fails_only_its_handle(stream):
    async with stream("tool_handled") as thread:
        await thread.run.start(input=hi())
        explode, add = await collect(thread.tool_calls)
        with pytest.raises(ToolCallError, match="tool blew up"):
            await explode.output
        assert (explode.status, add.status, thread.status) == ("failed", "completed", "completed")


@pytest.mark.everywhere
async def test_a_cancel_interrupts_the_tool_and_the_next_turn_works(stream):
    async with stream("tool_stall") as thread:
        await thread.run.start(input=hi())
        call = await first(thread.tool_calls)
        assert (call.status, thread.status) == ("running", "running")
        await thread.run.cancel()
        assert (call.status, thread.status, await collect(thread.tool_calls)) == ("interrupted", "cancelled", [call])
        with pytest.raises(ToolInterruptedError):
            await call.output
        with pytest.raises(RunCancelledError):
            await thread.output
        await thread.run.start(
            input={"messages": [{"role": "tool", "content": "no", "tool_call_id": call.tool_call_id}]}
        )
        assert await texts(thread.messages) == ["done0 done1 "]


@pytest.mark.everywhere
async def test_subgraphs_nest_to_any_depth(stream):
    async with stream("nested") as thread:
        await thread.run.start(input=hi())
        child = await first(thread.subgraphs)
        grandchild = await first(child.subgraphs)
        assert [await tokens(view.messages) for view in (grandchild, child, thread)] == [
            [words(prefix)] for prefix in ("grand", "child", "root")
        ]
        assert await tokens(child.all_messages) == [words("child"), words("grand")]
        assert await collect(thread.subagents) == [child]
        assert (child.graph_name, child.status, child.tool_call_id, child.error) == ("child", "completed", None, None)
        assert child.path == (f"child:{child.trigger_call_id}",)
        assert grandchild.namespace[:1] == child.namespace == (await first(child.messages)).namespace
        assert len(await collect(child.values)) == 3
        assert said(await grandchild.output) == said(await thread.output)
        assert {tuple(event["params"]["namespace"]) async for event in grandchild.events} == {grandchild.path}
        assert thread.usage["output_tokens"] == 15


async def test_a_fan_out_has_a_handle_for_each_worker(stream):
    async with stream("fan_out") as thread:
        await thread.run.start(input=hi())
        assert [await tokens(worker.messages) async for worker in thread.subgraphs] == [[words("job")]] * 3
        assert await collect(thread.messages) == []


async def test_a_subagent_names_the_call_that_spawned_it(stream):
    async with stream("subagent") as thread:
        await thread.run.start(input=hi())
        (agent,), (call,) = await collect(thread.subagents), await collect(thread.tool_calls)
        assert (agent.tool_call_id, agent.status) == (call.tool_call_id, "completed")
        assert await texts(agent.messages) == [(await call.output)["content"]]


async def test_a_failing_subgraph_says_why(stream, setup):
    async with stream("nested_fail") as thread:
        await thread.run.start(input=hi())
        child = await first(thread.subgraphs)
        with pytest.raises(RunFailedError):
            await collect(child.messages)
        assert child.status == "failed"
        assert "provider went away" in child.error if setup.has_protocol else child.error  # run streams may mask it


async def test_a_subgraph_that_someone_else_cancels_is_interrupted(stream, rest):
    async with stream("nested") as thread:
        run = await thread.run.start(input=hi(tokens=60, delay=0.05))
        child = await first(thread.subgraphs)
        message = await first(child.messages)
        await rest.post(f"/threads/{thread.thread_id}/runs/{run.id}/cancel")
        await collect(thread.values)
        assert (thread.status, child.status, message.status) == ("cancelled", "interrupted", "abandoned")
