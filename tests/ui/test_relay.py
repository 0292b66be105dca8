"""Streams behind a proxy, to browsers that are slow or gone, and from servers that fail under them."""

import asyncio
import json

import httpx
import pytest
from starlette.applications import Starlette

from langgraph_client import RetryPolicy, get_client, thread_id_for
from langgraph_client.testing import FakeServer, Script
from langgraph_client.ui import _relay
from tests.support.proxy import Proxy
from tests.ui.backend import user_of
from tests.ui.conftest import text_in

WORDS = [f"w{i} " for i in range(300)]
AGENTS = {
    "fast": Script().say(WORDS),
    "quiet": Script().say("Wait.").tool("wait", delay=600),
    "odd": Script().say(["a\n\ndata: b\r", "\u2028", "\ud83d", " c"]),
}


@pytest.fixture(scope="module")
def fake():
    with FakeServer(AGENTS) as server:
        yield server


@pytest.fixture
def quick_ticks(monkeypatch):
    monkeypatch.setattr(_relay, "TICK", 0.02)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


async def post_directly(app, body, send):
    """As an ASGI server would, for a browser that stays."""
    incoming = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": json.dumps(body).encode()})
    await app({"type": "http", "method": "POST", "path": "/", "headers": [(b"x-user", b"ana")]}, incoming.get, send)


async def test_headers_turn_buffering_off(site, fake):
    chat = await site(fake.url, "fast")
    headers = (await chat.say("hi")).headers
    assert headers["content-type"].startswith("text/event-stream")
    assert (headers["x-accel-buffering"], "content-length" in headers) == ("no", False)
    assert {"no-cache", "no-store", "no-transform"} == set(headers["cache-control"].split(", "))
    assert (await chat.ask("messages")).headers["cache-control"] == "no-store"


async def test_added_or_mounted_it_serves_every_route(protocol, fake):
    async with get_client(url=fake.url) as client:
        chat, app = protocol.app(client, "fast", user=user_of), Starlette()
        chat.add_to(app, "/added")
        app.mount("/mounted", chat)
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://app") as http:
            for path in ("/added", "/added/", "/mounted/"):
                http.headers["x-user"] = f"{path} {protocol}"
                response = await http.post(path, json=protocol.body("c", [protocol.message("user", "hi")]))
                assert (response.status_code, text_in(response.text)) == (200, "".join(WORDS))
                assert len((await http.get(f"{path.rstrip('/')}/c/messages")).json()) == 2


async def test_any_text_arrives_as_it_was(site, fake):
    body = (await (await site(fake.url, "odd")).say("hi")).text
    assert ascii(text_in(body)) == ascii("a\n\ndata: b\r\u2028\ud83d c")  # xdist cannot report half an emoji


async def test_a_quiet_run_and_one_queued_behind_it_have_heartbeats(site, fake, quick_ticks):
    chat = await site(fake.url, "quiet")
    await chat.leave_at("Wait.", chat.saying("hi"))
    async with chat.http.stream("GET", f"/chat/{chat.chat}/stream") as response:
        lines = response.aiter_lines()
        while '"wait"' not in await anext(lines):
            pass
        while await anext(lines) != ": heartbeat":
            pass
        queued = await chat.leave_at(": heartbeat\n\n" * 2, chat.saying("again"))
        assert "data:" not in queued
        await until(lambda: len(chat.server.server_state.tasks) == 1)
        await chat.ask("stop")
        assert chat.protocol.has_ended("\n".join([line async for line in lines]) + "\n")


async def test_a_browser_that_leaves_stops_nothing_and_leaves_nothing_behind(site, fake):
    with Proxy(fake.url) as proxy:
        chat = await site(proxy.url, "quiet")
        before = asyncio.all_tasks()
        await chat.leave_at('"wait"', chat.saying("hi"))
        assert proxy.open_streams
        await until(lambda: asyncio.all_tasks() == before and not proxy.open_streams)
        assert not chat.server.server_state.connections
        assert [run["status"] for run in await chat.runs()] == ["running"]


