"""Properties of the I/O-free core."""

import asyncio
import json
import time
import uuid
from itertools import pairwise

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langgraph_client import get_client
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.wire.cursor import FrameCursor
from langgraph_client._core.wire.protocol.decoder import ProtocolDecoder
from langgraph_client._core.wire.sse import SseParser
from langgraph_client.errors import LimitExceededError
from tests.support.reading import collect, hi

ROOM = 1 << 20
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def split(data, whole):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)), max_size=30), label="cuts"))
    return [whole[start:end] for start, end in pairwise([0, *cuts, len(whole)])]


@seeded
@given(
    st.lists(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r\n")), min_size=1, max_size=3)),
    st.data(),
)
def test_every_legal_spelling_of_a_stream_gives_the_same_frames(payloads, data):
    lines = []
    for number, payload in enumerate(payloads):
        fields = ["event: e", *(f"data: {line}" for line in payload)]
        fields.insert(data.draw(st.integers(0, len(fields))), f"id:{number}")
        lines += [*data.draw(st.sampled_from([[], [": beat", ""], ["retry: 5"]])), *fields, ""]
    ending, bom = data.draw(st.sampled_from(["\n", "\r", "\r\n"])), data.draw(st.sampled_from(["", "\ufeff"]))
    parser, whole = SseParser(ROOM), (bom + "".join(line + ending for line in lines)).encode()
    frames = [frame for chunk in split(data, whole) for frame in parser.feed(chunk)]
    assert frames == [(b"e", "\n".join(payload).encode(), b"%d" % number) for number, payload in enumerate(payloads)]


@settings(seeded, max_examples=400)
@given(
    st.lists(
        st.sampled_from(
            [b"event: e\r\ndata: a\r\nid: 1\r\n\r\n"] * 6 + [b"data: b", b"id:2", b":", b"\r", b"\n", b"\r\n"]
        )
    ),
    st.data(),
)
def test_usual_frames_among_odd_lines_are_the_same_however_the_bytes_are_split(pieces, data):
    whole, parser, bytewise = b"".join(pieces), SseParser(ROOM), SseParser(ROOM)
    expected = [frame for index in range(len(whole)) for frame in bytewise.feed(whole[index : index + 1])]
    assert SseParser(ROOM).feed(whole) == expected
    assert [frame for chunk in split(data, whole) for frame in parser.feed(chunk)] == expected


@seeded
@given(st.lists(st.tuples(*[st.sampled_from([b"a", b"a", b"", b" a", b"a\rid: b", b"a\ndata: b"])] * 3), max_size=4))
def test_a_frame_that_is_read_alone_is_the_same_as_one_read_bytewise(frames):
    reads = [b"event: %b\r\ndata: %b\r\nid: %b\r\n\r\n" % frame for frame in frames]
    parser, bytewise = SseParser(ROOM), SseParser(ROOM)
    for read in reads:
        assert parser.feed(read) == [frame for byte in read for frame in bytewise.feed(bytes([byte]))]


def test_a_frame_that_is_read_alone_is_held_to_the_limit():
    parser, frame = SseParser(100), b"event: e\r\ndata: %b\r\nid: 1\r\n\r\n"
    assert parser.feed(frame % b"a") == [(b"e", b"a", b"1")]
    with pytest.raises(LimitExceededError, match="max_event_bytes"):
        parser.feed(frame % (b"a" * 101))


@pytest.mark.timeout(10)
def test_lines_that_each_look_like_the_start_of_a_usual_frame_do_not_stall_the_parser():
    assert SseParser(ROOM).feed(b"\r\n\r\n" + b"event: a\n" * 100_000 + b": ping\r\n\r\n") == [(b"a", b"", b"")]


def steps_of(message_id, tokens):
    yield {"event": "message-start", "role": "ai", "id": message_id}
    yield {"event": "content-block-start", "index": 0, "content": {"type": "text", "text": ""}}
    for token in tokens:
        yield {"event": "content-block-delta", "index": 0, "delta": {"type": "text-delta", "text": token}}
    yield {"event": "content-block-finish", "index": 0, "content": {"type": "text", "text": "".join(tokens)}}
    yield {"event": "message-finish"}


@settings(seeded, max_examples=400)
@given(
    st.lists(st.tuples(st.lists(st.sampled_from(["a", "b", "ab"]), max_size=5), st.booleans()), max_size=4), st.data()
)
def test_a_token_is_never_in_the_wrong_message_however_they_interleave(messages, data):
    wanted = {f"m{number}": "".join(tokens) for number, (tokens, _) in enumerate(messages)}
    finished = [message_id for message_id, (_, finishes) in zip(wanted, messages, strict=True) if finishes]
    queues = [
        list(steps_of(message_id, tokens))[: None if finishes else -2]
        for message_id, (tokens, finishes) in zip(wanted, messages, strict=True)
    ]
    projections = Projections(ROOM)
    projections.harvest((), {"messages": []}, is_live=True)
    while waiting := [queue for queue in queues if queue]:
        step = waiting[data.draw(st.integers(0, len(waiting) - 1))].pop(0)
        event = {"method": "messages", "params": {"namespace": [], "data": step}}
        projections.take(ProtocolDecoder().decode(json.dumps(event)))
        assert all(wanted[record.id].startswith("".join(record.text)) for record in projections.messages.records)
    state = [{"type": "ai", "id": message_id, "content": wanted[message_id]} for message_id in finished]
    projections.harvest((), {"messages": state}, is_live=True)
    assert len(projections.messages.records) == len(messages)
    for record in projections.messages.records:
        if record.id in finished:
            assert (record.status, "".join(record.text), record.error) == ("completed", wanted[record.id], None)
        else:
            assert record.status == "abandoned" and wanted[record.id].startswith("".join(record.text))


@seeded
@given(st.lists(st.tuples(st.booleans(), st.sampled_from([b"x", b"y"])), min_size=1, max_size=25), st.data())
def test_joins_that_repeat_their_tail_give_each_frame_once(ticks, data):
    frames, now = [], 10**12
    for passes, token in ticks:
        now += 10**6 * passes  # so far apart that the test's own running time settles nothing
        frames.append((b"messages", token, b"%d-0" % now))
    cursor, got = FrameCursor(time.monotonic), []

    def replay():
        after = int(cursor.rejoin().partition("-")[0] or -1)
        return [frame for frame in frames if int(frame[2][:-2]) > after]

    # The server writes `frames[subscribed:caught_up]` while it replays, and so sends them twice.
    sent = replay()
    subscribed = data.draw(st.integers(0, len(sent)))
    caught_up = data.draw(st.integers(subscribed, len(sent)))
    sent = sent[:caught_up] + sent[subscribed:]
    got += cursor.admit(sent[: data.draw(st.integers(0, len(sent)))])
    assert got == frames[: len(got)]
    sent = replay()
    cursor.note_open("Sat, 01 Jan 2050 00:00:00 GMT")  # the run is long over
    assert got + cursor.admit(sent) == frames


def test_frames_that_differ_only_in_the_suffix_of_their_ids_are_not_repeated_by_a_join():
    cursor, frames = FrameCursor(lambda: 0.0), [(b"messages", b"x", b"1000-0.%d" % number) for number in range(5)]
    assert cursor.admit(frames[:1]) + cursor.admit(frames[1:]) == frames
    cursor.rejoin()
    assert cursor.admit(frames) == []


@pytest.fixture(scope="module", params=["subagent", "parallel_chat", "nested", "retry"])
def recording(request, real_url):
    """The bytes of one run from the real server, with the replies that go with them."""
    with httpx.Client(base_url=f"{real_url}/threads/{uuid.uuid4()}", timeout=30, trust_env=False) as http:
        channels = ["values", "messages", "tools", "lifecycle", "input", "custom"]
        with http.stream("POST", "/stream/events", json={"channels": channels}) as response:
            command = {"id": 1, "method": "run.start", "params": {"assistant_id": request.param, "input": hi()}}
            reply, whole = http.post("/commands", json=command).json(), b""
            for chunk in response.iter_bytes():
                whole += chunk
                if b"lc||completed" in whole and whole.endswith(b"\r\n\r\n"):
                    break
        return whole, {"runs": reply["result"], "state": http.get("/state").json(), "info": {}}


async def describe(item):
    if hasattr(item, "message_id"):
        return item.message_id, await collect(item.text), item.status
    if hasattr(item, "deltas"):
        return item.name, await item.output
    return (item.path, await item.output) if hasattr(item, "path") else item


async def replay(chunks, replies, order):
    """Feed the chunks one at a time. After each, the next reader in `order` begins."""
    arriving = asyncio.Queue()

    async def body():
        while True:
            yield await arriving.get()

    def answer(request):
        if (reply := replies.get(request.url.path.rpartition("/")[2])) is not None:
            return httpx.Response(200, json=reply)
        if request.method == "GET":  # the run's record, and its graph's schemas
            return httpx.Response(404, json={"detail": "not found"})
        return httpx.Response(200, headers={"content-type": "text/event-stream"}, content=body())

    async def read(projection):
        return [await describe(item) async for item in projection]

    async with (
        httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http,
        get_client(url="http://server.invalid", http_client=http) as client,
        client.threads.stream(assistant_id="any", transport="sse") as thread,
    ):
        run, readers, names = await thread.run.start(input={}), {}, iter(order)
        for chunk in chunks:
            arriving.put_nowait(chunk)
            await asyncio.sleep(0)
            if name := next(names, None):
                readers[name] = asyncio.ensure_future(read(getattr(run, name)))
        return {name: await (readers.get(name) or read(getattr(run, name))) for name in order}


PROJECTIONS = ["values", "messages", "tool_calls", "subgraphs", "all_messages", "all_tool_calls", "events"]


@settings(seeded, max_examples=25)
@given(order=st.permutations(PROJECTIONS), data=st.data())
def test_any_order_of_readers_and_any_split_of_the_bytes_give_the_same_projections(recording, order, data):
    whole, replies = recording
    expected = asyncio.run(replay([whole], replies, PROJECTIONS))
    assert expected["all_messages"]
    assert asyncio.run(replay(split(data, whole), replies, order)) == expected
