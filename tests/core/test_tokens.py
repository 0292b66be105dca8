"""Tokens are kept packed, and come out as they went in."""

from hypothesis import given, settings
from hypothesis import strategies as st

from langgraph_client._core.events import BlockDelta, Custom, MessageStarted, Stamp
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.folds.tokens import Unpacker, unpacked
from langgraph_client._core.snapshots import Snapshot

numbers = st.sampled_from([0, 7, 1_800_000_000_000, -1, 1 << 70])
origins = st.builds(Stamp, st.sampled_from("rrrs"), numbers, numbers) | st.sampled_from([b"[1]", b"[2]", b"{\n}", "{}"])
deltas = st.builds(
    BlockDelta,
    origins,
    st.just(1),
    st.sampled_from([(), (), ("child:1",)]),
    st.sampled_from([None, "m", "m"]),
    st.sampled_from([None, "node", "node"]),
    st.sampled_from([0, 0, 0, 1]),
    st.sampled_from(["text", "text", "text", "reasoning"]),
    st.text(min_size=1, max_size=2),
)
OTHER = Custom(Stamp("r", 0, 0), 1, (), Snapshot(1))


def with_open_messages():
    projections = Projections(1 << 20)
    projections.turn_to("r")
    for namespace in [(), ("child:1",)]:
        projections.take(MessageStarted(Stamp("r", 0, 0), 1, namespace, "m", "node", "ai", {}))
    return projections


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.tuples(deltas, st.lists(origins, max_size=4), st.booleans()), max_size=8))
def test_a_reader_gets_each_event_as_it_came_whether_it_keeps_up_or_comes_late(rows):
    projections, unpack = with_open_messages(), Unpacker()
    sent = list(projections.events)
    for first, later_origins, is_interrupted in rows:
        place = first.size, first.namespace, first.message_id, first.node, first.index, first.field
        later = [BlockDelta(origin, *place, f"w{number}") for number, origin in enumerate(later_origins)]
        for event in [first, *[OTHER] * is_interrupted, *later]:
            sent.append(event)
            projections.take(event)
            assert (unpack(projections.events[-1]), projections.events[-1].origin) == (event, event.origin)
    projections.turn_to("r")
    assert projections.events_of("r") == sent
    for record in projections.messages.records:
        own = [event for event in sent if event.namespace == record.namespace and event is not OTHER]
        assert unpacked(record.events) == own


def test_a_token_can_be_unpacked_the_moment_that_it_is_listed():
    """The sync client's readers take no lock."""
    projections, unpack, pieces = with_open_messages(), Unpacker(), []

    class ReadAtOnce(list):
        def append(self, event):
            super().append(event)
            pieces.append(unpack(event).piece)

    record = projections.messages.records[0]
    record.events = ReadAtOnce(record.events)
    for piece in "ab":
        projections.take(BlockDelta(Stamp("r", 1, 1), 1, (), "m", "node", 0, "text", piece))
    assert pieces == ["a", "b"]


def test_a_row_of_tokens_is_one_object():
    for origin_of in (lambda seq: Stamp("r", seq, 5), lambda seq: b"[%d]" % seq):
        projections = with_open_messages()
        for seq in range(100):
            projections.take(BlockDelta(origin_of(seq), 1, (), "m", "node", 0, "text", "w"))
        assert len({id(event) for event in projections.events[2:]}) == 1
