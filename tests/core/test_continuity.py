"""Whether a join takes up where the reading left off, decided with no socket and no real time."""

from email.utils import formatdate

import pytest

from langgraph_client._core.wire.cursor import FrameCursor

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
    assert cursor.may_have_gap is not is_whole
    assert cursor.admit([frame(400)]) == [frame(400)]
    assert cursor.landing.is_proven is is_whole


@pytest.mark.parametrize("cleanly", [False, True])
def test_an_outage_begins_when_the_connection_ends_and_not_when_that_is_noticed(cleanly):
    watch = Watch()
    watch.play("beat@5")
    watch.now = 9.5
    watch.cursor.leave(6, cleanly=cleanly)
    assert watch.play("join@10").may_have_gap


def test_a_clock_that_stood_still_does_not_hide_an_absence():
    watch = Watch()
    watch.play("beat@5")
    watch.asleep = 3600
    assert watch.play("break@3606 join@3606").may_have_gap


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
