import json
import os
import re
import signal
from uuid import uuid4

import pytest

from langgraph_client import get_sync_client
from langgraph_client.testing import Script

HELLO = {"messages": [{"role": "user", "content": "hello"}]}


@pytest.fixture
def client(url):
    with get_sync_client(url=url) as client:
        yield client


def stop(watch):
    watch.process.send_signal(signal.SIGINT)
    return watch.finish()


def test_it_follows_a_thread_from_its_current_run_on(piped, url, client):
    with client.threads.stream(assistant_id="approve") as thread:
        thread.run.start(input={"messages": ["earlier"]}).values.get()
        thread.run.start(input=HELLO, discard_interrupts=True).values.get()
        watch = piped("watch", "--url", url, thread.thread_id)
        watch.wait_for("? send")
        thread.run.respond("yes")
        watch.wait_for("[completed")
    assert stop(watch) == (130, "")
    assert watch.text.splitlines()[1:] == [
        "> hello",
        "draft0 draft1 draft2 draft3 draft4",
        "[paused, 18 tokens (13 in, 5 out)]",
        "? send",
        "sent0 sent1 sent2 sent3 sent4",
        "[completed, 18 tokens (13 in, 5 out)]",
    ]


def test_json_has_each_event_of_a_run_that_starts_later(piped, url, client):
    with client.threads.stream(assistant_id="chat") as thread:
        thread.run.start(input={**HELLO, "tokens": 1}).values.get()
        watch = piped("watch", "--url", url, "--json", thread.thread_id)
        watch.wait_for('"completed"')
        thread.run.start(input={**HELLO, "tokens": 300})
        watch.wait_for('"completed"', times=2)
    assert stop(watch) == (130, "")
    deltas = [json.loads(line)["params"]["data"].get("delta") for line in watch.text.splitlines()]
    assert [delta["text"] for delta in deltas if delta] == ["w0 ", *(f"w{number} " for number in range(300))]


@pytest.mark.parametrize(("options", "end"), [([], "[completed"), (["--json"], '"completed"')])
def test_a_recording_replays_and_holds_no_key(piped, url, client, langgraph_server, tmp_path, options, end):
    key, path = "key-0123456789", tmp_path / "run.jsonl"
    with client.threads.stream(assistant_id="tools") as thread:
        thread.run.start(input={"messages": [f"my key is {key}"]}).values.get()
    watch = piped("watch", "--url", url, thread.thread_id, "--record", path, *options, LANGGRAPH_API_KEY=key)
    watch.wait_for(end)
    assert stop(watch) == (130, "")
    assert "my key is [redacted]" in path.read_text()
    assert key not in path.read_text()

    langgraph_server.replay("again", path)
    chat = piped("chat", "--url", langgraph_server.url, "--assistant", "again")
    assert chat.finish("hi\n") == (0, "")
    assert "completed: found otters\ntool add(a=2, b=3)\n  completed: 5\ndone0 done1\n[completed" in chat.text


def test_ctrl_c_after_a_runs_end_leaves_its_recording_whole_on_a_slow_disk(piped, langgraph_server, tmp_path):
    langgraph_server.add("long", Script().say("word " * 3000))
    with get_sync_client(url=langgraph_server.url) as client, client.threads.stream(assistant_id="long") as thread:
        thread.run.start(input=HELLO).values.get()
    os.mkfifo(path := tmp_path / "run.jsonl")
    watch = piped("watch", "--url", langgraph_server.url, thread.thread_id, "--record", path)
    with path.open() as recording:  # it fills up, and holds the recorder back
        watch.wait_for("[completed")
        watch.process.send_signal(signal.SIGINT)
        last = json.loads(recording.readlines()[-1])
    assert (last["params"]["data"].get("event"), watch.finish()) == ("completed", (130, ""))


def test_it_outlasts_a_failed_run_and_leaves_a_running_one_alone(piped, langgraph_server):
    langgraph_server.add("fails", Script().fail("boom"))
    langgraph_server.add("slow", Script().tool("wait", delay=600))
    with get_sync_client(url=langgraph_server.url) as client:
        thread_id = client.threads.create()["thread_id"]
        watch = piped("watch", "--url", langgraph_server.url, thread_id)
        watch.wait_for("watching")
        for assistant, shown in (("fails", "[failed]"), ("slow", "tool wait()")):
            with client.threads.stream(thread_id, assistant_id=assistant) as thread:
                thread.run.start(input=HELLO)
            watch.wait_for(shown)
    status, errors = stop(watch)
    assert (status, "boom" in errors) == (130, True)
    assert [command.kind for command in langgraph_server.commands] == ["start", "start"]


def test_no_run_is_passed_over(piped, langgraph_server):
    langgraph_server.add("agent", Script().say("reply"))
    with get_sync_client(url=langgraph_server.url) as client, client.threads.stream(assistant_id="agent") as thread:
        thread.run.start(input=HELLO).values.get()
        watch = piped("watch", "--url", langgraph_server.url, thread.thread_id)
        watch.wait_for("[completed")
        watch.process.send_signal(signal.SIGSTOP)
        for text in ("missed", "latest"):
            thread.run.start(input={"messages": [text]}).values.get()
        watch.process.send_signal(signal.SIGCONT)
        watch.wait_for("> latest\nreply\n[completed")
        thread.run.start(input={"messages": ["last"]})
        watch.wait_for("> last")
    assert stop(watch) == (130, "")
    assert re.findall(r"> (\w+)\nreply\n", watch.text)[:3] == ["hello", "missed", "latest"]


def test_it_shows_the_action_that_a_run_waits_on(piped, langgraph_server):
    langgraph_server.add("agent", Script().tool("mail", {"to": "ana"}, approval=True))
    thread_id = str(uuid4())
    langgraph_server.start_run(thread_id, "agent", HELLO)
    watch = piped("watch", "--url", langgraph_server.url, thread_id)
    watch.wait_for('[paused]\n? mail: Tool execution requires approval\n  to: "ana"\n')
    assert stop(watch) == (130, "")
    assert "action_requests" not in watch.text


def test_it_ends_when_its_reader_leaves_though_the_thread_is_quiet(piped, fake_url):
    with get_sync_client(url=fake_url) as client:
        watch = piped("watch", "--url", fake_url, client.threads.create()["thread_id"])
    watch.wait_for("watching")
    watch.process.stdout.close()
    assert (watch.process.wait(30), watch.process.stderr.read()) == (141, b"")
