import asyncio
from contextlib import aclosing

import pytest

from langgraph_client.errors import StreamClosedError, StreamGapError
from tests.resources.conftest import HI, collect

TOKENS = {"stream_mode": "messages-tuple", "stream_resumable": True}


def text(parts):
    return "".join(part.data[0]["content"] for part in parts if part.event == "messages")


def words(count):
    return "".join(f"w{number} " for number in range(count))


async def until_run_is_done(stream):
    parts = []
    async with aclosing(stream):
        async for part in stream:
            parts.append(part)
            if part.event == "metadata" and part.data.get("status") == "run_done":
                return parts
    raise AssertionError("a thread's stream ended")


async def test_parts_are_tuples_in_version_1(client):
    created = []
    parts = await collect(client.runs.stream(None, "chat", input=HI, on_run_created=created.append))
    assert [event for event, _, _ in parts] == ["metadata", "values", "values"]
    assert created == [{"run_id": parts[0].data["run_id"], "thread_id": None}]


async def test_parts_are_dicts_in_version_2(client, thread_id):
    stream = client.runs.stream(thread_id, "approve_nested", input=HI, stream_subgraphs=True, version="v2")
    *_, inner, outer = await collect(stream)
    assert (inner["type"], inner["ns"][0].partition(":")[0], outer["ns"]) == ("values", "inner", [])
    assert outer["interrupts"][0]["value"] == {"question": "inner"}
    assert list(outer["data"]) == ["messages", "log"]


async def test_a_finished_run_is_replayed_in_the_modes_asked_for(client, thread_id):
    modes = ["values", "updates", "messages-tuple"]
    live = await collect(client.runs.stream(thread_id, "chat", input=HI, stream_mode=modes, stream_resumable=True))
    run_id = live[0].data["run_id"]
    assert await collect(client.runs.join_stream(thread_id, run_id, last_event_id="-1")) == live
    narrow = await collect(client.runs.join_stream(thread_id, run_id, last_event_id="-1", stream_mode=modes[:2]))
    assert [part.event for part in narrow] == ["values", "updates", "values"]


@pytest.mark.parametrize("cleanly", [False, True])
async def test_a_resumable_stream_is_exact_across_cuts(relayed, relay, thread_id, cleanly):
    for token in (b"w40 ", b"w41 ", b"w300 "):
        relay.breaks("/stream", at=token, cleanly=cleanly)
    parts = await collect(relayed.runs.stream(thread_id, "chat", input={**HI, "tokens": 600}, **TOKENS))
    assert text(parts) == words(600)
    assert [method for method, _ in relay.requests].count("POST") == 1


async def test_one_token_repeated_is_exact_across_a_cut(relayed, relay, thread_id):
    relay.breaks("/stream", at=b'"ha"')
    parts = await collect(relayed.runs.stream(thread_id, "repeated", input={**HI, "tokens": 600}, **TOKENS))
    assert text(parts) == "ha" * 600


async def test_a_clean_close_as_the_run_ends_loses_no_tail(client, relayed, relay, thread_id):
    run_id = (await client.runs.create(thread_id, "chat", input=HI, **TOKENS))["run_id"]
    relay.breaks("/stream", at=b"w3 ", cleanly=True, until=lambda: client.runs.join(thread_id, run_id))
    assert text(await collect(relayed.runs.join_stream(thread_id, run_id, last_event_id="-1"))) == words(5)


async def test_a_failure_is_the_last_part_even_if_a_cut_hid_it(client, relayed, relay, thread_id):
    direct = await collect(client.runs.stream(thread_id, "fail", input=HI, **TOKENS))
    relay.breaks("/stream", at=b"event: error")
    resumed = await collect(relayed.runs.stream(thread_id, "fail", input=HI, **TOKENS))
    assert [part.event for part in resumed] == [part.event for part in direct] == ["metadata", "messages", "error"]
    assert resumed[-1].data == direct[-1].data


@pytest.mark.parametrize(("at", "cleanly"), [(b"event", False), (b"w2 ", False), (b"w2 ", True)])
async def test_a_stream_that_cannot_be_resumed_raises(relayed, relay, thread_id, at, cleanly):
    relay.breaks("/stream", at=at, cleanly=cleanly)
    slow = {**HI, "tokens": 20, "delay": 0.05}
    with pytest.raises(StreamGapError, match="stream_resumable"):
        await collect(relayed.runs.stream(thread_id, "chat", input=slow, stream_mode="messages-tuple"))


async def test_joining_a_run_that_is_not_resumable_raises_at_a_cut(client, relayed, relay, thread_id):
    run = await client.runs.create(thread_id, "chat", input=HI, stream_mode="messages-tuple", after_seconds=1)
    relay.breaks("/stream", at=b"w2 ")
    with pytest.raises(StreamGapError):
        await collect(relayed.runs.join_stream(thread_id, run["run_id"], last_event_id="-1"))


async def test_a_stalled_stream_is_resumed(connect, relay, thread_id):
    relay.breaks("/stream", at=b"w2 ", until=asyncio.Event().wait)
    impatient = connect(relay.url, timeout=1)
    assert text(await collect(impatient.runs.stream(thread_id, "chat", input=HI, **TOKENS))) == words(5)


async def test_closing_the_client_releases_a_blocked_reader(relayed, relay, thread_id):
    relay.breaks("/stream", at=b"event: values", until=asyncio.Event().wait)
    reading = asyncio.create_task(collect(relayed.runs.stream(thread_id, "chat", input=HI)))
    await relay.broke.wait()
    await relayed.aclose()
    with pytest.raises(StreamClosedError):
        await asyncio.wait_for(reading, 5)


async def test_leaving_a_stream_can_cancel_its_run(client, thread_id):
    async with aclosing(client.runs.stream(thread_id, "tool_stall", input=HI, on_disconnect="cancel")) as stream:
        run_id = (await anext(stream)).data["run_id"]
    await client.runs.join(thread_id, run_id)
    assert (await client.runs.get(thread_id, run_id))["status"] == "interrupted"


async def test_a_threads_stream_is_resumed_and_takes_its_mode(client, relayed, relay, thread_id):
    await collect(client.runs.stream(thread_id, "chat", input=HI, **TOKENS))
    relay.breaks("/stream", at=b"w3 ", cleanly=True)
    assert text(await until_run_is_done(await relayed.threads.join_stream(thread_id, last_event_id="0"))) == words(5)
    lifecycle = await client.threads.join_stream(thread_id, last_event_id="0", stream_mode="lifecycle")
    assert [part.event for part in await until_run_is_done(lifecycle)] == ["metadata", "metadata"]


async def test_a_threads_stream_follows_a_live_run(client, thread_id):
    reading = asyncio.create_task(until_run_is_done(await client.threads.join_stream(thread_id)))
    await client.runs.create(thread_id, "repeated", input={"tokens": 50}, stream_mode="messages-tuple", after_seconds=1)
    assert text(await reading) == "ha" * 50
