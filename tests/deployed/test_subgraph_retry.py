import pytest

from tests.deployed.conftest import TRANSPORTS, new_thread
from tests.support.reading import collect, hi, tokens, words


@pytest.mark.parametrize("transport", TRANSPORTS)
async def test_a_subgraph_that_the_worker_runs_again_has_not_failed(network, deployed_url, transport):
    net = network(deployed_url, transport)
    async with net.stream("worker_retry", await new_thread(net)) as thread:
        run = await thread.run.start(input=hi())
        assert [await tokens(child.messages) async for child in run.subgraphs] == [[words("ok", 2)]]
        (child,) = await collect(run.subgraphs)
        assert (run.status, child.status, child.error) == ("completed", "completed", None)
        assert await tokens(run.all_messages) == [words("root"), words("ok", 2)]
        assert {(message.status, message.withdrawn) async for message in run.all_messages} == {("completed", None)}
