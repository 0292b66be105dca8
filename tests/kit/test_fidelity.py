"""The fake says what the real server was recorded saying. `python -m fake_server.record` records it again."""

import json
import re

import pytest

from fake_server import record, scenes

RECORDED = {(observation["graph"], observation["starter"]): observation for observation in record.load()}
STREAMS = ("sse", "sse, replayed", "websocket", "run stream", "run stream, replayed")

# Their nodes race, so the real server's order varies from run to run.
CONCURRENT = {
    "approve_parallel",
    "approve_then_talk",
    "client_and_human",
    "client_tools",
    "fan_out",
    "parallel_chat",
    "tools",
}


def in_any_order(stream):
    return sorted(re.sub(r'#\d+|"seq": \d+', "", json.dumps(item)) for item in stream)


@pytest.mark.parametrize("starter", record.STARTERS)
@pytest.mark.parametrize("graph", record.GRAPHS)
async def test_a_twin_matches_its_recording_on_every_wire(fake_url, graph, starter):
    fake, real = await record.observe(fake_url, graph, starter), RECORDED[graph, starter]
    assert real["sse"], "an empty recording would prove nothing"
    for wire in real:
        if graph in CONCURRENT and wire in STREAMS:
            assert in_any_order(fake[wire]) == in_any_order(real[wire]), wire
        else:
            assert fake[wire] == real[wire], wire


@pytest.mark.parametrize("starter", record.STARTERS)
@pytest.mark.parametrize("name", scenes.SCENES)
async def test_a_script_matches_the_real_agent_that_it_imitates(kit, name, starter):
    scene, real = scenes.SCENES[name], scenes.load()[name][starter]
    kit.add(scene.graph, scene.script)
    assert all(run["streamed"] for run in real)
    assert await scenes.observe(kit.url, scene, starter) == real
