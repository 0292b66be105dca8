import asyncio
import json
import logging
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import get_client as get_peer
from websockets import ConnectionClosedError, InvalidStatus

from fake_server import fake_server
from langgraph_client.testing import FakeServer, Script
from langgraph_client.testing._demo import demo

from .bare import HI, Bare, tokens, until_end

ROOT = Path(__file__).parents[2]
COUNTING = Script().say("1 2 3 4")
NO_EXTRA = "import sys; sys.modules.update(starlette=None, uvicorn=None)\n"


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    yield
    assert [record.message for record in caplog.get_records("call") if record.levelno >= logging.WARNING] == []


async def test_it_stops_with_streams_open_and_leaves_no_thread():
    threads_before = set(threading.enumerate())
    server = FakeServer({"agent": Script().say("slow", delay=600)})
    async with server, Bare(server.url) as bare, bare.events() as events, bare.socket() as socket:
        await bare.start()
        await anext(events)
        blocked = asyncio.create_task(bare.start())
        while len(server.commands) < 2:
            await bare.read("")
        await server.__aexit__()
        assert set(threading.enumerate()) <= threads_before
        with pytest.raises(httpx.TransportError):
            await until_end(events)
        with pytest.raises(httpx.TransportError):
            await blocked
        await socket.wait_closed()


async def test_without_the_thread_protocol_only_the_run_routes_answer():
    with FakeServer({"agent": COUNTING}, thread_protocol=False) as server:
        async with Bare(server.url) as bare:
            for path in ("/commands", "/stream/events"):
                response = await bare.post(path, json={})
                assert (response.status_code, response.json()) == (404, {"detail": "Not Found"})
            with pytest.raises(InvalidStatus, match="403"):
                async with bare.socket():
                    pass
            assert len((await bare.wait(input=HI))["messages"]) == 2


async def test_commands_read_the_same_from_either_wire(kit, bare):
    kit.add("agent", Script().ask("a").ask("b").breakpoint().say("slow", delay=600))
    bare.headers["X-Api-Key"] = "sesame"
    await bare.play()
    [first] = (await bare.read("/state"))["interrupts"]
    await bare.command("input.respond", interrupt_id=first["id"], response="one")
    await bare.wait(command={"resume": "two"})
    await bare.post(f"/runs/{await bare.start(input=None)}/cancel")
    assert [(command.kind, command.input, command.answers) for command in kit.commands] == [
        ("start", HI, []),
        ("respond", None, ["one"]),
        ("respond", None, ["two"]),
        ("resume", None, []),
        ("cancel", None, []),
    ]
    assert kit.commands[0].headers["x-api-key"] == "sesame"
    assert "sesame" not in repr(kit.commands)


async def test_someone_else_s_run_streams_and_is_no_command(kit, bare):
    kit.add("agent", COUNTING)
    run_id = kit.start_run(bare.thread_id, "agent", HI, metadata={"from": "cron"})
    chunks = [frame["data"][0]["content"] for frame in await bare.join(run_id) if frame["event"] == "messages"]
    assert "".join(chunks) == "1 2 3 4"
    assert (await bare.read(f"/runs/{run_id}"))["metadata"]["from"] == "cron"
    assert kit.commands == []
    with pytest.raises(ValueError, match="422: Invalid assistant: 'nope'"):
        kit.start_run(bare.thread_id, "nope")


async def test_a_command_names_its_user():
    with FakeServer({"agent": COUNTING}, auth=lambda headers: headers["authorization"].split()[1]) as server:
        async with Bare(server.url, user="ana") as bare:
            await bare.play()
    assert [command.user for command in server.commands] == ["ana"]


async def test_a_cut_drops_one_stream_mid_frame_and_the_run_goes_on(kit, bare):
    kit.add("agent", COUNTING)
    kit.cut(after=5)
    received = b""
    async with bare.stream("POST", "/stream/events", json={"channels": ["messages"]}) as response:
        await bare.start()
        with pytest.raises(httpx.RemoteProtocolError):
            async for part in response.aiter_bytes():
                received += part
    *whole, fragment = received.split(b"\r\n\r\n")
    assert (len(whole), fragment[:6]) == (5, b"event:")
    async with bare.events() as events:
        assert tokens(await until_end(events)) == ["1 ", "2 ", "3 ", "4"]


