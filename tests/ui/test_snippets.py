"""The manual's JavaScript, run under Node with the packages that it imports, against the real server."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

from examples.web_chat.build import node_modules
from tests.support.manual import BLOCKS
from tests.support.programs import run
from tests.ui.conftest import AgUi, AiSdk, events_in, text_in

pytestmark = pytest.mark.timeout(400)

SNIPPETS = Path(__file__).with_name("snippets")
USE_CHAT, COPILOTKIT, ASSISTANT_UI = (
    block for block in BLOCKS if block.language == "jsx"
)  # a fourth needs a test of its own


@pytest.fixture(scope="session")
def packages(node):
    return node_modules(SNIPPETS / "package.json")


@pytest.fixture
async def chat(site, field_url, request):
    graph = getattr(request, "param", "assistant")
    return await site(field_url, graph, leaving=None, user=lambda request: request.cookies.get("user"))


@pytest.fixture
def output_of(chat, packages, tmp_path):
    def output_of(script, block, **more):
        (tmp_path / "node_modules").symlink_to(packages)
        (tmp_path / "block.mjs").write_text(block.code, encoding="utf-8")
        settings = {"AGENT_URL": str(chat.http.base_url.join("/chat")), "CHAT": chat.chat, **more}
        return asyncio.to_thread(run, "node", shutil.copy(SNIPPETS / script, tmp_path), DO_NOT_TRACK="1", **settings)

    return output_of


@pytest.mark.parametrize("protocol", [AiSdk], indirect=True)
async def test_the_use_chat_block_reopens_a_pause_and_sends_its_approval(output_of):
    parts = json.loads(await output_of("use_chat.mjs", USE_CHAT))
    assert parts[-1]["text"] == "Result: sent to a@example.com"


@pytest.mark.parametrize("protocol", [AgUi], indirect=True)
async def test_the_copilotkit_block_relays_a_reply_as_the_cookies_user(output_of, chat):
    body = await output_of("copilotkit.mjs", COPILOTKIT)
    assert (text_in(body), events_in(body)[-1]["type"]) == ("Hello there, friend.", "RUN_FINISHED")
    assert len(await chat.runs()) == 1


@pytest.mark.parametrize(("protocol", "chat"), [(AgUi, "hesitant")], indirect=True)
async def test_copilotkits_stop_stops_the_run_and_keeps_the_text(output_of, chat):
    await output_of("copilotkit.mjs", COPILOTKIT, STOP_AT="Before")
    await chat.is_idle()
    async with chat.client.threads.stream(chat.thread_id, assistant_id="hesitant") as thread:
        assert (thread.status, (await thread.history())[-1].text) == ("cancelled", "Before ")


@pytest.mark.parametrize(("protocol", "chat"), [(AgUi, "hesitant")], indirect=True)
async def test_the_assistant_ui_block_edits_approves_after_a_reload_and_stops(output_of, chat):
    await output_of("assistant_ui.mjs", ASSISTANT_UI)
    await chat.is_idle()
    async with chat.client.threads.stream(chat.thread_id, assistant_id="hesitant") as thread:
        said = [message.text for message in await thread.history() if message.text and message.role != "tool"]
    assert said == ["email", "Result: sent to a@example.com", "hesitate", "Before "]
