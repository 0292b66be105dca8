import re
import signal
import socket
import time
from uuid import uuid4

import pytest

from langgraph_client import get_sync_client
from langgraph_client.testing import Script

TRANSCRIPTS = {
    "tools": """\
tool search(query="otters")
  hit0 hit1 hit2
  completed: found otters
tool add(a=2, b=3)
  completed: 5
done0 done1
[completed, 15 tokens (13 in, 2 out)]
""",
    "subagent": """\
tool delegate(topic="otters")
  subgraph subagent
    note0 note1 note2 note3 note4
    completed
  completed: note0 note1 note2 note3 note4
done0 done1
[completed, 33 tokens (26 in, 7 out)]
""",
    "nested": """\
root0 root1 root2 root3 root4
subgraph child
  child0 child1 child2 child3 child4
  subgraph grandchild
    grand0 grand1 grand2 grand3 grand4
    completed
  completed
[completed, 54 tokens (39 in, 15 out)]
""",
    "retry": "partial\n(abandoned)\nok0 ok1\n[completed, 15 tokens (13 in, 2 out)]\n",
    "reasoning": "~ let me think\nhéllo 世界\n🙂\n[completed]\n",
    "canned": "no model wrote this\n[completed]\n",
}


def sent(server):
    return [
        command.input["messages"][0]["content"] if command.kind == "start" else command.answers or command.kind
        for command in server.commands
    ]


@pytest.mark.parametrize("graph", TRANSCRIPTS)
def test_a_run_is_printed_as_a_plain_tree(piped, url, graph):
    transport = "sse" if graph in ("tools", "subagent") else "auto"  # for a tool's deltas, and a graph's own name
    chat = piped("chat", "--url", url, "--assistant", graph, "--transport", transport, FORCE_COLOR="1")
    assert chat.finish("hi\n") == (0, "")
    assert chat.text.partition("\n> hi\n")[2] == TRANSCRIPTS[graph]


def test_a_paused_conversation_is_carried_on_by_a_later_process(piped, url):
    first = piped("chat", "--assistant", "approve", LANGGRAPH_API_URL=url)
    assert first.finish("hi\n") == (0, "")
    assert first.text.endswith("? send\n")
    thread_id = re.search(r"thread ([\w-]+)", first.text)[1]

    second = piped("chat", "--url", url, "--assistant", "approve", "--thread", thread_id)
    assert second.finish("yes") == (0, "")
    assert "? send\n> yes\nsent0 sent1" in second.text


def test_an_empty_line_continues_from_a_breakpoint(piped, url):
    chat = piped("chat", "--url", url, "--assistant", "breakpoint")
    assert chat.finish("hi\n\n") == (0, "")
    assert re.search(r"paused before finish.*sent0 .*completed", chat.text, re.DOTALL)


def test_lines_are_messages_and_answers_in_turn(piped, chat_with, langgraph_server):
    chat = piped(*chat_with(Script().parallel(Script().ask("A?", node="a"), Script().ask({"b": 1}, node="b"))))
    assert chat.finish('one\r\n\n yes\n{"ok": true}\ntwo\nNaN\n') == (0, "")
    assert sent(langgraph_server) == ["one", ["yes", {"ok": True}], "two", ["NaN"]]
    assert '? {\n    "b": 1\n  }\n' in chat.text


def test_ctrl_c_cancels_the_run_and_keeps_the_conversation(piped, url):
    chat = piped("chat", "--url", url, "--assistant", "tool_stall")
    chat.type("hi\n")
    chat.wait_for("tool stall()")
    chat.process.send_signal(signal.SIGINT)
    chat.wait_for("  interrupted\n[cancelled]")
    chat.type("again\n")
    chat.wait_for("tool stall()", times=2)
    chat.process.send_signal(signal.SIGINT)
    chat.wait_for("[cancelled]", times=2)


def test_tokens_are_printed_while_the_message_is_still_being_written(piped, chat_with):
    chat = piped(*chat_with(Script().say(["first ", *["more "] * 1000], delay=0.1)))
    chat.type("hi\n")
    chat.wait_for("first more")


