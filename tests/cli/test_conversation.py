"""Approvals, stopping, and the slash commands."""

import re
import signal

import pytest

from langgraph_client.testing import Script, demo_assistant

ECHO = demo_assistant(delay=0)
TWO_CALLS = (
    Script()
    .tool("mail", {"to": "ana", "copies": 1}, result="mailed", approval=True)
    .tool("pay", {"sum": 5}, approval=["approve", "reject"], same_message=True)
)


def decisions(server):
    return [command.answers[0]["decisions"] for command in server.commands if command.kind == "respond"]


def edited(**args):
    return {"type": "edit", "edited_action": {"name": "mail", "args": args}}


def history(chat):
    """What the last `/history` printed."""
    return chat.text.rpartition("> /history\n")[2].splitlines()


def test_a_real_agent_s_email_is_edited_and_its_turns_are_redone(piped, field_url):
    chat = piped("chat", "--url", field_url, "--assistant", "assistant")
    lines = ["hi", "email", "/retry", 'edit {"to": "z@example.com"}', "/edit #1 count", "weather", "/retry", "/history"]
    assert chat.finish("\n".join(lines)) == (0, "")
    asked = '? send_email: Tool execution requires approval\n  to: "a@example.com"\n  body: "hi"\n'
    assert chat.text.count(f"{asked}[approve, edit [JSON], reject [reason]]\n") == 2
    assert 'tool send_email(to="z@example.com", body="hi")' in chat.text
    assert history(chat) == [
        "> #1 count",
        "1 messages",
        "> #2 weather",
        'tool get_weather(city="Paris")',
        "  completed: sunny",
        "It is sunny.",
        "[6 stored messages]",
    ]


def test_ctrl_c_keeps_the_reply_so_far(piped, field_url):
    chat = piped("chat", "--url", field_url, "--assistant", "assistant")
    chat.type("long\n")
    chat.wait_for("w3")
    chat.process.send_signal(signal.SIGINT)
    chat.wait_for("[cancelled]")
    assert chat.finish("count\n/history\n") == (0, "")
    shown = chat.text.partition("> long\n")[2].splitlines()
    assert shown[1] == "[cancelled]"
    assert history(chat)[:5] == ["> #1 long", shown[0], "(stopped)", "> #2 count", "3 messages"]


def test_a_reply_that_a_guardrail_rewrites_is_shown_as_withdrawn(piped, field_url):
    chat = piped("chat", "--url", field_url, "--assistant", "guarded")
    assert chat.finish("hi\n") == (0, "")
    assert "Hello there, friend.\n(the reply above was withdrawn: rewritten)\n[withheld]\n[completed" in chat.text


def test_each_action_gets_its_own_decision(piped, chat_with, langgraph_server):
    chat = piped(*chat_with(TWO_CALLS))
    turns = ["y\nreject too much", "respond I did it\nAPPROVE", "edit\n\n3\nno", "edit\n7\n\na"]
    as_json = '{"decisions": [{"type": "reject"}, {"type": "approve"}]}'
    assert chat.finish("".join(f"go\n{turn}\n" for turn in [*turns, as_json])) == (0, "")
    assert decisions(langgraph_server) == [
        [{"type": "approve"}, {"type": "reject", "message": "too much"}],
        [{"type": "respond", "message": "I did it"}, {"type": "approve"}],
        [edited(to="ana", copies=3), {"type": "reject"}],
        [edited(to="7", copies=1), {"type": "approve"}],
        [{"type": "reject"}, {"type": "approve"}],
    ]


def test_an_approval_and_a_question_are_answered_in_one_run(piped, chat_with, langgraph_server):
    script = Script().parallel(Script().subgraph("clerk", Script().tool("mail", approval=True)), Script().ask("Why?"))
    assert piped(*chat_with(script)).finish("go\nyes\nyes\n") == (0, "")
    _, answer = langgraph_server.commands
    assert sorted(answer.answers, key=str) == ["yes", {"decisions": [{"type": "approve"}]}]


@pytest.mark.parametrize(
    ("lines", "says"), [("go\nyes, but to ben\n", "no decision on mail"), ("/retry\ngo\n", "no message yet")]
)
def test_a_script_ends_at_a_line_that_cannot_be_obeyed(piped, chat_with, langgraph_server, lines, says):
    status, errors = piped(*chat_with(TWO_CALLS)).finish(f"{lines}yes\nyes\n")
    assert (status, says in errors, decisions(langgraph_server)) == (1, True, [])


def test_a_person_is_asked_again_after_a_mistake(terminal, chat_with, langgraph_server):
    chat = terminal(*chat_with(TWO_CALLS))
    chat.enter("go")
    for line, answer in [
        ("yes but later", "'yes but later' is no decision"),
        ("/edit #2 hm", "There is no message #2"),
        ("/retry 1", "takes no text"),
        ("approve", "sum: 5"),
        ("edit {}", "'edit {}' is no decision"),
        ("reject", "mailed"),
    ]:
        chat.enter(line)
        chat.wait_for(answer)
    assert chat.leave() == 0
    assert decisions(langgraph_server) == [[{"type": "approve"}, {"type": "reject"}]]


def test_edit_asks_for_the_text_and_other_slashes_are_messages(piped, chat_with):
    chat = piped(*chat_with(ECHO))
    assert chat.finish("/etc/hosts\n /retry\nthree\n/edit\n\n/edit\n3 apples\n/history\n") == (0, "")
    assert chat.text.count("? In place of: three\n") == 2
    assert re.findall(r"> #\d (.*)", chat.text) == ["/etc/hosts", " /retry", "3 apples"]


def test_the_demo_has_an_assistant_to_chat_with(piped):
    demo = piped("demo", "--chat")
    assert demo.finish("Email the report to Ana\napprove\n") == (0, "")
    assert "\nDone. Sent to ana@example.com.\n" in demo.text
