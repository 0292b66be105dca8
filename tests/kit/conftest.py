import pytest

from langgraph_client.testing import FakeServer

from .bare import Bare


@pytest.fixture
def kit():
    with FakeServer() as server:
        yield server


@pytest.fixture
async def bare(kit):
    async with Bare(kit.url) as client:
        yield client
