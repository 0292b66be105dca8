"""How a client is set up, and what holds for each of its requests."""

import asyncio
import json
import logging
import math
import pickle
import time
import traceback
import uuid
from dataclasses import dataclass
from datetime import date
from email.utils import formatdate

import httpx
import pytest
from langchain_core.messages import HumanMessage

from langgraph_client import RetryPolicy, errors
from langgraph_client.client import LangGraphClient, SyncLangGraphClient
from servers import free_port

URL = "http://mock.invalid"
QUICK = RetryPolicy(max_attempts=3, initial_delay=0.001)
ONCE = RetryPolicy(max_attempts=1)


@pytest.fixture
def sent(respx_mock):
    """Answers every request, and gives the latest."""
    route = respx_mock.route().respond(json={})
    return lambda: route.calls.last.request


@pytest.fixture
def delays(monkeypatch):
    """The pauses between attempts, which are not taken."""
    delays = []

    async def pause(_, seconds):
        delays.append(seconds)

    monkeypatch.setattr("langgraph_client._async.http.Http.pause", pause)
    monkeypatch.setattr("langgraph_client._sync.http.Http.pause", lambda _, seconds: delays.append(seconds))
    return delays


class Tokens(httpx.Auth):
    """A new token for each request."""

    count = 0

    def auth_flow(self, request):
        self.count += 1
        request.headers["authorization"] = f"Bearer token-{self.count}"
        yield request


# Setting up


async def test_the_url_comes_from_the_environment_and_has_no_default(connect, sent, monkeypatch):
    with pytest.raises(errors.InvalidInputError, match="LANGGRAPH_API_URL"):
        connect(None)
    monkeypatch.setenv("LANGGRAPH_API_URL", URL)
    await connect(None).threads.get("t")
    assert sent().url == f"{URL}/threads/t"


@pytest.mark.parametrize("url", ["mock.invalid", "ftp://mock.invalid", "http://", "http://mock.invalid:port", 80])
async def test_a_malformed_url_is_refused(connect, url):
    with pytest.raises(errors.InvalidInputError, match="URL"):
        connect(url)


@pytest.mark.parametrize(
    ("base", "expected"),
    [("/", "/threads/t?b=2"), ("/a/b/", "/a/b/threads/t?b=2"), ("/a%2Fb?a=1", "/a%2Fb/threads/t?a=1&b=2")],
)
async def test_the_base_path_and_query_are_kept(connect, sent, base, expected):
    await connect(URL + base).threads.get("t", params={"b": 2})
    assert sent().url == URL + expected


async def test_the_key_is_the_argument_or_the_first_variable_set(connect, sent, monkeypatch):
    async def key(**options):
        await connect(URL, **options).threads.get("t")
        return sent().headers.get("x-api-key")

    monkeypatch.setenv("LANGSMITH_ENDPOINT", URL)
    assert await key() is None
    for name in ("LANGCHAIN", "LANGSMITH", "LANGGRAPH"):
        monkeypatch.setenv(f"{name}_API_KEY", f' "{name}"\n')
        assert await key() == name
    assert await key(api_key="given") == "given"
    assert await key(api_key=None) is None
    with pytest.raises(errors.InvalidInputError, match="api_key"):
        connect(URL, headers={"X-Api-Key": "given"})


async def test_a_calls_headers_win_over_the_clients(connect, sent):
    await connect(URL, headers={"X-A": "client", "X-B": "client"}).threads.get("t", headers={"x-b": "call"})
    assert (sent().headers["x-a"], sent().headers["x-b"]) == ("client", "call")


@pytest.mark.parametrize(("timeout", "connecting", "reading"), [(None, 5, 300), (2, 2, 2), ((1, 2, 3, 4), 1, 2)])
async def test_the_timeout_is_as_httpx_takes_it(connect, sent, timeout, connecting, reading):
    await connect(URL, timeout=timeout).threads.get("t")
    assert (sent().extensions["timeout"]["connect"], sent().extensions["timeout"]["read"]) == (connecting, reading)


async def test_auth_is_applied_afresh_to_each_attempt(connect, respx_mock):
    seen = []

    def unavailable(request):
        seen.append(request.headers["authorization"])
        return httpx.Response(503)

    respx_mock.route().mock(side_effect=unavailable)
    with pytest.raises(errors.InternalServerError):
        await connect(URL, auth=Tokens(), retry=QUICK).threads.get("t")
    assert seen == ["Bearer token-1", "Bearer token-2", "Bearer token-3"]


async def test_a_users_http_client_is_used_and_never_closed(connect, flavour, sent):
    async with httpx.AsyncClient(headers={"x-own": "1"}) as async_own:
        with httpx.Client(headers={"x-own": "1"}) as sync_own:
            own, other = (async_own, sync_own) if flavour == "async" else (sync_own, async_own)
            async with connect(URL, http_client=own) as client:
                await client.threads.get("t")
            assert sent().headers["x-own"] == "1"
            assert not own.is_closed
            with pytest.raises(errors.InvalidInputError, match="http_client"):
                connect(URL, http_client=other)


