"""The short ways for a reply's tokens give what the long way does, whatever comes between them."""

import json

from hypothesis import example, given, settings
from hypothesis import strategies as st

from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.folds.tokens import unpacked
from langgraph_client._core.options import Limits
from langgraph_client._core.rendering import rendered
from langgraph_client._core.wire.intake import Intake
from langgraph_client._core.wire.runs.feed import FrameFeed
from langgraph_client.errors import LangGraphError

EPOCH = 1_800_000_000_000


def chunk(content, message_id="m", task="talk:1", **fields):
    message = {"type": "AIMessageChunk", "id": message_id, "content": content, "response_metadata": {"by": "token"}}
    return [message | fields, {"langgraph_checkpoint_ns": task}]


def enveloped(text):
    delta = {"event": "content-block-delta", "index": 0, "delta": {"type": "text-delta", "text": text}}
    params = {"namespace": [], "timestamp": EPOCH, "data": delta}
    return {"type": "event", "event_id": "1-0", "seq": 1, "method": "messages", "params": params}


FRAMES = {
    "token": lambda text: (b"messages", chunk(text)),
    "empty": lambda _: (b"messages", chunk("", response_metadata={"by": "empty"})),
    "same": lambda _: (b"messages", chunk("again")),
    "last": lambda text: (b"messages", chunk(text, chunk_position="last", response_metadata={})),
    "reasoning": lambda text: (b"messages", chunk([{"type": "reasoning", "reasoning": text}])),
    "beside": lambda text: (b"messages", chunk(text, "n", "other:2")),
    "below": lambda text: (b"messages|sub:3", chunk(text, "o", "sub:3|talk:4")),
    "enveloped": lambda text: (b"messages", enveloped(text)),
    "custom": lambda text: (b"custom:live", text),
    "state": lambda _: (b"values", {"messages": []}),
    "task_end": lambda _: (b"tasks", {"id": "1", "name": "talk", "result": {}}),
    "error": lambda _: (b"error", {}),
}
IDS = {
    "later": lambda at, number: (at + 1, 0, b"%d-0" % (at + 1)),
    "next": lambda at, number: (at, number + 4, b"%d-%d" % (at, number + 4)),  # it soon grows by a digit
    "same": lambda at, number: (at, number, b"%d-%d" % (at, number)),
    "earlier": lambda at, number: (at - 1, 0, b"%d-0" % (at - 1)),
    "suffixed": lambda at, number: (at, number + 1, b"%d-0.%d" % (at, number + 1)),
    "later, suffixed": lambda at, number: (at + 1, 0, b"%d-0.0" % (at + 1)),
    "opaque": lambda at, number: (at, number + 1, b"0x%d" % (at + number)),
    "none": lambda at, number: (at, number, b""),
}
TOKENS, LAST = [("token", "later")] * 4, ("last", "later")


class Reading:
    """`is_short` says whether it may take the short ways."""

    def __init__(self, *, is_short, resumable=True, room=1 << 20):
        self.projections, self.now, self.shortened = Projections(room), 0.0, 0
        self.intake = Intake("run", self.projections)
        clock, date = lambda: self.now, lambda: 0.0
        self.feed = FrameFeed(self.intake, "graph", Limits(), clock, date, resumable=resumable, silence=None)
        self.feed.take([(b"metadata", b'{"attempt":1}', b"%d-0" % EPOCH), (b"values", b"{}", b"%d-1" % EPOCH)])
        if not is_short:
            self.feed.decoder.lane_to = lambda _: None

    def take(self, frame):
        """As the reader of a run's own stream does."""
        if self.feed.take_token(frame):
            self.shortened += 1
            return True
        return self.feed.take([frame])

    def play(self, steps):
        at, number, cursor, told = EPOCH, 1, self.feed.cursor, []
        for count, step in enumerate(steps):
            if step == "rejoin":
                told.append(cursor.rejoin())
                cursor.note_open(None)
            elif step == "pause":
                self.projections.pause()
            elif step == "state":
                self.feed.pass_on([self.feed.decoder.state({})])
            elif step == "look":
                told += [cursor.lag, cursor.mark(), cursor.silence.age]
            else:
                (name, data), (at, number, frame_id) = FRAMES[step[0]](f"w{count}"), IDS[step[1]](at, number)
                self.now = (at - EPOCH) / 1024  # a little slower than the server's clock
                try:
                    told.append(self.take((name, json.dumps(data, separators=(",", ":")).encode(), frame_id)))
                except LangGraphError as error:
                    return [*told, repr(error)]
            told.append((cursor.taken, cursor.seen, cursor.in_doubt, cursor.is_broken))
        return [*told, cursor.rejoin()]

    def result(self):
        projections, seam = self.projections, self.feed.seam
        projections.parts.advance()
        return (
            [rendered(event) for event in [*unpacked(projections.events), *(seam.held if seam else ())]],
            [(record.text, record.blocks(), unpacked(record.events)) for record in projections.messages.records],
            [part() if callable(part) else part for part in projections.parts.parts],
            projections.last_seq,
        )


frames = st.tuples(st.sampled_from([*FRAMES, *["token"] * 8]), st.sampled_from([*IDS, *["later"] * 5]))
between_tokens = st.lists(frames | frames | st.sampled_from(["rejoin", "pause", "state", "look"]), max_size=4)


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.lists(between_tokens, max_size=3), st.booleans())
@example([[("token", "later, suffixed"), ("token", "suffixed"), "look"]], True)
@example([[("token", "next"), ("token", "next"), ("token", "next"), ("token", "earlier")]], True)
@example([[("token", "opaque"), ("token", "earlier")], [("error", "none")]], True)
@example([["rejoin", ("token", "same"), ("same", "later"), ("same", "same"), ("token", "later")]], True)
@example([["state"], ["rejoin"]], True)
@example([[("enveloped", "later")] * 3, [("empty", "later")]], True)
def test_a_reply_is_read_the_same_by_the_short_ways(interruptions, resumable):
    steps = [*TOKENS, *(step for interruption in interruptions for step in [*interruption, *TOKENS]), LAST]
    short, long = (Reading(is_short=is_short, resumable=resumable) for is_short in (True, False))
    assert short.play(steps) == long.play(steps)
    assert short.result() == long.result()
    assert (bool(short.shortened), long.shortened) == (True, 0)


def test_tokens_that_take_the_short_way_count_against_the_buffer():
    reading = Reading(is_short=True, room=10_000)
    assert "LimitExceededError" in reading.play(TOKENS * 20)[-1]
    assert reading.shortened > 20
