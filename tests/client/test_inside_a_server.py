"""`get_client()` with no URL, in the graphs and routes of `servers/host`."""

import asyncio
import json
import os
import sys
import sysconfig
from types import SimpleNamespace

import pytest

from langgraph_client import get_client
from servers import real_server
from tests.support.programs import ROOT
from tests.support.reading import words

STREAMED = {transport: words("w") for transport in ("sse", "websocket", "runs")}
CLIENT_PATH = os.pathsep.join([str(ROOT), sysconfig.get_path("platlib")])
AS_ANA = {"owner": "ana", "sees": ["ana"]}
AS_BOB = {"owner": "bob", "sees": ["bob"]}
AS_SERVER = {"owner": None, "sees": ["", "ana", "bob"]}

OPEN_ROUTES = """
import os, sys
sys.path += os.environ["CLIENT_PATH"].split(os.pathsep)
from langgraph.graph import START, MessagesState, StateGraph
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from langgraph_client import get_client

async def create(request):
    return JSONResponse(await get_client().threads.create())

app = Starlette(routes=[Route("/create", create)])
graph = StateGraph(MessagesState).add_node("idle", lambda state: {}).add_edge(START, "idle").compile()
"""


class Refused:
    """Equal to the message that says how to name a user."""

    def __eq__(self, message):
        return all(words in message for words in ("with_options", "as_server=True", "status 401"))


def assert_rights(seen, sync_seen, *, ours, peer):
    bobs = {"bob": AS_BOB, "bob, from the server's": AS_BOB}
    assert seen == {"peer": peer, "ours": ours, "made here": ours, "server": AS_SERVER, **bobs, **STREAMED}
    assert sync_seen == {"ours": ours, "server": AS_SERVER, **STREAMED}


@pytest.mark.real_server
@pytest.mark.timeout(600)
async def test_a_graph_acts_as_its_user_and_a_route_must_name_one(fake_url):
    # The server's own key is no credential for a route's call.
    with real_server("host", env={"CLIENT_PATH": CLIENT_PATH, "LANGGRAPH_API_KEY": "servers-own"}) as url:
        async with get_client(url=url, headers={"authorization": "Bearer ana"}) as ana:
            await ana.threads.create()
            await ana.with_options(headers={"authorization": "Bearer bob"}).threads.create()
            routes = ["/calls", "/sync_calls", "/servers_run", "/with_no_user", "/cookies", "/cancel_midway"]
            (
                graph,
                sync_graph,
                route,
                sync_route,
                servers_run,
                no_user,
                cookies,
                cancelled,
                mistakes,
            ) = await asyncio.gather(
                ana.runs.wait(None, "caller", input={"seen": {}}),
                ana.runs.wait(None, "sync_caller", input={"seen": {}}),
                *map(ana.http.get, [*routes, "/mistakes"]),
            )
            # Afterwards, since this route changes the environment that the others read.
            other = await ana.http.get("/elsewhere", params={"url": fake_url})
            own = await ana.http.get("/elsewhere", params={"url": url.replace("127.0.0.1", "localhost")})
    assert_rights(graph["seen"], sync_graph["seen"], ours=AS_ANA, peer=AS_ANA)
    assert_rights(route["seen"], sync_route["seen"], ours=Refused(), peer=AS_SERVER)
    assert servers_run["seen"]["ours"] == AS_SERVER
    assert "Send a bearer token" in no_user.pop("key")  # the server's auth was asked, and takes no keys
    assert no_user == {"worker thread": Refused(), "startup job": [Refused(), True], "stream": Refused()}
    assert cookies == [{}, {}]
    assert cancelled == ["w0 ", "cancelled"]
    assert mistakes == ["APITimeoutError", "InternalServerError", "AuthenticationError", *["InvalidInputError"] * 2]
    assert own["status"] == "idle"  # over the network it would have been a 401
    async with get_client(url=fake_url) as fake:
        assert (await fake.threads.get(other["thread_id"]))["status"] == "idle"


@pytest.mark.real_server
@pytest.mark.timeout(600)
async def test_a_route_of_a_server_without_auth_needs_no_user(tmp_path):
    settings = {"dependencies": ["."], "graphs": {"idle": "./own.py:graph"}, "http": {"app": "./own.py:app"}}
    (tmp_path / "langgraph.json").write_text(json.dumps(settings))
    (tmp_path / "own.py").write_text(OPEN_ROUTES)
    with real_server("manual", env={"CLIENT_PATH": CLIENT_PATH, "SERVER_DIRECTORY": str(tmp_path)}) as url:
        async with get_client(url=url) as client:
            assert (await client.http.get("/create"))["status"] == "idle"


@pytest.mark.parametrize(
    ("named", "reached"),
    [
        ("", "http://api"),
        ("http://localhost:8123", "http://api"),
        ("http://localhost:8124", "http://localhost:8124"),
        ("http://other.invalid:8123", "http://other.invalid:8123"),
    ],
)
def test_in_a_container_the_variable_wins_unless_it_names_the_servers_own_port(monkeypatch, named, reached):
    monkeypatch.setitem(sys.modules, "langgraph_api.server", SimpleNamespace())
    monkeypatch.setenv("PORT", "8123")
    monkeypatch.setenv("LANGGRAPH_API_URL", named)
    assert repr(get_client()) == f"<LangGraphClient {reached}>"
    assert repr(get_client(url="http://localhost:8123")) == "<LangGraphClient http://localhost:8123>"