async def test_a_cut_drops_a_websocket(kit, bare):
    kit.add("agent", COUNTING)
    async with bare.socket() as socket:
        await socket.recv()
        kit.cut(after=1)
        await bare.start()
        assert json.loads(await socket.recv())["seq"] == 1
        with pytest.raises(ConnectionClosedError):
            await socket.recv()


async def test_a_stalled_run_stream_stays_open_after_the_run_has_ended(kit, bare):
    kit.add("agent", COUNTING)
    kit.stall(after=1)
    bare.timeout = httpx.Timeout(5, read=0.3)
    with pytest.raises(httpx.ReadTimeout):
        await bare.run_frames(input=HI)
    assert (await bare.read("/runs"))[0]["status"] == "success"


async def test_a_stalled_websocket_answers_no_ping(kit, bare):
    kit.add("agent", COUNTING)
    async with bare.socket() as socket:
        await (await socket.ping())
        kit.stall()
        await bare.play()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(await socket.ping(), 0.2)


async def test_a_refusal_hits_only_its_path_and_only_so_often(kit, bare):
    kit.add("agent", COUNTING)
    kit.refuse(429, path="/commands", times=2, retry_after=7)
    kit.refuse(503, path="/stream/events")
    assert (await bare.get(f"{kit.url}/ok")).is_success
    for _ in range(2):
        response = await bare.post("/commands", json={})
        assert (response.status_code, response.headers["retry-after"]) == (429, "7")
    with pytest.raises(InvalidStatus, match="503"):
        async with bare.socket():
            pass
    await bare.play()
    assert len(kit.commands) == 1


@pytest.mark.parametrize("transport", ["sse", "websocket"])
@pytest.mark.filterwarnings("ignore:.*deprecated")
async def test_langgraph_sdk_streams_a_thread_from_it(kit, transport):
    kit.add("agent", Script().say("Hello there", delay=0.05))
    peer = get_peer(url=kit.url, api_key=None)
    async with peer, peer.threads.stream(assistant_id="agent", transport=transport) as thread:
        await thread.run.start(input=HI)
        messages = [message async for message in thread.messages]
        assert [await message.text for message in messages] == ["Hello there"]
        assert len((await thread.output)["messages"]) == 2


@pytest.mark.parametrize(("answer", "last_words"), [("yes", "Sent."), ("no", "All right")])
async def test_langgraph_sdk_streams_the_demo_over_the_run_routes(kit, answer, last_words):
    kit.add("demo", demo(delay=0))
    async with get_peer(url=kit.url, api_key=None) as peer:
        thread_id = (await peer.threads.create())["thread_id"]
        parts = peer.runs.stream(thread_id, "demo", input=HI, stream_mode="messages-tuple", stream_subgraphs=True)
        assert {part.event.partition(":")[0] async for part in parts} == {"metadata", "messages", "messages|writer"}
        state = await peer.runs.wait(thread_id, "demo", command={"resume": answer})
    assert state["messages"][-1]["content"].startswith(last_words)


def test_the_module_prints_its_url_and_serves():
    with subprocess.Popen(
        [sys.executable, "-m", "fake_server"], cwd=ROOT, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            url = process.stdout.readline().strip()
            assert httpx.get(f"{url}/assistants/demo/graph", trust_env=False).is_success
        finally:
            process.terminate()


def test_a_busy_port_is_an_error(kit):
    with pytest.raises(OSError, match="in use"), fake_server(port=httpx.URL(kit.url).port):
        pass


@pytest.mark.parametrize(
    ("preamble", "expected"), [("", "2 passed"), (NO_EXTRA, "pip install 'langgraph-client[testing]'")]
)
def test_the_plugin_imports_the_extra_only_for_its_fixture(tmp_path, preamble, expected):
    (tmp_path / "test_user.py").write_text(
        "import sys\n"
        "def test_unrelated(): assert not sys.modules.get('starlette')\n"
        "def test_fixture(langgraph_server): assert langgraph_server.url\n"
    )
    program = f"{preamble}import pytest; pytest.main(['-v', '--disable-plugin-autoload', '-p', 'langgraph_client'])"
    output = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True).stdout
    assert "test_unrelated PASSED" in output
    assert expected in output
