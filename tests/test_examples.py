import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from uuid import uuid4

import httpx
import pytest

from langgraph_client.testing import Script
from tests.support.programs import ROOT, environment, python

PROGRAMS = {  # the input of each, and parts of its output
    "sync_chat.py": ("hi\nyes\n", ["draft4 \n[interrupted]", "{'question': 'send'} > sent0", "[completed]"]),
    "client_tools.py": ("", ["Otters hold paws.", "Otters keep a stone.", "That note is private.", "done0 done1"]),
    "own_transport.py": ("", ["w0 w1 w2 w3 w4"]),
}


@pytest.fixture(params=["fake", "real"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


def test_no_example_is_left_out():
    assert {path.name for path in ROOT.glob("examples/*.py")} == {*PROGRAMS, "relay.py"}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_runs(url, name):
    typed, expected = PROGRAMS[name]
    output = python("-W", "error", f"examples/{name}", url=url, input=typed)
    assert [part for part in expected if part not in output] == []


@contextmanager
def relay(url, assistant):
    with socket.create_server(("127.0.0.1", 0)) as listener:  # requests queue here until it has started
        command = [sys.executable, "-m", "uvicorn", "examples.relay:app", "--fd", str(listener.fileno())]
        options = {"cwd": ROOT, "env": environment(url, ASSISTANT=assistant), "pass_fds": [listener.fileno()]}
        base_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with subprocess.Popen(command, **options) as process, httpx.Client(base_url=base_url, timeout=30) as browser:
            try:
                yield browser
            finally:
                process.kill()


def events(browser, thread):
    with browser.stream("GET", f"{thread}/events") as response:
        lines = filter(None, response.iter_lines())
        for name, data in zip(lines, lines, strict=True):
            yield name.removeprefix("event: "), json.loads(data.removeprefix("data: "))


def text_in(received):
    return "".join(data for name, data in received if name == "token")


def test_the_relay_takes_an_approval_in_another_process(url):
    thread = f"/threads/{uuid4()}"
    with relay(url, "approve") as browser:
        assert "EventSource" in browser.get("/").text
        assert list(events(browser, thread)) == [("end", {"status": "idle", "interrupts": []})]
        browser.post(f"{thread}/messages", json={"text": "hi"}).raise_for_status()
        *received, (_, end) = events(browser, thread)
        assert text_in(received) == "draft0 draft1 draft2 draft3 draft4 "
        assert browser.post(f"{thread}/messages", json={"text": "not an answer"}).status_code == 409

    answer = {"text": "yes", "interrupt_id": end["interrupts"][0]["interrupt_id"]}
    with relay(url, "approve") as browser:
        assert [browser.post(f"{thread}/answers", json=answer).status_code for _ in range(2)] == [200, 409]
        (_, history), *received, (_, end) = events(browser, thread)
    assert [message["text"] for message in history] == ["hi", "draft0 draft1 draft2 draft3 draft4 "]
    assert (text_in(received), end["status"]) == ("sent0 sent1 sent2 sent3 sent4 ", "completed")


def test_the_relay_survives_a_reload_in_the_middle_of_a_run(langgraph_server):
    tokens = ["<b>\n\nevent: end\n\n", *(f"{number} " for number in range(60))]
    langgraph_server.add("agent", Script().say(tokens, delay=0.03))
    thread = f"/threads/{uuid4()}"
    with relay(langgraph_server.url, "agent") as browser:
        browser.post(f"{thread}/messages", json={"text": "hi"}).raise_for_status()
        before_reload = events(browser, thread)
        assert ("token", "3 ") in before_reload
        before_reload.close()
        assert text_in(events(browser, thread)) == "".join(tokens)
    assert [command.kind for command in langgraph_server.commands] == ["start"]
