"""The manual's JavaScript, run under Node with the packages that it imports, against the real server."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

from examples.web_chat.build import node_modules
from tests.support.manual import BLOCKS
from tests.support.programs import run
from tests.ui.conftest import AgUi, AiSdk
from tests.ui.pages import FAILED, lines_of

pytestmark = pytest.mark.timeout(400)

SNIPPETS = Path(__file__).with_name("snippets")
USE_CHAT, *COPILOTKIT, ASSISTANT_UI = (block for block in BLOCKS if block.language == "jsx")
HI = ["> hi", "Hello there, friend."]
SENT = "sent to a@example.com"
EMAIL = ["> email", f"send_email(a@example.com, hi) = {SENT}", f"Result: {SENT}"]
EDITED = ["> count", "1 messages"]
STOPPED = [*EDITED, "> hesitate", "Before "]
STATE = {"tone": "dry", "heard": "dry"}


@pytest.fixture(scope="session")
def packages(node):
    return node_modules(SNIPPETS / "package.json")


@pytest.fixture
async def chat(site, field_url):
    shared = {"state_keys": ["tone", "heard"], "writable_state_keys": ["tone"]}
    return await site(field_url, "versatile", leaving=None, user=lambda request: request.cookies.get("user"), **shared)


@pytest.fixture
def notes_of(chat, packages, tmp_path):
    """What a script's pages showed. It imports the blocks as `block.mjs`."""

    async def notes_of(script, *blocks):
        folder = shutil.copytree(SNIPPETS, tmp_path / "snippets")
        (folder / "node_modules").symlink_to(packages)
        (folder / "block.mjs").write_text("".join(block.code for block in blocks), encoding="utf-8")
        settings = {"AGENT_URL": chat.url, "CHAT": chat.chat, "DO_NOT_TRACK": "1"}
        output = await asyncio.to_thread(run, "node", folder / script, **settings)
        return json.loads(output.rpartition("\n")[2])

    return notes_of


@pytest.mark.parametrize("protocol", [AiSdk], indirect=True)
async def test_the_use_chat_recipe(notes_of):
    notes = await notes_of("use_chat.mjs", USE_CHAT)
    assert lines_of(notes["approved"]) == lines_of(notes["stale"]) == [*HI, *EMAIL]
    assert notes["refusal"].startswith("The chat has gone on")
    assert lines_of(notes["edited"]) == EDITED
    assert lines_of(notes["stopped"]) in (STOPPED, STOPPED[:-1])  # unless it is stopped, that reply never ends
    assert ("approval-responded" in json.dumps(notes["stopped approval"]), notes["posts"]) == (False, 1)


@pytest.mark.parametrize("protocol", [AgUi], indirect=True)
async def test_the_copilotkit_recipe(notes_of, chat):
    notes = await notes_of("copilotkit.mjs", *COPILOTKIT)
    assert notes["state"] == notes["state after a reload"] == STATE
    assert lines_of(notes["approved"]) == lines_of(notes["stale"]) == [*HI, *EMAIL]
    assert lines_of(notes["edited"]) == lines_of(notes["stale regeneration"]) == EDITED
    assert lines_of(notes["stopped"]) == [*STOPPED, "> weather", "get_weather(Paris) = fine", "It is fine."]
    for shown in (notes["stopped"], notes["reloaded"]):
        (owner,) = {message["subagentRunId"] for message in shown if "subagentRunId" in message}
        assert lines_of(shown, owner) == ["get_weather(Paris) = sunny", "It is sunny."]
    assert (notes["suggestions"], await chat.outbox()) == (400, ["a@example.com"])


@pytest.mark.parametrize("protocol", [AgUi], indirect=True)
async def test_the_assistant_ui_recipe(notes_of, chat):
    notes = await notes_of("assistant_ui.mjs", ASSISTANT_UI)
    weather = ["> weather", "get_weather = fine", "  get_weather = sunny", "  It is sunny.", "It is fine."]
    assert notes["subagent"] == notes["subagent after a reload"] == weather
    assert notes["state"] == notes["state after a reload"] == STATE
    assert notes["approved"] == notes["stale"] == [*weather, "> email", f"send_email = {SENT}", f"Result: {SENT}"]
    assert notes["refusals"] == ["HTTP 409: The chat has gone on since this page loaded it."]
    assert (notes["edited"], notes["stopped"]) == (EDITED, [*STOPPED, *HI])
    assert notes["subagent asks"] == ["> pay", "pay = undefined", f"  {HI[1]}", "send_email = undefined"]
    assert notes["subagent approved"] == ["> pay", "pay = paid", f"  {HI[1]}", f"Result: {SENT}", "Result: paid"]
    assert notes["failed"] == ["> pay", "pay = paid", "Result: paid", "> broken", f"! {FAILED}"]
    assert await chat.outbox() == ["a@example.com"] * 2
