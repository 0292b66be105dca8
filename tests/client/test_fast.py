"""The async client behaves alike on httpx's own transport and on aiohttp. These tests use real sockets."""

import asyncio
import gzip
import ssl
import subprocess
import sys
import traceback
from unittest import mock

import aiohttp
import httpx
import pytest
import trustme

import langgraph_client
from langgraph_client import RetryPolicy, errors, get_client
from langgraph_client._async.native.network import can_pool_many
from servers import free_port
from tests.support.raw_server import CHUNKED, answer, chunk, hang_up, stall

ONCE = RetryPolicy(max_attempts=1)


@pytest.fixture(params=["async", "fast"])
def install(request):
    return request.param


async def failure_of(call):
    with pytest.raises(errors.APIConnectionError) as raised:
        await call
    return type(raised.value), type(raised.value.__cause__)


def run_python(program, *arguments):
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


# Which one is used


async def test_aiohttp_is_used_unless_it_is_turned_off_or_the_user_brings_a_client(
    connect, install, serve, monkeypatch
):
    server, spy = await serve(answer(), answer()), mock.create_autospec(aiohttp.ClientSession.request)
    spy.side_effect = aiohttp.ClientSession.request
    monkeypatch.setattr(aiohttp.ClientSession, "request", spy)
    await connect(server.url).threads.get("t")
    async with httpx.AsyncClient() as own:
        await connect(server.url, http_client=own).threads.get("t")
    assert (len(server.requests), spy.call_count) == (2, 1 if install == "fast" else 0)


async def test_a_mock_of_httpx_sees_the_requests_of_a_client_that_is_already_in_use(connect, serve, request):
    client = connect((await serve(answer(b'"real"'))).url)
    assert await client.threads.get("t") == "real"
    request.getfixturevalue("respx_mock").route().respond(json="mocked")
    assert await client.threads.get("t") == "mocked"


async def test_a_wrapper_around_httpxs_transport_sees_the_requests(connect, serve, monkeypatch):
    seen, handle = [], httpx.AsyncHTTPTransport.handle_async_request

    async def traced(transport, request):
        seen.append(request.url.path)
        return await handle(transport, request)

    monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", traced)
    await connect((await serve(answer())).url).threads.get("t")
    assert seen == ["/threads/t"]


def test_pools_are_large_only_while_aiohttp_carries_the_requests(flavour, install, request):
    assert (can_pool_many(None), can_pool_many("http://proxy.invalid")) == (install == "fast", False)
    request.getfixturevalue("respx_mock")
    assert not can_pool_many(None)


def test_importing_loads_only_the_flavour_that_is_asked_for():
    program = "import sys; from langgraph_client import {}; print(*sys.modules)"
    assert not {"aiohttp", "websockets", "langgraph_client._sync"} & {*run_python(program.format("get_client"))}
    assert not {"aiohttp", "langgraph_client._async"} & {*run_python(program.format("get_sync_client"))}


def test_every_public_name_loads_and_no_other():
    assert [getattr(langgraph_client, name).__name__ for name in langgraph_client.__all__] == langgraph_client.__all__
    assert run_python("import langgraph_client; print(langgraph_client.errors.APIError.__name__)") == ["APIError"]
    assert not hasattr(langgraph_client, "get_clients")


@pytest.mark.parametrize("aiohttp", ["None", "types.SimpleNamespace(__version__='3.12.0')"], ids=["none", "old"])
def test_without_a_usable_aiohttp_the_client_works(fake_url, aiohttp):
    program = f"""if True:
        import asyncio, sys, types
        sys.modules["aiohttp"] = {aiohttp}
        from langgraph_client import get_client
        async def main():
            async with get_client(url=sys.argv[1]) as client:
                print((await client.threads.create())["status"])
        asyncio.run(main())"""
    assert run_python(program, fake_url) == ["idle"]


def test_a_client_can_be_made_outside_a_loop_used_in_several_and_never_closed(fake_url):
    program = """if True:
        import asyncio, sys
        from langgraph_client import get_client
        client = get_client(url=sys.argv[1])
        for _ in range(2):
            print(asyncio.run(client.threads.create())["status"])
        print(asyncio.run(get_client(url=sys.argv[1]).threads.create())["status"])"""
    assert run_python(program, fake_url) == ["idle"] * 3


