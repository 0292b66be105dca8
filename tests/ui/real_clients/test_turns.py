"""What a page shows of each kind of turn, live and after a reload."""

import json

import pytest

from langgraph_client import thread_id_for
from tests.ui.pages import FAILED, NOT_COMPLETED, lines_of
from tests.ui.real_clients.conftest import APPROVE, CLIENTS, REJECT, TO_A, TO_B, each_protocol

pytestmark = pytest.mark.xdist_group("real_clients")

UNKNOWN = "The tool call was cut short, and its outcome is unknown."
HESITATED = "Before and after."
LONG = "".join(f"w{i} " for i in range(200))
only_ag_ui = pytest.mark.parametrize("client", ["ag-ui"])


def on_assistant_and(*others):
    """Every client on the main agent, and these pairs of a client and a graph."""
    return pytest.mark.parametrize(("client", "graph"), [*((client, "assistant") for client in CLIENTS), *others])


@on_assistant_and(("ai6", "assistant_openai"), ("ai7", "assistant_on_sse"), ("ag-ui", "assistant_on_sse"))
def test_two_turns_with_a_tool(open_page, graph):
    page = open_page(graph)
    first = page.send("weather").settled()
    assert first.of_type("ran") == []
    second = page.send("count").settled()
    assert second.lines == ["> weather", "get_weather(Paris) = sunny", "It is sunny.", "> count", "5 messages"]
    assert second.of_type("MESSAGES_SNAPSHOT") == []


@each_protocol
def test_what_goes_on_inside_a_tool_and_its_middleware_stays_out_of_the_chat(open_page):
    shown = open_page("wrapped_tool_on_sse").send("weather").settled()
    assert shown.lines == ["> weather", "get_weather(Paris) = SUNNY", "It is SUNNY."]
    assert "hunter2" not in json.dumps(shown.events)


@pytest.mark.parametrize("client", ["ai6"])
def test_reasoning_that_follows_text_keeps_its_place(open_page):
    lines = open_page().send("think twice").settled().lines
    assert lines[1:] == ["~ Some thinking. ", "Some text. ", "~ Some thinking. "]


@pytest.mark.parametrize("client", ["ai6"])
def test_answers_that_the_graph_stores_as_the_users_repeat_no_reply(open_page):
    page = open_page("interview")
    page.send("go").settled()
    page.answer("one").finish()
    assert page.answer("two").finish().lines == ["> go", "Hello there, friend.", "You said: one", "You said: two"]


def test_reasoning_sources_and_usage(open_page, client):
    page = open_page()
    page.send("think").settled()
    shown = page.send("cite").settled()
    assert shown.lines == ["> think", "~ Let me think.", "The answer is 42.", "> cite", "Otters hold hands."]
    source, reply = {"url": "https://example.com/otters", "title": "Otters"}, shown.messages[-1]
    if client == "ag-ui":
        assert reply["metadata"] == {"sources": [source]}
        assert shown.of_type("MESSAGES_SNAPSHOT") == []
        assert [step["stepName"] for step in shown.of_type("STEP_STARTED")] == ["model"]
        (usage,) = shown.events[-1]["usage"]
    else:
        assert reply["parts"][-1] == {"type": "source-url", "sourceId": source["url"], **source}
        usage = reply["metadata"]["usage"]
    assert (usage["inputTokens"], usage["outputTokens"], usage["totalTokens"]) == (30, 5, 35)


@each_protocol
def test_files_reach_the_agent_and_come_back(open_page, agent_server, chat_id):
    files = [
        {"mediaType": "image/png", "url": "https://example.com/otter.png"},
        {"mediaType": "application/pdf", "url": "data:application/pdf;base64,JVBERg==", "filename": "report.pdf"},
    ]
    assert open_page().send("hi", files).settled().lines[-1] == "Hello there, friend."
    state = agent_server.threads.get_state(thread_id_for("ana", chat_id))
    assert state["values"]["messages"][0]["content"] == [
        {"type": "image", "mime_type": "image/png", "url": "https://example.com/otter.png"},
        {"type": "file", "mime_type": "application/pdf", "base64": "JVBERg==", "extras": {"filename": "report.pdf"}},
        {"type": "text", "text": "hi"},
    ]


@pytest.mark.parametrize("client", ["ai6"])
def test_a_reply_with_a_picture(open_page):
    parts = open_page("illustrated").send("hi").settled().messages[-1]["parts"]
    assert [part["type"] for part in parts] == ["step-start", "reasoning", "text", "file", "source-url"]
    assert parts[3] == {"type": "file", "mediaType": "image/png", "url": "https://example.com/otter.png"}


