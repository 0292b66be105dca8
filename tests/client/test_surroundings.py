"""What a client meets in a user's program: settings from files, proxies, and other releases of its libraries."""

import httpx
import httpx2
import pytest

from langgraph_client import RetryPolicy, errors
from langgraph_client._core.rest import internals
from langgraph_client._core.rest.proxies import Proxies
from tests.support.programs import python
from tests.support.proxy import Proxy
from tests.support.raw_server import answer
from tests.support.reading import hi, tokens, words

URL = "http://mock.invalid"
once_per_flavour = pytest.mark.parametrize("install", ["async", "sync"])


async def chat(client, transport="websocket"):
    async with client.threads.stream(assistant_id="chat", transport=transport) as thread:
        await thread.run.start(input=hi())
        assert await tokens(thread.messages) == [words("w")]


@pytest.mark.parametrize("install", ["async"])
@pytest.mark.parametrize("saved", ["{}\n", " {} \r\n", "\ufeff{}\r\n", '"{}"\n', "\t'{}'", "\u00a0{}\u00a0"], ids=ascii)
async def test_a_url_and_a_key_work_as_they_are_read_from_a_file(connect, respx_mock, monkeypatch, saved):
    route = respx_mock.route().respond(json={})
    monkeypatch.setenv("LANGGRAPH_API_URL", saved.format(URL))
    monkeypatch.setenv("LANGGRAPH_API_KEY", saved.format("key"))
    await connect(None).threads.get("t")
    await connect(saved.format(URL), api_key=saved.format("key")).threads.get("t")
    await connect(URL, api_key=None).with_options(api_key=saved.format("key")).threads.get("t")
    seen = [(call.request.url, call.request.headers["x-api-key"]) for call in route.calls]
    assert seen == [(f"{URL}/threads/t", "key")] * 3


@pytest.mark.parametrize("install", ["async"])
async def test_a_token_may_end_in_a_newline_but_a_key_of_two_lines_is_refused(connect, respx_mock):
    route = respx_mock.route().respond(json={})
    await connect(URL, headers={"authorization": "Bearer token\r\n"}).threads.get("t")
    assert route.calls.last.request.headers["authorization"] == "Bearer token"
    with pytest.raises(errors.InvalidInputError, match="one line"):
        connect(URL, api_key="key\nother\n")


@once_per_flavour
async def test_an_object_of_httpx2_works_or_is_named(connect, respx_mock):
    route = respx_mock.route().respond(json={})
    client = connect(httpx2.URL(URL), timeout=httpx2.Timeout(7, connect=2), headers=httpx2.Headers({"x-a": "1"}))
    await client.threads.get("t", params=httpx2.QueryParams(b="2"))
    request = route.calls.last.request
    assert (request.url, request.headers["x-a"]) == (f"{URL}/threads/t?b=2", "1")
    assert request.extensions["timeout"] == {"connect": 2, "read": 7, "write": 7, "pool": 7}
    others = [("auth", httpx2.BasicAuth("u", "p")), ("http_client", httpx2.AsyncClient(verify=False))]
    for name, value in others:
        with pytest.raises(errors.InvalidInputError, match=rf"{name} must be an httpx\.\w+, not an httpx2\."):
            connect(URL, **{name: value})


# Proxies


@pytest.mark.parametrize(
    "exceptions",
    [
        *("", "*", "a.invalid, *", "example.invalid", ".example.invalid", "EXAMPLE.invalid", "ample.invalid"),
        *("example.invalid:81", "http://example.invalid", "all://*.example.invalid", "127.0.0.1", "::1", " , "),
    ],
)
def test_the_proxy_variables_mean_what_they_do_to_httpx(monkeypatch, exceptions):
    monkeypatch.setenv("http_proxy", "plain.invalid:1")
    monkeypatch.setenv("ALL_PROXY", "http://user:password@all.invalid:2")
    monkeypatch.setenv("NO_PROXY", exceptions)
    hosts = ["example.invalid", "a.example.invalid", "example.invalid:81", "127.0.0.1:81", "[::1]:81"]
    urls = [httpx.URL(f"{scheme}://{host}") for scheme in ("http", "https") for host in hosts]
    with httpx.Client(verify=False) as client:
        expected = [internals.tls_and_proxy_of(client, url)[1] for url in urls]
    assert [Proxies().for_url(url) for url in urls] == expected


