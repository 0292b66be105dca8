"""What is retried and what is raised, against scripted responses."""

import httpx
import pytest

from langgraph_client import errors
from tests.resources.conftest import MOCK_URL, collect

RUN = {"content-location": "/threads/t/runs/r"}
SSE = {"content-type": "text/event-stream"}

REPEATABLE = {
    "assistants.search": lambda client: client.assistants.search(),
    "assistants.set_latest": lambda client: client.assistants.set_latest("a", 1),
    "threads.count": lambda client: client.threads.count(),
    "threads.create with an id": lambda client: client.threads.create(thread_id="t", if_exists="do_nothing"),
    "threads.get_history": lambda client: client.threads.get_history("t"),
    "threads.update": lambda client: client.threads.update("t", metadata={}),
    "runs.join": lambda client: client.runs.join("t", "r"),
    "store.put_item": lambda client: client.store.put_item(["n"], "k", {}),
    "http.put": lambda client: client.http.put("/x", json={}),
}
CREATIONS = {
    "assistants.create": lambda client: client.assistants.create("g"),
    "assistants.update": lambda client: client.assistants.update("a", name="n"),
    "threads.create": lambda client: client.threads.create(),
    "threads.copy": lambda client: client.threads.copy("t"),
    "threads.update_state": lambda client: client.threads.update_state("t", {}),
    "runs.create": lambda client: client.runs.create("t", "a"),
    "runs.create_batch": lambda client: client.runs.create_batch([{"assistant_id": "a"}]),
    "runs.wait": lambda client: client.runs.wait("t", "a"),
    "runs.stream": lambda client: collect(client.runs.stream("t", "a", stream_resumable=True)),
    "runs.cancel_many by status": lambda client: client.runs.cancel_many(status="all"),
    "crons.create": lambda client: client.crons.create("a", schedule="* * * * *"),
    "crons.create_for_thread": lambda client: client.crons.create_for_thread("t", "a", schedule="* * * * *"),
    "http.patch": lambda client: client.http.patch("/x", json={}),
}
REMOVALS = {
    "assistants.delete": lambda client: client.assistants.delete("a"),
    "threads.delete": lambda client: client.threads.delete("t"),
    "runs.delete": lambda client: client.runs.delete("t", "r"),
    "runs.cancel": lambda client: client.runs.cancel("t", "r"),
    "crons.delete": lambda client: client.crons.delete("c"),
    "http.delete": lambda client: client.http.delete("/x"),
}


class Broken(httpx.SyncByteStream, httpx.AsyncByteStream):
    """A body whose connection breaks."""

    def __init__(self, content):
        self._content = content

    def __iter__(self):
        yield self._content
        raise httpx.ReadError("reset")

    async def __aiter__(self):
        for chunk in self:
            yield chunk


def frame(event, frame_id="", data="{}"):
    return f"event: {event}\ndata: {data}\nid: {frame_id}\n\n".encode()


def events(*frames, broken=False, headers=RUN):
    content = b"".join(frames)
    return httpx.Response(200, headers=SSE | headers, stream=Broken(content) if broken else httpx.ByteStream(content))


@pytest.mark.parametrize("name", REPEATABLE)
async def test_an_idempotent_call_is_retried(mocked, respx_mock, name):
    route = respx_mock.route().mock(side_effect=[httpx.ReadError, httpx.Response(503), httpx.Response(200, json={})])
    await REPEATABLE[name](mocked)
    assert route.call_count == 3


@pytest.mark.parametrize("name", CREATIONS)
@pytest.mark.parametrize("failure", [httpx.ReadError, httpx.Response(502)], ids=["lost reply", "502"])
async def test_a_creation_is_repeated_only_while_it_was_never_sent(mocked, respx_mock, name, failure):
    route = respx_mock.route().mock(side_effect=[httpx.ConnectError, failure])
    with pytest.raises(errors.APIError):
        await CREATIONS[name](mocked)
    assert route.call_count == 2


@pytest.mark.parametrize("name", REMOVALS)
async def test_a_404_is_success_only_after_a_lost_reply(mocked, respx_mock, name):
    missing = httpx.Response(404)
    respx_mock.route().mock(side_effect=[httpx.ReadError, missing, httpx.ConnectError, httpx.Response(429), missing])
    assert await REMOVALS[name](mocked) is None
    with pytest.raises(errors.NotFoundError):
        await REMOVALS[name](mocked)


async def test_a_cancel_whose_reply_is_lost_still_waits(mocked, respx_mock):
    respx_mock.post().mock(side_effect=[httpx.ReadError, httpx.Response(404)])
    join = respx_mock.get(path="/threads/t/runs/r/join").respond(json={})
    await mocked.runs.cancel("t", "r", wait=True)
    assert join.called


