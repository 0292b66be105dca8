"""Tests on a server that behaves as a deployment does: it scopes threads to their owner, and its events expire."""

from contextlib import ExitStack

import httpx
import pytest

from tests.faults.conftest import QUICK
from tests.support.proxy import Proxy

TRANSPORTS = ["sse", "runs", "websocket"]


def bearer(user):
    return {"authorization": f"Bearer {user}"}


@pytest.fixture(params=["async", "sync"])
def install(request):
    return request.param


@pytest.fixture
async def network(connect):
    """Makes a proxy to a server. Each fault that is planned on it must then happen.

    The proxy has a `client` behind it, that client's `stream`, and `rest`, which asks the server directly. Both are
    signed in as `user`.
    """
    proxies = []

    def network(upstream, transport="auto", *, user="ana", **options):
        proxy = stack.enter_context(Proxy(upstream))
        proxy.client = connect(proxy.url, **{"retry": QUICK, "headers": bearer(user), **options})
        proxy.stream = lambda assistant_id, thread_id=None, **options: proxy.client.threads.stream(
            thread_id, assistant_id=assistant_id, **{"transport": transport, **options}
        )
        proxy.rest = httpx.AsyncClient(base_url=upstream, headers=bearer(user), timeout=30, verify=False)
        proxies.append(proxy)
        return proxy

    with ExitStack() as stack:
        yield network
    for proxy in proxies:
        await proxy.rest.aclose()
    assert not [fault for proxy in proxies for fault in proxy.faults if not fault.hits]


async def new_thread(net):
    """The id of an empty thread that belongs to the proxy's user."""
    return (await net.rest.post("/threads", json={})).raise_for_status().json()["thread_id"]
