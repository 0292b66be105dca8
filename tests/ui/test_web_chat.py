"""`examples/web_chat`, started as its manual says, in Chromium. `WEB_CHAT_PICTURE` names a file for a screenshot."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from examples.web_chat.build import PAGE, node_modules
from langgraph_client.testing import FakeServer, Script, demo_assistant
from tests.support.manual import BLOCKS
from tests.support.programs import ROOT, environment, run
from tests.ui.conftest import PROXIES, AiSdk, running, text_in

STORY = " ".join(f"On day {day}, the otter found a better stone." for day in range(1, 1000))


@pytest.fixture(scope="session")
def chromium(node):
    names = [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, filter(None, names))), None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("This test needs Chromium on the PATH, or in CHROMIUM.")
    return path


@contextmanager
def example(*arguments):
    options = {"stdout": subprocess.PIPE, "text": True, "env": environment(**PROXIES)}
    with running(ROOT / "examples/web_chat/start", "--port", "0", *arguments, **options) as process:
        yield process.stdout.readline().removeprefix("Open ").strip()


def test_with_no_server_named_it_has_an_agent_of_its_own(esbuild):
    with example() as url, httpx.Client(base_url=url, timeout=60, verify=False) as browser:
        request = AiSdk().body("first", [AiSdk().message("user", "hi")])
        assert browser.post("/api/chat", json=request).status_code == 401
        assert "chat.js" in browser.get("/").text
        assert text_in(browser.post("/api/chat", json=request).text) == "You said: hi"


def test_it_says_at_once_that_the_assistant_is_not_there(node):
    with FakeServer() as server:
        command = [sys.executable, "-m", "examples.web_chat", "--port", "0", "--url", server.url, "--assistant", "none"]
        result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, "Cannot use the assistant 'none'" in result.stderr) == (1, True)


@pytest.mark.timeout(400)
def test_the_page_approves_stops_and_reloads(chromium, judges, esbuild, tmp_path):
    def answer(state):
        """The story outlasts the test, so that there is always a reply to reload and to stop."""
        if "delegate" in state["messages"][-1]["content"]:
            helper = Script().say("Looking into it.").tool("pay", result="paid", approval=True).say("Settled.")
            return Script().tool("researcher", result=helper).say("All in.")
        is_story = "story" in state["messages"][-1]["content"]
        return Script().say(STORY, delay=0.05) if is_story else demo_assistant(delay=0)

    with (
        FakeServer({"mine": Script().choose(answer)}) as server,
        example("--url", server.url, "--assistant", "mine") as url,
    ):
        picture = os.environ.get("WEB_CHAT_PICTURE") or tmp_path / "page.png"
        seen = json.loads(run("node", judges / "web_chat.mjs", chromium, url, picture))

    email = "I'll send that email once you approve it. send_email {} to ana@example.com body The report is attached. "
    assert seen["weather"] == "get_weather Done city Paris result sunny It is sunny in Paris."
    assert seen["pausedAfterReload"] == email.format("Needs approval") + "Approve Change Reject"
    assert seen["approved"] == email.format("Done") + "result Sent to ana@example.com. Done. Sent to ana@example.com."
    assert seen["rejected"] == email.format("Rejected") + "All right, nothing was sent."
    assert STORY.startswith(seen["stopped"])
    assert seen["stoppedAfterReload"] == seen["stopped"] != STORY
    assert seen["markup"] == "You said: <img src=x onerror=alert(1)>"
    assert seen["edited"] == "You said: bold Load image from example.com"
    assert "send_email Done to bob result" in seen["changed"]
    assert (seen["sentAgain"], seen["draft"], seen["overflow"]) == ("You said: Lost?", "A draft", 0)
    assert "Looking into it. pay Done result paid" in seen["subagent"]
    assert "tools have acted" in seen["dialogs"][0]
    assert (seen["errors"], set(seen["hosts"])) == ([], {url})


@pytest.fixture(scope="session")
def esbuild(node):
    return node_modules(PAGE / "package.json") / ".bin/esbuild"


def test_the_manuals_javascript_parses(esbuild):
    outputs = [run(esbuild, "--loader=jsx", input=block.code) for block in BLOCKS if block.language == "jsx"]
    assert outputs
    assert all("export" in output for output in outputs)
