"""What the recordings of single runs cannot show. Each test runs on the real server too, which keeps it true."""

import asyncio
import json
import uuid

import pytest

from fake_server import fake_server
from fake_server.wire import frames

from .bare import HI, Bare, data, is_end, texts, tokens, until_end

ONE = {**HI, "tokens": 1}
SLOW = {**HI, "tokens": 1000, "delay": 0.05}


@pytest.fixture(params=["fake", "real"])
def address(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
async def bare(address):
    async with Bare(address) as client:
        yield client


async def until_talking(bare, graph="chat"):
    async with bare.events(channels=["messages"]) as events:
        run_id = await bare.start(graph, SLOW)
        await anext(events)
    return run_id


async def statuses(bare):
    return [run["status"] for run in reversed(await bare.read("/runs"))]


@pytest.mark.parametrize(
    ("strategy", "ends", "said"),
    [("interrupt", ["interrupted", "success"], ["hi", "hi", "w0 "]), ("rollback", ["success"], ["hi", "w0 "])],
)
async def test_a_new_run_can_end_the_running_one(bare, strategy, ends, said):
    await until_talking(bare)
    assert texts(await bare.wait("chat", input={**ONE, "delay": 0}, multitask_strategy=strategy)) == said
    assert await statuses(bare) == ends


async def test_a_run_that_was_rolled_back_has_no_record_but_still_has_frames(bare):
    run_id = await until_talking(bare)
    await bare.post(f"/runs/{run_id}/cancel", params={"action": "rollback", "wait": True})
    assert (await bare.join(run_id))[0]["data"]["run_id"] == run_id
    assert await statuses(bare) == []


async def test_a_busy_thread_rejects_or_queues(bare):
    running = await until_talking(bare)
    assert (await bare.create("chat", input=ONE, multitask_strategy="reject")).status_code == 409
    queued = (await bare.create("chat", input={**ONE, "delay": 0})).json()["run_id"]
    assert await bare.read("/runs", status="pending", select="run_id") == [{"run_id": queued}]
    assert await bare.read("/runs", offset=1, limit=1, select="run_id") == [{"run_id": running}]
    assert (await bare.post(f"/runs/{running}/cancel")).status_code == 202
    assert texts(await bare.read(f"/runs/{queued}/join")) == ["hi", "hi", "w0 "]
    assert (await bare.post(f"/runs/{queued}/cancel")).status_code == 404


async def test_a_cancel_inside_a_subgraph_reports_the_child_as_completed(bare):
    async with bare.events(channels=["lifecycle"]) as events:
        run_id = await bare.start("nested", {**HI, "tokens": 1, "delay": 2})
        assert [data(await anext(events))["event"] for _ in range(2)] == ["running", "started"]
        await bare.post(f"/runs/{run_id}/cancel")
        *children, root = [data(event)["event"] for event in await until_end(events)]
        assert (set(children) - {"started"}, root) == ({"completed"}, "interrupted")  # a grandchild may have begun


async def test_input_on_a_paused_thread_is_an_answer_by_command_but_a_new_turn_by_the_run_routes(bare):
    await bare.play("approve", ONE)
    assert texts(await bare.wait("approve", input=ONE)) == ["hi", "draft0 ", "hi", "draft0 "]
    await bare.play("approve", "oops")
    assert (await bare.read("/state"))["values"]["log"] == ["send=oops"]


async def test_an_answer_repeated_while_its_run_goes_on_starts_a_second_run(bare):
    await bare.play("approve_then_talk", SLOW)
    first, _ = (await bare.read("/state"))["interrupts"]
    async with bare.events(channels=["messages"]) as events:
        for _ in range(2):
            assert (await bare.command("input.respond", interrupt_id=first["id"], response="y"))["type"] == "success"
        await anext(events)
    assert await statuses(bare) == ["success", "running", "pending"]
    assert first in (await bare.read("/state"))["interrupts"]
    await bare.delete(bare.address)
    assert (await bare.get("/state")).status_code == 404


async def test_an_answer_can_update_the_state_and_go_elsewhere(bare):
    await bare.play("approve", ONE)
    state = await bare.wait("approve", command={"resume": "y", "update": {"log": ["u"]}, "goto": "draft"})
    assert (state["log"], texts(state)[1:3]) == (["u", "send=y"], ["draft0 ", "draft0 "])


@pytest.mark.parametrize("by_command", [True, False])
async def test_a_copy_is_answered_apart_from_its_original(address, bare, by_command):
    await bare.play("approve", ONE)
    async with Bare(address, (await bare.post("/copy")).json()["thread_id"]) as copy:
        [interrupt] = (await copy.read("/state"))["interrupts"]
        if by_command:
            await copy.command("input.respond", interrupt_id=interrupt["id"], response="y")
        else:
            await copy.create("approve", command={"resume": "y"})
        await copy.read(f"/runs/{(await copy.read('/runs'))[0]['run_id']}/join")
        assert (await copy.read("/state"))["values"]["log"] == ["send=y"]
    assert len((await bare.read("/state"))["interrupts"]) == 1


async def test_input_by_command_is_refused_when_several_interrupts_are_pending(bare):
    await bare.play("approve_parallel", ONE)
    assert (await bare.command("run.start", assistant_id="approve_parallel", input=ONE))["error"] == "invalid_argument"


async def test_a_fork_leaves_out_what_came_after_its_checkpoint(bare):
    await bare.play("chat", ONE)
    checkpoint_id = (await bare.read("/state"))["checkpoint_id"]
    await bare.play("chat", {"messages": ["dropped"]})
    await bare.play("chat", {"messages": ["kept"]}, config={"configurable": {"checkpoint_id": checkpoint_id}})
    assert texts((await bare.read("/state"))["values"]) == ["hi", "w0 ", "kept", "w0 "]
    assert texts((await bare.read(f"/state/{checkpoint_id}"))["values"]) == ["hi", "w0 "]


async def test_a_run_can_ask_for_a_breakpoint(bare):
    await bare.wait("nested", input=ONE, interrupt_after=["intro"])
    assert (await bare.read("/state"))["next"] == ["child"]


async def test_a_filter_takes_a_prefix_a_depth_and_a_cursor(bare):
    await bare.play("nested", ONE)
    async with bare.events(namespaces=[["child"]], depth=0, channels=["messages", "lifecycle"]) as events:
        first = await anext(events)
        child = [await anext(events) for _ in range(6)]
    assert (tokens(child), data(child[-1])["event"]) == (["child0 "], "completed")
    async with bare.events(since=first["seq"]) as events:
        assert (await anext(events))["seq"] == first["seq"] + 1
    assert (await bare.post("/stream/events", json={"channels": ["nope"]})).status_code == 400


async def test_a_late_websocket_gets_only_the_last_run(bare):
    await bare.play("chat", ONE)
    last = await bare.play("chat", ONE)
    async with bare.socket(channels=["checkpoints"]) as socket:
        await socket.recv()
        await asyncio.sleep(0.3)  # nothing tells when the server has read the thread
        await socket.send(
            json.dumps({"id": 2, "method": "subscription.subscribe", "params": {"channels": ["lifecycle"]}})
        )
        started, ended, reply = [json.loads(await socket.recv()) for _ in range(3)]
    assert (last in started["event_id"], is_end(ended), reply["result"]["replayed_events"]) == (True, True, 2)


async def test_a_run_that_is_not_resumable_is_not_replayed(bare):
    response = await bare.create("chat", "/stream", input=ONE, stream_resumable=False)
    assert "\r\nid:" not in response.text
    assert await bare.join(response.headers["content-location"].rpartition("/")[2]) == []
    assert [frame["event"] for frame in await bare.join(uuid.uuid4())] == ["error"]


async def test_frames_share_ids_and_a_cursor_skips_all_that_have_its_id(bare):
    sent = await bare.run_frames("chat", input={**HI, "tokens": 300})
    ids = [frame["id"] for frame in sent]
    assert len(set(ids)) < len(ids)
    assert await bare.join(sent[0]["data"]["run_id"], ids[100]) == [f for f in sent if f["id"] > ids[100]]


@pytest.mark.parametrize(
    ("method", "params", "code", "says"),
    [
        ("run.start", {"assistant_id": "nope"}, "unknown_error", "422: Invalid assistant"),
        ("run.start", {"assistant_id": str(uuid.UUID(int=1))}, "unknown_error", "404: Thread or assistant"),
        ("run.start", {}, "invalid_argument", "run.start requires"),
        ("input.respond", {"interrupt_id": "x"}, "no_such_interrupt", "Unknown"),
        ("input.respond", {"interrupt_id": "a" * 32}, "no_such_run", "No interrupted run"),
        ("agent.getTree", {}, "no_such_run", "No active run"),
        ("nope", {}, "unknown_command", "Unknown"),
    ],
)
async def test_a_bad_command_gets_an_error_with_status_200(bare, method, params, code, says):
    response = await bare.post("/commands", json={"id": 1, "method": method, "params": params})
    assert (response.status_code, response.json()["error"]) == (200, code)
    assert response.json()["message"].startswith(says)


@pytest.mark.parametrize(
    ("graph", "xray"), [("approve", False), ("nested", True), ("parallel_chat", False), ("tools", False)]
)
async def test_the_drawing_has_the_edges_of_the_graph(address, bare, graph, xray):
    drawing = await bare.read(f"{address}/assistants/{graph}/graph", xray=xray)
    expected = {
        "approve": "__start__>draft draft>review review>finish finish>__end__",
        "nested": "__start__>intro intro>child:talk child:talk>child:grandchild:talk child:grandchild:talk>__end__",
        "parallel_chat": "__start__>left __start__>right left>__end__ right>__end__",
        "tools": "__start__>model model>tools tools>model model>__end__",
    }
    assert {f"{edge['source']}>{edge['target']}" for edge in drawing["edges"]} == set(expected[graph].split())


@pytest.mark.parametrize("races", [True, False])
async def test_connecting_in_the_middle_of_a_fast_run_repeats_or_loses_events_only_with_races(races):
    with fake_server(races=races) as url:
        async with Bare(url) as bare:
            await bare.play("chat", ONE)
            run_id = await bare.start("chat", {**HI, "tokens": 100_000})
            async with (
                bare.stream("GET", f"/runs/{run_id}/stream", headers={"Last-Event-ID": "-1"}) as joined,
                bare.events() as events,
            ):
                await bare.post(f"/runs/{run_id}/cancel")
                on_run_stream = tokens([frame["data"] async for frame in frames(joined)][1:])
                await until_end(events)
                on_thread_protocol = tokens(await until_end(events))
            sent = tokens([frame["data"] for frame in await bare.join(run_id)][1:])
    assert list(dict.fromkeys(on_run_stream)) == sent
    assert (on_run_stream != sent, on_thread_protocol != sent) == (races, races)
