"""The decisions behind typed output, partial calls, transcripts and approvals."""

import json
import pickle
import sys
from dataclasses import dataclass
from datetime import date
from typing import Annotated, TypedDict
from uuid import UUID

import jiter
import msgspec
import pydantic
import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import MessagesState

from langgraph_client import Decision, thread_id_for
from langgraph_client._core.chat.decisions import answers_to, approvals_in, by_approval
from langgraph_client._core.chat.open_calls import OpenCalls
from langgraph_client._core.chat.transcript import transcript_of
from langgraph_client._core.reading.partial_calls import PartialCalls
from langgraph_client._core.reading.typed_output import output_as
from langgraph_client.errors import InterruptError, InvalidInputError, OutputError


def test_a_thread_id_never_changes_and_is_one_tuples_alone():
    assert thread_id_for("ana", "chat-1") == "5d6ca8df-60b1-587c-9925-47ff6af3d1c1"
    alike = [("ab",), ("a", "b"), ("a", "b", ""), ("", "ab"), ('a", "b',), ("a\0b",), ("😀",), ("\ud83d\ude00",), ("",)]
    assert len({UUID(thread_id_for(*keys)) for keys in alike}) == len(alike)
    for keys in [(), (None, "chat"), (1,), (["a"],)]:
        with pytest.raises(InvalidInputError):
            thread_id_for(*keys)


class Model(pydantic.BaseModel, strict=True):
    day: date


@dataclass
class Plain:
    day: date


@pydantic.dataclasses.dataclass
class Checked:
    day: Annotated[date, pydantic.Field(gt=date(2000, 1, 1))]


class Struct(msgspec.Struct):
    day: date


class Typed(TypedDict):
    day: date


@pytest.mark.parametrize("kind", [Model, Plain, Checked, Struct, Typed])
def test_output_takes_each_kind_of_type_and_a_mismatch_names_the_field(kind):
    good, made = {"day": "2030-01-02", "more": 1}, kind(day=date(2030, 1, 2))
    assert output_as(kind, good, None) == made
    assert output_as(list[kind], {"days": [good]}, "days") == [made]
    for bad in ({"day": "soon"}, {}):
        for asked, raw in ((kind, bad), (list[kind], [bad])):
            with pytest.raises(OutputError, match=r"(?s)fit.*\bday\b") as caught:
                output_as(asked, {"result": raw}, "result")
            assert pickle.loads(pickle.dumps(caught.value)).raw == raw


def test_output_is_checked_by_pydantic_where_the_type_is_its_own():
    with pytest.raises(OutputError, match="day"):
        output_as(Checked, {"day": "1999-01-01"}, None)
    state = {"messages": [{"type": "human", "content": "hi"}, {"type": "ai", "content": "Hello."}]}
    assert output_as(MessagesState, state, None) == {"messages": [HumanMessage("hi"), AIMessage("Hello.")]}


def test_output_says_what_is_wrong_with_a_key_or_a_type(monkeypatch):
    class Opaque:
        pass

    with pytest.raises(OutputError, match=r"no key 'result'. It has \['day'\]"):
        output_as(Plain, {"day": 1}, "result")
    with pytest.raises(InvalidInputError, match="Opaque"):
        output_as(Opaque, {}, None)
    monkeypatch.delitem(sys.modules, "pydantic")
    with pytest.raises(InvalidInputError, match="Opaque"):
        output_as(Opaque, {}, None)
    assert output_as(Plain, {"day": "2030-01-02"}, None) == Plain(date(2030, 1, 2))


def readings_of(pieces):
    calls = PartialCalls()
    chunks = ({"index": 0, "id": "call", "name": "write", "args": piece} for piece in pieces)
    return [shown[0]["args"] for shown in [*map(calls.add, chunks), calls.so_far()] if shown]


def test_partial_arguments_can_be_cut_anywhere_and_outlast_bad_json():
    args = {"text": 'é "quoted" 😀', "list": [1, {"deep": None}], "flag": True}
    readings = readings_of(json.dumps(args))
    assert readings[-1] == args
    assert all(args["text"].startswith(reading.get("text", "")) for reading in readings)
    assert readings_of(['{"a": "b', '" oops']) == [{"a": "b"}]
    assert readings_of(["[1,", "2]"]) == [{}]


def test_partial_arguments_cost_in_proportion_to_their_length(monkeypatch):
    parsed, parse = [], jiter.from_json
    monkeypatch.setattr(jiter, "from_json", lambda data, **how: parsed.append(len(data)) or parse(data, **how))
    assert readings_of(['{"text": "', *["word"] * 50_000])[-1] == {"text": "word" * 50_000}
    assert sum(parsed) < 150 * 200_000


