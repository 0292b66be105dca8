"""Each behaviour is tested once, and runs on the setups below, as far as `tests/support/matrix.py` chooses them."""

from dataclasses import dataclass

import httpx
import pytest

from examples.own_transport import OwnTransport


@dataclass(frozen=True)
class Setup:
    server: str
    transport: str
    flavour: str = "async"

    def __str__(self):
        return f"{self.server}-{self.transport}-{self.flavour}"

    @property
    def has_protocol(self):
        return self.server in ("real", "previous", "fake") and self.transport != "runs"


SETUPS = [
    Setup(server, transport, flavour)
    for server in ("real", "fake")
    for transport in ("sse", "websocket", "runs")
    for flavour in ("async", "fast", "sync")
]
SHORT_PASSES = [
    Setup("previous", "sse", "sync"),
    Setup("previous", "websocket"),
    Setup("previous", "runs", "fast"),
    Setup("old", "auto"),
    Setup("no_protocol", "auto", "fast"),
    Setup("real", "own"),
]


@pytest.fixture(params=[*SETUPS, *(pytest.param(s, marks=pytest.mark.short_pass) for s in SHORT_PASSES)], ids=str)
def setup(request):
    return request.param


@pytest.fixture
def install(setup):
    return setup.flavour


@pytest.fixture
def url(setup, request):
    return request.getfixturevalue(f"{setup.server}_url")


@pytest.fixture
def client(connect, url):
    return connect(url)


@pytest.fixture
def stream(client, setup):
    transport = OwnTransport if setup.transport == "own" else setup.transport

    def stream(assistant_id, thread_id=None, **options):
        return client.threads.stream(thread_id, assistant_id=assistant_id, transport=transport, **options)

    return stream


@pytest.fixture
async def rest(url):
    """The server, asked directly. It has no TLS, and loading certificates would cost more than most tests do."""
    async with httpx.AsyncClient(base_url=url, timeout=30, verify=False) as http:
        yield http
