"""What real agents leave behind, with no server: handoffs, tools that return commands, and stops."""

import json

import pytest

from langgraph_client._core.events import State
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.outcome import Outcome
from langgraph_client._core.repairs import with_results
from langgraph_client._core.wire.decoder import FrameDecoder

QUESTION = {"type": "human", "id": "q", "content": "hi"}


def call(name):
    return {"type": "tool_call", "id": f"{name}-id", "name": name, "args": {}}


def asking(*names):
    return {"type": "ai", "id": "asker", "content": "", "tool_calls": [call(name) for name in names]}


def result(name):
    return {"role": "tool", "tool_call_id": f"{name}-id", "content": "done"}


def state(*messages, at=""):
    return f"values{at}", {"messages": list(messages)}


def reply(message_id, text, *, at="", node="model", **fields):
    chunk = {"type": "AIMessageChunk", "id": message_id, "content": text, **fields}
    return f"messages{at}", [chunk, {"langgraph_node": node, "langgraph_checkpoint_ns": f"{node}:1"}]


def fold(*frames):
    projections, decoder = Projections(1 << 20), FrameDecoder("run", "graph", lambda: 0.0)
    for mode, data in frames:
        for event in decoder.decode((mode.encode(), json.dumps(data).encode(), b"")):
            projections.take_state(event, may_list=True) if isinstance(event, State) else projections.take(event)
    return projections


def closing(outcome):
    return [message["content"] for message in with_results({"messages": ["go"]}, "messages", outcome)["messages"][:-1]]


def test_an_agent_that_hands_off_has_completed_whatever_the_next_one_does():
    projections = fold(
        state(QUESTION),
        ("tasks", {"id": "1", "name": "first", "input": {}}),
        state(QUESTION, asking("transfer"), at="|first:1"),
        ("tasks|first:1", {"id": "2", "name": "tools", "input": [call("transfer")]}),
        ("tasks", {"id": "1", "name": "first", "result": {}}),
        state(QUESTION, asking("transfer"), result("transfer")),
    )
    projections.seal("interrupted", None)
    assert projections.scopes["first:1",].status == "completed"


def test_a_tasks_second_subagent_is_announced_though_its_first_ended_before_the_pause():
    projections = fold(state(QUESTION, at="|tools:1"), reply("m", "Sent.", at="|tools:1|1"))
    assert [kind for kind, _, _ in projections.scopes.root.timeline] == ["values", "subgraphs", "messages"]


def test_a_call_ends_with_its_task_though_its_result_is_a_plain_dict():
    projections = fold(
        ("tasks", {"id": "1", "name": "tools", "input": [call("quick")]}),
        ("tasks", {"id": "1", "name": "tools", "result": {"messages": [result("quick")]}}),
    )
    assert [item.status for kind, _, item in projections.scopes.root.timeline if kind == "tool_calls"] == ["completed"]


@pytest.mark.parametrize(("ending", "withdrawn"), [("completed", "retried"), ("interrupted", None)])
def test_a_message_that_a_completed_run_left_unfinished_is_withdrawn_without_states(ending, withdrawn):
    projections = fold(reply("dead", "Half a "))
    projections.seal(ending, None)
    assert [record.withdrawn for record in projections.messages.records] == [withdrawn]


def test_a_stop_keeps_what_the_running_step_wrote_for_the_conversation():
    projections = fold(
        state(QUESTION),
        reply("earlier step", "a route", node="route", chunk_position="last"),
        state(QUESTION),
        reply("whole", "Hello.", chunk_position="last"),
        state(QUESTION, at="|agent:1"),
        reply("shared", "Hel", at="|agent:1"),
        state({**QUESTION, "id": "its own"}, at="|helper:1"),
        reply("private", "Hm", at="|helper:1"),
    )
    assert projections.messages.unstored_texts() == {"whole": "Hello.", "shared": "Hel"}


@pytest.mark.parametrize("note", [{"type": "ai", "id": "n", "content": "Noted."}, {"role": "ai", "content": "Noted."}])
def test_calls_are_closed_though_a_finished_tool_wrote_a_message_after_its_result(note):
    values = {"messages": [QUESTION, asking("quick", "slow"), result("quick"), {**note, "id": "n"}]}
    stored = {"values": values, "tasks": [{"result": {"messages": [result("quick"), note]}}]}
    assert closing(Outcome("cancelled", stored)) == ["done", "The call was stopped, and its result is unknown."]


@pytest.mark.parametrize(
    "approval",
    [
        {"action_requests": [{"name": "send"}]},
        {"actionRequests": [{"name": "send"}]},
        {"type": "tool_approval", "name": "send"},
        [{"action_request": {"action": "send"}}],
    ],
)
def test_only_a_call_that_awaited_its_own_approval_is_said_not_to_have_run(approval):
    def closed(name):
        asked = [{"interrupt_id": "i", "value": approval, "namespace": []}]
        return closing(Outcome("interrupted", {"values": {"messages": [QUESTION, asking(name)]}}, asked))

    assert closed("send") == ["The call was not run."]
    assert closed("subagent") == ["The call was stopped, and its result is unknown."]
