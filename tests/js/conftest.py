"""Tests on the JavaScript server. It takes up to a second to pick up each run, so scenarios are played side by side."""

import pytest

from tests.deployed.conftest import TRANSPORTS, install, network

__all__ = ["install", "network"]


@pytest.fixture(params=TRANSPORTS)
def transport(request):
    return request.param


@pytest.fixture
def net(network, js_url, transport):
    return network(js_url, transport)


async def statuses(net, thread):
    """Of the thread's runs, oldest first."""
    response = await net.rest.get(f"/threads/{thread.thread_id}/runs", params={"limit": 100})
    return [record["status"] for record in response.json()]
