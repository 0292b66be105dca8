"""From frames to replies, with no socket."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.rendering import rendered
from langgraph_client._core.wire.decoder import FrameDecoder
from langgraph_client._core.wire.intake import Intake
from langgraph_client._core.wire.protocol.decoder import ProtocolDecoder
from langgraph_client._core.wire.protocol.handover import logged_at
from langgraph_client.errors import LimitExceededError, ProtocolError

EPOCH = 1_800_000_000_000


def called_at(milliseconds):
    """An id as LangChain makes it at a model call."""
    time = f"{EPOCH + milliseconds:012x}"
    return f"lc_run--{time[:8]}-{time[8:]}-7000-8000-000000000000"


def chunk(content, message_id="m", *, task="answer:1", **fields):
    message = {"content": content, "type": "AIMessageChunk", "id": message_id, **fields}
    return "messages", [message, {"langgraph_node": "answer", "langgraph_checkpoint_ns": task}]


def fold(timed_frames, room=1 << 20, **spelling):
    projections, decoder = Projections(room), FrameDecoder("run", "graph", lambda: 0.0)
    intake = Intake("run", projections)
    for at, (mode, data) in timed_frames:
        payload = json.dumps(data, **{"separators": (",", ":"), **spelling}).encode()
        for event in decoder.decode((mode.encode(), payload, b"%d-0" % (EPOCH + at))):
            intake.take(event)
    return projections.messages.records


@pytest.mark.parametrize("more", [{}, {"node": "answer"}, {"run_id": "r"}, {"timestamp": "noon"}])
def test_a_token_is_given_to_readers_of_events_as_it_came(more):
    delta = {"event": "content-block-delta", "index": 1, "delta": {"type": "text-delta", "text": "é\u2028"}}
    params = {"namespace": ["child:1"], "timestamp": EPOCH, "data": delta, **more}
    sent = {"type": "event", "event_id": f"{EPOCH}-0.1", "seq": 7, "method": "messages", "params": params}
    event = ProtocolDecoder().decode(json.dumps(sent).encode())
    assert (event.piece, rendered(event), logged_at(event)) == ("é\u2028", sent, EPOCH)


@pytest.mark.parametrize(("frame_id", "expected"), [(b"%d-3" % EPOCH, EPOCH), (b"7", 5000), (b"", 5000)])
def test_an_event_has_the_time_of_its_frame_or_else_of_its_arrival(frame_id, expected):
    (event,) = FrameDecoder("run", "graph", lambda: 5.0).decode((b"custom", b"1", frame_id))
    assert rendered(event)["params"]["timestamp"] == expected


awkward = st.sampled_from(["a", "", "m", "answer", "content", '"', "\\", '","id":"x', "é\u2028", "AIMessageChunk"])


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.tuples(st.sampled_from("mn"), st.sampled_from(["plain", "text", "thinking", "billed"]), awkward)))
def test_chunks_that_look_alike_keep_their_own_text_and_usage(steps):
    def frame(message_id, form, piece):
        if form in ("text", "thinking"):
            return chunk([{form: piece, "type": form, "index": 0}], message_id)
        return chunk(piece, message_id, usage_metadata={"output_tokens": 1} if form == "billed" else None)

    ids = dict.fromkeys(message_id for message_id, _, _ in steps)
    frames = [*(frame(*step) for step in steps), *(chunk("", one, chunk_position="last") for one in ids)]
    records = fold([(0, one) for one in frames], ensure_ascii=False)
    assert [record.id for record in records] == list(ids)
    for record in records:
        own = [(form, piece) for message_id, form, piece in steps if message_id == record.id]
        assert record.text == [piece for form, piece in own if piece and form != "thinking"]
        assert record.reasoning == [piece for form, piece in own if piece and form == "thinking"]
        assert (record.usage or {}).get("output_tokens", 0) == sum(form == "billed" for form, _ in own)


@pytest.mark.parametrize(
    ("older_at", "called", "newer_at", "task", "withdrawn"),
    [
        pytest.param([10, 20], 70, [100, 700], "answer:1", "retried", id="a retry"),
        pytest.param([10, 20], 70, [100, 480], "answer:1", None, id="a pause of 380 ms beside another call"),
        pytest.param([10, 20], 70, [100, 200], "answer:1", None, id="too soon to say"),
        pytest.param([10, 20], 1, [100, 900], "answer:1", None, id="called together"),
        pytest.param([10, 110], 70, [100, 900], "answer:1", None, id="both went on"),
        pytest.param([10, 510], 600, [700, 1120], "answer:1", None, id="a slow model"),
        pytest.param([10, 20], 70, [100, 900], "answer:2", None, id="another task"),
    ],
)
def test_a_silent_message_is_taken_for_dead_only_if_a_retry_explains_it(older_at, called, newer_at, task, withdrawn):
    frames = [(at, chunk("old ", called_at(0))) for at in older_at]
    frames += [(at, chunk("new ", called_at(called), task=task)) for at in newer_at]
    older, newer = fold(sorted(frames, key=lambda frame: frame[0]))
    assert (older.withdrawn, older.text, newer.text) == (withdrawn, ["old "] * 2, ["new "] * 2)


def test_a_reply_from_an_attempt_that_the_worker_repeats_is_withdrawn():
    state = "values", {"messages": [{"type": "human", "content": "hi", "id": "q"}]}
    failure = "tasks", {"id": "1", "name": "answer", "error": "the database went away"}
    attempts = [chunk("Hello", message_id, chunk_position="last") for message_id in ("first", "second")]
    start = "tasks", {"id": "1", "name": "answer", "input": {}}
    records = fold(enumerate([state, start, attempts[0], failure, state, start, attempts[1]]))
    assert [record.withdrawn for record in records] == ["retried", None]


def test_a_character_that_is_split_between_tokens_is_no_rewrite():
    stored = {"type": "ai", "id": "m", "content": "\U0001f600"}
    frames = [chunk("\ud83d"), chunk("\ude00", chunk_position="last"), ("values", {"messages": [stored]})]
    assert [record.withdrawn for record in fold(enumerate([("values", {}), *frames]))] == [None]


def test_the_limit_is_on_what_a_run_holds_and_not_on_what_was_sent():
    messages = [{"type": "ai", "id": str(index), "content": "x" * 1000} for index in range(100)]
    steps = [("values", {"messages": messages[:count]}) for count in range(101)]
    steps += [("tasks", {"id": "1", "name": "last", "input": {"messages": messages}})] * 50
    assert len(fold(enumerate(steps), room=400_000)) == 100  # of 10 MB
    with pytest.raises(LimitExceededError):
        fold(enumerate(steps), room=100_000)


@pytest.mark.parametrize(
    ("data", "field"),
    [
        ({"event": "message-start", "id": ["m"]}, "id"),
        ({"event": "content-block-delta", "index": "0", "delta": {"text": "a"}}, "index"),
        ({"event": "content-block-delta", "delta": {"text": 7}}, "text"),
        ({"event": "message-finish", "usage": 7}, "usage"),
    ],
)
def test_a_field_of_the_wrong_type_is_named(data, field):
    with pytest.raises(ProtocolError, match=f"malformed 'messages' event: its {field} is"):
        ProtocolDecoder().decode(json.dumps({"method": "messages", "params": {"data": data}}))
