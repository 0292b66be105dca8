import pytest

from tests.support.reading import collect, hi, texts


@pytest.mark.parametrize("graph", ["assistant", "mailer_per_call"])
async def test_an_edited_call_has_the_arguments_that_ran(stream, graph):
    edited = {"to": "z@example.com", "body": "new"}
    async with stream(graph) as thread:
        await (await thread.run.start(input=hi("two emails"))).output
        first, second = thread.approvals
        run = await thread.run.decide([first.edit(edited), second.approve()])
        inputs = {call.tool_call_id: call.input async for call in run.tool_calls}
        assert inputs == {first.tool_call_id: edited, second.tool_call_id: second.args}
        assert len(await texts(run.messages)) == 1


async def test_a_call_has_no_handle_during_its_review(stream):
    async with stream("reviewed") as thread:
        run = await thread.run.start(input=hi("weather"))
        assert (await collect(run.tool_calls), run.status) == ([], "interrupted")
        run = await thread.run.respond("go on")
        assert [(await call.output)["content"] async for call in run.tool_calls] == ["sunny"]


async def test_a_subgraph_with_its_own_checkpointer_has_a_handle(stream):
    async with stream("payment_remembered") as thread:
        run = await thread.run.start(input=hi("pay"))
        (child,) = await collect(run.subgraphs)
        assert (child.graph_name, child.status) == ("billing", "interrupted")
        (child,) = await collect((await thread.run.respond("yes")).subgraphs)
        assert (child.status, await texts(child.messages)) == ("completed", ["Paid."])


async def test_each_run_of_such_a_subgraph_has_its_own_handle_and_ending(stream):
    async with stream("remembered_twice") as thread:
        run = await thread.run.start(input=hi())
        children = await collect(run.subgraphs)
        assert [(child.status, await texts(child.messages)) for child in children] == [("completed", ["again"])] * 2
        assert run.status == "interrupted"