async def test_a_client_class_takes_an_httpx_client(sent):
    async with httpx.AsyncClient(base_url=f"{URL}/a") as own:
        await LangGraphClient(own).threads.get("t")
    assert sent().url == f"{URL}/a/threads/t"
    with httpx.Client(base_url=f"{URL}/b") as own:
        SyncLangGraphClient(own).threads.get("t")
    assert sent().url == f"{URL}/b/threads/t"


async def test_a_closed_client_says_so(connect, respx_mock):
    client = connect(URL)
    await client.aclose()
    with pytest.raises(errors.StreamClosedError):
        await client.threads.get("t")


async def test_closing_ends_a_wait_between_attempts(connect, respx_mock):
    refused, loop = asyncio.Event(), asyncio.get_running_loop()

    def refuse(_):
        loop.call_soon_threadsafe(refused.set)
        return httpx.Response(503, headers={"retry-after": "200"})

    respx_mock.route().mock(side_effect=refuse)
    client = connect(URL)
    call = asyncio.create_task(client.threads.get("t"))
    await refused.wait()
    await client.aclose()
    with pytest.raises(errors.StreamClosedError):
        await call


# Errors and retries


@pytest.mark.parametrize(
    ("status", "kind", "attempts"),
    [
        (400, errors.BadRequestError, 1),
        (401, errors.AuthenticationError, 1),
        (403, errors.PermissionDeniedError, 1),
        (404, errors.NotFoundError, 1),
        (409, errors.ConflictError, 1),
        (418, errors.APIStatusError, 1),
        (422, errors.UnprocessableEntityError, 1),
        (429, errors.RateLimitError, 3),
        (501, errors.InternalServerError, 1),
        (503, errors.InternalServerError, 3),
    ],
)
async def test_a_status_is_a_typed_error(connect, respx_mock, status, kind, attempts):
    body = {"detail": "the reason", "code": "c"}
    route = respx_mock.route().respond(status, json=body, headers={"x-request-id": "id"})
    with pytest.raises(httpx.HTTPStatusError, match="the reason") as raised:
        await connect(URL, retry=QUICK).threads.get("t")
    error = raised.value
    assert (type(error), error.status_code, error.request_id, error.body, error.code) == (kind, status, "id", body, "c")
    assert (route.call_count, error.retryable) == (attempts, attempts > 1)
    assert error.response.json() == body


def test_an_error_crosses_processes():
    response = httpx.Response(429, headers={"retry-after": "3"}, request=httpx.Request("GET", URL))
    copy = pickle.loads(pickle.dumps(errors.RateLimitError("slow down", response=response)))
    assert (type(copy), str(copy), copy.retry_after) == (errors.RateLimitError, "slow down", 3)


@pytest.mark.parametrize(
    ("cause", "kind"), [(httpx.ReadError, errors.APIConnectionError), (httpx.ReadTimeout, errors.APITimeoutError)]
)
async def test_a_network_failure_is_a_typed_error(connect, respx_mock, cause, kind):
    respx_mock.route().mock(side_effect=cause)
    with pytest.raises(errors.LangGraphError, match=f"GET {URL}/threads/t") as raised:
        await connect(URL, retry=QUICK).threads.get("t")
    assert (type(raised.value), raised.value.retryable) == (kind, True)


async def test_a_server_that_never_answered_is_given_up_early(connect):
    began = time.monotonic()
    with pytest.raises(errors.APIConnectionError):
        await connect(f"http://127.0.0.1:{free_port()}").threads.get("t")
    assert time.monotonic() - began < 20  # the default policy alone takes 35 s or more


async def test_the_default_policy_rides_out_a_restart(connect, respx_mock, delays):
    respx_mock.route().respond(502)
    with pytest.raises(errors.InternalServerError):
        await connect(URL).threads.get("t")
    assert sum(delays) > 30
    assert delays[0] <= 0.25 < 4 <= delays[-1] <= 8


async def test_retry_after_is_honoured_in_seconds_or_as_a_date(connect, respx_mock, delays):
    asked = ["17", formatdate(time.time() + 60, usegmt=True), "-5", "soon"]
    busy = [httpx.Response(429, headers={"retry-after": value}) for value in asked]
    respx_mock.route().mock(side_effect=[*busy, httpx.Response(200, json={})])
    await connect(URL, retry=RetryPolicy(initial_delay=1, max_delay=1)).threads.get("t")
    assert delays == [17, pytest.approx(55, abs=5), 0, pytest.approx(0.75, abs=0.25)]


