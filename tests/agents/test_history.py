"""The conversation as its user saw it, and turns that are repeated or repaired."""

import pytest

from langgraph_client.errors import RunFailedError
from tests.agents.conftest import outbox
from tests.faults.conftest import side_by_side
from tests.support.reading import collect


@pytest.fixture
def transport():
    return "auto"


def turns(*words):
    return [text for word in words for text in (word, f"About {word}.")]


async def seen(thread, **which):
    return [message.text for message in await thread.history(**which) if message.text]


@pytest.mark.parametrize("install", ["sync"])
async def test_history_keeps_the_turns_that_were_summarised_or_trimmed_on_the_current_branch(stream):
    async def scenario(case):
        graph, durability = case
        async with stream(graph) as thread:
            assert await thread.history() == []
            for word in "abcde":
                await (await thread.run.send(word, message_id=word, durability=durability)).output
            assert len(await thread.transcript()) < 10
            assert await seen(thread) == turns(*"abcde")
            await (await thread.run.edit("b", "B")).output  # it is no longer in the state
            for word in "CD":
                await (await thread.run.send(word, durability=durability)).output
            assert await seen(thread) == turns(*"aBCD")

    graphs = ["summarised", "trimmed", "trimmed_in_the_middle"]
    await side_by_side(scenario, [*((graph, None) for graph in graphs), ("trimmed", "exit")])


@pytest.mark.parametrize("install", ["async"])
async def test_a_long_history_takes_a_few_requests_for_each_summary(user):
    ana = user()
    async with ana.stream("long_chat", channels=["messages"]) as thread:
        await (await thread.run.start(input={"messages": [], "turn": 0}, config={"recursion_limit": 300})).output
        before = len(ana.requests)
        assert await seen(thread) == turns(*map(str, range(1, 121)))
        assert len(ana.requests) - before <= 20  # for two summaries, among 240 states


async def test_history_has_a_paused_subgraphs_words_and_none_of_middlewares(stream):
    async with stream("nested_pause") as thread:
        await (await thread.run.send("go")).output
        assert await seen(thread) == ["go", "The plan is to sail at dawn."]
        await (await thread.run.respond("yes")).output
        assert await seen(thread) == ["go", "The plan is to sail at dawn.", "Noted: yes."]
    async with stream("pinned") as thread:
        await (await thread.run.send("hi")).output
        assert [message.role for message in await thread.history()] == ["user", "assistant"]


@pytest.mark.parametrize("install", ["async"])
async def test_each_subagent_has_its_conversation_though_parallel_or_nested(stream):
    async def scenario(graph):
        async with stream(graph) as thread:
            run = await thread.run.send("Brest Cork")
            calls = {call.input["port"]: call async for call in run.all_tool_calls if call.name == "research"}
            await (await thread.run.send("Oban")).output
            for port in ("Brest", "Cork"):
                said = await seen(thread, tool_call_id=calls[port].tool_call_id)
                assert said == [port, f"high at {port}", f"Pilot says high at {port}."]
            assert await thread.history(tool_call_id="unknown") == []

    await side_by_side(scenario, ["team", "team_in_one_task", "nested_team"])


@pytest.mark.parametrize(
    "given", [{"config": {"configurable": {"language": "Welsh"}}}, {"context": {"language": "Welsh"}}]
)
@pytest.mark.parametrize("install", ["async"])
async def test_a_repeated_turn_keeps_its_settings_in_another_process(stream, given):
    async with stream("with_config") as thread:
        await (await thread.run.send("hi", message_id="first", **given)).output
        assert await (await thread.run.send("again")).text == "In None."
    async with stream("with_config", thread.thread_id) as thread:
        assert await (await thread.run.regenerate("first")).text == "In Welsh."
        assert await (await thread.run.edit("first", "hello")).text == "In Welsh."
        assert await (await thread.run.regenerate(context={"language": "Manx"})).text == "In Manx."


@pytest.mark.parametrize("transport", ["auto", "sse"])
async def test_a_bad_edit_leaves_its_approval_pending(stream, rest):
    async with stream("mailer_per_call") as thread:
        await (await thread.run.send("email ana")).output
        (approval,) = thread.approvals
        with pytest.raises(RunFailedError, match="validation error"):
            await (await thread.run.decide([approval.edit({"recipient": "bob"})])).output
        assert [pending.args for pending in thread.approvals] == [{"to": "ana"}]
    async with stream("mailer_per_call", thread.thread_id) as thread:
        assert await (await thread.run.decide([thread.approvals[0].edit({"to": "bob"})])).text != ""
    assert await outbox(rest, thread) == ["bob"]


@pytest.mark.parametrize("transport", ["auto", "sse"])
@pytest.mark.parametrize("channels", [None, ["messages"]])
async def test_calls_that_share_an_id_each_have_their_own_result(stream, channels):
    async def scenario(graph):
        async with stream(graph, channels=channels) as thread:
            calls = await collect((await thread.run.send("twins A B")).tool_calls)
            assert [(*call.input.values(), (await call.output)["content"][-1]) for call in calls] == [
                ("A", "A"),
                ("B", "B"),
            ]

    await side_by_side(scenario, ["mailer_unasked", "empty_ids"])
