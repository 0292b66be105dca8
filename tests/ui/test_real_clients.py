"""`ai` 6 and 7 and `@ag-ui/client` build the messages, from two backend processes in front of the field server."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from uuid import uuid4

import pytest

from langgraph_client import get_sync_client, thread_id_for
from tests.support.programs import ROOT
from tests.ui.conftest import running

pytestmark = pytest.mark.xdist_group("real_clients")

NOT_COMPLETED = "The tool call did not complete."
UNKNOWN = "The tool call was cut short, and its outcome is unknown."
APPROVE, REJECT = {"approved": True}, {"approved": False, "reason": "not today"}
TO_A, TO_B = (f"send_email({name}@example.com, hi)" for name in "ab")
HESITATED = "Before and after."
LONG = "".join(f"w{i} " for i in range(200))
CLIENTS = ["ai6", "ai7", "ag-ui"]
each_protocol = pytest.mark.parametrize("client", ["ai7", "ag-ui"])
only_ag_ui = pytest.mark.parametrize("client", ["ag-ui"])


@pytest.fixture(scope="module")
def backends(field_url):
    with ExitStack() as stack:
        urls = []
        for _ in range(2):
            with socket.create_server(("127.0.0.1", 0)) as listener:
                command = [sys.executable, "-m", "tests.ui.backend", field_url, str(listener.fileno())]
                stack.enter_context(running(*command, cwd=ROOT, pass_fds=[listener.fileno()]))
                urls.append(f"http://127.0.0.1:{listener.getsockname()[1]}")
        yield urls


@pytest.fixture(scope="module")
def call(judges):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with running("node", judges / "main.mjs", **pipes) as node:

        def call(page, method, *arguments):
            print(json.dumps([page, method, arguments]), file=node.stdin, flush=True)
            reply = json.loads(node.stdout.readline())
            assert (reply.get("error"), reply["warnings"]) == (None, [])
            return reply.get("result")

        yield call


@pytest.fixture(scope="module")
def agent_server(field_url):
    with get_sync_client(url=field_url) as client:
        yield client


@dataclass
class Shown:
    messages: list
    stored: list
    errors: list
    events: list

    @property
    def lines(self):
        return lines_of(self.messages)

    def of_type(self, *types):
        return [event for event in self.events if event["type"] in types]


def lines_of(messages):
    """A line for each text, thought and call, whichever protocol's messages they are."""
    results = {message.get("toolCallId"): message["content"] for message in messages if message["role"] == "tool"}
    lines = []
    for message in messages:
        mark = {"user": "> ", "reasoning": "~ "}.get(message["role"], "")
        if message["role"] != "tool" and isinstance(message.get("content"), str):
            lines.append(mark + message["content"])
        for call in message.get("toolCalls", []):
            function = call["function"]
            lines.append(call_line(function["name"], json.loads(function["arguments"]), results.get(call["id"])))
        for part in message.get("parts", []):
            if "text" in part:
                lines.append(("~ " if part["type"] == "reasoning" else mark) + part["text"])
            elif "toolCallId" in part:
                result = (
                    NOT_COMPLETED if part["state"] == "output-denied" else part.get("output", part.get("errorText"))
                )
                lines.append(call_line(part["type"].removeprefix("tool-"), part["input"], result))
    return lines


def call_line(name, args, result):
    shown = "" if result is None else f" = {result if isinstance(result, str) else json.dumps(result)}"
    return f"{name}({', '.join(args.values())}){shown}"


class Page:
    """Each method of a page in `judges/pages.mjs`. Those that make a request return at once: `finish` waits."""

    def __init__(self, call, *arguments):
        self._call, self._name = call, str(uuid4())
        self.open(*arguments)

    def __getattr__(self, method):
        def do(*arguments):
            self._call(self._name, method, *arguments)
            return self

        return do

    def finish(self):
        return Shown(**self._call(self._name, "finish"))

    def settled(self):
        """What it shows after a turn, which a reload must show too."""
        shown = self.finish()
        assert shown.errors == []
        assert shown.messages == shown.stored
        return shown


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def chat_id():
    return f"a chat/{uuid4()}"


@pytest.fixture
def open_page(call, backends, client, chat_id):
    def open_page(graph="assistant", *, backend=0, **tools):
        return Page(call, client, f"{backends[backend]}/{client}/{graph}", chat_id, "ana", tools)

    return open_page


@pytest.fixture
def outbox(agent_server, chat_id):
    def outbox():
        found = agent_server.store.search_items(["outbox", thread_id_for("ana", chat_id)])
        return sorted(item["value"]["action"] for item in found["items"])

    return outbox


@pytest.fixture
def go_on(agent_server, chat_id):
    """Lets the model that hesitates finish its reply."""
    return lambda: agent_server.store.put_item(["gate"], thread_id_for("ana", chat_id), {"open": True})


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
def test_an_approval_is_an_interrupt_that_takes_edited_arguments(open_page, outbox):
    page = open_page()
    paused = page.send("email").settled()
    (interrupt,) = paused.events[-1]["outcome"]["interrupts"]
    assert (interrupt["reason"], interrupt["toolCallId"]) == ("tool_call", paused.messages[-1]["toolCalls"][0]["id"])
    assert "editedArgs" in interrupt["responseSchema"]["properties"]
    shown = page.decide([{"approved": True, "editedArgs": {"to": "c@example.com", "body": "yo"}}]).settled()
    assert shown.of_type("TOOL_CALL_START") == []
    assert shown.lines[-1].endswith("sent to c@example.com")
    assert outbox() == ["c@example.com"]


@each_protocol
def test_the_approvals_of_subagents(open_page, outbox):
    page = open_page("team")
    paused = page.send("go").finish()
    assert paused.lines == lines_of(paused.stored)
    assert sorted(paused.lines[-4:]) == [TO_A, TO_A, TO_A, TO_B]
    started = [event for event in paused.of_type("SUBAGENT_STARTED", "data-subagent") if "status" not in event]
    assert {event.get("parentToolCallId") or event["data"].get("toolCallId") for event in started} >= {"task1-0"}
    shown = open_page("team", backend=1).decide([APPROVE] * 4).finish()
    assert (shown.errors, shown.lines[-1]) == ([], lines_of(shown.stored)[-1])
    assert shown.lines[2] == "delegate(email) = Result: sent to a@example.com"
    assert outbox() == ["a@example.com"] * 3 + ["b@example.com"]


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


def test_a_provider_failure_and_then_another_turn(open_page):
    page = open_page()
    failed = page.send("broken").finish()
    assert (failed.errors, failed.lines) == (
        ["Something went wrong. Please try again."],
        ["> broken", "This will not "],
    )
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
def test_regenerate_in_a_stale_tab_erases_nothing(open_page):
    stale = open_page()
    stale.send("hi").settled()
    stored = open_page(backend=1).send("count").settled().stored
    shown = stale.regenerate().finish()
    assert "The chat has gone on" in shown.errors[0]
    assert shown.stored == stored


@pytest.mark.parametrize("client", ["ai6"])
def test_a_stop_right_after_approve_leaves_nothing_to_send_again(open_page):
    page = open_page("thorough")
    page.send("email").settled()
    shown = page.decide([APPROVE]).hasRun().stop().finish()
    assert shown.errors == []
    assert "approval-responded" not in json.dumps(shown.messages)
