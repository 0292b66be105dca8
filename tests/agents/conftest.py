"""Tests on the graphs of `servers/agents`, from clients that share nothing but the server."""

from contextlib import ExitStack

import httpx
import pytest

from tests.faults.conftest import QUICK
from tests.support.proxy import Proxy


@pytest.fixture(params=["auto", "sse", "websocket"])
def transport(request):
    return request.param


@pytest.fixture(params=["async", "sync"])
def install(request):
    return request.param


@pytest.fixture
def url(agents_url):
    return agents_url


@pytest.fixture
def user(connect, url, transport):
    """Makes a client of its own behind a proxy, as another process would be. The proxy has `client` and `stream`."""

    def user(**options):
        proxy = stack.enter_context(Proxy(url))
        proxy.client = connect(proxy.url, **{"retry": QUICK, **options})
        proxy.stream = lambda assistant_id, thread_id=None, **options: proxy.client.threads.stream(
            thread_id, assistant_id=assistant_id, **{"transport": transport, **options}
        )
        return proxy

    with ExitStack() as stack:
        yield user


@pytest.fixture
def stream(connect, url, transport):
    client = connect(url)
    return lambda assistant_id, thread_id=None, **options: client.threads.stream(
        thread_id, assistant_id=assistant_id, **{"transport": transport, **options}
    )


@pytest.fixture
async def rest(url):
    """The server, asked directly."""
    async with httpx.AsyncClient(base_url=url, timeout=30, verify=False) as http:
        yield http


async def outbox(rest, thread):
    """The side effects that the thread's runs have had."""
    found = await rest.post("/store/items/search", json={"namespace_prefix": ["outbox", thread.thread_id]})
    return sorted(item["value"]["action"] for item in found.json()["items"])