# Requests and responses


async def test_both_send_the_same_request(serve, monkeypatch):
    heads = []
    for switch in "01":
        monkeypatch.setenv("LANGGRAPH_CLIENT_FAST", switch)
        server = await serve(answer())
        async with get_client(url=server.url, api_key="key") as client:
            await client.threads.update("a/b é", metadata={}, params={"q": "x y+%2F"})
        heads.append(sorted(server.requests[0].replace(server.url[7:], "").lower().splitlines()))
    assert heads[0] == heads[1]


async def test_a_connection_and_its_cookies_are_kept(connect, serve):
    server = await serve(answer(b"{}", "set-cookie: pin=1; Path=/"), answer())
    client = connect(server.url)
    await client.threads.get("t")
    await client.threads.get("t")
    assert "cookie: pin=1\r\n" in server.requests[1].lower()
    assert len(server.writers) == 1


async def test_a_compressed_body_and_a_long_header_are_read(connect, serve):
    server = await serve(answer(gzip.compress(b"[1]"), "content-encoding: gzip", f"x-long: {'a' * 50_000}"))
    assert await connect(server.url).threads.get("t") == [1]


async def test_a_redirect_is_not_followed(connect, serve):
    server = await serve(answer(b"", "location: /other", status=307), answer())
    with pytest.raises(errors.APIStatusError, match="307"):
        await connect(server.url).threads.get("t")


async def test_a_header_from_auth_cannot_add_a_header(connect, serve):
    def auth(request):
        request.headers["authorization"] = "secret\r\nb: 1"
        return request

    server = await serve(answer())
    with pytest.raises(errors.InvalidInputError, match="header"):
        await connect(server.url, auth=auth).threads.get("t")
    assert server.requests == []


async def test_the_proxy_variables_are_obeyed(connect, serve, monkeypatch):
    server, proxy = await serve(answer(b'"direct"')), await serve(answer(b'"proxied"'))
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    assert await connect(server.url).threads.get("t") == "proxied"
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert await connect(server.url).threads.get("t") == "direct"