def test_a_closed_pipe_ends_it_quietly(piped, chat_with):
    chat = piped(*chat_with(Script().say("word " * 1000, delay=0.05)))
    chat.type("hi\n")
    chat.wait_for("word")
    chat.process.stdout.close()
    assert (chat.process.wait(30), chat.process.stderr.read()) == (141, b"")


@pytest.mark.parametrize(("encoding", "expected"), [("ascii", rb"h\xe9 \u4e16"), ("latin-1", b"h\xe9 \\u4e16")])
def test_what_the_locale_cannot_encode_is_escaped(piped, chat_with, encoding, expected):
    chat = piped(*chat_with(Script().say("hé 世")), PYTHONIOENCODING=encoding)
    assert chat.finish(b"\xff\xfe\n") == (0, "")
    assert expected in chat.raw


def test_a_failed_run_ends_a_script_before_its_next_line(piped, chat_with, langgraph_server):
    chat = piped(*chat_with(Script().say("partial", error="two\nlines")))
    status, errors = chat.finish("one\ntwo\n")
    assert status == 1
    assert re.fullmatch(r"langgraph-client: The run failed: .*two.*lines.*\n", errors)
    assert chat.text.endswith("partial\n[failed]\n")
    assert sent(langgraph_server) == ["one"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("chat --url {url} --assistant nobody", 1, "nobody"),
        ("chat --url {deaf} --assistant chat", 1, "refused"),
        ("chat --url nonsense --assistant chat", 1, "must look like"),
        ("chat --url {url} --assistant chat --thread 7", 2, "UUID"),
        ("chat --assistant chat", 2, "--url"),
        ("watch --url {url} {unknown}", 1, "not found"),
        ("", 2, "command"),
    ],
)
def test_an_error_is_one_line(piped, fake_url, arguments, status, cause):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # ours, but not listening
        names = {"url": fake_url, "deaf": f"http://127.0.0.1:{deaf.getsockname()[1]}", "unknown": uuid4()}
        actual, errors = piped(*arguments.format(**names).split()).finish("hi\n")
    assert actual == status
    assert re.fullmatch(rf"langgraph-client: .*{cause}.*\n", errors)


def test_a_refused_key_is_reported_and_not_shown(piped, chat_with, langgraph_server):
    langgraph_server.refuse(401)
    status, errors = piped(*chat_with(Script()), LANGGRAPH_API_KEY="open-sesame").finish()
    assert (status, "401" in errors, "sesame" in errors) == (1, True, False)


def test_the_demo_finishes_when_nobody_can_be_asked(piped):
    demo = piped("demo")
    assert demo.process.wait(60) == 0  # its input is still open
    assert demo.finish() == (0, "")
    assert re.search(r"tool search.*subgraph writer.*\? Send.*\n> yes\n.*Sent\.", demo.text, re.DOTALL)


def test_the_demo_takes_a_piped_answer(piped):
    demo = piped("demo")
    assert demo.finish("no\n") == (0, "")
    assert "nothing was sent" in demo.text


def test_a_reopened_thread_shows_the_run_that_is_under_way(piped, url):
    with get_sync_client(url=url) as client, client.threads.stream(assistant_id="tool_stall") as thread:
        thread.run.start(input={"messages": ["earlier"]})
    chat = piped("chat", "--url", url, "--assistant", "tool_stall", "--thread", thread.thread_id)
    chat.wait_for("> earlier\ntool stall()")
    chat.process.send_signal(signal.SIGINT)
    assert chat.finish() == (0, "")
    assert chat.text.endswith("[cancelled]\n")


def test_a_second_ctrl_c_leaves_when_the_cancel_does_not_get_through(piped, chat_with, langgraph_server):
    chat = piped(*chat_with(Script().tool("wait", delay=600)))
    langgraph_server.refuse(503, path="cancel", times=100)
    chat.type("hi\n")
    chat.wait_for("tool wait()")
    chat.process.send_signal(signal.SIGINT)
    while langgraph_server._faults.refusals[0].times_left == 100:  # nothing is printed until the server agrees
        time.sleep(0.01)
    chat.process.send_signal(signal.SIGINT)
    assert chat.finish() == (130, "")
