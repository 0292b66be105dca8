"""`examples/web_chat`, started as its manual says. What a person does on its page is in `judges/web_chat.mjs`.

`WEB_CHAT_PICTURES` names a folder for screenshots, the manual's `web-chat.png` among them.
"""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from examples.web_chat.build import PAGE, node_modules
from langgraph_client.testing import FakeServer, Script, demo_assistant
from tests.support.manual import BLOCKS
from tests.support.programs import ROOT, environment, run
from tests.support.proxy import Proxy
from tests.ui.conftest import PROXIES, AiSdk, running, text_in

pytestmark = [pytest.mark.xdist_group("web_chat"), pytest.mark.timeout(400)]

SCENES = re.findall(
    r'^scene\(\s*"(.+?)"', Path(__file__).with_name("judges").joinpath("web_chat.mjs").read_text(), re.M
)
STORY = " ".join(f"On day {day}, the otter found a better stone." for day in range(1, 500))
LONG_NAME = "mcp__customer_relationship_management__search_contacts_by_organisation_and_region"


class Agent:
    """The demo assistant, and more. A reply that has `wait` in it goes on only once `gate` has a result."""

    def __init__(self):
        self.gate = Future()

    def wait(self, script):
        async def work(context):
            await asyncio.shield(asyncio.wrap_future(self.gate))

        return script._add("wait", work)

    def answer(self, state):
        content = state["messages"][-1]["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if files := [block for block in blocks if block["type"] != "text"]:
            return Script().say("Got " + ", ".join(f"{file['mime_type']} {file['base64'][:8]}" for file in files))
        command, _, rest = blocks[0]["text"].partition(" ")
        match command:
            case "Say":
                return Script().say([rest])
            case "Draw":
                return Script().say(json.loads(rest))
            case "Think":
                return self.wait(Script()).say("I have thought.")
            case "Count":
                return self.wait(Script().say("One two three four.")).say("Five six.")
            case "Ramble":  # it outlasts any test
                return Script().say(STORY, delay=0.2)
            case "Fail":
                return Script().fail("The model is gone.")
            case "Ask":
                return Script().ask({"question": "Which city?"}, then=lambda city: Script().say(f"Off to {city}."))
            case "Pay":
                first = Script().tool("pay", {"to": "ana"}, result=paid, approval=True)
                return first.tool("pay", {"to": "bob"}, result=paid, approval=True, same_message=True).choose(heard)
            case "Delegate":
                helper = self.wait(Script().say("Looking into it.")).tool(
                    "pay", {"to": "ana"}, result=paid, approval=True
                )
                helper = helper.tool("buy", result="bought", approval=True)
                return Script().tool("researcher", result=helper.say("Settled.")).say("All in.")
            case "Write":
                return Script().subgraph("writer", self.wait(Script().say("A draft."))).say("Written.")
            case "Search":
                return Script().tool(LONG_NAME, {LONG_NAME: LONG_NAME}, result="none", approval=True).say("Searched.")
        return demo_assistant(delay=0)


def paid(args):
    return f"paid {args['to']}"


def heard(state):
    return Script().say("Heard: " + " / ".join(message["content"] for message in state["messages"][-2:]))


@pytest.fixture(scope="session")
def chromium(node):
    names = [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, filter(None, names))), None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("This test needs Chromium on the PATH, or in CHROMIUM.")
    return path


@pytest.fixture(scope="session")
def esbuild(node):
    return node_modules(PAGE / "package.json") / ".bin/esbuild"


@contextmanager
def example(*arguments):
    options = {"stdout": subprocess.PIPE, "text": True, "env": environment(**PROXIES)}
    with running(ROOT / "examples/web_chat/start", "--port", "0", *arguments, **options) as process:
        line = process.stdout.readline()
        assert line.startswith("Open ")
        yield line.removeprefix("Open ").strip()


@pytest.fixture(scope="module")
def play(chromium, judges, esbuild):
    """Plays a scene, and gives its failure if it has one. All scenes share the browser and the servers."""
    agent = Agent()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        FakeServer({"mine": Script().choose(agent.answer)}) as server,
        Proxy(server.url) as to_agent,
        example("--url", to_agent.url, "--assistant", "mine") as url,
        Proxy(url) as to_backend,
        running("node", judges / "web_chat.mjs", chromium, to_backend.url, **pipes) as browser,
    ):
        requests = {
            "let the agent go on": lambda: agent.gate.set_result(None),
            "take the agent down": to_agent.go_down,
            "bring the agent up": to_agent.come_up,
            "stall the open streams": lambda: to_backend.break_streams("stall"),
            "spoil a stream": lambda how, at: to_backend.plan(how, at=at.encode()),
        }

        def play(scene):
            agent.gate = Future()
            to_backend.heal()
            print(scene, file=browser.stdin, flush=True)
            while True:
                request, *arguments = json.loads(browser.stdout.readline())
                if request == "end":
                    return arguments[0]
                requests[request](*arguments)
                print(file=browser.stdin, flush=True)

        yield play
        browser.communicate(timeout=120)  # at the end of its input, it closes Chromium


@pytest.mark.parametrize("scene", SCENES)
def test_in_chromium(play, scene):
    if failure := play(scene):
        pytest.fail(failure, pytrace=False)


def test_with_no_server_named_it_has_an_agent_of_its_own(esbuild):
    with example() as url, httpx.Client(base_url=url, timeout=120, verify=False) as browser:
        request = AiSdk().body("first", [AiSdk().message("user", "hi")])
        assert browser.post("/api/chat", json=request).status_code == 401
        assert "chat.js" in browser.get("/").text
        assert text_in(browser.post("/api/chat", json=request).text) == "You said: hi"


def refusal_to_start(url, assistant):
    command = [sys.executable, "-m", "examples.web_chat", "--port", "0", "--url", url, "--assistant", assistant]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def test_it_says_at_once_that_the_assistant_is_not_there(node):
    with FakeServer() as server:
        assert "Cannot use the assistant 'none'" in refusal_to_start(server.url, "none")


def test_it_says_at_once_that_the_server_is_not_there(node):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert f"Cannot reach a LangGraph server at {url}" in refusal_to_start(url, "agent")


def test_the_manuals_javascript_parses(esbuild):
    outputs = [run(esbuild, "--loader=jsx", input=block.code) for block in BLOCKS if block.language == "jsx"]
    assert outputs
    assert all("export" in output for output in outputs)