async def test_a_certificate_must_be_trusted_and_for_the_host(connect, serve, monkeypatch, tmp_path):
    authority, long = trustme.CA(), "x" * 1_000_000

    async def get(host):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(host).configure_cert(tls)
        return await connect((await serve(answer(b'"%b"' % long.encode()), tls=tls)).url).threads.get("t")

    async def is_refused(host):
        with pytest.raises(errors.APIConnectionError, match="CERTIFICATE_VERIFY_FAILED") as raised:
            await get(host)
        return not raised.value.retryable

    assert await is_refused("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert await is_refused("other.invalid")
    assert await get("127.0.0.1") == long


# Failures


async def test_a_refused_connection_is_known_to_have_sent_nothing(connect):
    client = connect(f"http://127.0.0.1:{free_port()}", retry=ONCE)
    assert await failure_of(client.threads.get("t")) == (errors.APIConnectionError, httpx.ConnectError)


async def test_a_stalled_tls_handshake_is_a_connect_timeout(connect, serve):
    client = connect((await serve()).url.replace("http", "https"), retry=ONCE, timeout=0.1)
    assert await failure_of(client.threads.get("t")) == (errors.APITimeoutError, httpx.ConnectTimeout)


@pytest.mark.parametrize(
    ("step", "kind", "cause"),
    [
        pytest.param(hang_up(), errors.APIConnectionError, httpx.RemoteProtocolError, id="no answer"),
        pytest.param(hang_up(answer()[:20]), errors.APIConnectionError, httpx.RemoteProtocolError, id="half a head"),
        pytest.param(hang_up(answer()[:-1]), errors.APIConnectionError, httpx.RemoteProtocolError, id="half a body"),
        pytest.param(stall(b"SSH-2.0\r\n\r\n"), errors.APIConnectionError, httpx.RemoteProtocolError, id="not HTTP"),
        pytest.param(stall(), errors.APITimeoutError, httpx.ReadTimeout, id="silence"),
        pytest.param(stall(answer()[:-1]), errors.APITimeoutError, httpx.ReadTimeout, id="a stalled body"),
    ],
)
async def test_a_broken_answer_is_the_same_error(connect, serve, step, kind, cause):
    client = connect(f"{(await serve(step)).url}?token=secret", retry=ONCE, timeout=httpx.Timeout(5, read=0.3))
    with pytest.raises(kind) as raised:
        await client.threads.get("t")
    assert (type(raised.value), type(raised.value.__cause__)) == (kind, cause)
    assert "secret" not in "".join(traceback.format_exception(raised.value))


async def test_a_server_that_stops_reading_is_a_write_timeout(connect, serve):
    client = connect((await serve(stall())).url, retry=ONCE, timeout=httpx.Timeout(None, write=0.2))
    call = client.threads.update_state("t", {"blob": "x" * 30_000_000})
    assert await failure_of(call) == (errors.APITimeoutError, httpx.WriteTimeout)


@pytest.mark.parametrize("method", ["post", "put"])
async def test_a_request_is_not_resent_when_a_kept_connection_breaks(connect, serve, method):
    server = await serve(answer(), hang_up(), answer())
    client = connect(server.url, retry=ONCE)
    await client.threads.get("t")
    await failure_of(getattr(client.http, method)("/custom", json={}))
    assert len(server.requests) == 2


@pytest.mark.parametrize("ending", [b"", b"not a chunk\r\n"], ids=["cut off", "malformed"])
async def test_a_slow_reader_gets_what_came_before_a_failure(connect, serve, ending):
    server = await serve(CHUNKED + chunk(b"event: a\ndata: 1\n\n"), answer())
    client = connect(server.url, retry=ONCE)
    parts = aiter(client.http.stream("/custom", "POST"))
    assert (await anext(parts)).data == 1
    server.writers[0].write(chunk(b"event: a\ndata: 2\n\n") + ending)
    server.writers[0].close()
    await client.threads.get("t")  # by its end, the client's loop has seen the close
    assert (await anext(parts)).data == 2
    with pytest.raises(errors.StreamGapError):
        await anext(parts)


async def test_a_slow_reader_of_a_resumable_stream_loses_nothing_to_a_failure(connect, serve):
    first, second = (chunk(b"event: a\ndata: %d\nid: 1800000000000-%d\n\n" % (n, n)) for n in (1, 2))

    async def step(writer):
        is_stream = "/stream" in server.requests[-1]
        replay = CHUNKED + first + second + chunk(b"event: end\ndata: 3\n\n") + chunk(b"")
        writer.write(replay if is_stream else answer(b'{"status":"running"}'))

    server = await serve(CHUNKED + first, *[step] * 9)
    client = connect(server.url)
    parts = aiter(client.runs.join_stream("t", "r"))
    assert (await anext(parts)).data == 1
    server.writers[0].write(second)
    server.writers[0].close()
    await client.threads.get("t")
    assert [part.data async for part in parts] == [2, 3]


async def test_a_malformed_chunk_ends_a_waiting_read(connect, serve):
    server = await serve(CHUNKED + chunk(b"["))
    call = asyncio.create_task(connect(server.url, retry=ONCE).threads.get("t"))
    await server.was_asked.wait()
    await asyncio.wait([call], timeout=0.05)
    server.writers[0].write(b"not a chunk\r\n")
    assert await failure_of(call) == (errors.APIConnectionError, httpx.RemoteProtocolError)


@pytest.mark.parametrize(("sent", "size"), [(b"", 1), (CHUNKED, 1), (b"", 30_000_000)], ids=["head", "body", "upload"])
async def test_closing_the_client_ends_a_request_and_leaves_no_task(connect, serve, sent, size):
    server = await serve(stall(sent))
    client, before = connect(server.url), asyncio.all_tasks()
    call = asyncio.create_task(client.threads.update_state("t", {"blob": "x" * size}))
    await server.was_asked.wait()
    await asyncio.wait([call], timeout=0.05)
    await client.aclose()
    with pytest.raises(errors.LangGraphError):
        await call
    assert asyncio.all_tasks() - before == set(server.tasks)
