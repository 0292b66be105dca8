"""What a client meets in a user's program: settings from files, proxies, and other releases of its libraries."""

import math
import ssl

import httpx
import httpx2
import pytest
import trustme

from langgraph_client import errors
from langgraph_client._core.rest.proxies import Proxies
from tests.support.programs import python
from tests.support.proxy import Proxy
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
    proxies = {1: "http://plain.invalid:1", 2: "http://user:password@all.invalid:2"}
    with httpx.Client(verify=False) as client:
        pools = [client._transport_for_url(url)._pool for url in urls]  # httpx has no public way to tell
    expected = [proxies[pool._proxy_url.port] if hasattr(pool, "_proxy_url") else None for pool in pools]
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
async def test_a_websocket_takes_a_proxys_tunnel_to_an_https_server(connect, fake_url, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("mock.invalid").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with Proxy(fake_url) as forward:
        forward.tunnel_tls = tls
        monkeypatch.setenv("HTTPS_PROXY", forward.url)
        async with connect("https://mock.invalid") as client:
            await chat(client)
    assert [request.headers.get("upgrade") for request in forward.seen("stream")][:1] == ["websocket"]


# WebSockets beside the user's own transport and auth


@once_per_flavour
async def test_an_auth_flow_that_reads_each_response_leaves_a_websocket_open(connect, fake_url):
    class Reading(httpx.Auth):
        requires_response_body = True

        def auth_flow(self, request):
            request.headers["authorization"] = "Bearer t"
            yield request

    with Proxy(fake_url) as proxy:
        await chat(connect(proxy.url, auth=Reading()))
    handshakes = [request for request in proxy.requests if "upgrade" in request.headers]
    assert {request.headers["authorization"] for request in handshakes} == {"Bearer t"}


@once_per_flavour
async def test_an_http_client_that_cannot_carry_a_websocket_is_named(connect, flavour, fake_url):
    async def aread(response):
        await response.aread()

    kind, hook = (httpx.AsyncClient, aread) if flavour == "async" else (httpx.Client, httpx.Response.read)
    own = kind(verify=False, event_hooks={"response": [hook]})
    with pytest.raises(errors.InvalidInputError, match="http_client cannot carry a WebSocket"):
        await chat(connect(fake_url, http_client=own))
    await own.aclose() if flavour == "async" else own.close()


@once_per_flavour
async def test_a_101_that_does_not_answer_the_key_is_no_websocket(connect, fake_url):
    with Proxy(fake_url) as proxy:
        proxy.plan("answer", "stream", status=101, headers={"upgrade": "websocket"}, times=math.inf)
        with pytest.raises(errors.ProtocolError, match="is not a WebSocket"):
            await chat(connect(proxy.url))


@once_per_flavour
async def test_a_websocket_goes_through_a_transport_that_wraps_httpxs(connect, flavour, fake_url):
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
