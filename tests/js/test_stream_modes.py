"""Run streams ask for tool events, which older servers refuse."""

import json

import pytest

from langgraph_client import errors
from tests.faults.conftest import statuses
from tests.support.reading import hi, tokens, words


@pytest.fixture
def transport():
    return "runs"


def asked_for_tools(net):
    return ["tools" in json.loads(request.body)["stream_mode"] for request in net.seen("command")]


@pytest.mark.parametrize(
    ("server", "expected"),
    [("real_url", [True, True]), ("previous_url", [True, False, False]), ("old_url", [True, False, False])],
)
async def test_only_a_server_that_refuses_them_costs_a_request_and_only_once(network, request, server, expected):
    net = network(request.getfixturevalue(server), "runs")
    for _ in range(2):
        async with net.stream("chat") as thread:
            assert await tokens((await thread.run.start(input=hi())).messages) == [words("w")]
            assert await statuses(net, thread) == ["success"]
            assert thread.stats.command_attempts == 1
    assert asked_for_tools(net) == expected
    assert not [request for request in net.requests if request.path == "/info"]


async def test_any_other_refusal_is_raised_and_changes_nothing(network, fake_url):
    net = network(fake_url, "runs")
    net.plan("answer", "command", status=422, body=b'{"detail": "The input names no tools."}')
    async with net.stream("chat") as thread:
        with pytest.raises(errors.UnprocessableEntityError):
            await thread.run.start(input=hi())
        await (await thread.run.start(input=hi())).output
    assert asked_for_tools(net) == [True, True]
