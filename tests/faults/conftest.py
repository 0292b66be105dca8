"""Each fault is tested once, and runs on every transport, with the clients (async, fast and sync) spread over them."""

import asyncio
import itertools
import math
from contextlib import ExitStack

import httpx
import pytest

from langgraph_client import RetryPolicy
from tests.support.proxy import Proxy

QUICK = RetryPolicy(max_attempts=8, initial_delay=0.01, max_delay=0.05)
IMPATIENT = RetryPolicy(max_attempts=3, initial_delay=0.01, max_delay=0.01)
SLOW = {"tokens": 2000, "delay": 0.05}
ALWAYS = math.inf


@pytest.fixture
def network(connect, transport):
    """Makes a proxy, with a `client` behind it and that client's `stream`. Each planned fault must then happen."""
    proxies = []

    def network(upstream, *, tls=None, base_path="", **options):
        proxy = stack.enter_context(Proxy(upstream, tls=tls, base_path=base_path))
        proxy.client = connect(proxy.url, **{"retry": QUICK, **options})
        proxy.stream = lambda assistant_id, thread_id=None, **options: proxy.client.threads.stream(
            thread_id, assistant_id=assistant_id, **{"transport": transport, **options}
        )
        proxies.append(proxy)
        return proxy

    with ExitStack() as stack:
        yield network
    assert not [fault for proxy in proxies for fault in proxy.faults if not fault.hits]


@pytest.fixture
def net(network, fake_url):
    return network(fake_url)


async def side_by_side(scenario, *axes):
    """Play every combination at once. The real server takes half a second to pick up each run."""

    async def play(case):
        try:
            await scenario(*case)
        except BaseException as error:
            error.add_note(f"in the case {case}")
            raise

    async with asyncio.TaskGroup() as group:
        for case in itertools.product(*axes):
            group.create_task(play(case))


async def statuses(net, thread):
    """Of the thread's runs, oldest first, asked of the server directly."""
    async with httpx.AsyncClient(verify=False) as http:
        response = await http.get(f"{net.upstream}/threads/{thread.thread_id}/runs", params={"limit": 100})
    return [] if response.status_code == 404 else [record["status"] for record in response.json()][::-1]


async def has_statuses(net, thread, *expected):
    return await statuses(net, thread) == list(expected)
