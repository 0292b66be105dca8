"""Whether a join takes up where the reading left off, decided with no socket and no real time."""

import json
from email.utils import formatdate

import pytest

from langgraph_client import Limits
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.wire.intake import Intake
from langgraph_client._core.wire.runs.cursor import FrameCursor
from langgraph_client._core.wire.runs.feed import FrameFeed

EPOCH = 1_800_000_000
GAP = (b"gap", b'{"reason": "expired"}', b"")


class Watch:
    """A cursor that has read one frame, at second 0."""

    def __init__(self):
        self.now = self.asleep = 0.0
        self.cursor = FrameCursor(lambda: self.now - self.asleep)
        self.cursor.admit([frame(0)])

    def play(self, story):
        for step in story.split():
            what, _, second = step.partition("@")
            while what == "beats" and self.now + 5 < float(second):
                self.play(f"beat@{self.now + 5}")
            self.now = float(second)
            if what in ("beat", "beats"):
                self.cursor.admit([])
            elif what == "break":
                self.cursor.leave()
            elif what == "overlap":
                self.cursor.admit([frame(0)])
            else:
                self.cursor.rejoin()
                self.cursor.note_open(formatdate(EPOCH + self.now, usegmt=True))
        return self.cursor


def frame(second, name=b"values"):
    return name, b"{}", b"%d-0" % (1000 * (EPOCH + second))


@pytest.mark.parametrize(
    ("story", "is_whole"),
    [
        ("beat@5 break@5.5 join@6", True),
        ("beat@5 break@9.9 join@11", True),  # no heartbeat had been missed
        ("beat@5 break@6 join@7 beat@12 break@13 join@14", True),
        ("beats@200 break@215 join@250", True),  # a server that kept it for two minutes keeps what came since
        ("break@1 join@100 overlap@100 beats@200 break@201 join@230", True),
        ("beat@5 break@6 join@12", False),
        ("beat@5 break@11 join@11", False),  # it stalled before it broke
        ("break@4.5 join@4.5", False),  # and so may this one have
        ("break@0.1 join@0.2 beat@5", False),  # too young to have expired
        ("beat@0.5 break@4.5 join@4.5", False),  # that was the first part of an event
        ("beat@5 break@6 join@12 beat@17 break@18 join@18", False),
        ("beat@5 break@6 join@7 break@9 join@10", False),  # the connection between them showed nothing
        ("beats@200 break@201 join@300", False),
        ("beat@5 beat@200 break@200 join@200", False),  # that one had lain unread, while the reader was busy
        ("beat@200 beat@205 break@206 join@207", True),  # but this connection was still sound afterwards
    ],
)
def test_a_replay_that_does_not_reach_back_is_trusted_only_after_a_watched_silence(story, is_whole):
    cursor = Watch().play(story)
    assert cursor.is_adrift is not is_whole
    assert cursor.admit([frame(400)]) == [frame(400)]
    assert cursor.landing.is_proven is is_whole


@pytest.mark.parametrize("cleanly", [False, True])
def test_an_outage_begins_when_the_connection_ends_and_not_when_that_is_noticed(cleanly):
    watch = Watch()
    watch.play("beat@5")
    watch.now = 9.5
    watch.cursor.leave(6, cleanly=cleanly)
    assert watch.play("join@10").is_adrift


def test_a_clock_that_stood_still_does_not_hide_an_absence():
    watch = Watch()
    watch.play("beat@5")
    watch.asleep = 3600
    assert watch.play("break@3606 join@3606").is_adrift


def test_a_warning_about_what_was_already_read_is_dropped():
    cursor = Watch().play("break@1 join@1")
    assert cursor.admit([GAP, frame(0), frame(1)]) == [frame(1)]
    assert cursor.landing is None
    assert cursor.admit([GAP]) == [GAP]


def test_a_dropped_event_is_a_gap_even_as_the_first_frame():
    too_large = (b"gap", b'{"reason": "too_large"}', b"")
    assert Watch().play("break@1 join@1").admit([too_large]) == [too_large]


@pytest.mark.parametrize(("name", "is_whole"), [(b"metadata", True), (b"values", False), (b"error", True)])
def test_a_first_join_must_begin_with_the_runs_first_frame(name, is_whole):
    cursor = FrameCursor(lambda: 0.0, wants_start=True)
    cursor.rejoin()
    cursor.admit([frame(0, name)])
    assert cursor.landing.is_proven is is_whole


def said(text, message_id="m", **more):
    return {"type": "ai", "id": message_id, "content": text, **more}


def chunk(text, **more):
    return b"messages", [{**said(text), "type": "AIMessageChunk", **more}, {"langgraph_node": "talk"}]


def task(name, **fields):
    return b"tasks", {"id": name, "name": name, **fields}


def state(*messages, log=()):
    return b"values", {"messages": list(messages), "log": list(log)}


START = (b"metadata", {"attempt": 1})
REPLY = [
    *(START, state(), task("talk", input={})),
    *(chunk("a"), chunk("b"), chunk("c"), chunk("", chunk_position="last")),
    *(task("talk", result={}), state(said("abc"))),
    *(task("note", input={}), task("note", result={}), state(said("abc"), log=["noted"])),
]


def across_an_outage(before, after):
    """The feed of a run whose frames are 10 s apart, and whose second join has no overlap."""
    frames = [
        (name, json.dumps(data).encode(), b"%d-0" % (1000 * (EPOCH + 10 * index)))
        for index, (name, data) in enumerate([*before, *after])
    ]
    intake = Intake("run", Projections(1 << 20))
    feed = FrameFeed(intake, "graph", Limits(), lambda: 0.0, lambda: EPOCH, resumable=True, silence=None)
    feed.take(frames[: len(before)])
    taken = len(intake.projections.events)
    feed.cursor.rejoin()
    feed.cursor.note_open(None)
    feed.take(frames[len(before) :])
    assert len(intake.projections.events) == taken, "events were let through before they were examined"
    return feed.seam


def test_a_seam_is_closed_exactly_when_no_frame_fell_into_it():
    checkpoints = [data for name, data in REPLY if name == b"values"]
    for lost_from in range(2, len(REPLY)):
        for lost_to in range(lost_from, len(REPLY)):
            seam = across_an_outage(REPLY[:lost_from], REPLY[lost_to:])
            is_closed = seam.is_ripe and seam.events_add_up() and not seam.skips_a_state(checkpoints)
            assert is_closed == (lost_from == lost_to), (lost_from, lost_to)


@pytest.mark.parametrize(("opening", "is_whole"), [(state(), True), (state(said("abc")), False)])
def test_another_attempt_must_open_with_the_last_state_that_was_read(opening, is_whole):
    assert across_an_outage(REPLY[:5], [START, opening]).events_add_up() is is_whole


def test_an_interrupt_does_not_end_the_step_of_the_node_beside_it():
    paused = (b"values", {"messages": [], "log": [], "__interrupt__": [{"id": "i", "value": "?"}]})
    assert across_an_outage([*REPLY[:4], paused], REPLY[4:]).events_add_up()
    assert not across_an_outage([*REPLY[:4], paused], REPLY[5:]).events_add_up()


def test_a_run_that_sends_custom_events_cannot_be_vouched_for():
    assert not across_an_outage([*REPLY[:3], (b"custom", {})], REPLY[3:]).events_add_up()
