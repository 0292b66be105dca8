"""A stream that differs from the stored state is not always a damaged one."""

import pytest

from tests.faults.conftest import side_by_side
from tests.support.reading import collect


@pytest.fixture
def transport():
    return "auto"


@pytest.fixture
def install():
    return "async"


async def test_it_shows_no_gap_and_its_reply_stands(stream):
    async def scenario(graph, states):
        async with stream(graph) as thread:
            run = await thread.run.send("hi")
            reply = "".join(await collect(run.text))
            assert reply.endswith(await run.text)
            assert await run.text == (await thread.transcript())[-1].text != ""
            assert await collect(run.events)
            assert len(await collect(run.values)) == states

    cases = {"odd_values": 3, "changed_in_place": 4, "pair_reply": 2, "with_notice": 2}
    await side_by_side(lambda case: scenario(*case), cases.items())


async def test_output_spells_values_as_the_stream_does(stream):
    async with stream("odd_values") as thread:
        output = await (await thread.run.send("hi")).output
    assert output["note"][:3] == ["2020-01-01", 1.1, "/a/b"]


async def test_an_answer_does_not_repeat_what_a_subgraph_said_before_its_pause(stream):
    async with stream("child_speaks_then_asks", channels=["messages"]) as thread:
        assert await (await thread.run.send("hi")).text
        assert await collect((await thread.run.respond("yes")).text) == []


@pytest.mark.parametrize("wire", ["auto", "sse"])
async def test_leaving_channels_out_changes_no_reply_and_no_call_in_any_turn(stream, wire):
    async def turns(graph, **options):
        runs = []
        async with stream(graph, transport=wire, **options) as thread:
            for port in ("Brest", "Cork"):
                runs.append(await thread.run.send(port, discard_interrupts=True))
                await runs[-1].output
                if graph == "pair_beside_pause":
                    runs.append(await thread.run.respond("yes"))
                    await runs[-1].output
            return [await seen_in(run) for run in runs]

    async def seen_in(run):
        calls = sorted([call.name async for call in run.all_tool_calls])
        replies = [
            await message.text async for message in run.all_messages if message.is_reply and not message.withdrawn
        ]
        return await run.text, sorted(replies), calls

    async def scenario(graph):
        expected = await turns(graph)
        assert any(text or calls for text, _, calls in expected)
        assert await turns(graph, channels=["messages"]) == expected

    graphs = ["supervisor", "swarm", "asking_agent", "consulting", "pair_beside_pause"]
    await side_by_side(scenario, graphs + ["same_reply"] * (wire == "auto"))  # only an update shows that one
