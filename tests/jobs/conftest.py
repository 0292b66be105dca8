"""The everyday jobs, on real servers."""

from uuid import uuid4

import pytest

from tests.faults.conftest import QUICK
from tests.support.proxy import Proxy

once = pytest.mark.parametrize("install", ["async"])
ENDLESS = {"tokens": 5000, "delay": 0.05}


@pytest.fixture(params=["async", "sync"])
def install(request):
    return request.param


@pytest.fixture
def agents(connect, agents_url):
    return connect(agents_url)


def signed_in(user=None):
    return {"authorization": f"Bearer {user or uuid4()}"}


@pytest.fixture
def account():
    """The headers of a new user, who sees no other test's threads."""
    return signed_in()


@pytest.fixture
def client(connect, deployed_url, account):
    return connect(deployed_url, headers=account)


@pytest.fixture
def proxy(deployed_url):
    with Proxy(deployed_url) as proxy:
        yield proxy


@pytest.fixture
def proxied(connect, proxy, account):
    """The same user as `client`, behind `proxy`."""
    return connect(proxy.url, headers=account, retry=QUICK)


async def outbox(client, thread_id):
    """The side effects of a thread on the `agents` server."""
    found = await client.store.search_items(["outbox", thread_id], limit=100)
    return sorted(item["value"]["action"] for item in found["items"])


async def statuses(client, thread_id):
    """Those of a thread's runs on the server, oldest first."""
    return [run["status"] for run in reversed(await client.runs.list(thread_id, limit=100))]