@once_per_flavour
@pytest.mark.parametrize("exceptions", ["other.invalid,*", "http://127.0.0.1", "[::1],fd00::/8,127.0.0.1"])
async def test_a_websocket_skips_the_proxy_when_requests_do(connect, fake_url, monkeypatch, exceptions):
    with Proxy(fake_url) as forward:
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "WS_PROXY"):
            monkeypatch.setenv(name, forward.url)
        monkeypatch.setenv("NO_PROXY", exceptions)
        await chat(connect(fake_url))
    assert forward.requests == []


@once_per_flavour
async def test_a_malformed_proxy_variable_is_named_without_its_password(connect, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "htp://user:hush@proxy.invalid")
    with pytest.raises(errors.InvalidInputError, match="proxy variable") as raised:
        connect(URL)
    assert "hush" not in str(raised.value)


@once_per_flavour
async def test_a_proxy_that_drops_the_upgrade_is_pointed_at(connect, real_url):
    def drop_upgrade(request):
        for name in ("upgrade", "connection"):
            request.headers.pop(name, None)

    with Proxy(real_url) as proxy:
        proxy.improvise = drop_upgrade
        with pytest.raises(errors.APIStatusError, match="proxy may not be forwarding WebSockets"):
            await chat(connect(proxy.url))


@once_per_flavour
async def test_a_proxy_that_refuses_the_tunnel_is_pointed_at_and_not_asked_again(connect, serve, monkeypatch):
    proxy = await serve(*[answer(b"", status=403)] * 2)  # `/info` may be asked for meanwhile
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    with pytest.raises(errors.APIConnectionError, match=r"403.*proxy may not be forwarding WebSockets") as raised:
        await chat(connect(URL, retry=RetryPolicy()))
    assert ([request.split()[0] for request in proxy.requests].count("CONNECT"), raised.value.retryable) == (1, False)


# Private names of other libraries


def test_each_private_name_can_be_done_without():
    assert internals.tls_and_proxy_of(object(), httpx.URL(URL)) is None
    assert internals.withheld_by(object()) == b""
    internals.forget_connections(object())


@once_per_flavour
async def test_a_websocket_works_beside_an_http_client_whose_settings_cannot_be_read(connect, flavour, fake_url):
    class Wrapped(httpx.BaseTransport, httpx.AsyncBaseTransport):
        inner = (httpx.AsyncHTTPTransport if flavour == "async" else httpx.HTTPTransport)(verify=False)

        def handle_request(self, request):
            return self.inner.handle_request(request)

        handle_async_request = lambda self, request: self.inner.handle_async_request(request)  # noqa: E731

    own = (httpx.AsyncClient if flavour == "async" else httpx.Client)(transport=Wrapped())
    await chat(connect(fake_url, http_client=own))
    await Wrapped.inner.aclose() if flavour == "async" else Wrapped.inner.close()


@pytest.mark.parametrize(
    "change",
    ["import aiohttp; del aiohttp.SocketTimeoutError", "import httpx2; httpx2.alias_httpx()"],
    ids=["an aiohttp that lacks a name", "httpx2 under the name of httpx"],
)
def test_the_client_works_with_other_libraries_than_it_was_written_for(fake_url, change):
    program = f"""if True:
        {change}
        import asyncio
        from langgraph_client import get_client
        async def main():
            async with get_client() as client, client.threads.stream(assistant_id="chat") as thread:
                await thread.run.start(input={hi()})
                print(len((await thread.output)["messages"]))
        asyncio.run(main())"""
    assert python("-c", program, url=fake_url) == "2\n"
