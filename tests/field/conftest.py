"""Tests on agents with real model clients and middleware. `servers/field/provider.py` has the model's scripts."""

import httpx
import pytest


@pytest.fixture(params=["sse", "runs", "websocket"])
def transport(request):
    return request.param


@pytest.fixture(params=["async", "sync"])
def install(request):
    return request.param


@pytest.fixture
def client(connect, field_url):
    return connect(field_url)


@pytest.fixture
def stream(client, transport):
    def stream(assistant_id, thread_id=None, **options):
        return client.threads.stream(thread_id, assistant_id=assistant_id, **{"transport": transport, **options})

    return stream


@pytest.fixture
async def rest(field_url):
    """The server, asked directly."""
    async with httpx.AsyncClient(base_url=field_url, timeout=30, verify=False) as http:
        yield http
