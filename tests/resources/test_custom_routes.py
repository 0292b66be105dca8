import httpx
import pytest

from langgraph_client.errors import InternalServerError, InvalidInputError, NotFoundError, ProtocolError, StreamGapError
from tests.resources.conftest import HI, MOCK_URL, QUICK, collect
from tests.resources.test_failures import events, frame


async def test_each_verb_reaches_a_route(client, tag):
    path = "/threads/" + (await client.http.post("threads", json={}))["thread_id"]
    assert (await client.http.patch(path, json={"metadata": tag}))["metadata"] == tag
    await client.http.delete(path)
    statuses = []
    with pytest.raises(NotFoundError):
        await client.http.get(path, on_response=lambda response: statuses.append(response.status_code))
    assert statuses == [404]
    await client.http.put("/store/items", json={"namespace": ["n"], "key": tag["test"], "value": tag})
    bodies = []
    item = await client.http.get(
        "/store/items?namespace=n", params={"key": tag["test"]}, on_response=lambda r: bodies.append(r.json())
    )
    assert item["value"] == tag
    assert bodies == [item]


async def test_a_route_is_streamed(client):
    parts = await collect(client.http.stream("/runs/stream", "POST", json={"assistant_id": "chat", "input": HI}))
    assert [part.event for part in parts] == ["metadata", "values", "values"]


@pytest.mark.parametrize("path", ["http://other.invalid/x", "//other.invalid/x", "/x\r\nhost: y"])
async def test_a_path_cannot_leave_the_server(mocked, path):
    with pytest.raises(InvalidInputError, match="path"):
        await mocked.http.get(path)


async def test_the_server_says_that_it_is_up_and_what_it_is(client):
    assert await client.ok(check_db=True) is True
    assert (await client.info())["version"].startswith("0.18.")


async def test_a_server_that_is_down_is_not_ok_and_is_asked_once(mocked, respx_mock):
    respx_mock.get().mock(side_effect=[httpx.ConnectError("refused"), httpx.Response(503)])
    assert [await mocked.ok(), await mocked.ok(), len(respx_mock.calls)] == [False, False, 2]


async def names_in(client, path="/feed"):
    return [part.event for part in await collect(client.http.stream(path, "POST", json={}))]


@pytest.mark.parametrize("location", ["/feed/7?a=1", "/base/feed/7?a=1", "feed/7?a=1", f"{MOCK_URL}/base/feed/7?a=1"])
async def test_a_stream_resumes_at_its_location_after_its_last_id(connect, respx_mock, location):
    client = connect(f"{MOCK_URL}/base", api_key="secret", retry=QUICK)
    respx_mock.post().mock(events(frame("a", "5-0"), broken=True, headers={"location": location}))
    # More breaks than the policy has attempts: each connection brings something.
    rest = [events(frame(name, name), broken=name != "g") for name in "bcdefg"]
    resumed = respx_mock.get(f"{MOCK_URL}/base/feed/7?a=1").mock(side_effect=[httpx.Response(503), *rest])
    assert await names_in(client) == list("abcdefg")
    assert [call.request.headers["last-event-id"] for call in resumed.calls] == ["5-0", "5-0", *"bcdef"]
    assert resumed.calls.last.request.headers["x-api-key"] == "secret"


async def test_events_that_a_resumed_stream_sends_again_come_once(mocked, respx_mock):
    sent = [frame("a", "1"), b"event: b\ndata: {}\n\n"]
    respx_mock.post().mock(events(*sent, broken=True, headers={"location": "/feed/7"}))
    respx_mock.get().mock(events(*sent, sent[1], frame("c", "2")))
    assert await names_in(mocked) == list("abbc")


@pytest.mark.parametrize(
    ("location", "last_id"),
    [
        (None, "1"),
        ("/feed/7", ""),
        ("/feed/7", "é"),
        ("http://other.invalid/feed/7", "1"),
        ("//other.invalid/feed/7", "1"),
        ("https://mock.invalid/feed/7", "1"),
        ("http://mock.invalid:81/feed/7", "1"),
        ("http://[", "1"),
    ],
)
async def test_a_stream_that_cannot_be_resumed_on_this_server_is_a_gap(mocked, respx_mock, location, last_id):
    respx_mock.route().mock(
        events(frame("a", last_id), broken=True, headers={"location": location} if location else {})
    )
    with pytest.raises(StreamGapError, match="Location"):
        await names_in(mocked)
    assert len(respx_mock.calls) == 1


async def test_resuming_gives_up_when_the_policy_does(mocked, respx_mock):
    respx_mock.post().mock(events(frame("a", "1"), broken=True, headers={"location": "/feed/7"}))
    resumed = respx_mock.get().respond(503)
    with pytest.raises(InternalServerError):
        await names_in(mocked)
    assert 1 < resumed.call_count <= QUICK.max_attempts


@pytest.mark.parametrize("ending", [b"", b"\n", b"\r", b"\r\n"])
async def test_a_last_event_needs_no_blank_line(mocked, respx_mock, ending):
    respx_mock.post().mock(events(frame("a", "1"), b"event: b\ndata: {}" + ending, headers={}))
    assert await names_in(mocked) == ["a", "b"]


async def test_a_last_event_that_was_cut_short_is_an_error(mocked, respx_mock):
    respx_mock.post().mock(events(b'event: a\ndata: {"half', headers={}))
    with pytest.raises(ProtocolError):
        await names_in(mocked)
