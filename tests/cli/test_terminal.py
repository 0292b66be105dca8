import os
import random
import re
import signal
import sys

import pytest

from langgraph_client.testing import Script

CTRL_C = "\x03"
ENDLESS = Script().say("word " * 1000, delay=0.05)


def test_the_finished_tree_is_all_that_stays_on_the_screen(terminal, url):
    chat = terminal("chat", "--url", url, "--assistant", "subagent", "--transport", "sse")
    chat.enter("hi")
    chat.wait_for("33 tokens")
    assert chat.leave() == 0
    assert chat.text.partition(" hi\n\n")[2].splitlines()[:7] == [
        '  ● delegate topic="otters"',
        "  │ ◆ subagent",
        "  │ │ note0 note1 note2 note3 note4",
        "  │ ╰ ✓ completed",
        "  ╰ ✓ note0 note1 note2 note3 note4",
        "  done0 done1",
        "  ✓ completed, 33 tokens (26 in, 7 out)",
    ]


def test_a_reply_taller_than_the_screen_loses_and_repeats_nothing(terminal, chat_with):
    choose = random.Random(1).choice
    text = "".join(
        f"{number}{choose(['', 'word', '世界', 'x' * 70])}{choose([' ', ' ', ' ', '  ', chr(9), chr(10), chr(10) * 2])}"
        for number in range(200)
    )
    tokens = re.findall(r".{1,7}", text, re.DOTALL)
    chat = terminal(*chat_with(Script().subgraph("child", Script().say(tokens, delay=0.002))))
    chat.enter("hi")
    chat.wait_for("tokens")
    shown = chat.text.partition("◆ child")[2].partition("╰ ✓ completed")[0]
    assert re.sub(r"[\s│]", "", shown) == re.sub(r"\s", "", text)


def test_a_call_that_ends_early_shows_it_while_an_earlier_one_runs(terminal, chat_with):
    slow, quick = Script().tool("slow", delay=600), Script().tool("quick", result="early")
    chat = terminal(*chat_with(Script().parallel(slow, quick)))
    chat.enter("hi")
    chat.wait_for("╰ ✓ early")
    chat.wait_for("running")


def test_ctrl_c_cancels_the_run_and_keeps_the_conversation(terminal, chat_with, langgraph_server):
    chat = terminal(*chat_with(ENDLESS))
    for turn in (1, 2):
        chat.enter(f"turn {turn}")
        chat.wait_for(f"turn {turn}\n\n  word")
        chat.type(CTRL_C)
        chat.wait_for("cancelled", times=turn)
    assert chat.leave() == 0
    assert [command.kind for command in langgraph_server.commands] == ["start", "cancel"] * 2
    assert len({command.thread_id for command in langgraph_server.commands}) == 1


@pytest.mark.parametrize(("status", "told"), [(503, "still stopping"), (403, "403")])
def test_a_cancel_that_does_not_get_through_is_told_at_once(terminal, chat_with, langgraph_server, status, told):
    chat = terminal(*chat_with(Script().tool("wait", delay=600)))
    langgraph_server.refuse(status, path="cancel", times=100)
    chat.enter("hi")
    chat.wait_for("running")
    chat.type(CTRL_C)
    chat.wait_for(told)
    chat.type(CTRL_C)
    assert chat.exit_status() == 130


def test_ctrl_c_at_a_question_leaves_it_unanswered(terminal, chat_with, langgraph_server):
    chat = terminal(*chat_with(Script().ask("Sure?")))
    chat.enter("one")
    chat.wait_for("Sure?")
    chat.wait_for_prompt()
    chat.type(CTRL_C)
    chat.wait_for("Not answered")
    chat.enter("two")
    chat.wait_for("Sure?", times=2)
    assert [command.kind for command in langgraph_server.commands] == ["start", "start"]


def test_what_was_typed_before_a_question_does_not_answer_it(terminal, chat_with, langgraph_server):
    chat = terminal(*chat_with(Script().say("Thinking").ask("Sure?")))
    chat.enter("hi\ryes")
    chat.wait_for("Sure?")
    chat.enter("no")
    chat.wait_for("completed")
    assert langgraph_server.commands[1].answers == ["no"]


def test_a_failed_run_is_reported_and_the_conversation_goes_on(terminal, chat_with):
    chat = terminal(*chat_with(Script().fail("boom")))
    for turn in (1, 2):
        chat.enter("hi")
        chat.wait_for("boom", times=turn)
    assert chat.leave() == 0


def test_ctrl_c_at_the_prompt_leaves(terminal, chat_with):
    chat = terminal(*chat_with(Script()))
    chat.wait_for_prompt()
    chat.type(CTRL_C)
    assert chat.exit_status() == 130
    assert "Traceback" not in chat.text


@pytest.mark.skipif(sys.platform != "linux", reason="only there can a signal be aimed at a thread")
def test_ctrl_c_at_the_prompt_leaves_whichever_thread_gets_it(terminal, chat_with):
    chat = terminal(*chat_with(Script()))
    chat.wait_for_prompt()
    threads = {int(name) for name in os.listdir(f"/proc/{chat.process.pid}/task")}
    os.kill(min(threads - {chat.process.pid}), signal.SIGINT)  # the first of the workers lasts as long as the chat
    assert chat.exit_status() == 130


def test_the_terminal_is_restored_when_it_is_terminated_mid_run(terminal, chat_with):
    chat = terminal(*chat_with(ENDLESS))
    chat.enter("hi")
    chat.wait_for("word")
    assert (chat.echoes, chat.screen.cursor.hidden) == (False, True)
    chat.process.terminate()
    assert chat.exit_status() == 143
    assert (chat.echoes, chat.screen.cursor.hidden) == (True, False)


@pytest.mark.parametrize("settings", [{"PYTHONIOENCODING": "ascii"}, {"LC_ALL": "C", "PYTHONUTF8": "0"}])
def test_without_unicode_the_tree_is_drawn_in_ascii(terminal, chat_with, settings):
    chat = terminal(*chat_with(Script().tool("look", deltas=["hé"], result="found")), "--transport", "sse", **settings)
    chat.enter("hé")
    chat.wait_for("  * look\n  | h?\n  ` ok found")
    assert chat.leave() == 0


def test_the_demo_asks_at_a_terminal(terminal):
    demo = terminal("demo")
    demo.wait_for("Send this note")
    demo.enter("no")
    assert demo.exit_status() == 0
    assert "nothing was sent" in demo.text
