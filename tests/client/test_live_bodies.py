"""From a socket to a stream's readers, on httpx's own transport and on aiohttp."""

import asyncio
import json
import ssl

import pytest
import trustme

from tests.support.raw_server import CHUNKED, answer, chunk
from tests.support.reading import hi

HEAD = CHUNKED.replace(b"\r\n\r\n", b"\r\ncontent-location: /threads/t/runs/r\r\n\r\n")
LAST_CHUNK = chunk(b"")


@pytest.fixture(params=["async", "fast"])
def install(request):
    return request.param


def frame(number, name, data):
    text = json.dumps(data, separators=(",", ":"))  # as the server writes it
    return chunk(f"event: {name}\r\ndata: {text}\r\nid: 1800000000000-{number}\r\n\r\n".encode())


def token(number):
    return frame(number, "messages", [{"type": "AIMessageChunk", "id": "m", "content": f"w{number}"}, {}])


START = frame(0, "metadata", {"attempt": 1})
STATE = b'{"values":{},"metadata":{"run_id":"r"}}'
END = frame(8, "values", {}) + frame(9, "end", {}) + LAST_CHUNK


@pytest.fixture(params=["http", "https"])
async def server(request, serve, monkeypatch, tmp_path):
    """It begins each run's stream, and puts its writer in `streams`. Asked about the run, it says that it is over."""
    tls = None
    if request.param == "https":
        authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))

    async def step(writer):
        asked = server.requests[-1]
        if "/stream " in asked:
            writer.write(HEAD + START)
            server.streams.put_nowait(writer)
        else:
            writer.write(answer(STATE if "/state" in asked else b'[{"run_id":"r","status":"success"}]'))

    server = await serve(*[step] * 20, tls=tls)
    server.streams = asyncio.Queue()
    return server


async def test_each_token_comes_as_it_is_sent_and_the_connection_serves_the_next_stream(connect, server):
    client, writers = connect(server.url), set()
    for _ in range(2):
        async with client.threads.stream(assistant_id="chat", transport="runs") as thread:
            await thread.run.start(input=hi())
            writers.add(writer := await server.streams.get())
            text = aiter(thread.text)
            for number in range(1, 5):
                writer.write(token(number))
                assert await anext(text) == f"w{number}"
            writer.write(token(5) + END)
            assert [rest async for rest in text] == ["w5"]
    assert len(writers) == 1


@pytest.mark.parametrize("install", ["async", "fast", "sync"])
async def test_every_kind_of_reader_wakes_for_each_token(connect, server):
    async with connect(server.url).threads.stream(assistant_id="chat", transport="runs") as thread:
        await thread.run.start(input=hi())
        writer = await server.streams.get()
        writer.write(token(1))
        message = await anext(aiter(thread.messages))
        steps = (event["params"]["data"] async for event in thread.subscribe(["messages"]))
        readers = [
            aiter(thread.text),
            aiter(message.text),
            (part.text async for part in thread.parts if part.type == "text_delta"),
            (step["delta"]["text"] async for step in steps if "delta" in step),
        ]
        for number in range(1, 8):
            waiting = asyncio.gather(*map(anext, readers))
            if number > 1:
                writer.write(token(number))
            assert await waiting == [f"w{number}"] * len(readers)
        writer.write(END)
        assert [[rest async for rest in reader] for reader in readers] == [[]] * len(readers)


async def test_a_malformed_chunk_loses_no_token_before_it_and_repeats_none(connect, server):
    async with connect(server.url).threads.stream(assistant_id="chat", transport="runs") as thread:
        await thread.run.start(input=hi())
        first, text = await server.streams.get(), aiter(thread.text)
        first.write(token(1))
        assert await anext(text) == "w1"
        first.write(token(2) + b"not a chunk\r\n")
        assert await anext(text) == "w2"
        (await server.streams.get()).write(token(1) + token(2) + token(3) + END)
        assert [rest async for rest in text] == ["w3"]


async def test_a_reader_that_stops_holds_the_server_up(connect, server):
    parts = aiter(connect(server.url).http.stream("/custom/stream", "GET"))
    await anext(parts)
    writer = await server.streams.get()
    writer.write(token(1))
    await anext(parts)
    with pytest.raises(TimeoutError):
        for _ in range(64):
            writer.write(frame(2, "custom", "x" * (1 << 20)))
            await asyncio.wait_for(writer.drain(), 0.5)
    assert len((await anext(parts)).data) == 1 << 20
    await parts.aclose()


@pytest.mark.parametrize("backlog", [4097, 16385], ids="{} chunks".format)  # one over aiohttp's limits, old and new
async def test_a_backlog_that_paused_the_parser_does_not_stall_what_follows(connect, server, backlog):
    async with connect(server.url).threads.stream(assistant_id="chat", transport="runs") as thread:
        await thread.run.start(input=hi())
        writer, text = await server.streams.get(), aiter(thread.text)
        writer.write(chunk(b"\n") * backlog + token(1))
        assert await anext(text) == "w1"
        writer.write(token(2) + token(3) + END)
        assert [rest async for rest in text] == ["w2", "w3"]


async def test_a_loop_whose_task_factory_takes_no_context_can_stream(connect, server):
    loop = asyncio.get_running_loop()
    loop.set_task_factory(lambda loop, work: asyncio.Task(work, loop=loop))
    try:
        async with connect(server.url).threads.stream(assistant_id="chat", transport="runs") as thread:
            await thread.run.start(input=hi())
            (await server.streams.get()).write(token(1) + END)
            assert [text async for text in thread.text] == ["w1"]
    finally:
        loop.set_task_factory(None)
