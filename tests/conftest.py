import gc
import os
import shutil
import signal
import sys

import pytest

import langgraph_client
from fake_server import fake_server
from tests.support import matrix
from tests.support.bridge import bridge
from tests.support.shared_servers import DEPLOYMENTS, SERVERS, SharedServers


def pytest_configure(config):
    config.pluginmanager.register(matrix)
    config.pluginmanager.register(SharedServers(config), "shared_servers")
    # A shell's background job ignores Ctrl-C, and so would the programs that the tests start.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Containers often set this. Every worker, server and program that a test starts would then compile its imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        server = getattr(given.get("setup"), "server", "fake")
        names = {name.removesuffix("_url") for name in [*item.fixturenames, *given.values()] if isinstance(name, str)}
        if server != "fake" or names & {*SERVERS, *DEPLOYMENTS}:
            item.add_marker("real_server")
        if "deployed" in names:
            item.add_marker("quiet_machine")
    # A test with a timeout of its own is a long one. Started last, it would keep one worker busy and the rest idle.
    items.sort(key=lambda item: not item.get_closest_marker("timeout"))


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the modules and test items again


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("LANGGRAPH_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def url_of(pytestconfig):
    """Gives the URL of one of `SERVERS` or `DEPLOYMENTS`. Other tests are using it at the same time."""
    return pytestconfig.pluginmanager.get_plugin("shared_servers").url


@pytest.fixture(scope="session")
def real_url(url_of):
    return url_of("real")


@pytest.fixture(scope="session")
def previous_url(url_of):
    return url_of("previous")


@pytest.fixture(scope="session")
def old_url(url_of):
    return url_of("old")


@pytest.fixture(scope="session")
def no_protocol_url(url_of):
    return url_of("no_protocol")


@pytest.fixture(scope="session")
def field_url(url_of):
    return url_of("field")


@pytest.fixture(scope="session")
def agents_url(url_of):
    return url_of("agents")


@pytest.fixture(scope="session")
def deployed_url(url_of):
    """It wants `Authorization: Bearer <user>`, and forgets events after 4 s."""
    return url_of("deployed")


@pytest.fixture(scope="session")
def node():
    if not shutil.which("node"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("This test needs Node 20.16 or newer on the PATH.")


@pytest.fixture(scope="session")
def js_url(node, url_of):
    return url_of("js")


@pytest.fixture(scope="session")
def fake_url():
    with fake_server() as url:
        yield url


@pytest.fixture(params=["sse", "websocket", "runs"])
def transport(request):
    """With `connect`, a test runs on each of these with one flavour: see `tests/support/matrix.py`."""
    return request.param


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