@on_assistant_and(("ai6", "mailer_nested"), ("ag-ui", "mailer_nested"))
def test_approve_and_then_reject(open_page, outbox, graph):
    page = open_page(graph)
    assert page.send("email").settled().lines == ["> email", TO_A]
    assert outbox() == []
    sent = "sent to a@example.com"
    assert page.decide([APPROVE]).settled().lines == ["> email", f"{TO_A} = {sent}", f"Result: {sent}"]
    page.send("email").settled()
    *_, call, reply = page.decide([REJECT]).settled().lines
    assert call == f"{TO_A} = {NOT_COMPLETED}"
    assert "not today" in reply
    assert outbox() == ["a@example.com"]


def test_two_approvals_answered_after_a_reload_on_another_process(open_page, outbox):
    paused = open_page().send("two emails").settled()
    page = open_page(backend=1).resume()
    assert page.settled().messages == paused.messages
    lines = page.decide([APPROVE, REJECT]).settled().lines
    assert lines[1:3] == [f"{TO_A} = sent to a@example.com", f"{TO_B} = {NOT_COMPLETED}"]
    assert outbox() == ["a@example.com"]


@only_ag_ui
def test_an_approval_is_an_interrupt_that_offers_to_edit_its_arguments(open_page):
    paused = open_page().send("email").settled()
    (interrupt,) = paused.events[-1]["outcome"]["interrupts"]
    assert (interrupt["reason"], interrupt["toolCallId"]) == ("tool_call", paused.messages[-1]["toolCalls"][0]["id"])
    assert "editedArgs" in interrupt["responseSchema"]["properties"]


def test_a_card_shows_the_arguments_that_ran(open_page, client, outbox):
    page = open_page()
    page.send("email").settled()
    page.decide([{"approved": True, "editedArgs": {"to": "c@example.com", "body": "yo"}}])
    shown = page.settled() if client == "ag-ui" else page.finish()
    assert (shown.errors, shown.of_type("TOOL_CALL_START"), outbox()) == ([], [], ["c@example.com"])
    later = open_page(backend=1).send("hi").settled()
    assert {each.lines[1].partition(" = ")[0] for each in (shown, later)} == {"send_email(c@example.com, yo)"}


@each_protocol
def test_a_subagent_shows_as_one_live_in_the_next_turn_and_after_a_reload(open_page, client):
    work = ["get_weather(Paris) = sunny", "It is sunny."]
    page = open_page("versatile")
    live = page.send("weather").finish()
    later = page.send("hi").finish()
    assert later.lines == ["> weather", "get_weather(Paris) = fine", "It is fine.", "> hi", "Hello there, friend."]
    if client == "ag-ui":
        (started,) = live.of_type("SUBAGENT_STARTED")
        call_id = started["parentToolCallId"]
        assert (started["name"], lines_of(live.messages, started["subagentRunId"])) == ("forecaster", work)
        assert lines_of(later.messages, started["subagentRunId"]) == work
        stored = open_page("versatile", backend=1).work_of(call_id)
        assert (stored[0]["name"], lines_of(stored, call_id)) == ("forecaster", work)
    else:
        started, *news = (event["data"] for event in live.of_type("data-subagent"))
        assert (started["name"], "".join(each.get("delta", "") for each in news)) == ("forecaster", work[1])
        stored = open_page("versatile", backend=1).work_of(started["toolCallId"])
        assert (stored[0]["metadata"]["name"], lines_of(stored)) == ("forecaster", work)


def owners_in(messages):
    return dict.fromkeys(message.get("subagentRunId") for message in messages)


@only_ag_ui
def test_a_subagents_call_is_decided_in_its_place(open_page, outbox):
    page = open_page("versatile")
    for verdict, result in [(APPROVE, "sent to a@example.com"), (REJECT, NOT_COMPLETED)]:
        paused = page.send("pay").finish()
        *_, clerk, mailer = owners_in(paused.messages)
        assert (lines_of(paused.messages, clerk), lines_of(paused.messages, mailer)) == (
            ["Hello there, friend."],
            [TO_A],
        )
        shown = page.decide([verdict]).finish()
        assert (shown.errors, shown.lines) == ([], lines_of(shown.stored))
        assert lines_of(shown.messages, mailer)[0] == f"{TO_A} = {result}"
    assert outbox() == ["a@example.com"]


