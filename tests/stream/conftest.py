"""Each behaviour is tested once, and runs on every server, transport and flavour below."""

import os
from dataclasses import dataclass

import httpx
import pytest

from examples.own_transport import OwnTransport
from servers import real_server


@dataclass(frozen=True)
class Setup:
    server: str
    transport: str
    flavour: str = "async"

    def __str__(self):
        return f"{self.server}-{self.transport}-{self.flavour}"

    @property
    def has_protocol(self):
        return self.server in ("real", "fake", "other") and self.transport != "runs"


SETUPS = [
    *(
        Setup(server, transport, flavour)
        for server in ("real", "fake")
        for transport in ("sse", "websocket", "runs")
        for flavour in ("async", "sync")
    ),
    Setup("real", "sse", "fast"),
    Setup("fake", "runs", "fast"),
    Setup("no_protocol", "auto", "fast"),
    Setup("old", "auto"),
    Setup("real", "own"),
]
if "OTHER_SERVER_URL" in os.environ:  # see scripts/try-aegra
    SETUPS = [Setup("other", "auto"), Setup("other", "runs")]


@pytest.fixture(scope="session")
def no_protocol_url():
    with real_server(env={"FF_V2_EVENT_STREAMING": "false"}) as url:
        yield url


@pytest.fixture(scope="session")
def old_url():
    with real_server(release="0.7") as url:
        yield url


@pytest.fixture(scope="session")
def other_url():
    return os.environ["OTHER_SERVER_URL"]


@pytest.fixture(
    params=[pytest.param(s, id=str(s), marks=pytest.mark.xdist_group(s.server + s.transport)) for s in SETUPS]
)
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
    """The server, asked directly."""
    async with httpx.AsyncClient(base_url=url, timeout=30) as http:
        yield http
