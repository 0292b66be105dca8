"""Which credentials and cookies go out, for whom, and to which host."""

import httpx
import pytest

from examples.own_transport import OwnTransport
from langgraph_client import errors
from tests.support.proxy import Proxy
from tests.support.raw_server import answer
from tests.support.reading import hi, tokens, words

URL = "http://mock.invalid"
COOKIE = "set-cookie: session=ana; Path=/"


class Mock:
    """An httpx client that reaches no network, whatever the URL."""

    def __init__(self, flavour, **options):
        self.requests = []
        self.respond = lambda request: httpx.Response(200, json={})
        kind = httpx.AsyncClient if flavour == "async" else httpx.Client
        self.client = kind(transport=httpx.MockTransport(self._handle), **options)

    def _handle(self, request):
        self.requests.append(request.headers.copy())
        return self.respond(request)

    async def sent_by(self, client, **options):
        await client.threads.get("t", **options)
        return self.requests[-1]


@pytest.fixture
def mock(flavour):
    return Mock(flavour)


class Login(httpx.Auth):
    """Fetches a token, and signs in as the service under a name that does not look like a credential's."""

    def auth_flow(self, request):
        yield httpx.Request("GET", request.url.copy_with(path="/ok"), extensions={"timeout": {}})
        request.headers.update({"x-login": "service", "authorization": "Bearer service"})
        yield request


# Credentials


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({"headers": {"Authorization": "ana"}}, ["ana"]),
        ({"headers": {"X-Access-Token": "ana"}}, ["ana"]),
        ({"headers": {"Cookie": "ana"}}, ["ana"]),
        ({"api_key": "ana"}, ["ana"]),
        ({"auth": lambda request: request.headers.update({"x-login": "ana"}) or request}, ["ana"]),
        ({"api_key": None}, []),
        ({"auth": None}, []),
    ],
)
async def test_a_credential_of_any_kind_replaces_all_the_services(connect, flavour, given, sent):
    mock = Mock(flavour, headers={"x-own-secret": "service", "x-own": "1"}, cookies={"id": "service"}, auth=Login())
    for auth in None, Login():
        options = {"api_key": "service", "headers": {"x-jwt": "service", "x-a": "1"}, "auth": auth}
        client = connect(URL, http_client=mock.client, **options)
        headers = await mock.sent_by(client.with_options(**given).with_options(timeout=1))
        assert [value for value in headers.values() if value == "ana" or "service" in value] == sent
        assert (headers["x-a"], headers["x-own"]) == ("1", "1")
        assert sum("service" in value for value in (await mock.sent_by(client)).values()) == 6


async def test_other_headers_go_with_the_services_credentials_and_are_not_overwritten(connect, mock):
    client = connect(URL, http_client=mock.client, api_key="k", auth=Login())
    own = {"X-Login": "ana", "Idempotency-Key": "1"}
    for headers in await mock.sent_by(client.with_options(headers=own)), await mock.sent_by(client, headers=own):
        assert [headers[name] for name in ("x-login", "x-api-key", "authorization")] == ["ana", "k", "Bearer service"]
    assert ["x-login" in headers for headers in mock.requests] == [False, True] * 2  # not with the request for a token


async def test_a_refusal_says_that_the_services_credentials_were_left_out(connect, mock):
    client = connect(URL, http_client=mock.client, api_key="gateway")
    both = await mock.sent_by(client.with_options(headers={"authorization": "ana"}, api_key="gateway"))
    assert (both["authorization"], both["x-api-key"]) == ("ana", "gateway")
    mock.respond = lambda request: httpx.Response(403)
    with pytest.raises(errors.PermissionDeniedError, match="give both to with_options"):
        await client.with_options(headers={"authorization": "ana"}).threads.get("t")


async def chat_as_ana(client, transport):
    ana = {"authorization": "Bearer ana"}
    async with client.threads.stream(assistant_id="chat", transport=transport, headers=ana) as thread:
        await thread.run.start(input=hi())
        assert await tokens(thread.messages) == [words("w")]
    assert (await client.threads.get(thread.thread_id, headers=ana))["metadata"]["owner"] == "ana"


