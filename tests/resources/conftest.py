import uuid

import pytest

from langgraph_client import RetryPolicy
from tests.resources.relay import Relay

HI = {"messages": [{"role": "user", "content": "hi"}]}
MOCK_URL = "http://mock.invalid"
QUICK = RetryPolicy(max_attempts=4, initial_delay=0.001, max_delay=0.001)


async def collect(iterator):
    return [item async for item in iterator]


@pytest.fixture
def client(connect, real_url):
    return connect(real_url)


@pytest.fixture
def mocked(connect, respx_mock):
    """A client whose every request goes to `respx_mock`."""
    return connect(MOCK_URL, retry=QUICK)


@pytest.fixture
def tag():
    """Sets this test's records apart on the shared server."""
    return {"test": uuid.uuid4().hex}


@pytest.fixture
async def thread_id(client):
    return (await client.threads.create())["thread_id"]


@pytest.fixture
async def relay(real_url):
    async with Relay(real_url) as relay:
        yield relay


@pytest.fixture
def relayed(connect, relay):
    return connect(relay.url, retry=RetryPolicy(initial_delay=0.01, max_delay=0.05))
