"""Going back for the states of a narrowed run, with no socket, when frames share their ids and their text."""

from hypothesis import given, settings
from hypothesis import strategies as st

from langgraph_client._core.events import Payload
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.options import Limits
from langgraph_client._core.wire.intake import Intake
from langgraph_client._core.wire.narrowing import LONG_RUN_BYTES, LONG_RUN_STATES, Narrowing
from langgraph_client._core.wire.runs.feed import FrameFeed

EPOCH = 1_800_000_000_000
LATER = "Fri, 15 Jan 2027 09:00:00 GMT"  # than every frame, so none can be a live repeat
DATA = {b"custom": b'"tick"', b"updates": b'{"node":null}', b"values": b"{}"}


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(list(DATA)), st.booleans()), max_size=12), st.data())
def test_each_frame_is_taken_once_wherever_the_reading_widens(steps, data):
    log = [(b"metadata", b'{"attempt":1}', 0), *[(b"values", b'"%b"' % (b"x" * LONG_RUN_BYTES), 1)] * LONG_RUN_STATES]
    start = len(log)
    for name, is_later in [(b"custom", True), (b"updates", False), *steps]:
        log.append((name, DATA[name], log[-1][2] + is_later))
    projections = Projections(1 << 30)
    intake = Intake("run", projections)
    feed = FrameFeed(intake, "graph", Limits(), lambda: 0.0, lambda: 0.0, resumable=True, silence=None)
    narrowing = Narrowing(feed, intake)

    def frames(entries):
        return [(name, payload, b"%d-0" % (EPOCH + at)) for name, payload, at in entries]

    def join(until, left_out=()):
        after = int(feed.cursor.rejoin().partition("-")[0])
        feed.cursor.note_open(LATER)
        narrowing.take(frames(entry for entry in log[:until] if EPOCH + entry[2] > after and entry[0] not in left_out))

    narrowing.take(frames(log[:start]))
    narrowing.allow()
    narrowing.take(frames(log[start:]))
    assert narrowing.phase == "narrow"
    places = st.integers(start + 2, len(log))
    join(data.draw(places, label="widened at"), left_out=[b"values"])
    narrowing.widen()
    join(data.draw(places, label="cut at"))
    join(len(log))
    assert narrowing.phase == "wide"
    taken = [event.channel.encode() for event in projections.events if isinstance(event, Payload)]
    assert sorted(taken) == sorted(name for name, _, _ in log[1:])
