"""Whatever a server sends is read right, or refused with the cause."""

import logging
import math
import re

import pytest

from langgraph_client import Limits, errors
from tests.faults.conftest import ALWAYS, IMPATIENT
from tests.support.reading import collect, hi, tokens, words

SSE_SPELLINGS = {
    "LF": lambda event: [event.replace(b"\r\n", b"\n")],
    "CR": lambda event: [event.replace(b"\r\n", b"\r")],
    "multi-line data": lambda event: [event.replace(b',"', b',\r\ndata: "')],
    "no space": lambda event: [re.sub(rb"(?m)^(\w+): ", rb"\1:", event)],
    "comments and unknown fields": lambda event: [b": hello\r\n\r\nretry: 5\r\nx\r\n:\r\n" + event],
    "empty id": lambda event: [b"id\r\n\r\nid:\r\n" + event],
    "a byte at a time": lambda event: [bytes([byte]) for byte in event],
}


def frame(transport, data, name=b"values"):
    return data if transport == "websocket" else b"event: %b\ndata: %b\n\n" % (name, data)


def event(transport, method, data):
    envelope = b'{"type":"event","method":"%b","params":{"namespace":[],"data":%b}}' % (method, data)
    return frame(transport, data if transport == "runs" else envelope, method)


@pytest.mark.parametrize("transport", ["sse", "runs"])
@pytest.mark.parametrize("spelling", [*SSE_SPELLINGS, "BOM"])
async def test_all_legal_sse_reads_the_same(net, spelling):
    if spelling == "BOM":
        net.plan("inject", body=b"\xef\xbb\xbf")
    else:
        net.edit = SSE_SPELLINGS[spelling]
    async with net.stream("reasoning") as thread:
        await thread.run.start(input=hi())
        assert await tokens(thread.messages) == [["héllo ", "世界\u2028🙂"]]
        assert thread.stats.reconnects == 0


async def test_what_strict_json_forbids_passes_through_and_through_a_replay(net):
    odd = b'"odd":[NaN,-Infinity,"\\ud800",' + b"9" * 5000 + b'],"messages":'
    net.edit = lambda event: [event.replace(b'"messages":', odd).replace(b"w1 ", b"\\udc00")]
    net.plan("cut", at=b'"w3 "')
    async with net.stream("chat") as thread:
        await thread.run.start(input=hi(delay=0.01))
        assert (await tokens(thread.messages))[0] == ["w0 ", "\udc00", "w2 ", "w3 ", "w4 "]
        nan, *others = (await collect(thread.values))[0]["odd"]
        assert math.isnan(nan)
        assert others == [-math.inf, "\ud800", 10**5000 - 1]
        assert sum("odd" in state for state in await collect(thread.values)) == 2


async def test_unknown_events_channels_and_fields_pass_through(net, transport):
    net.edit = lambda event: [event.replace(b'"params":{', b'"more":1,"params":{"more":1,')]
    net.plan("inject", at=b'"w1 "', body=event(transport, b"weather", b'{"sky":"blue"}'))
    if transport != "runs":
        net.plan("inject", at=b'"w2 "', body=event(transport, b"messages", b'{"event":"content-block-sparkle"}'))
        net.plan("inject", at=b'"w3 "', body=frame(transport, b'{"type":"notice"}', b"notice"))
    async with net.stream("chat") as thread:
        await thread.run.start(input=hi())
        assert await tokens(thread.messages) == [words("w")]
        events = await collect(thread.events)
        assert [event["params"]["data"] for event in events if event["method"] == "weather"] == [{"sky": "blue"}]


@pytest.mark.parametrize("transport", ["sse", "websocket"])
async def test_an_update_may_name_its_node_in_a_field(net):
    net.edit = lambda event: [event.replace(b'"data":{"answer":', b'"data":{"node":"writer","values":')]
    async with net.stream("chat") as thread:
        await thread.run.start(input=hi())
        ((_, update),) = await collect(thread.interleave_projections(["updates"]))
        (message,) = await collect(thread.messages)
        assert (list(update), message.node) == (["writer"], "writer")
        assert update["writer"]["messages"][0]["id"] == message.message_id


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        pytest.param(b'{"type":"event","method":', "malformed JSON", id="cut short"),
        pytest.param(b"\xc3\xa9<html>", "malformed JSON", id="not JSON"),
        pytest.param(b"[" * 100_000 + b"]" * 100_000, "nested too deep", id="deep"),
        pytest.param(b'{"type":"event","method":"messages","params":7}', "malformed 'messages'", id="params"),
        pytest.param(b'{"type":"event","method":"values","params":{"namespace":7}}', "malformed", id="namespace"),
        pytest.param(b"7", "JSON int|malformed 'messages'", id="number"),
    ],
)
async def test_a_malformed_frame_names_its_cause_and_spares_the_next_turn(net, transport, data, cause):
    net.plan("inject", at=b'"w2 "', body=frame(transport, data, b"messages"))
    async with net.stream("chat") as thread:
        await thread.run.start(input=hi(delay=0.01))
        with pytest.raises(errors.ProtocolError, match=cause):
            await tokens(thread.messages)
        await thread.run.start(input=hi(tokens=2))
        assert await tokens(thread.messages) == [words("w", 2)]


