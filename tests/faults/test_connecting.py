"""Reaching the server: credentials, TLS, proxies, refusals, and the choice of wire."""

import asyncio
import ssl
import uuid
from contextlib import closing, suppress

import httpx
import pytest
import trustme

from fake_server import fake_server
from langgraph_client import RetryPolicy, errors
from tests.faults.conftest import ALWAYS
from tests.support.reading import hi, tokens, words


async def chat(stream):
    async with stream as thread:
        await thread.run.start(input=hi())
        assert await tokens(thread.messages) == [words("w")]


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def tls(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


@pytest.fixture
async def own_client(flavour):
    """Makes an httpx client of the flavour under test."""
    made = []
    yield (
        lambda **options: (
            made.append((httpx.AsyncClient if flavour == "async" else httpx.Client)(**options)) or made[-1]
        )
    )
    for client in made:
        await client.aclose() if flavour == "async" else client.close()


async def test_every_request_has_the_key_the_headers_and_the_base_path(network, fake_url):
    net = network(fake_url, base_path="/agents/v1", api_key="k", headers={"x-a": "1"}, auth=httpx.BasicAuth("u", "p"))
    net.plan("cut", at=b'"w2 "')
    await chat(net.stream("chat", headers={"x-b": "2"}))
    names = ["x-api-key", "x-a", "x-b", "authorization"]
    assert {tuple(map(request.headers.get, names)) for request in net.requests} == {("k", "1", "2", "Basic dTpw")}
    assert net.seen("stream")


@pytest.mark.parametrize(("transport", "install"), [("runs", "fast")])
async def test_under_aiohttp_one_connection_serves_a_whole_conversation(network, real_url):
    net = network(real_url)
    async with net.stream("chat") as thread:
        for _ in range(2):
            run = await thread.run.start(input=hi())
            assert await tokens(run.messages) == [words("w")]
        assert (len(net.requests) > 2, net.open_connections) == (True, 1)


@pytest.mark.parametrize("by", ["SSL_CERT_FILE", "http_client", "nobody"])
async def test_tls_is_verified_as_the_user_says(network, fake_url, tls, authority, own_client, monkeypatch, by):
    with authority.cert_pem.tempfile() as path:
        if by == "SSL_CERT_FILE":
            monkeypatch.setenv("SSL_CERT_FILE", path)
        http_client = own_client(verify=ssl.create_default_context(cafile=path)) if by == "http_client" else None
        net = network(fake_url, tls=tls, http_client=http_client, retry=RetryPolicy())
        if by == "nobody":
            with pytest.raises(errors.APIConnectionError, match="CERTIFICATE_VERIFY_FAILED") as caught:
                await chat(net.stream("chat"))
            assert (caught.value.retryable, net.requests) == (False, [])
        else:
            net.plan("cut", at=b'"w2 "')
            await chat(net.stream("chat"))


@pytest.mark.parametrize("install", ["async", "fast"])
async def test_a_cancel_during_the_tls_handshake_closes_the_socket(connect):
    accepted = asyncio.Queue()
    async with await asyncio.start_server(lambda *ends: accepted.put_nowait(ends), "127.0.0.1", 0) as server:
        client = connect(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}", timeout=300)
        call = asyncio.create_task(client.threads.get("t"))
        reader, writer = await accepted.get()
        with closing(writer), suppress(ConnectionResetError):
            await reader.read(1)  # of the client's hello
            call.cancel()
            await asyncio.wait([call])
            await reader.read()  # until the client hangs up


@pytest.mark.parametrize("by", ["HTTP_PROXY", "ALL_PROXY", "http_client", "HTTPS_PROXY", "NO_PROXY"])
async def test_events_take_the_same_way_as_requests(network, fake_url, own_client, monkeypatch, by):
    forward = network(fake_url)
    if by == "NO_PROXY":
        monkeypatch.setenv("HTTP_PROXY", forward.url)
    if by != "http_client":
        monkeypatch.setenv(by, "127.0.0.1" if by == "NO_PROXY" else forward.url)
    direct = network(fake_url, http_client=own_client(proxy=forward.url) if by == "http_client" else None)
    await chat(direct.stream("chat"))
    used, unused = (direct, forward) if by in ("HTTPS_PROXY", "NO_PROXY") else (forward, direct)
    assert (any(request.carries_events for request in used.requests), unused.requests) == (True, [])


@pytest.mark.parametrize("status", [307, 400, 401, 403, 404, 409, 422])
async def test_a_refusal_is_the_same_error_on_every_wire_and_no_redirect_is_followed(network, fake_url, status):
    net, elsewhere = network(fake_url, api_key="k"), network(fake_url)
    headers = {"x-request-id": "r1"}
    if status == 307:
        headers["location"] = elsewhere.url
    net.plan("answer", status=status, headers=headers, body=b'{"detail": "Not for you"}', times=ALWAYS)
    with pytest.raises(errors.APIStatusError, match="Not for you") as caught:
        await chat(net.stream("chat"))
    assert (caught.value.status_code, caught.value.request_id, elsewhere.requests) == (status, "r1", [])
    assert len(net.requests) <= 5  # none is retried, but a thread connection is tried on opening and again on starting


@pytest.mark.parametrize("transport", ["websocket"])
async def test_a_handshake_does_not_take_the_key_to_another_origin(network, fake_url):
    net, elsewhere = network(fake_url, api_key="k"), network(fake_url)
    net.plan("answer", "stream", status=302, headers={"location": elsewhere.url.replace("http", "ws")}, times=ALWAYS)
    with pytest.raises(errors.APIStatusError, match="302"):
        await chat(net.stream("chat"))
    assert elsewhere.requests == []


@pytest.mark.parametrize("transport", ["auto", "sse", "websocket", "runs"])
@pytest.mark.parametrize("use", ["start", "read", "reopen"])
@pytest.mark.parametrize("mistake", ["port", "path", "key"])
async def test_a_wrong_url_or_key_is_a_clear_error_at_once(network, fake_url, mistake, use):
    net = network(fake_url, retry=RetryPolicy(initial_delay=1.5))
    if mistake == "port":
        net.go_down()
    else:
        net.plan("answer", status=404 if mistake == "path" else 403, body=b'{"detail":"Not Found"}', times=ALWAYS)
    expected = {"port": errors.APIConnectionError, "path": errors.NotFoundError, "key": errors.PermissionDeniedError}
    with pytest.raises(expected[mistake], match=net.url):
        async with asyncio.timeout(4), net.stream("chat", uuid.uuid4() if use == "reopen" else None) as thread:
            await (thread.run.start(input=hi()) if use == "start" else thread.output)


async def test_a_malformed_thread_id_or_header_sends_nothing(net):
    with pytest.raises(errors.InvalidInputError, match="must be a UUID"):
        net.stream("chat", "../assistants")
    with pytest.raises(errors.InvalidInputError, match="one line"):
        net.stream("chat", headers={"x-a": "1\r\nx-b: 2"})
    assert net.requests == []


@pytest.mark.parametrize("transport", ["auto"])
async def test_the_default_is_run_streams(network, fake_url):
    net = network(fake_url)
    await chat(net.client.threads.stream(assistant_id="chat"))
    assert net.requests[0].path.endswith("/runs/stream")
    assert not [request for request in net.requests if request.path.endswith(("/events", "/commands"))]


@pytest.mark.parametrize("transport", ["sse", "websocket"])
async def test_the_thread_protocol_carries_the_events_and_no_command(network, real_url):
    net = network(real_url)
    await chat(net.stream("chat"))
    assert [request.path.rpartition("/")[2] for request in net.requests if request.kind != "read"] == ["events", "runs"]


@pytest.mark.parametrize("transport", ["sse", "websocket"])
async def test_a_server_without_the_thread_protocol_refuses_it_before_a_run_starts(network):
    with fake_server(thread_protocol=False) as url:
        net = network(url)
        with pytest.raises((errors.NotFoundError, errors.PermissionDeniedError)):
            await chat(net.stream("chat"))
        await net.client.info()  # the stream's own request for that must be over before the server stops
    assert not net.seen("command")
