"""`get_client()` with no URL, in the graphs and routes of `servers/host`."""

import asyncio
import os
import sys
import sysconfig
from types import SimpleNamespace

import pytest

from langgraph_client import get_client
from servers import real_server
from tests.support.programs import ROOT
from tests.support.reading import words

STREAMED = {transport: words("w") for transport in ("auto", "websocket", "runs")}


@pytest.mark.real_server
@pytest.mark.timeout(600)
async def test_graphs_and_routes_reach_their_own_server_with_the_rights_of_langgraph_sdk(fake_url):
    env = {"CLIENT_PATH": os.pathsep.join([str(ROOT), sysconfig.get_path("platlib")])}
    with real_server("host", env=env) as url:
        async with get_client(url=url, headers={"authorization": "Bearer ana"}) as ana:
            await ana.with_options(headers={"authorization": "Bearer bob"}).threads.create()
            graph, sync_graph, route, sync_route, cancelled, mistakes = await asyncio.gather(
                ana.runs.wait(None, "caller", input={"seen": {}}),
                ana.runs.wait(None, "sync_caller", input={"seen": {}}),
                *map(ana.http.get, ["/calls", "/sync_calls", "/cancel_midway", "/mistakes"]),
            )
            # Afterwards, since this route changes the environment that the others read.
            other = await ana.http.get("/elsewhere", params={"url": fake_url})
            own = await ana.http.get("/elsewhere", params={"url": url.replace("127.0.0.1", "localhost")})
    as_ana, as_server = {"owner": "ana", "sees": ["ana"]}, {"owner": None, "sees": ["", "ana", "bob"]}
    for calls, sync_calls, rights in (graph, sync_graph, as_ana), (route, sync_route, as_server):
        assert calls["seen"].pop("bob") == {"owner": "bob", "sees": ["bob"]}
        assert calls["seen"] == {"peer": rights, "ours": rights, "made here": rights, **STREAMED}
        assert sync_calls["seen"] == {"ours": rights, **STREAMED}
    assert cancelled == ["w0 ", "cancelled"]
    assert mistakes == ["APITimeoutError", "InternalServerError", "AuthenticationError", *["InvalidInputError"] * 2]
    assert own["status"] == "idle"  # over the network it would have been a 401
    async with get_client(url=fake_url) as fake:
        assert (await fake.threads.get(other["thread_id"]))["status"] == "idle"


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
