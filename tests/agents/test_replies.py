"""What `text` and `is_reply` say of teams, middleware, and graphs that call models for other ends."""

import pytest

from langgraph_client import parts
from langgraph_client.errors import InvalidInputError
from tests.faults.conftest import side_by_side
from tests.support.reading import collect, first


@pytest.fixture(params=["auto", "sse"])
def transport(request):
    return request.param


WRITTEN = "".join(f"w{index} " for index in range(20))


async def standing(run):
    return [await m.text for m in await collect(run.all_messages) if m.is_reply and not m.withdrawn and await m.text]


@pytest.mark.parametrize("channels", [None, ["messages"]])
async def test_text_is_the_reply_of_any_agent(stream, channels):
    cases = {
        "supervisor": ["Pilot says high at Brest.", "Transferring back to supervisor", "Final word on Brest."],
        "swarm": ["Passing you on.", "Pilot says high at Brest."],
        "nested_pause": ["The plan is to sail at dawn."],
        "screened": ["About Brest."],
        "tool_with_model": ["In short."],
        "team": ["All in."],
        "team_in_one_task": ["All in."],
        "nested_team": ["Surveyed."],
        "hook_answers": ["About Brest."],
        "drafted": ["About Brest."],
        "consulting": ["About Brest."],
        "rag": [WRITTEN],
        "structured": [],
    }

    async def scenario(graph):
        async with stream(graph, channels=channels) as thread:
            run = await thread.run.send("Brest")
            assert (graph, await run.text) == (graph, "".join(cases[graph][-1:]))
            assert (graph, sorted(await standing(run))) == (graph, sorted(cases[graph]))
            if channels is None:  # with no states, what no model wrote may come last
                assert (graph, "".join(await collect(run.text))) == (graph, "".join(cases[graph]))

    await side_by_side(scenario, list(cases))


async def test_an_agent_that_is_a_node_streams_its_reply(stream):
    async with stream("supervisor") as thread:
        run = await thread.run.send("Brest")
        assert (await collect(run.text))[-4:] == ["Final ", "word ", "on ", "Brest."]
        assert [await agent.text async for agent in run.subgraphs][1] == "Pilot says high at Brest."


async def test_a_call_in_a_tool_or_a_hook_is_never_a_reply(stream, transport):
    async def scenario(graph):
        async with stream(graph) as thread:
            run = await thread.run.send("Brest Cork")
            assert "".join(await collect(run.text)) in ("About Brest Cork.", "In short.", "All in.")
            starts = [part async for part in run.parts if isinstance(part, parts.MessageStart)]
            others = {start.is_internal for start in starts if not start.is_reply}
            assert others == {graph != "team_in_one_task"}

    # The thread protocol names no node, so there a hook's call shows for what it is only when its step ends.
    await side_by_side(scenario, ["tool_with_model", "team_in_one_task", *["screened"] * (transport == "auto")])


async def test_a_paused_subgraphs_reply_is_there_after_a_reload_and_does_not_come_again(stream):
    async with stream("nested_pause") as thread:
        await (await thread.run.send("go")).output
    async with stream("nested_pause", thread.thread_id) as thread:
        assert await thread.text == "The plan is to sail at dawn."
        run = await thread.run.respond("yes")
        assert (await collect(run.text), await run.text) == (["Noted: yes."], "Noted: yes.")


async def test_a_direct_tools_result_is_the_text(stream):
    async with stream("direct") as thread:
        run = await thread.run.send("Tern")
        assert (await collect(run.text), await run.text) == (["Tern has berth 7."], "Tern has berth 7.")
        assert [part.name async for part in run.parts if isinstance(part, parts.ToolEnd)] == ["berth"]


@pytest.mark.parametrize("transport", ["auto"])
async def test_a_router_is_withdrawn_before_the_answer_begins(stream):
    async with stream("rag") as thread:
        run = await thread.run.send("hi")
        found = await collect(run.parts)
        answer = next(place for place, part in enumerate(found) if getattr(part, "node", None) == "write")
        assert [part.reason for part in found[:answer] if isinstance(part, parts.MessageWithdrawn)] == ["unstored"] * 4


async def test_reply_nodes_keeps_other_calls_from_ever_showing_and_they_still_count(stream, transport):
    async with stream("rag", reply_nodes=["write"]) as thread:
        run = await thread.run.send("hi")
        deltas = await collect(run.text)
        assert ("".join(deltas), len(deltas)) == (WRITTEN, 20 if transport == "auto" else 1)
        assert (run.usage["input_tokens"], run.usage_is_complete) == (60, True)


@pytest.mark.parametrize("transport", ["auto"])
async def test_reply_nodes_can_name_an_agent(stream):
    async with stream("supervisor", reply_nodes=["supervisor"]) as thread:
        assert "".join(await collect((await thread.run.send("Brest")).text)) == "Final word on Brest."
    for wrong in ("write", [], [1]):
        with pytest.raises(InvalidInputError, match="reply_nodes"):
            stream("rag", reply_nodes=wrong)


async def test_with_no_conversation_the_roots_call_is_the_reply(stream):
    async with stream("no_conversation") as thread:
        run = await thread.run.start(input={"topic": "tides"})
        assert (await run.text, (await first(run.messages)).withdrawn) == ("About tides.", None)


async def test_each_turns_reply_may_have_the_same_id(stream, transport):
    async def scenario(graph):
        async with stream(graph) as thread:
            for word in ("one", "two", "three"):
                run = await thread.run.send(word)
                expected = f"About {word}." if graph == "same_reply_id" else "Noted."
                assert (graph, await run.text, await standing(run)) == (graph, expected, [expected])

    # The thread protocol shows nothing of a write that leaves the state as it was.
    await side_by_side(scenario, ["same_reply_id", "same_reply_id_appended", *["same_reply"] * (transport == "auto")])


async def test_a_transcript_has_artifacts_and_takes_no_middleware_for_the_user(stream):
    async with stream("artifact") as thread:
        await (await thread.run.send("chart")).output
        result = (await thread.transcript())[2]
        assert result.artifact == result.to_langchain().artifact == {"heights": [1, 4, 2], "mark": "ARTIFACT"}
    async with stream("pinned") as thread:
        await (await thread.run.send("hi")).output
        await (await thread.run.regenerate()).output
        assert [message.role for message in await thread.transcript()] == ["user", "system", "assistant"]


async def test_output_has_only_the_keys_of_the_output_schema(stream):
    async with stream("private") as thread:
        assert list(await (await thread.run.send("hi")).output) == ["messages"]


@pytest.mark.parametrize("transport", ["auto"])
@pytest.mark.parametrize("install", ["async"])  # the server takes seconds to fail on its state
async def test_a_remote_graph_as_a_node_gives_its_reply_and_its_approval(stream):
    async with stream("remote_node") as thread:
        assert await (await thread.run.send("hello")).text == "Heard ['hello']"
        await (await thread.run.send("email ana")).output
    async with stream("remote_node", thread.thread_id) as thread:
        assert [(approval.name, approval.args) for approval in thread.approvals] == [("send_email", {"to": "ana"})]
