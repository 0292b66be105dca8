"""A turn asks the server for no more than it needs."""

import asyncio
import json
import re
import threading
import uuid

import pytest

from tests.support.proxy import Fault
from tests.support.reading import collect, hi, id_of, questions, until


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


async def test_lists_of_runs_leave_out_the_inputs(net):
    async with net.stream("chat") as thread:
        for _ in range(2):
            await collect((await thread.run.start(input=hi())).messages)
    async with net.stream("chat", thread.thread_id, transport="runs") as reopened:
        await (await reopened.run.start(input=hi())).output
        count = len(net.requests)
        await until(lambda: len(net.requests) > count)  # an idle look
    lists = [request.target for request in net.requests if request.kind == "read" and request.path.endswith("/runs")]
    assert [target.partition("?")[2] for target in lists if "select=" not in target] == []
    assert not [target for target in lists if "kwargs" in target]


@pytest.mark.parametrize("transport", ["runs"])
async def test_a_key_is_looked_for_to_the_end_of_a_list_that_ignores_offset(net):
    runs = [{"run_id": str(uuid.uuid4()), "status": "success", "metadata": {}} for _ in range(100)]
    page = Fault("answer", headers={"content-type": "application/json"}, body=json.dumps(runs).encode())
    async with net.stream("chat") as thread:
        net.improvise = lambda request: page if re.search("limit=100(&|0000)", request.target) else None
        assert not (await thread.run.start(input=hi(), idempotency_key="k")).is_duplicate


async def test_an_answer_that_ends_while_the_thread_opens_leaves_the_other_interrupt_listed(network, real_url):
    net, slow, has_ended = network(real_url), network(real_url), threading.Event()
    slow.improvise = lambda request: Fault("delay", release=has_ended) if request.path.endswith("/state") else None

    async def reopen(thread_id):
        async with slow.stream("approve_then_talk", thread_id) as reopened:
            return questions(reopened)

    async with net.stream("approve_then_talk") as thread:
        await (await thread.run.start(input=hi(delay=0.1))).output
        run = await thread.run.respond("yes", interrupt_id=id_of(thread, "a"))
        reopening = asyncio.create_task(reopen(thread.thread_id))
        await run.output
        has_ended.set()
        assert await reopening == ["b"]