async def test_a_very_long_retry_after_is_raised_instead(connect, respx_mock):
    respx_mock.route().respond(429, headers={"retry-after": "3600"})
    with pytest.raises(errors.RateLimitError) as raised:
        await connect(URL).threads.get("t")
    assert raised.value.retry_after == 3600


# Text stays text


@pytest.mark.parametrize(
    ("thread_id", "segment"),
    [("../a", b"..%2Fa"), ("a?b#c", b"a%3Fb%23c"), ("%2e é\n", b"%252e%20%C3%A9%0A"), (uuid.UUID(int=0), b"00000000-")],
)
async def test_an_id_stays_in_its_segment(connect, sent, thread_id, segment):
    await connect(URL).threads.get(thread_id)
    assert sent().url.raw_path.startswith(b"/threads/" + segment)
    assert sent().url.raw_path.count(b"/") == 2


@pytest.mark.parametrize("thread_id", ["", ".", "..", None])
async def test_an_id_that_would_name_another_route_is_refused(connect, respx_mock, thread_id):
    with pytest.raises(errors.InvalidInputError, match="id"):
        await connect(URL).threads.delete(thread_id)


@pytest.mark.parametrize("headers", [{"a": "secret\r\nb: 1"}, {"a\r\nb": "secret"}, {"a": "secret\0"}, {"a": 1}])
async def test_a_header_cannot_add_a_header(connect, respx_mock, headers):
    with pytest.raises(errors.InvalidInputError, match="header"):
        connect(URL, headers=headers)
    with pytest.raises(errors.InvalidInputError, match="header") as raised:
        await connect(URL).threads.get("t", headers=headers)
    assert "secret" not in str(raised.value)


async def test_a_redirect_is_not_followed_even_by_a_users_client(connect, flavour, respx_mock):
    route = respx_mock.route().respond(307, headers={"location": "http://other.invalid/"})
    own = (httpx.AsyncClient if flavour == "async" else httpx.Client)(follow_redirects=True)
    for http_client in (None, own):
        with pytest.raises(errors.APIStatusError, match="307"):
            await connect(URL, api_key="key", http_client=http_client).threads.get("t")
    assert [call.request.url.host for call in route.calls] == ["mock.invalid"] * 2


async def test_no_message_repr_or_log_line_holds_a_credential(connect, respx_mock, caplog):
    caplog.set_level(logging.DEBUG)
    secrets = [uuid.uuid4().hex for _ in range(3)]
    password, key, token = secrets
    respx_mock.route().respond(503, text=f"\x1b[31mrefused {key} and {token}")
    url = f"http://user:{password}@mock.invalid"
    client = connect(url, api_key=key, headers={"x-session-token": token}, retry=QUICK)
    with pytest.raises(errors.InternalServerError, match="refused") as raised:
        await client.threads.get("t")
    assert "retrying" in caplog.text
    shown = "".join([repr(client), repr(raised.value), *traceback.format_exception(raised.value), caplog.text])
    assert [secret for secret in [*secrets, "\x1b[31m"] if secret in shown] == []


# JSON


async def test_models_dataclasses_ids_and_dates_are_sent_as_json(connect, sent):
    @dataclass
    class Point:
        x: int

    values = {"m": HumanMessage("hi"), "p": Point(1), "u": uuid.UUID(int=0), "d": date(2020, 1, 2), "s": {1}}
    await connect(URL).threads.update_state("t", values)
    received = json.loads(sent().content)["values"]
    assert received.pop("m")["content"] == "hi"
    assert received == {"p": {"x": 1}, "u": str(uuid.UUID(int=0)), "d": "2020-01-02", "s": [1]}


async def test_what_has_no_json_form_is_refused_before_sending(connect, respx_mock):
    loop = []
    loop.append(loop)
    for value in (object(), HumanMessage, loop):
        with pytest.raises(errors.InvalidInputError, match="serialised"):
            await connect(URL).threads.update_state("t", {"a": value})


async def test_nan_lone_surrogates_and_huge_integers_are_read(connect, respx_mock):
    respx_mock.route().respond(content=b'[NaN, "\\ud800", 1' + b"0" * 5000 + b", 18446744073709551617]")
    nan, *rest = await connect(URL).threads.search()
    assert math.isnan(nan)
    assert rest == ["\ud800", 10**5000, 2**64 + 1]


@pytest.mark.parametrize(
    ("response", "cause"),
    [({"html": "<html>Sign in</html>"}, "text/html"), ({"content": b"[" * 100_000 + b"]" * 100_000}, "too deep")],
    ids=["a gateway's page", "nested too deep"],
)
async def test_an_answer_that_cannot_be_read_names_the_cause(connect, respx_mock, response, cause):
    respx_mock.route().respond(**response)
    with pytest.raises(errors.ProtocolError, match=cause):
        await connect(URL, retry=ONCE).threads.get("t")
