"""A chat's version, at the moments between a request's arrival and its run."""

import asyncio

import pytest

from tests.support.proxy import Proxy
from tests.ui.conftest import AgUi, AiSdk, events_in, eventually, text_in
from tests.ui.pages import lines_of

only_ag_ui = pytest.mark.parametrize("protocol", [AgUi], indirect=True)


async def last_seen(chat):
    """What a page that loads now adds to its requests."""
    seen = {"lastSeen": (await chat.ask("messages")).headers["x-chat-version"]}
    return seen if isinstance(chat.protocol, AiSdk) else {"forwardedProps": seen}


async def test_an_edit_does_not_erase_a_turn_that_came_while_it_was_checked(site, protocol, field_url):
    checking, allowed = asyncio.Event(), asyncio.Event()

    async def accept_file(file):
        checking.set()
        return await allowed.wait()

    chat, worker = await site(field_url), await site(field_url, accept_file=accept_file)
    await chat.say("hi")
    edited = protocol.file("https://example.com/a.png") | {"id": (await chat.stored())[0]["id"]}
    edit = asyncio.create_task(worker.post(protocol.editing(chat.chat, edited) | await last_seen(chat)))
    await checking.wait()
    await chat.say("count")
    allowed.set()
    assert ((await edit).status_code, lines_of(await chat.stored())[2:]) == (409, ["> count", "3 messages"])


@only_ag_ui
async def test_a_stale_page_gets_the_version_only_after_what_it_had_missed(site, field_url):
    chat = await site(field_url)
    empty = await last_seen(chat)
    marked = []
    for text in ("hi", "count"):
        events = events_in((await chat.say(text, **empty)).text)
        marked.append([event["type"] for event in events if "chatVersion" in event.get("metadata", {})])
    assert marked == [["RUN_STARTED", "RUN_FINISHED"], ["RUN_FINISHED"]]
    assert events[-1]["metadata"]["chatVersion"] == (await last_seen(chat))["forwardedProps"]["lastSeen"]


@only_ag_ui
async def test_only_the_page_that_aborted_its_message_at_once_can_go_on_with_the_old_version(site, protocol, field_url):
    with Proxy(field_url) as proxy:
        chat = await site(proxy.url, "hesitant", leaving=None)
        await chat.say("hi")
        earlier, seen, start = await chat.stored(), await last_seen(chat), proxy.hold("command")
        body = chat.saying("hesitate", *earlier, **seen)
        sending = asyncio.create_task(chat.post(body))
        await eventually(lambda: start.hits)
        sending.cancel()
        start.release.set()
        await chat.is_idle()
        assert (await chat.post(protocol.regenerating(chat.chat, earlier[0]) | seen)).status_code == 409
        edited = protocol.message("user", "count", body["messages"][-1]["id"])
        assert text_in((await chat.post(protocol.editing(chat.chat, edited) | seen)).text) == "3 messages"
        await chat.is_idle()
