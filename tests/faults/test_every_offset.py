"""A run is recorded from the real server, and then cut at each of its bytes, with no socket in between."""

import time
from email.utils import formatdate

import httpx
import pytest

from langgraph_client import get_sync_client
from langgraph_client._core.events import CHANNELS
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.rendering import rendered
from langgraph_client._core.wire.feed import FrameFeed
from langgraph_client._core.wire.intake import Intake
from langgraph_client._core.wire.protocol.demux import Demux
from langgraph_client._core.wire.protocol.handover import Handover
from langgraph_client._core.wire.sse import SseParser
from tests.support.proxy import Proxy
from tests.support.reading import hi

ROOM = 1 << 20


def record(url, graph, transport):
    chunks = []
    with Proxy(url) as proxy, get_sync_client(url=proxy.url) as client:
        proxy.edit = lambda chunk: chunks.append(chunk) or [chunk]
        with client.threads.stream(assistant_id=graph, transport=transport) as thread:
            run = thread.run.start(input=hi(tokens=3))
            tokens = [list(message.text) for message in run.messages]
        path = f"{url}/threads/{thread.thread_id}/runs/{run.id}/stream"
        return run.id, (chunks, httpx.get(path, headers={"last-event-id": "0"}, verify=False).content), tokens


def read_thread_stream(intake, chunks, offset):
    """It breaks, and the run's own stream takes over."""
    thread_chunks, own_chunks = chunks
    demux = Demux(CHANNELS, None)
    demux.attach(intake.id, intake.take)
    demux.feed([data for _, data, _ in SseParser(ROOM).feed(b"".join(thread_chunks)[:offset])])
    intake.handover = Handover(intake.projections.events, CHANNELS)
    feed = FrameFeed(intake, "graph", time.monotonic, time.time)
    feed.cursor.rejoin()
    feed.cursor.note_open(formatdate(time.time() + 2))
    feed.take(SseParser(ROOM).feed(own_chunks))
    intake.take(feed.decoder.root("completed"))


def read_run_stream(intake, chunks, offset):
    def milliseconds(chunk):
        return int(chunk.partition(b"\nid: ")[2].partition(b"-")[0] or 0)

    chunks, _ = chunks
    feed = FrameFeed(intake, "graph", time.monotonic, time.time)
    feed.take(SseParser(ROOM).feed(b"".join(chunks)[:offset]))
    after = int(feed.cursor.rejoin().partition("-")[0] or 0)
    feed.cursor.note_open(formatdate(time.time() + 2))
    feed.take(SseParser(ROOM).feed(b"".join(chunk for chunk in chunks if milliseconds(chunk) > after)))


@pytest.mark.parametrize(("transport", "read"), [("sse", read_thread_stream), ("runs", read_run_stream)])
@pytest.mark.parametrize("graph", ["reasoning", "repeated"])
def test_a_cut_at_any_byte_changes_nothing(real_url, graph, transport, read):
    run_id, chunks, tokens = record(real_url, graph, transport)

    def cut_at(offset):
        intake = Intake(run_id, Projections(ROOM))
        read(intake, chunks, offset)
        events = [rendered(event) for event in intake.projections.events]
        if transport == "sse":  # the two connections spell an event differently
            events = [(event["method"], event["params"]["data"].get("event")) for event in events]
        return [message.text for message in intake.projections.messages.records], events

    uncut = cut_at(0)
    assert uncut[0] == tokens == [["ha"] * 3 if graph == "repeated" else ["héllo ", "世界\u2028🙂"]]
    for offset in range(1, sum(map(len, chunks[0])) + 1):
        assert cut_at(offset) == uncut, offset
