"""The same text comes back in every place where a server can put some."""

import json

import pytest

from langgraph_client import get_sync_client
from langgraph_client.testing import Script

CONTROLS = "\x1b]0;title\x07\x1b[2J\x9b31m\x08\x00\x7f\u202e\u2066\ud83d"
HOSTILE = f"[red]:smile:[/]{CONTROLS}"
SPELLED_OUT = r"[red]:smile:[/]\x1b]0;title\x07\x1b[2J\x9b31m\x08\x00\x7f\u202e\u2066\ud83d"
FORBIDDEN = ["\x1b]", "\x1b[2J", "\x07", "\x9b", "\x00", "\x7f", "\u202e", "\u2066", "😄"]

SCRIPT = (
    Script()
    .say(list(HOSTILE), reasoning=HOSTILE)
    .tool(HOSTILE, {HOSTILE: 1}, deltas=[HOSTILE], result=HOSTILE)
    .subgraph("\x1b[2J[b]", Script().say("inside"))
    .ask(HOSTILE)
    .tool("fails", error=HOSTILE)
)
PLACES = 9


def assert_inert(raw):
    assert [control for control in FORBIDDEN if control in raw.decode()] == []


def test_piped_output_has_no_control_but_line_ends(piped, chat_with):
    chat = piped(*chat_with(SCRIPT), "--transport", "sse")
    status, errors = chat.finish("hi\nyes\n")
    output = chat.text + errors
    assert (status, errors.count("\n")) == (1, 1)
    assert output.replace("\n", "").isprintable()
    assert output.count("[red]:smile:[/]") == PLACES
    assert f"\n{SPELLED_OUT}\n" in output


def test_a_terminal_gets_neither_escapes_nor_markup(terminal, chat_with):
    chat = terminal(*chat_with(SCRIPT), "--transport", "sse")
    chat.enter("hi")
    chat.wait_for("paused")
    chat.enter("yes")
    chat.wait_for("The run failed")
    assert chat.leave() == 0
    assert_inert(chat.raw)
    assert "".join(chat.text.split()).count("[red]:smile:[/]") == PLACES
    assert r"◆ \x1b[2J[b]" in chat.text


@pytest.mark.parametrize("text", [HOSTILE, "a\u2028b\r\nc"])
def test_json_keeps_the_text_exactly_and_is_still_inert(piped, langgraph_server, text):
    langgraph_server.add("agent", Script().say([text]))
    with get_sync_client(url=langgraph_server.url) as client, client.threads.stream(assistant_id="agent") as thread:
        thread.run.start(input={"messages": ["hi"]}).values.get()
    watch = piped("watch", "--url", langgraph_server.url, "--json", thread.thread_id)
    watch.wait_for("message-finish")
    assert_inert(watch.raw)
    event = next(json.loads(line) for line in watch.text.splitlines() if "text-delta" in line)
    assert event["params"]["data"]["delta"]["text"] == text


def test_an_approval_and_the_history_are_inert_too(piped, chat_with):
    chat = piped(
        *chat_with(Script().say(HOSTILE).tool(HOSTILE, {HOSTILE: "a\n  to: b"}, result=HOSTILE, approval=True))
    )
    assert chat.finish("hi\napprove\n/history\n") == (0, "")
    assert chat.text.replace("\n", "").isprintable()
    assert ': "a\\n  to: b"\n[approve' in chat.text
    assert chat.text.partition("/history")[2].count("[red]:smile:[/]") == 4