async def test_wait_gives_up_by_the_policy(mocked, respx_mock):
    respx_mock.post().respond(headers=RUN, content=b"\n\n")
    join = respx_mock.get(path="/threads/t/runs/r/join").respond(503)
    with pytest.raises(errors.InternalServerError):
        await mocked.runs.wait("t", "a")
    assert join.call_count == 3


@pytest.mark.parametrize(("page", "cause"), [("<html>", "text/html"), ("{broken", "malformed")])
async def test_wait_names_what_it_cannot_read(mocked, respx_mock, page, cause):
    respx_mock.route().respond(html=page, headers=RUN)
    with pytest.raises(errors.ProtocolError, match=cause):
        await mocked.runs.wait("t", "a")


async def test_a_location_is_never_followed_off_the_clients_url(connect, respx_mock):
    client = connect(f"{MOCK_URL}/base", api_key="secret")
    elsewhere = {"location": "http://other.invalid/threads/t/runs/r/stream"}
    respx_mock.post(path__regex="stream$").mock(events(frame("a", "1-0"), broken=True, headers=elsewhere))
    respx_mock.get(path="/base/threads/t/runs/r/stream").mock(events(frame("a", "1-0"), frame("end", "2-0")))
    respx_mock.post(path__regex="wait$").respond(headers=elsewhere, content=b"\n")
    respx_mock.get(path="/base/threads/t/runs/r/join").respond(json={"done": True})
    assert [part.event for part in await collect(client.runs.stream("t", "a", stream_resumable=True))] == ["a", "end"]
    assert await client.runs.wait("t", "a") == {"done": True}
    assert {call.request.url.host for call in respx_mock.calls} == {"mock.invalid"}


@pytest.mark.parametrize("first", [[], [frame("values", "5-0")]], ids=["no frame yet", "one frame"])
async def test_a_server_that_has_forgotten_the_events_is_a_gap(mocked, respx_mock, first):
    respx_mock.post().mock(events(*first, broken=True))
    respx_mock.get(path__regex="stream$").mock(events())
    respx_mock.get().respond(json={"status": "success"})
    with pytest.raises(errors.StreamGapError, match="no longer"):
        await collect(mocked.runs.stream("t", "a", stream_resumable=True))


async def test_a_gap_is_yielded_and_then_raised(mocked, respx_mock):
    respx_mock.get().mock(events(frame("gap", data='{"reason": "expired"}'), frame("end")))
    stream = mocked.runs.join_stream("t", "r", last_event_id="1-0")
    assert (await anext(stream)).data == {"reason": "expired"}
    with pytest.raises(errors.StreamGapError):
        await anext(stream)


async def test_a_broken_stream_without_a_thread_is_a_gap(mocked, respx_mock):
    respx_mock.post().mock(events(frame("values", "5-0"), broken=True, headers={"content-location": "/runs/r"}))
    with pytest.raises(errors.StreamGapError):
        await collect(mocked.runs.stream(None, "a", stream_resumable=True))


async def test_a_break_after_the_end_is_harmless_and_version_2_hides_the_end(mocked, respx_mock):
    respx_mock.post().mock(events(frame("custom|child:1"), frame("end", data=""), broken=True))
    parts = await collect(mocked.runs.stream("t", "a", version="v2"))
    assert parts == [{"type": "custom", "ns": ["child:1"], "data": {}, "interrupts": []}]


async def test_a_rejoin_gives_up_by_the_policy(mocked, respx_mock):
    respx_mock.post().mock(events(frame("values", "5-0"), broken=True))
    respx_mock.get().respond(503)
    with pytest.raises(errors.InternalServerError):
        await collect(mocked.runs.stream("t", "a", stream_resumable=True))


async def test_an_event_past_the_limit_is_refused(mocked, respx_mock):
    respx_mock.post().mock(events(b"data: " + b"x" * (65 << 20)))
    with pytest.raises(errors.LimitExceededError, match="max_event_bytes"):
        await collect(mocked.runs.stream("t", "a"))


async def test_streams_give_up_on_silence_but_custom_routes_and_waits_are_patient(mocked, respx_mock):
    respx_mock.post(path__regex="wait$").respond(json={})
    respx_mock.route().mock(side_effect=lambda _: events(frame("end")))
    await collect(mocked.runs.stream("t", "a"))
    await collect(mocked.http.stream("/custom", "GET"))
    await mocked.runs.wait("t", "a")
    assert [call.request.extensions["timeout"]["read"] for call in respx_mock.calls] == [15, 300, 300]
