"""The manual's bot and Streamlit app, on a real agent. `tests/manual` follows its other how-tos."""

import asyncio
import json
import time
from itertools import pairwise
from types import SimpleNamespace
from uuid import uuid4

import pytest

from langgraph_client import get_client, thread_id_for
from tests.jobs.conftest import outbox
from tests.support.manual import BLOCKS
from tests.support.programs import python

FILES = {block.file: block.code for block in BLOCKS if block.file}

CLICK = """
import asyncio, json, sys
from bot import on_button
from langgraph_client import get_client

class Channel:
    user, id = sys.argv[1], "general"
    async def post(self, text): print(text)
    async def edit(self, message_id, text): print(text)

async def main():
    async with get_client() as client:
        await asyncio.gather(*(on_button(client, Channel(), sys.argv[2], True) for _ in range(2)))
        await on_button(client, Channel(), sys.argv[2], True)

asyncio.run(main())
"""

DRIVE = """
import json
from streamlit.testing.v1 import AppTest

def page():
    assert not app.exception, app.exception
    said = [text.value for message in app.chat_message for text in message.markdown]
    print(json.dumps([[button.label for button in app.sidebar.button], said, [each.label for each in app.main.button]]))

app = AppTest.from_string(open("chat_app.py").read(), default_timeout=50).run()
page()
app.chat_input[0].set_value("email ana").run()
page()
app.main.button[0].click().run()
page()
app.sidebar.button[0].click().run()
app.chat_input[0].set_value("hello").run()
page()
app.sidebar.button[2].click().run()
page()
"""


class Channel:
    def __init__(self):
        self.user = str(uuid4())
        self.id = "general"
        self.posts = []
        self.edits = []
        self.buttons = []

    async def post(self, text):
        self.posts.append(text)

    async def edit(self, message_id, text):
        self.edits.append(SimpleNamespace(time=time.monotonic(), text=text))

    async def post_buttons(self, text, value):
        self.buttons.append(value)


@pytest.fixture
def saved(tmp_path):
    """Saves one of the manual's files, for the `mailer` graph and for a user that no other test has."""

    def saved(name):
        code = (
            FILES[name].replace('assistant_id="assistant"', 'assistant_id="mailer"').replace('"sam"', repr(uuid4().hex))
        )
        (tmp_path / name).write_text(code, encoding="utf-8")
        return code

    return saved


async def test_the_bot_paces_its_edits_ignores_a_duplicate_and_takes_a_click_elsewhere(agents_url, saved, tmp_path):
    bot = {}
    exec(saved("bot.py"), bot)
    channel = Channel()
    async with get_client(url=agents_url) as client:
        await asyncio.gather(*(bot["on_message"](client, channel, "event 1", "later ana") for _ in range(2)))
        assert (channel.posts, len(channel.buttons), channel.edits[-1].text) == (["..."], 1, "wait " * 60)
        assert all(later.time - edit.time > 0.9 for edit, later in pairwise(channel.edits[:-1]))

        await bot["on_message"](client, channel, "event 2", "yes")
        assert "first" in channel.posts[-1]
        clicked = await asyncio.to_thread(
            python, "-c", CLICK, channel.user, *channel.buttons, url=agents_url, cwd=tmp_path
        )
        assert (clicked.count("sent to ana"), clicked.count("decided already")) == (1, 2)
        assert await outbox(client, thread_id_for(channel.user, channel.id)) == ["ana"]


def test_the_streamlit_app_chats_approves_and_switches_chats(agents_url, saved, tmp_path):
    saved("chat_app.py")
    pages = [json.loads(line) for line in python("-c", DRIVE, url=agents_url, cwd=tmp_path).splitlines()]
    assert pages == [
        [["New chat"], [], []],
        [["New chat", "email ana"], ["email ana"], ["Approve", "Reject"]],
        [["New chat", "email ana"], ["email ana", "sent to ana"], []],
        [["New chat", "hello", "email ana"], ["hello", "Heard ['hello']"], []],
        [["New chat", "hello", "email ana"], ["email ana", "sent to ana"], []],
    ]
