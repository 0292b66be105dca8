import json

import pytest

from fake_server import record
from langgraph_client import get_client
from langgraph_client.testing import Recorder, RecordingError

from .bare import HI, data, texts

REAL = {seen["graph"]: seen for seen in record.load() if seen["starter"] == "commands"}
HEADER = '{"format": "langgraph-client-recording", "version": 1}\n'


def event(method, payload):
    return {"method": method, "params": {"namespace": [], "data": payload}}


def line(method, payload):
    return json.dumps(event(method, payload)) + "\n"


def gist(events):
    return [(entry["method"], entry["params"]["namespace"], data(entry)) for entry in events]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


def save(path, events, **options):
    with Recorder(path, **options) as recorder:
        for entry in events:
            recorder.write(entry)


@pytest.mark.parametrize("graph", sorted(REAL.keys() - {"list_state"}))
async def test_a_replay_gives_the_events_that_the_real_server_gave(kit, bare, path, graph):
    recorded = REAL[graph]["sse"]
    save(path, recorded)
    kit.replay(graph, path)
    async with bare.events() as events:
        for _ in range(sum(entry["event_id"].endswith("lc||running") for entry in recorded)):
            await bare.play(graph, None)
        assert gist([await anext(events) for _ in recorded]) == gist(recorded)


@pytest.mark.parametrize("graph", ["reasoning", "subagent", "nested", "tool_error", "approve_nested"])
async def test_a_replay_speaks_run_streams_too(kit, bare, path, graph):
    def story(frames):
        """Each frame that a client folds, without the ids that differ between two recordings."""
        for frame in frames:
            mode, *namespace = frame["event"].split("|")
            if mode == "messages":
                chunk = frame["data"][0]
                yield len(namespace), chunk["content"], chunk.get("tool_call_chunks"), chunk.get("chunk_position")
            elif mode == "values":
                yield len(namespace), len(frame["data"]["messages"]), len(frame["data"].get("__interrupt__", []))
            elif mode == "error":
                yield frame["data"]["message"]

    [real] = [seen["run stream"] for seen in record.load() if (seen["graph"], seen["starter"]) == (graph, "run routes")]
    save(path, REAL[graph]["sse"])
    kit.replay("agent", path)
    frames = [frame for _ in REAL[graph]["records"][::3] for frame in await bare.run_frames(input=HI)]
    assert list(story(frames)) == list(story(real))
    ended = {
        frame["data"]["id"] for frame in frames if frame["event"].startswith("tasks") and "result" in frame["data"]
    }
    assert {frame["event"].rpartition(":")[2] for frame in frames if "|" in frame["event"]} <= ended


async def test_a_replayed_pause_can_be_answered_and_a_run_too_many_fails(kit, bare, path):
    save(path, REAL["approve"]["sse"])
    kit.replay("agent", path)
    await bare.play()
    [interrupt] = (await bare.read("/state"))["interrupts"]
    assert (await bare.command("input.respond", interrupt_id=interrupt["id"], response="yes"))["type"] == "success"
    assert "the recording has 2" in (await bare.wait(input=HI))["__error__"]["message"]
    assert texts((await bare.read("/state"))["values"]) == ["hi", "draft0 draft1 ", "sent0 sent1 "]


async def test_a_recording_that_stops_mid_run_replays_as_a_failure(kit, bare, path):
    with Recorder(path) as recorder:
        for entry in REAL["chat"]["sse"][:5]:
            recorder.write(entry)
        kit.replay("agent", path)  # while it is still open
    assert data((await bare.watch())[-1])["error"] == "The recording ends before this run did."


def test_credentials_stay_out_of_the_file(path, monkeypatch):
    monkeypatch.setenv("LANGSMITH_API_KEY", "from-the-environment")
    state = {"config": [{"X-Api-Key": "k1", "langgraph_auth_user": {"id": "k2"}}], "token": "kept", "total_tokens": 3}
    save(path, [event("values", state | {"note": "use from-the-environment or mine"})], secrets=["mine"])
    assert data(json.loads(path.read_text().splitlines()[1])) == {
        "config": [{"X-Api-Key": "[redacted]", "langgraph_auth_user": "[redacted]"}],
        "token": "kept",
        "total_tokens": 3,
        "note": "use [redacted] or [redacted]",
    }


def test_a_channel_that_cannot_be_replayed_is_left_out(path):
    save(path, [event("checkpoints", {}), event("values", {})])
    assert [json.loads(text).get("method") for text in path.read_text().splitlines()] == [None, "values"]


def test_only_events_can_be_written(path):
    with pytest.raises(TypeError, match="protocol event"):
        save(path, [{"messages": []}])


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
async def test_a_file_that_an_editor_saved_again_reads_the_same(kit, bare, path, encoding, newline):
    save(path, [event("values", {"text": "é\u2028\ud800"}), event("lifecycle", {"event": "completed"})])
    path.write_bytes(path.read_bytes().decode().replace("\n", newline).encode(encoding))
    kit.replay("agent", path)
    assert await bare.wait(input=HI) == {"text": "é\u2028\ud800"}


@pytest.mark.parametrize(
    ("content", "number", "says"),
    [
        ("", 1, "not a recording"),
        (line("values", {}), 1, "not a recording"),
        (HEADER.replace("1", "2"), 1, "version 2"),
        (HEADER, 2, "no events"),
        (HEADER + line("values", {}) + line("values", {})[:20], 3, "not valid JSON"),
        (HEADER + "[" * 100_000, 2, "not valid JSON"),
        (HEADER + "\n[1]", 3, "not an event"),
        (HEADER + line("tools", {"event": "tool-started"}), 2, "malformed 'tools' event"),
        (HEADER + line("Messages", {}), 2, "method 'Messages' is none of"),
        (HEADER + line("updates", "text"), 2, "malformed 'updates' event"),
        (HEADER + line("values", {}) + '"caf\xe9"', 3, "not valid UTF-8"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_damaged_file_is_refused_by_line(kit, path, content, number, says):
    path.write_bytes(content.encode("latin-1"))
    with pytest.raises(RecordingError, match=f"run.jsonl, line {number}: .*{says}") as caught:
        kit.replay("agent", path)
    assert caught.value.line == number


@pytest.mark.parametrize("graph", ["parallel_chat", "retry", "fan_out", "reasoning", "canned", "tools", "subagent"])
async def test_a_recording_of_the_thread_protocol_has_the_same_replies_on_the_default_wire(kit, path, graph):
    async def replies(**options):
        async with get_client(url=kit.url) as client, client.threads.stream(assistant_id=graph, **options) as thread:
            await (await thread.run.start(input=HI)).output
            found = [(each.message_id, await each.text, each.withdrawn) async for each in thread.all_messages]
            return sorted(found, key=str), thread.usage

    save(path, REAL[graph]["sse"])
    kit.replay(graph, path)
    on_protocol = await replies(transport="sse")
    assert on_protocol[0]
    assert await replies() == on_protocol