async def test_a_streams_own_token_wins_over_auth_on_a_real_server(connect, deployed_url, transport):
    await chat_as_ana(connect(deployed_url, auth=Login()), transport)


@pytest.mark.parametrize("install", ["async"])
async def test_a_streams_own_token_wins_over_auth_on_a_users_own_transport(connect, deployed_url):
    await chat_as_ana(connect(deployed_url, auth=Login()), OwnTransport)


# Cookies


def cookie_in(request):
    return next((line[8:] for line in request.lower().split("\r\n") if line.startswith("cookie: ")), None)


@pytest.mark.parametrize("has_http_client", [False, True])
@pytest.mark.parametrize("header", ["authorization", "x-user-id"])
async def test_a_cookie_goes_out_again_only_with_its_users_headers(connect, flavour, serve, header, has_http_client):
    server = await serve(answer(b"{}", COOKIE), *[answer()] * 4)
    own = (httpx.AsyncClient if flavour == "async" else httpx.Client)(verify=False) if has_http_client else None
    client = connect(server.url, http_client=own)
    await client.threads.get("t", headers={header: "ana"})
    await client.threads.get("t", headers={header: "ana", "x-request-id": "2"})
    await client.threads.get("t", headers={header: "ben"})
    await client.with_options(headers={header: "ben"}).threads.get("t")
    await client.threads.get("t")
    assert list(map(cookie_in, server.requests)) == [None, "session=ana", None, None, None]
    if own:
        assert not own.cookies
        await own.aclose() if flavour == "async" else own.close()


@pytest.mark.parametrize(
    "options_for",
    [
        lambda user: {"headers": {"authorization": user}},
        lambda user: {"api_key": user},
        lambda user: {"cookie_scope": user},
    ],
)
async def test_a_client_made_again_for_a_user_has_that_users_cookies(connect, serve, options_for):
    server = await serve(answer(b"{}", COOKIE), *[answer()] * 3)
    client = connect(server.url)
    for user in "ana", "ben", "ana":
        await client.with_options(**options_for(user)).with_options(timeout=9).threads.get("t")
    await client.threads.get("t")
    assert list(map(cookie_in, server.requests)) == [None, None, "session=ana", None]


async def test_clients_that_share_only_an_auth_or_an_http_client_share_no_cookies(connect, mock):
    mock.respond = lambda request: httpx.Response(200, json={}, headers={"set-cookie": "session=1; Path=/"})
    auth = Login()
    first = connect(URL, http_client=mock.client)
    for client in first, connect(URL, http_client=mock.client), *(first.with_options(auth=auth) for _ in range(2)):
        assert [(await mock.sent_by(client)).get("cookie") for _ in range(2)] == [None, "session=1"]


async def test_every_request_of_a_stream_has_only_its_users_cookie(connect, fake_url, transport):
    with Proxy(fake_url) as gateway:
        client = connect(gateway.url)
        gateway.plan("answer", headers={"set-cookie": "session=ana; Path=/"}, body=b"{}")
        await client.info(headers={"x-user": "ana"})
        for user, cookie in ("ben", None), ("ana", "session=ana"):
            gateway.requests.clear()
            async with client.threads.stream(assistant_id="chat", transport=transport, headers={"x-user": user}) as one:
                await one.run.start(input=hi())
                assert await tokens(one.messages) == [words("w")]
            assert {request.headers.get("cookie") for request in gateway.requests} == {cookie}


# LangSmith's key


