"""Stops, twins and summaries, where it matters what the real server and LangChain do."""

import asyncio
import json

import pytest

from tests.ui.conftest import AgUi, AiSdk, events_in, text_in
from tests.ui.test_real_use import eventually, only_ag_ui, texts


async def outbox(chat):
    found = await chat.client.store.search_items(["outbox", chat.thread_id])
    return [item["value"]["action"] for item in found["items"]]


async def stop_at_once(chat, body):
    async with chat.http.stream("POST", "/chat", json=body) as response:
        assert (await chat.ask("stop")).status_code == 204
        return (await response.aread()).decode()


async def test_a_stop_before_the_first_step_keeps_the_message(site, protocol, agents_url):
    chat = await site(agents_url, "mailer_unasked")
    for text in ("later ana", "later bob"):
        assert protocol.has_ended(await stop_at_once(chat, chat.saying(text)))
    assert text_in((await chat.say("hi")).text) == "Heard ['later ana', 'later bob', 'hi']"


@pytest.mark.parametrize("protocol", [AiSdk()], ids=["ai-sdk"])
async def test_a_stop_right_after_approve_settles_the_card(site, protocol, agents_url):
    chat = await site(agents_url, "mailer")
    await chat.say("email ana")
    events = events_in(await stop_at_once(chat, protocol.approving(chat.chat, await chat.stored())))
    assert any(event["type"].startswith("tool-output") for event in events)


@only_ag_ui
async def test_an_aborted_request_sends_no_email(site, agents_url):
    chat = await site(agents_url, "mailer_unasked", leaving=None)
    await chat.leave_at("wait", chat.saying("later ana"))
    await eventually(lambda: asyncio.sleep(0, not chat.server.server_state.tasks))
    assert ([run["status"] for run in await chat.runs()], await outbox(chat)) == (["interrupted"], [])


async def test_twins_have_a_card_each(site, protocol, agents_url):
    chat = await site(agents_url, "mailer_per_call")
    await chat.say("twins ana bob")
    stored = await chat.stored()
    assert protocol.call_ids(stored) == ["call_0", "call_0~twin2"]
    body = protocol.approving(chat.chat, stored, approved=False)
    if isinstance(protocol, AgUi):
        for interrupt, entry in zip(stored[-1]["metadata"]["interrupts"], body["resume"], strict=True):
            entry["payload"]["approved"] = interrupt["toolCallId"] == "call_0~twin2"
    else:
        for part in stored[-1]["parts"][1:]:
            part["approval"]["approved"] = part["input"] == {"to": "bob"}
    assert "sent to bob" in (await chat.post(body)).text
    assert await outbox(chat) == ["bob"]


async def test_a_message_that_was_summarised_away_can_be_edited(site, protocol, agents_url):
    chat = await site(agents_url, "summarised")
    for word in ("Aran", "Brest", "Cork", "Dover"):
        await chat.say(word)
    assert "Aran" not in await texts(chat)
    await chat.post(protocol.editing(chat.chat, protocol.message("user", "Elba", (await chat.stored())[0]["id"])))
    shown = json.dumps(await chat.stored())
    assert ("Elba" in shown, "Dover" in shown) == (True, False)


async def test_only_the_named_tools_artifacts_are_sent(site, agents_url):
    for names in ([], ["chart"]):
        chat = await site(agents_url, "artifact", artifacts=names)
        shown = [(await chat.say("Brest")).text, (await chat.ask("messages")).text]
        assert ["ARTIFACT" in text for text in shown] == [bool(names)] * 2