@pytest.mark.parametrize("when", ["from the start", "on a reconnect"])
async def test_a_gateways_page_is_a_protocol_error(net, when):
    page = {"headers": {"content-type": "text/html"}, "body": b"<html>Sign in</html>", "times": ALWAYS}
    if when == "from the start":
        net.plan("answer", **page)
    async with net.stream("chat") as thread:
        with pytest.raises(errors.ProtocolError, match="text/html"):
            await thread.run.start(input=hi(delay=0.05))
            net.plan("cut")
            net.plan("answer", **page)
            await thread.output


async def test_an_endless_event_is_refused_before_it_ends(net, transport):
    if transport == "websocket":
        net.plan("inject", at=b'"w2 "', body=b" " * 200_000)
    else:
        net.edit = lambda event: [b"data: " + b"x" * 30_000]  # no line ever ends
    async with net.stream("chat", limits=Limits(max_event_bytes=100_000), idle_timeout=None) as thread:
        await thread.run.start(input=hi(delay=0.01))
        with pytest.raises(errors.LimitExceededError, match=r"Limits\(max_event_bytes="):
            await thread.output


async def test_a_run_too_large_is_refused_and_the_next_turn_works(net):
    async with net.stream("chat", limits=Limits(max_buffer_bytes=20_000)) as thread:
        await thread.run.start(input=hi(tokens=100_000, delay=0.001))
        with pytest.raises(errors.LimitExceededError, match=r"Limits\(max_buffer_bytes="):
            await thread.output
        await thread.run.start(input=hi(tokens=2, delay=0), multitask_strategy="rollback")
        assert await tokens(thread.messages) == [words("w", 2)]


async def test_an_earlier_run_that_cannot_be_read_does_not_block_the_thread(net):
    async with net.stream("chat") as thread:
        await thread.run.start(input=hi(tokens=10))
        await thread.output
        await thread.run.start(input=hi(tokens=2))
        await thread.output
    net.edit = lambda event: [event.replace(b':"w9 "', b":?")]
    async with net.stream("chat", thread.thread_id) as thread:
        assert await tokens(thread.messages) == [words("w", 2)]
        await thread.run.start(input=hi(tokens=3))
        assert await tokens(thread.messages) == [words("w", 3)]


async def test_logs_and_errors_hold_neither_credentials_nor_content(network, fake_url, caplog):
    caplog.set_level(logging.DEBUG)
    net = network(fake_url, api_key="key-hush", headers={"authorization": "Bearer token-hush"}, retry=IMPATIENT)
    async with net.stream("chat") as thread:
        net.plan("answer", "command", status=503, body=b"words-hush")
        cut = net.plan("cut", at=b'"w2 "')
        net.plan("answer", "stream", status=502, body=b"key-hush and token-hush are fine", times=ALWAYS, after=cut)
        await thread.run.start(input=hi("words-hush", delay=0.05))
        with pytest.raises(errors.InternalServerError) as caught:
            await thread.output
    logged = [record for record in caplog.records if record.name == "langgraph_client"]
    ours = [record.getMessage() for record in logged if record.levelno >= logging.INFO]
    assert [re.search(r": (.*); retrying", line)[1] for line in ours] == [
        *("status 503", "APIConnectionError", "status 502", "status 502")
    ]
    clients = [record.getMessage() for record in caplog.records if record.threadName != "FakeServer"]
    assert not re.search("hush|w1 ", f"{clients} {caught.value!r} {thread!r} {net.client!r}")


async def test_a_bug_in_a_fold_is_not_blamed_on_the_server(net, monkeypatch):
    def apply(*_):
        raise KeyError("ours")

    monkeypatch.setattr("langgraph_client._core.folds.message.MessageRecord.apply", apply)
    async with net.stream("chat") as thread:
        await thread.run.start(input=hi())
        with pytest.raises(KeyError, match="ours"):
            await tokens(thread.messages)