@pytest.mark.parametrize("install", ["async"])
@pytest.mark.parametrize(
    ("url", "endpoint", "is_sent"),
    [
        ("https://agent-1f.us.langgraph.app", "", True),
        ("https://Agent-1f.default.EU.langgraph.app/base", "", True),
        ("https://eu.api.smith.langchain.com", "", True),
        ("https://api.host.langchain.com", "", True),
        ("http://localhost:2024", "", True),
        ("http://127.0.0.2", "", True),
        ("http://[::1]:2024", "", True),
        ("https://smith.corp.invalid/lgp/agent", "https://smith.corp.invalid/api/v1", True),
        ("http://smith.corp.invalid:8000", "http://smith.corp.invalid/api/v1", True),
        ("http://smith.corp.invalid", "https://smith.corp.invalid/api/v1", False),
        ("https://agent.smith.corp.invalid", "https://smith.corp.invalid", False),
        ("https://agent.invalid", "http://:port", False),
        ("http://agent-1f.us.langgraph.app", "", False),
        ("https://notlanggraph.app", "", False),
        ("https://langgraph.app.other.invalid", "", False),
        ("https://langgraph.app@other.invalid/langgraph.app", "", False),
        ("https://docs.langchain.com", "", False),
        ("http://localhost.other.invalid", "", False),
        ("http://127.0.0.1.other.invalid", "", False),
        ("http://192.0.2.1", "", False),
    ],
)
async def test_langsmiths_key_goes_only_to_its_own_hosts(connect, mock, monkeypatch, url, endpoint, is_sent):
    for prefix in "LANGSMITH", "LANGCHAIN":
        with monkeypatch.context() as patch:
            patch.setenv(f"{prefix}_API_KEY", "k")
            patch.setenv(f"{prefix}_ENDPOINT", endpoint)
            assert ("x-api-key" in await mock.sent_by(connect(url, http_client=mock.client))) is is_sent


async def test_the_key_goes_anywhere_when_it_is_meant_for_the_server(connect, mock, monkeypatch):
    monkeypatch.setenv("LANGSMITH_API_KEY", "k")
    assert (await mock.sent_by(connect(URL, http_client=mock.client, api_key="k")))["x-api-key"] == "k"
    monkeypatch.setenv("LANGGRAPH_API_KEY", "k")
    assert (await mock.sent_by(connect(URL, http_client=mock.client)))["x-api-key"] == "k"


@pytest.mark.parametrize(("status", "is_explained"), [(401, True), (403, True), (404, False)])
async def test_a_refusal_says_that_the_key_was_held_back(connect, mock, monkeypatch, status, is_explained):
    monkeypatch.setenv("LANGCHAIN_API_KEY", "hunter2")
    mock.respond = lambda request: httpx.Response(status)
    cases = [(URL, {}, is_explained), (URL, {"api_key": None}, False), ("http://localhost", {}, False)]
    for url, options, says_so in cases:
        with pytest.raises(errors.APIStatusError) as caught:
            await connect(url, http_client=mock.client, **options).threads.get("t")
        assert ("LANGCHAIN_API_KEY was held back" in str(caught.value)) is says_so
        assert ("api_key=" in str(caught.value)) is says_so
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("install", ["async"])
async def test_the_key_is_not_handed_to_a_proxy_for_localhost(connect, serve, monkeypatch):
    proxy = await serve(answer(status=401))
    monkeypatch.setenv("LANGSMITH_API_KEY", "hunter2")
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    with pytest.raises(errors.AuthenticationError, match="held back"):
        await connect(proxy.url).threads.get("t")
    assert "hunter2" not in proxy.requests[0]


@pytest.mark.parametrize("wire", ["sse", "websocket", "runs", OwnTransport])
@pytest.mark.parametrize("install", ["async"])
async def test_a_real_servers_refusal_is_explained_on_every_transport(connect, deployed_url, monkeypatch, wire):
    # A proxy variable holds the key back from loopback. This `http_client` ignores it, and connects directly.
    with monkeypatch.context() as patch:
        patch.setenv("LANGSMITH_API_KEY", "k")
        patch.setenv("HTTP_PROXY", deployed_url)
        own = httpx.AsyncClient(verify=False, trust_env=False)
        client = connect(deployed_url, http_client=own)
    with pytest.raises((errors.AuthenticationError, errors.PermissionDeniedError), match="held back"):
        async with own, client.threads.stream(assistant_id="chat", transport=wire) as thread:
            await thread.run.start(input=hi())
