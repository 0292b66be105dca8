"""A turn asks the server for no more than it needs."""

import pytest

from tests.support.reading import collect, hi, until


def routes(net):
    """Those asked for since the last call, without their ids."""
    asked = [f"{request.method} {request.path.rpartition('/')[2]}" for request in net.requests]
    net.requests.clear()
    return asked


@pytest.mark.parametrize("transport", ["runs"])
async def test_a_new_thread_takes_one_request_to_start_and_a_later_turn_two(net):
    async with net.stream("chat") as thread:
        await thread.run.start(input=hi(delay=0.02))
        assert routes(net)[0] == "POST stream"
        await thread.output
        net.requests.clear()
        await thread.run.start(input=hi(delay=0.02))
        before = routes(net)
        assert set(before[: before.index("POST stream")]) == {"GET runs"}


async def test_lists_of_runs_leave_out_the_inputs_but_for_the_latest_on_opening(net):
    async with net.stream("chat") as thread:
        for _ in range(2):
            await collect((await thread.run.start(input=hi())).messages)
    async with net.stream("chat", thread.thread_id, transport="runs") as reopened:
        await (await reopened.run.start(input=hi())).output
        count = len(net.requests)
        await until(lambda: len(net.requests) > count)  # an idle look
    lists = [request.target for request in net.requests if request.path.endswith("/runs")]
    assert [target.partition("?")[2] for target in lists if "select=" not in target] == ["limit=1"]
    assert not [target for target in lists if "kwargs" in target]