@each_protocol
def test_the_approvals_of_subagents(open_page, client, outbox):
    page = open_page("team")
    paused = page.send("go").finish()
    everyones = [line for owner in owners_in(paused.messages) for line in lines_of(paused.messages, owner)]
    assert sorted(everyones) == sorted(lines_of(paused.stored))
    assert sorted(lines_of(paused.stored)[-4:]) == [TO_A, TO_A, TO_A, TO_B]
    started = [event for event in paused.of_type("SUBAGENT_STARTED", "data-subagent") if "status" not in event]
    assert {event.get("parentToolCallId") or event["data"].get("toolCallId") for event in started} >= {"task1-0"}
    shown = open_page("team", backend=1).decide([APPROVE] * 4).finish()
    assert (shown.errors, shown.lines[-1]) == ([], lines_of(shown.stored)[-1])
    assert shown.lines[2] == "delegate(email) = Result: sent to a@example.com"
    assert outbox() == ["a@example.com"] * 3 + ["b@example.com"]
    if client == "ag-ui":
        owners = {event["parentToolCallId"]: event["subagentRunId"] for event in shown.of_type("SUBAGENT_STARTED")}
        sent = "sent to a@example.com"
        assert lines_of(shown.messages, owners["task1-0"]) == [f"{TO_A} = {sent}", f"Result: {sent}"]


@pytest.mark.parametrize(("client", "graph"), [("ai6", "payment"), ("ai7", "payment_delegated"), ("ag-ui", "payment")])
def test_a_question_is_answered_after_a_reload(open_page, outbox, graph):
    paused = open_page(graph).send("pay").settled()
    (question,) = paused.messages[-1]["metadata"]["interrupts"]
    assert question.get("message", question.get("value")) == "Pay?"
    assert open_page(graph, backend=1).answer("yes").settled().lines[-1] in ("Paid.", "Result: Paid.")
    assert outbox() == ["pay"]


@only_ag_ui
@pytest.mark.parametrize(("graph", "text"), [("payment", "pay"), ("assistant", "email")])
def test_a_cancelled_interrupt_does_nothing_and_frees_the_chat(open_page, outbox, graph, text):
    page = open_page(graph)
    page.send(text).settled()
    assert page.decide([None]).settled().events[-1]["outcome"]["type"] != "interrupt"
    assert page.send(text).settled().events[-1]["outcome"]["type"] == "interrupt"
    assert outbox() == []


@pytest.mark.parametrize("client", ["ai7"])
def test_a_new_message_drops_the_approval(open_page, outbox):
    page = open_page()
    page.send("email").settled()
    shown = page.send("hi").finish()
    assert lines_of(shown.stored) == ["> email", f"{TO_A} = {NOT_COMPLETED}", "> hi", "Hello there, friend."]
    assert (shown.errors, shown.messages[-1], outbox()) == ([], shown.stored[-1], [])


@on_assistant_and(("ai7", "proposer"), ("ag-ui", "proposer"))
def test_a_tool_runs_in_the_browser_once(open_page, graph):
    shown = open_page(graph, get_location={"output": "Oslo"}).send("location").settled()
    assert shown.lines == ["> location", "get_location() = Oslo", "Result: Oslo"]
    assert shown.of_type("ran", "TOOL_CALL_RESULT") == [{"type": "ran", "toolName": "get_location"}]


@each_protocol
def test_a_tool_fails_in_the_browser(open_page):
    shown = open_page(get_location={"error": "No signal"}).send("location").settled()
    assert shown.lines[-1] == 'Result: {"error": "No signal"}'


def test_edit_and_regenerate(open_page, agent_server, chat_id):
    page = open_page()
    page.send("hi").settled()
    page.send("one").settled()
    assert page.edit(1, "count").settled().lines == ["> hi", "Hello there, friend.", "> count", "3 messages"]
    for _ in range(2):
        assert page.regenerate().settled().lines == ["> hi", "Hello there, friend.", "> count", "3 messages"]
    assert page.edit(0, "count").settled().lines == ["> count", "1 messages"]
    assert len(agent_server.runs.list(thread_id_for("ana", chat_id))) == 6


def test_stop_in_a_reply_and_in_a_tool_and_then_another_turn(open_page):
    page = open_page("hesitant")
    page.send("hesitate").sees("Before").stop().settled()
    page.send("slow").stores("toolu_").stop().settled()
    lines = page.send("hi").settled().lines
    assert lines == ["> hesitate", "Before ", "> slow", f"slow() = {UNKNOWN}", "> hi", "Hello there, friend."]


@each_protocol
def test_a_stop_keeps_the_result_of_a_tool_that_had_finished(open_page):
    shown = open_page().send("weather and slow").sees("sunny").stores("sunny").stop().finish()
    assert (shown.errors, shown.lines) == ([], lines_of(shown.stored))
    assert shown.lines[1:] == ["get_weather(Paris) = sunny", f"slow() = {UNKNOWN}"]


