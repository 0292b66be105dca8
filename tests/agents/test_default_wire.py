"""What real agents get from the default transport."""

import pytest

from langgraph_client.errors import RunFailedError
from tests.support.proxy import Fault
from tests.support.reading import collect, hi


@pytest.fixture
def transport():
    return "auto"


async def test_ollamas_parallel_calls_both_run(stream):
    async with stream("on_ollama") as thread:
        run = await thread.run.send("tides")
        assert await run.text == "Tides: high at Brest, high at Cork."
        assert [call.input["port"] async for call in run.tool_calls] == ["Brest", "Cork"]


async def test_a_graph_has_its_custom_events_its_node_names_and_its_tokens_live(stream):
    async with stream("rag") as thread:
        run = await thread.run.send("hi")
        async for message in run.messages:
            if message.node == "write":
                assert (await anext(aiter(message.text)), message.done) == ("w0 ", False)
                assert len(await collect(message.text)) == 20
        assert await collect(run.extensions["progress"].payloads) == ["routing"]
        assert {message.node async for message in run.messages} == {"route", "grade", "write", "judge"}


@pytest.mark.parametrize("graph", ["deepseek", "responses", "ollama", "gemini", "bedrock", "openai"])
async def test_a_healthy_run_has_nothing_mended_and_costs_no_further_request(user, graph):
    ana = user()
    async with ana.stream(f"on_{graph}") as thread:
        run = await thread.run.send("tides")
        assert [message.withdrawn for message in await collect(run.messages)] == [None, None]
    assert [request.path.rpartition("/")[2] for request in ana.requests][-3:] == ["stream", "runs", "state"]


async def test_a_tool_turn_on_a_long_thread_downloads_two_states_with_only_messages(user, rest):
    chat = [{"role": ("user", "assistant")[index % 2], "content": "word " * 40} for index in range(100)]
    ana = user()
    async with ana.stream("on_openai") as seed:
        await (await seed.run.start(input={"messages": [*chat, "tides"]})).output
    state = len((await rest.get(f"/threads/{seed.thread_id}/state")).content)
    ana.received = 0
    async with ana.stream("on_openai", seed.thread_id, channels=["messages"]) as thread:
        run = await thread.run.send("tides")
        assert "".join(await collect(run.text)) == "Looking now.Tides: high at Brest, high at Cork."
    assert ana.received < 2 * state + 50_000


async def test_a_private_key_stays_out_of_a_state_that_is_rebuilt(stream):
    async with stream("private", channels=["messages"]) as thread:
        run = await thread.run.send("hi")
        assert [list(state) for state in [await run.output, *await collect(run.values)]] == [["messages"]] * 3


async def test_a_run_whose_state_the_server_cannot_give_fails_soon(user):
    ana = user()
    call = {"id": "c", "name": "tide", "args": {"port": "Brest"}}
    async with ana.stream("on_openai") as thread:
        await (await thread.run.send("tides")).output
        ana.improvise = lambda request: Fault("answer", status=500) if "/state" in request.path else None
        run = await thread.run.start(input=hi() | {"messages": [{"role": "ai", "content": "", "tool_calls": [call]}]})
        with pytest.raises(RunFailedError):
            await run.output.with_timeout(20)
