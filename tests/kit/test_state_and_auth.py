"""State edits, history, run options and owner auth. Each test runs on the real 0.18 too, which keeps it true."""

import uuid

import pytest
from websockets import ConnectionClosedError, InvalidStatus

from fake_server import fake_server

from .bare import HI, Bare, texts

ONE = {**HI, "tokens": 1}
STOPPED = {"type": "ai", "content": "part", "id": "m1", "response_metadata": {"stopped": True}}


def bearer(headers):
    return headers.get("authorization", "").removeprefix("Bearer ")


@pytest.fixture(scope="module")
def guarded_url():
    with fake_server(auth=bearer) as url:
        yield url


@pytest.fixture(params=["guarded", "deployed"])
def address(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
async def bare(address):
    async with Bare(address, user="ana") as client:
        yield client


async def write(bare, *messages, **options):
    return await bare.post("/state", json={"values": {"messages": messages}, **options})


async def standing(bare):
    state = await bare.read("/state")
    return texts(state["values"]), state["next"], (await bare.read(""))["status"]


async def test_an_update_acts_as_a_node_and_drops_the_pause(bare):
    await bare.wait("approve", input=ONE)
    paused = await bare.read("/state")
    written = (await write(bare, STOPPED)).json()["checkpoint"]
    state = await bare.read("/state")
    assert (state["checkpoint"], state["parent_checkpoint"]) == (written, paused["checkpoint"])
    assert (state["interrupts"], state["metadata"]["source"], state["metadata"].get("run_id")) == ([], "update", None)
    assert state["values"]["messages"][-1].items() >= STOPPED.items()
    assert await standing(bare) == (["hi", "draft0 ", "part"], ["review"], "interrupted")

    await write(bare, {**STOPPED, "content": "same id"}, as_node="review")
    assert await standing(bare) == (["hi", "draft0 ", "same id"], ["finish"], "interrupted")
    await write(bare, {"type": "remove", "id": "m1", "content": ""}, as_node="finish")
    assert await standing(bare) == (["hi", "draft0 "], [], "idle")
    await write(bare, STOPPED, checkpoint=paused["parent_checkpoint"])
    assert await standing(bare) == (["hi", "part"], ["draft"], "interrupted")
    await bare.post("/state", json={"values": None, "as_node": "__end__"})
    assert await standing(bare) == (["hi", "part"], [], "idle")


async def test_an_update_that_cannot_be_placed_is_refused(address, bare):
    async def refusal(*messages, **options):
        response = await write(bare, *messages, **options)
        return f"{response.status_code} {response.json()['detail']}"

    await bare.post(f"{address}/threads", json={"thread_id": bare.thread_id})
    assert "has no assigned graph ID" in await refusal(STOPPED)
    await bare.wait("parallel_chat", input=ONE)
    assert await refusal(STOPPED) == "400 Ambiguous update, specify as_node"
    assert await refusal(STOPPED, as_node="nope") == "400 Node nope does not exist"
    assert (await refusal({"type": "remove", "id": "m1", "content": ""}, as_node="left")).startswith("400 Attempting")
    await bare.create("chat", input=ONE, after_seconds=600)
    assert (await refusal(STOPPED, as_node="left")).startswith(f"409 Thread {bare.thread_id} has in-flight runs")


async def test_a_tool_message_in_the_input_is_stored_once_under_its_id(bare):
    result = {"role": "tool", "content": "stopped", "tool_call_id": "c1", "status": "error", "id": "t1"}
    state = await bare.wait("canned", input={"messages": [result, result, "hi"]})
    assert texts(state) == ["stopped", "hi", "no model wrote this"]
    assert [state["messages"][0][key] for key in ("type", "tool_call_id", "status")] == ["tool", "c1", "error"]


async def test_history_is_filtered_and_an_unknown_checkpoint_is_an_empty_state(bare):
    async def search(**body):
        return await bare.post("/history", json={"limit": 9, **body})

    async def steps(**body):
        return [state["metadata"]["step"] for state in (await search(**body)).json()]

    await bare.wait("approve", input=ONE)
    middle = {"checkpoint_id": (await bare.read("/state"))["parent_checkpoint_id"]}
    assert await steps() == [1, 0, -1]
    assert await steps(before={"configurable": middle}) == await steps(metadata={"source": "input"}) == [-1]
    assert await steps(checkpoint=middle) == [0]
    assert (await search(limit=1, select=["next", "values.tokens"])).json() == [
        {"next": ["review"], "values": {"tokens": 1}}
    ]
    assert (await search(before=middle["checkpoint_id"])).status_code == 422

    unknown = {"checkpoint_id": str(uuid.uuid4()), "thread_id": bare.thread_id}
    state = await bare.read(f"/state/{unknown['checkpoint_id']}")
    assert (state["values"], state["metadata"], state["created_at"], state["checkpoint"]) == ({}, None, None, unknown)
    assert (await bare.post("/state/checkpoint", json={"checkpoint": unknown})).json() == state
    assert (await search(before=middle)).status_code == 500


async def test_a_delayed_run_keeps_its_options_and_heads_the_list_while_later_runs_pass_it(bare):
    options = {"durability": "exit", "interrupt_before": ["answer"], "interrupt_after": "*"}
    kwargs = (await bare.create("chat", input=ONE, after_seconds=600, **options)).json()["kwargs"]
    assert kwargs.items() >= options.items()
    assert kwargs["config"]["configurable"]["__after_seconds__"] == 600
    assert texts(await bare.wait("chat", input=ONE)) == ["hi", "w0 "]
    assert await bare.read("/runs", select="status") == [{"status": "pending"}, {"status": "success"}]
    assert (await bare.get("/runs", params={"select": "nope"})).status_code == 422
    for mistake in ({"durability": "x"}, {"stream_mode": ["x"]}, {"after_seconds": "x"}, {"interrupt_before": 3}):
        assert (await bare.create("chat", **mistake)).status_code == 422, mistake


async def test_the_tools_mode_is_accepted_and_sends_nothing(bare):
    assert [frame["event"] for frame in await bare.run_frames("tools", input=HI, stream_mode="tools")] == ["metadata"]


async def test_a_stranger_gets_only_the_server_s_description(address):
    async with Bare(address) as stranger:
        assert (await stranger.read(f"{address}/info"))["version"].startswith("0.18.")
        assert (await stranger.create("chat", input=ONE)).status_code == 401
        with pytest.raises(InvalidStatus, match="403"):
            async with stranger.socket():
                pass


async def test_a_thread_does_not_exist_for_anyone_but_its_owner(address, bare):
    assert (await bare.post("/stream/events", json={"channels": ["values"]})).status_code == 404
    run_id = await bare.play("chat", ONE)
    run = await bare.read(f"/runs/{run_id}")
    assert run["metadata"]["owner"] == run["kwargs"]["config"]["configurable"]["langgraph_auth_user_id"] == "ana"
    async with Bare(address, bare.thread_id, user="ben") as other:
        for path in (other.address, "/state", "/history", "/runs", f"/runs/{run_id}"):
            assert (await other.get(path)).status_code == 404, path
        body = {"assistant_id": "chat", "if_not_exists": "create", "channels": ["values"], "values": {}}
        for path in ("/state", "/runs", "/stream/events", f"/runs/{run_id}/cancel"):
            assert (await other.post(path, json=body)).status_code == 404, path
        again = {"thread_id": bare.thread_id, "if_exists": "do_nothing"}
        assert (await other.post(f"{address}/threads", json=again)).status_code == 409
        assert [frame["data"]["message"] for frame in await other.join(run_id)] == ["404: Thread not found"]
        assert (await other.command("run.start", assistant_id="chat", input=ONE))["message"].startswith("404")
        with pytest.raises(ConnectionClosedError, match="4404"):
            async with other.socket() as socket:
                await socket.recv()