def test_a_provider_failure_says_so_after_a_reload_too_and_the_next_turn_works(open_page, client):
    page = open_page()
    failed = page.send("broken").finish()
    assert (failed.errors, failed.lines) == ([FAILED], ["> broken", "This will not "])
    assert open_page(backend=1).finish().messages[-1]["metadata"]["error"] == FAILED
    if client == "ag-ui":
        caught_up = open_page(backend=1).catchUp().finish()
        assert (caught_up.errors, caught_up.lines) == ([FAILED], ["> broken"])
    shown = page.send("hi").finish()
    assert (shown.errors, shown.lines[-1]) == ([], "Hello there, friend.")


@pytest.mark.parametrize(
    ("graph", "text", "withdrawn", "standing"),
    [
        ("assistant", "flaky", "Half a ", "".join(f"ok{i} " for i in range(40))),
        ("assistant_on_sse", "flaky", "Half a ", "".join(f"ok{i} " for i in range(40))),
        ("guarded", "hi", "Hello there, friend.", "[withheld]"),
    ],
    ids=["retried", "retried on sse", "rewritten"],
)
def test_a_withdrawn_reply_is_taken_back_or_marked(open_page, client, graph, text, withdrawn, standing):
    page = open_page(graph).send(text)
    if client != "ai6":
        assert page.settled().lines == [f"> {text}", standing]
    else:
        texts = [part for part in page.finish().messages[-1]["parts"] if part["type"] == "text"]
        assert [(part["text"], "providerMetadata" in part) for part in texts] == [(withdrawn, True), (standing, False)]


def test_a_reload_in_mid_reply_on_another_process(open_page, go_on):
    page = open_page("hesitant")
    page.send("think").settled()
    page.send("hesitate").sees("Before").leave()
    page = open_page("hesitant", backend=1).resume().sees("Before")
    go_on()
    shown = page.settled()
    assert shown.lines == ["> think", "~ Let me think.", "The answer is 42.", "> hesitate", HESITATED]


def test_a_reload_after_an_approval_keeps_the_whole_turn(open_page, outbox, go_on):
    page = open_page("thorough")
    page.send("email").settled()
    page.decide([APPROVE]).sees("Before").leave()
    page = open_page("thorough", backend=1).resume().sees("Before")
    go_on()
    shown, sent = page.finish(), "sent to a@example.com"
    assert shown.lines[1:] == [f"{TO_A} = {sent}", f"Result: {sent}", "~ Let me think.", "The answer is 42.", HESITATED]
    assert (shown.errors, shown.lines, outbox()) == ([], lines_of(shown.stored), ["a@example.com"])


@pytest.mark.parametrize("client", ["ai6", "ag-ui"])
def test_replies_that_stream_side_by_side_stay_apart(open_page):
    shown = open_page("panel").send("go").finish()
    assert (shown.errors, sorted(shown.lines)) == ([], ["> go", LONG, LONG.replace("w", "x")])


@each_protocol
def test_regenerating_during_a_pause_is_no_rejection(open_page):
    page = open_page()
    assert page.send("email").settled().lines == page.regenerate().settled().lines == ["> email", TO_A]


@each_protocol
def test_a_turn_with_a_browser_tool_can_be_regenerated(open_page):
    page = open_page(get_location={"output": "Brest"})
    assert page.send("location").settled().lines == page.regenerate().settled().lines


@pytest.mark.parametrize("client", ["ai6", "ai7"])
def test_a_stop_right_after_approve_leaves_nothing_to_send_again(open_page):
    page = open_page("thorough")
    page.send("email").settled()
    shown = page.decide([APPROVE]).hasResponse().stop().finish()
    assert shown.errors == []
    assert "approval-responded" not in json.dumps(shown.messages)


@each_protocol
def test_a_file_that_the_models_client_refuses_fails_only_its_own_turn(open_page):
    page = open_page("assistant_openai")
    report = {"mediaType": "application/pdf", "url": "https://example.com/report.pdf"}
    assert page.send("count", [report]).finish().errors == [FAILED]
    shown = page.send("hi").finish()
    assert (shown.errors, shown.lines[-1]) == ([], "Hello there, friend.")
    assert report["url"] in json.dumps(shown.stored[0])


@each_protocol
def test_half_an_emoji_is_replaced_and_fails_no_later_turn(open_page):
    page = open_page()
    page.send("😀\ude00 \\ud83d \ud83d").finish()
    shown = page.send("count").finish()
    assert shown.errors == []
    assert lines_of(shown.stored)[1:] == ["You said: 😀\ufffd \\ud83d \ufffd", "> count", "3 messages"]