async def test_a_slow_browser_holds_up_nobody_and_then_gets_the_rest_in_one_write(protocol, fake):
    bodies, may_read, chat_id = [], asyncio.Event(), str(protocol)

    async def send(message):
        if "body" in message:
            bodies.append(message["body"].decode())
            await may_read.wait()

    async with get_client(url=fake.url) as client:
        app, before = protocol.app(client, "fast", user=user_of), asyncio.all_tasks()
        slow = asyncio.create_task(post_directly(app, protocol.body(chat_id, [protocol.message("user", "hi")]), send))
        await until(lambda: bodies)
        async with client.threads.stream(thread_id_for("ana", chat_id), assistant_id="fast") as thread:
            assert await (await thread.run.send("next")).text == "".join(WORDS)
        await until(lambda: all(task.get_name() != "langgraph-client" for task in asyncio.all_tasks()))
        may_read.set()
        await slow
        assert asyncio.all_tasks() == before
    assert len(bodies) <= 2
    assert (text_in("".join(bodies)), protocol.has_ended("".join(bodies))) == ("".join(WORDS), True)


async def test_no_heartbeat_follows_the_end(protocol, fake, quick_ticks, monkeypatch):
    monkeypatch.setattr(_relay, "STALLED_TICKS", 10_000)
    bodies = []

    async def send(message):
        if "body" in message:
            bodies.append(message["body"].decode())
            if len(bodies) == 1:
                await until(lambda: all(task.get_name() != "langgraph-client" for task in asyncio.all_tasks()))
                await asyncio.sleep(5 * _relay.TICK)  # the ticks are what is under test

    async with get_client(url=fake.url) as client:
        body = protocol.body(f"late {protocol}", [protocol.message("user", "hi")])
        await post_directly(protocol.app(client, "fast", user=user_of), body, send)
    assert protocol.has_ended("".join(bodies)) and not bodies[-1].endswith(": heartbeat\n\n")


async def test_a_browser_that_never_reads_is_dropped(protocol, fake, quick_ticks):
    async def send(message):
        if "body" in message:
            await asyncio.Event().wait()

    async with get_client(url=fake.url) as client:
        app, before = protocol.app(client, "quiet", user=user_of), asyncio.all_tasks()
        await post_directly(app, protocol.body(str(protocol), [protocol.message("user", "hi")]), send)
        assert asyncio.all_tasks() == before


async def test_a_reload_after_the_first_events_have_expired_gets_the_whole_reply(site, protocol, deployed_url):
    chat = await site(deployed_url, "quiet_tool", {"headers": {"authorization": "Bearer ana"}})
    await chat.leave_at("ponder", chat.saying("hi"))
    await asyncio.sleep(6)  # events are kept for 4 s, and the tool takes 10
    response = await chat.ask("stream")
    if response.status_code == 204:
        pytest.skip("The machine is so busy that the run ended first.")
    assert (protocol.failure_in(response.text), protocol.has_ended(response.text)) == (None, True)
    assert all(text in response.text for text in ('"ponder"', "seconds", "pondered"))


@pytest.mark.parametrize("loss", ["the server", "the client"])
async def test_a_stream_that_loses_its_run_ends_with_an_error(site, protocol, loss):
    server = FakeServer(AGENTS).__enter__()
    chat = await site(server.url, "quiet", {"retry": RetryPolicy(max_attempts=1)})
    async with chat.http.stream("POST", "/chat", json=chat.saying("hi")) as response:
        pieces, body = response.aiter_text(), ""
        while '"wait"' not in body:
            body += await anext(pieces)
        await (server if loss == "the server" else chat.client).__aexit__()
        body += "".join([piece async for piece in pieces])
    server.__exit__()
    assert (protocol.failure_in(body), protocol.has_ended(body)) == ("Something went wrong. Please try again.", True)
