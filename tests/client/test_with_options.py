"""A client for one user or one call."""

import asyncio

import httpx
import pytest

from langgraph_client import RetryPolicy, errors
from tests.support.proxy import Proxy
from tests.support.raw_server import answer
from tests.support.reading import hi, tokens, words

URL = "http://mock.invalid"


async def sent_by(client, respx_mock):
    route = respx_mock.route().respond(json={})
    await client.threads.get("t")
    return route.calls.last.request


async def test_what_is_given_changes_and_the_rest_stays(connect, respx_mock):
    client = connect(URL, api_key="service", headers={"x-a": "1", "x-b": "1"}, auth=("u", "p"), timeout=7)

    async def seen(client):
        request = await sent_by(client, respx_mock)
        headers = map(request.headers.get, ["x-api-key", "x-a", "x-b", "authorization"])
        return [*headers, request.extensions["timeout"]["read"]]

    changed = client.with_options(headers={"X-B": "2"}, api_key="ana", auth=("v", "q"), timeout=9)
    assert await seen(changed) == await seen(changed.with_options()) == ["ana", "1", "2", "Basic djpx", 9]
    assert await seen(client.with_options(api_key=None, auth=None)) == [None, "1", "1", None, 7]
    assert await seen(client) == ["service", "1", "1", "Basic dTpw", 7]


async def test_a_users_token_is_not_overwritten_by_the_services_auth(connect, flavour, respx_mock):
    own = (httpx.AsyncClient if flavour == "async" else httpx.Client)(auth=("service", "password"), verify=False)
    for client in connect("http://service:password@mock.invalid"), connect(URL, http_client=own):
        ana = client.with_options(headers={"Authorization": "Bearer ana"})
        assert (await sent_by(ana, respx_mock)).headers["authorization"] == "Bearer ana"
        assert "authorization" not in (await sent_by(client.with_options(auth=None), respx_mock)).headers
        assert (await sent_by(client.with_options(timeout=1), respx_mock)).headers["authorization"].startswith("Basic")


async def test_it_has_a_retry_policy_of_its_own(connect, respx_mock):
    client, route = connect(URL, retry=RetryPolicy(3, 0, 0)), respx_mock.route().respond(503)
    for caller, attempts in (client.with_options(retry=RetryPolicy(1)), 1), (client, 4):
        with pytest.raises(errors.InternalServerError):
            await caller.threads.get("t")
        assert route.call_count == attempts


@pytest.mark.parametrize("install", ["async"])
@pytest.mark.parametrize(
    ("name", "value"),
    [("headers", {"x-api-key": "k"}), ("api_key", 7), ("auth", "token"), ("timeout", "5"), ("retry", 3)],
)
async def test_a_wrong_option_is_named(connect, name, value):
    for make in (connect(URL).with_options, lambda **options: connect(URL, **options)):
        with pytest.raises(errors.InvalidInputError, match=name):
            make(**{name: value})


async def test_they_share_connections_which_only_the_first_client_closes(connect, serve):
    server = await serve(*[answer()] * 3)
    client = connect(server.url)
    async with client.with_options(api_key="ana") as ana:
        await ana.threads.get("t")
    bob = client.with_options(api_key="bob")
    await bob.threads.get("t")
    await client.threads.get("t")
    assert len(server.writers) == 1
    with pytest.raises(errors.StreamClosedError):
        await ana.threads.get("t")
    await client.aclose()
    await asyncio.wait(server.tasks)
    with pytest.raises(errors.StreamClosedError):
        await bob.threads.get("t")


async def test_closing_ends_its_own_streams_and_those_of_the_clients_made_from_it(connect, fake_url):
    client = connect(fake_url)
    ana, bob = client.with_options(api_key="ana"), client.with_options(api_key="bob")
    async with ana.threads.stream(assistant_id="chat") as hers, bob.threads.stream(assistant_id="chat") as his:
        await ana.aclose()
        with pytest.raises(errors.StreamClosedError):
            await hers.output
        await his.run.start(input=hi(tokens=2000, delay=0.05))
        await client.aclose()
        with pytest.raises(errors.StreamClosedError):
            await his.output


@pytest.mark.parametrize("transport", ["sse", "websocket", "runs"])
async def test_every_request_of_a_stream_is_the_users(connect, fake_url, transport):
    with Proxy(fake_url) as proxy:
        ana = connect(proxy.url, api_key="service").with_options(api_key=None, auth=("u", "p"))
        async with ana.threads.stream(assistant_id="chat", transport=transport) as thread:
            await thread.run.start(input=hi())
            assert await tokens(thread.messages) == [words("w")]
    seen = {(request.headers.get("x-api-key"), request.headers.get("authorization")) for request in proxy.requests}
    assert seen == {(None, "Basic dTpw")}


async def test_each_user_sees_only_their_own_threads_on_a_real_server(connect, deployed_url):
    client = connect(deployed_url)
    ana, bob = (client.with_options(headers={"authorization": f"Bearer {name}"}) for name in ("ana", "bob"))
    hers, his = await asyncio.gather(ana.threads.create(), bob.threads.create())
    assert (hers["metadata"]["owner"], his["metadata"]["owner"]) == ("ana", "bob")
    with pytest.raises(errors.NotFoundError):
        await bob.threads.get(hers["thread_id"])
    with pytest.raises(errors.AuthenticationError):
        await client.threads.get(hers["thread_id"])
