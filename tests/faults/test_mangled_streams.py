"""Real recordings have their frames dropped, repeated, swapped and cut, and readers still get what was stored."""

import asyncio
import re
import uuid
from functools import cache
from operator import attrgetter

import httpx
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from langgraph_client import RetryPolicy, get_client
from tests.support.parts import spans_of
from tests.support.reading import collect, hi, said

MODES = ["values", "updates", "messages-tuple", "tasks", "custom"]
BY_ID = attrgetter("id")
EVENTS = {"content-type": "text/event-stream"}


class Recording:
    """One run on a real server. That server answers each other request once, and its reply is then kept."""

    def __init__(self, url, graph, text):
        self._url, self.graph, self.text, self.thread_id = url, graph, text, str(uuid.uuid4())
        body = {"assistant_id": graph, "input": hi(text), "stream_mode": MODES, "stream_subgraphs": True}
        body |= {"stream_resumable": True, "if_not_exists": "create"}
        response = httpx.post(f"{url}/threads/{self.thread_id}/runs/stream", json=body, timeout=60, verify=False)
        self.headers = EVENTS | {"content-location": response.headers["content-location"]}
        self.frames = [frame + b"\r\n\r\n" for frame in response.content.split(b"\r\n\r\n") if b"event:" in frame]
        self._ask = cache(self._ask)

    def _ask(self, method, target, content):
        return httpx.request(method, self._url + target, content=content, verify=False)

    def serve(self, first, replay, history_status=None):
        """`first` is the response that starts the run. Each join gets `replay`."""

        def answer(request):
            if history_status and request.url.path.endswith("/history"):
                return httpx.Response(history_status, json={"detail": "No."})
            if request.url.path.endswith("/stream"):
                frames = first if request.method == "POST" else replay
                return httpx.Response(200, headers=self.headers, content=b"".join(frames))
            target = re.sub(r"(?<=/threads/)[^/]+", self.thread_id, request.url.raw_path.decode())
            reply = self._ask(request.method, target, request.content)
            return httpx.Response(
                reply.status_code, headers={"content-type": "application/json"}, content=reply.content
            )

        return httpx.MockTransport(answer)


@pytest.fixture(
    scope="module",
    params=[("on_deepseek", "tides"), ("team", "Brest Cork"), ("swarm", "Brest"), ("redacted", "hi"), ("rag", "hi")],
    ids=lambda param: param[0],
)
def recording(request, agents_url):
    return Recording(agents_url, *request.param)


def mangle(frames, how, place, count):
    place %= len(frames)
    before, part, after = frames[:place], frames[place : place + count], frames[place + count :]
    if how == "garble":
        part = [re.sub(rb'(?<=data: \[\{"content":")\w', b"#", part[0]), *part[1:]]
    return before + {"drop": [], "repeat": part * 2, "swap": part[::-1], "garble": part}[how] + after


async def read(recording, first, replay, history_status=None):
    """What stands at the end, in whatever order it came."""
    async with (
        asyncio.timeout(10),
        httpx.AsyncClient(transport=recording.serve(first, replay, history_status)) as http,
        get_client(url="http://server.invalid", http_client=http, retry=RetryPolicy(5, 0.001, 0.001)) as client,
        client.threads.stream(assistant_id=recording.graph) as thread,
    ):
        run = await thread.run.send(recording.text)
        output = await run.output
        spans_of(await collect(run.parts))  # a later reader of `values` may have more states rebuilt than these show
        stored = {message["id"] for message in output["messages"]}
        standing = [message async for message in run.all_messages if not message.withdrawn]
        replies = [await message for message in standing if message.message_id in stored]
        results = {message.get("tool_call_id") for message in output["messages"]}
        calls = [call async for call in run.all_tool_calls if call.tool_call_id in results]
        return {
            "replies": [(each.id, each.text, each.reasoning, each.tool_calls) for each in sorted(replies, key=BY_ID)],
            "calls": sorted([(call.tool_call_id, str(call.input), (await call.output)["content"]) for call in calls]),
            "state": (said(output), said((await collect(run.values))[-1]), run.status),
            "text": await run.text,
        }


faults = st.tuples(st.sampled_from(["drop", "repeat", "swap", "garble"]), st.integers(0, 999), st.integers(1, 8))


@settings(derandomize=True, database=None, deadline=None, max_examples=40, phases=[Phase.generate])
@given(st.lists(faults, max_size=3), st.none() | st.tuples(st.integers(0, 999), st.integers(-5, 30)))
def test_what_stands_at_the_end_is_what_was_stored(recording, faults, cut):
    frames = recording.frames
    for fault in faults:
        frames = mangle(frames, *fault)
    first = replay = frames
    if cut:  # the replay begins before the cut, or after it
        place, jump = cut[0] % len(frames), cut[1]
        first, replay = frames[:place], frames[max(0, place + jump) :]
    for name, found in asyncio.run(read(recording, first, replay)).items():
        assert found == whole(recording)[name]


@pytest.mark.parametrize("status", [403, 404, 500])
def test_a_server_that_gives_no_history_is_caught_up_from_its_last_state(recording, status):
    late = recording.frames[-2:]
    found = asyncio.run(read(recording, late, late, status))
    assert found == whole(recording)


@cache
def whole(recording):
    expected = asyncio.run(read(recording, recording.frames, recording.frames))
    assert expected["replies"]
    return expected


@pytest.mark.parametrize(
    ("lost", "swapped"),
    [(["w19 "], False), (["w7 "], False), ([f"w{i} " for i in range(5)], False), ([], True)],
    ids=["the last", "one", "the first five", "a swap"],
)
async def test_a_message_that_lost_tokens_is_replaced_by_the_stored_one(agents_url, lost, swapped):
    recording = await asyncio.to_thread(Recording, agents_url, "rag", "hi")
    frames = [frame for frame in recording.frames if not any(b'"content":"%b"' % t.encode() in frame for t in lost)]
    frames = [frame.replace(b'"content":"w7 "', b'"content":"x7 "') if swapped else frame for frame in frames]
    reply = "".join(f"w{index} " for index in range(20))
    async with (
        httpx.AsyncClient(transport=recording.serve(frames, frames)) as http,
        get_client(url="http://server.invalid", http_client=http) as client,
        client.threads.stream(assistant_id="rag") as thread,
    ):
        run = await thread.run.send("hi")
        assert await run.text == reply
        written = [message async for message in run.messages if message.node == "write"]
        assert [(await each.text == reply, each.withdrawn) for each in written] == [(False, "resynced"), (True, None)]
        assert "".join(await collect(run.text)).count(reply) == 1  # a reader that comes late never sees the damage
