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


@pytest.mark.parametrize("channels", [None, ["messages"]])
async def test_a_reply_that_is_stored_under_another_id_beside_a_pause_comes_once(stream, channels):
    async with stream("pair_beside_pause", **({"channels": channels} if channels else {})) as thread:
        for turn in ("one", "two", "three"):
            run = await thread.run.send(turn)
            said = "".join(await collect(run.text))
            said += "".join(await collect((await thread.run.respond("yes")).text))
            assert said == (await thread.transcript())[-1].text != ""