def test_a_transcript_reads_every_form_in_which_a_state_can_hold_a_message():
    serialised = {"lc": 1, "type": "constructor", "id": ["langchain_core", "messages", "AIMessageChunk"]}
    stored = [
        "bare",
        ["assistant", "pair"],
        {"role": "developer", "content": "rule"},
        {**serialised, "kwargs": {"content": ["two ", {"type": "text", "text": "blocks"}]}},
        {"type": "chat", "role": "critic", "content": "custom"},
        {"type": "chat", "role": "user", "content": "plain"},
        {"type": "remove", "id": "gone", "content": ""},
        None,
    ]
    assert [(message.role, message.name, message.text) for message in transcript_of({"log": stored}, "log")] == [
        ("user", None, "bare"),
        ("assistant", None, "pair"),
        ("system", None, "rule"),
        ("assistant", None, "two blocks"),
        ("assistant", "critic", "custom"),
        ("user", None, "plain"),
    ]
    assert transcript_of(stored, "log") == transcript_of({"log": stored}, "log")
    assert transcript_of({"log": "text"}, "log") == transcript_of(None, "log") == []


def pause(*values):
    return [{"interrupt_id": f"i{n}", "value": value, "namespace": []} for n, value in enumerate(values)]


def approvals(interrupts, *messages):
    return approvals_in(interrupts, None, OpenCalls(lambda _: [{"messages": list(messages)}]))


def batch(*numbers):
    return {"action_requests": [{"name": "pay", "args": {"sum": number}} for number in numbers]}


def older(**args):
    return {"action_request": {"action": "pay", "args": args}, "config": {"allow_accept": True, "allow_edit": False}}


def asking(*numbers):
    calls = [{"id": f"c{place}", "name": "pay", "args": {"sum": number}} for place, number in enumerate(numbers)]
    return {"type": "ai", "id": "asker", "content": "", "tool_calls": calls}


@pytest.mark.parametrize(
    ("values", "messages", "call_ids"),
    [
        ([batch(9, 9)], [asking(1, 9, 2, 9)], ["c1", "c3"]),
        ([batch(9)], [asking(9, 9), {"type": "tool", "content": "", "tool_call_id": "c0"}], ["c1"]),
        ([[older(sum=9)], older(sum=9)], [asking(9, 9)], ["c0", "c1"]),
        ([[older(sum=9, currency="EUR")]], [asking(9)], ["c0"]),
        ([[older(sum=3)]], [asking(1, 2)], [None]),
        ([batch(9)], [asking(9), {"type": "human", "content": "a later turn"}], [None]),
    ],
)
def test_an_action_is_matched_to_its_own_open_call_or_to_none(values, messages, call_ids):
    assert [approval.tool_call_id for approval in approvals(pause(*values), *messages)] == call_ids


def test_what_only_resembles_a_request_is_no_approval():
    values = [None, "Pay?", [], [1], {"action_requests": []}, {"action_requests": [{"args": {}}]}, [older(), "more"]]
    assert approvals(pause(*values, {"type": "tool_approval"}, {"action_request": "pay"})) == []


def test_a_javascript_agent_is_answered_in_camel_case():
    configs = [{"actionName": "pay", "allowedDecisions": ["edit"]}]
    interrupts = pause({"actionRequests": [{"name": "pay", "args": {}}], "reviewConfigs": configs})
    [approval] = approvals(interrupts)
    assert approval.allowed == ["edit"]
    assert answers_to(interrupts, None, by_approval([approval.edit({"sum": 1})])) == {
        "i0": {"decisions": [{"type": "edit", "editedAction": {"name": "pay", "args": {"sum": 1}}}]}
    }


def test_a_decision_fits_only_the_action_that_was_shown():
    [approval] = approvals(pause([older(sum=1)]))
    assert approval.allowed == ["approve"]
    with pytest.raises(InterruptError, match="unknown"):
        answers_to(pause([older(sum=1000)]), None, by_approval([approval.approve()]))


def test_a_malformed_decision_is_refused():
    [approval] = approvals(interrupts := pause(batch(1)))
    for attempt in (
        lambda: approval.edit("sum=2"),
        lambda: approval.respond(None),
        lambda: approval.reject(404),
        lambda: by_approval(approval.approve()),
        lambda: by_approval([approval]),
        lambda: answers_to(interrupts, None, by_approval([Decision(approval.id, "edit")])),
    ):
        with pytest.raises(InvalidInputError):
            attempt()
