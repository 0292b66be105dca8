import os
import shutil
import signal

import pytest

import langgraph_client
from fake_server import fake_server
from servers import real_server
from tests.support.bridge import bridge


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would the programs that the tests start.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        server = getattr(given.get("setup"), "server", "fake")
        names = {name.removesuffix("_url") for name in [*item.fixturenames, *given.values()] if isinstance(name, str)}
        if server != "fake" or names & {"real", "field", "deployed", "js"}:
            item.add_marker("real_server")


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("LANGGRAPH_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def real_url():
    with real_server() as url:
        yield url


@pytest.fixture(scope="session")
def field_url():
    with real_server("field") as url:
        yield url


@pytest.fixture(scope="session")
def deployed_url():
    """It wants `Authorization: Bearer <user>`, and forgets events after 4 s."""
    with real_server("deployed") as url:
        yield url


@pytest.fixture(scope="session")
def node():
    if not shutil.which("node"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("This test needs Node 20.16 or newer on the PATH.")


@pytest.fixture(scope="session")
def js_url(node):
    with real_server("js") as url:
        yield url


@pytest.fixture(scope="session")
def fake_url():
    with fake_server() as url:
        yield url


@pytest.fixture(params=["async", "fast", "sync"])
def install(request):
    """Which client is under test. `fast` is the async one on aiohttp, and `async` is that of the default install."""
    return request.param


@pytest.fixture
def flavour(install, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_CLIENT_FAST", "1" if install == "fast" else "0")
    return "sync" if install == "sync" else "async"


@pytest.fixture
async def connect(flavour):
    """Makes clients of the flavour under test, all with the async interface, and closes them afterwards."""
    clients = []

    def connect(url, **options):
        if flavour == "async":
            clients.append(langgraph_client.get_client(url=url, **options))
        else:
            clients.append(bridge(langgraph_client.get_sync_client(url=url, **options)))
        return clients[-1]

    yield connect
    for client in clients:
        await client.aclose()
