"""Second tabs, early stops, files and the list of chats, with requests as the clients send them."""

import asyncio
import json

import pytest

from langgraph_client._core.chat import transcript
from langgraph_client.testing import FakeServer, Script, demo_assistant
from tests.ui.conftest import AgUi, events_in, text_in

only_ag_ui = pytest.mark.parametrize("protocol", [AgUi()], ids=["ag-ui"])


def read_files(state):
    blocks = [block for message in state["messages"] for block in message["content"] if isinstance(block, dict)]
    return Script().fail("unreadable") if any(block["type"] == "image" for block in blocks) else Script().say("Read.")


def hesitate(state):
    is_slow = state["messages"][-1]["content"] == "slow"
    return Script().say(["So far "] + ["and "] * 600, delay=0.1) if is_slow else Script().say("Next.")


@pytest.fixture(scope="module")
def fake():
    agents = {
        "assistant": demo_assistant(delay=0),
        "picky": Script().choose(read_files),
        "hesitant": Script().choose(hesitate),
        "stateful": Script().choose(lambda state: Script().say(f"{state.get('tone')} {state.get('role')}")),
        "delegating": Script().tool("helper", {"key": "hunter2"}, result=Script().say("Found it.")).say("Done."),
    }
    with FakeServer(agents) as server:
        yield server


async def texts(chat):
    return [
        message["content"] for message in (await chat.client.threads.get_state(chat.thread_id))["values"]["messages"]
    ]


async def eventually(check):
    async with asyncio.timeout(30):
        while not await check():
            await asyncio.sleep(0.05)


def with_props(chat, body, **props):
    return body | ({"forwardedProps": props} if isinstance(chat.protocol, AgUi) else props)


async def test_a_stale_tab_cannot_fork_away_later_turns(site, protocol, fake):
    chat = await site(fake.url)
    await chat.say("one")
    await chat.say("two")
    first, _, second, _ = stored = await chat.stored()
    again = protocol.regenerating(chat.chat, first)
    edit = protocol.editing(chat.chat, protocol.message("user", "other", first["id"]))
    for body in (again, with_props(chat, edit, lastSeen=first["id"])):
        assert (await chat.post(body)).status_code == 409
    assert await chat.stored() == stored
    assert text_in((await chat.post(with_props(chat, again, lastSeen=second["id"]))).text) == "You said: one"


async def test_a_stale_tab_cannot_drop_an_approval_that_it_has_not_seen(site, fake):
    chat = await site(fake.url)
    await chat.say("one")
    stale = await chat.stored()
    await chat.say("email")
    assert (await chat.say("two", *stale)).status_code == 409


@only_ag_ui
async def test_an_edit_under_a_new_id_forks_if_it_says_so(site, fake):
    chat = await site(fake.url)
    await chat.say("one")
    first, _ = await chat.stored()
    assert (await chat.say("two", forwardedProps={"replaces": "unknown"})).status_code == 409
    await chat.say("two", forwardedProps={"replaces": first["id"]})
    assert await texts(chat) == ["two", "You said: two"]


async def test_a_stop_right_after_send_keeps_the_message(site, fake):
    chat = await site(fake.url, "hesitant")
    async with chat.http.stream("POST", "/chat", json=chat.saying("slow")):
        assert (await chat.ask("stop")).status_code == 204
    assert (await texts(chat))[0] == "slow"


async def test_a_stop_keeps_the_text_while_a_message_waits_on_another_worker(site, fake):
    chat, other = [await site(fake.url, "hesitant") for _ in range(2)]
    await chat.leave_at("So far", chat.saying("slow"))
    waiting = asyncio.create_task(other.post(chat.saying("next")))
    await asyncio.sleep(1)  # nothing shows that a message is waiting
    assert (await chat.ask("stop")).status_code == 204
    assert text_in((await waiting).text) == "Next."
    assert [text[:6] for text in await texts(chat)] == ["slow", "So far", "next", "Next."]


async def test_a_waiting_message_whose_request_is_closed_never_runs(site, fake):
    chat = await site(fake.url, "hesitant")
    await chat.leave_at("So far", chat.saying("slow"))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(chat.say("withdrawn"), 0.5)
    await eventually(lambda: asyncio.sleep(0, not chat.server.server_state.tasks))
    await chat.ask("stop")
    assert len(await chat.runs()) == 1


@only_ag_ui
async def test_an_aborted_request_stops_its_run_and_keeps_the_text(site, fake):
    chat = await site(fake.url, "hesitant", leaving=None)
    await chat.leave_at("So far", chat.saying("slow"))
    await eventually(lambda: asyncio.sleep(0, not chat.server.server_state.tasks))
    assert [run["status"] for run in await chat.runs()] == ["interrupted"]
    assert (await texts(chat))[1].startswith("So far")


async def test_a_file_is_judged_before_anything_is_stored(site, protocol, fake):
    chat = await site(fake.url)
    assert (await chat.post(protocol.body(chat.chat, [protocol.file("https://example.com/a.png")]))).status_code == 400
    seen = []
    chat = await site(fake.url, accept_file=lambda file: seen.append((file.size, file.url)))
    assert (await chat.post(protocol.body(chat.chat, [protocol.file("data:image/png;base64,AAA=")]))).status_code == 400
    assert seen == [(2, None)]
    assert await chat.client.threads.search(ids=[chat.thread_id]) == []


async def test_a_file_that_the_model_refuses_fails_only_its_own_turn(site, protocol, fake):
    chat = await site(fake.url, "picky")
    await chat.post(protocol.body(chat.chat, [protocol.file("data:image/png;base64,AAA=")]))
    assert (await chat.stored())[-1]["metadata"]["error"] == "Something went wrong. Please try again."
    assert text_in((await chat.say("hi")).text) == "Read."
    assert "AAA=" in json.dumps((await chat.stored())[0])


async def test_half_an_emoji_is_replaced(site, protocol, fake):
    chat = await site(fake.url)
    body = json.dumps(chat.saying("😀\ude00 \\ud83d", protocol.message("assistant", "\ud83d")))
    assert text_in((await chat.http.post("/chat", content=body)).text) == "You said: 😀\ufffd \\ud83d"


async def test_a_stop_from_another_origin_is_refused_without_fetch_metadata(site, fake):
    chat = await site(fake.url)
    for origin, status in [("http://example.com", 415), (str(chat.http.base_url).rstrip("/"), 204)]:
        assert (await chat.http.post(f"/chat/{chat.chat}/stop", headers={"origin": origin})).status_code == status


@only_ag_ui
async def test_copilotkits_suggestions_run_no_agent(site, fake):
    chat = await site(fake.url)
    forced = {"toolChoice": {"type": "function", "function": {"name": "copilotkitSuggest"}}}
    assert (await chat.say("email", forwardedProps=forced)).status_code == 400
    assert await chat.client.threads.search(ids=[chat.thread_id]) == []


async def test_only_writable_state_reaches_the_graph(site, fake):
    chat = await site(fake.url, "stateful", writable_state_keys=["tone"])
    assert text_in((await chat.say("hi", state={"tone": "dry", "role": "admin"})).text) == "dry None"


async def test_chats_are_listed_renamed_and_deleted(site, fake):
    chat = await site(fake.url, user=lambda request: f"{request.headers['x-user']} {request.url.port}")
    await chat.say("Hello")

    async def titles(user="ana"):
        return [(each["id"], each["title"]) for each in (await chat.http.get("/chat", headers={"x-user": user})).json()]

    assert (await titles(), await titles("bob")) == ([(chat.chat, "Hello")], [])
    for chat_id, title, status in [(chat.chat, " ", 400), ("none", "Hi", 404), (chat.chat, "Hi", 204)]:
        assert (await chat.http.patch(f"/chat/{chat_id}", json={"title": title})).status_code == status
    assert await titles() == [(chat.chat, "Hi")]
    assert (await chat.http.get("/chat?limit=0")).status_code == 400
    assert (await chat.http.delete(f"/chat/{chat.chat}")).status_code == 204
    assert (await titles(), await chat.stored()) == ([], [])


async def test_a_subagents_work_is_loaded_by_its_call(site, protocol, fake):
    chat = await site(fake.url, "delegating")
    await chat.say("hi")
    (call_id,) = protocol.call_ids(await chat.stored())
    work = (await chat.http.get(f"/chat/{chat.chat}/messages", params={"toolCallId": call_id})).text
    assert ("Found it." in work, "hunter2" in work) == (True, False)


async def test_a_card_shows_the_arguments_that_ran(site, protocol, fake):
    chat = await site(fake.url)
    await chat.say("email")
    stored = await chat.stored()
    verdict = {"approved": True, "editedArgs": {"to": "bob", "body": "yo"}}
    if isinstance(protocol, AgUi):
        body = protocol.approving(chat.chat, stored)
        body["resume"][0]["payload"] = verdict
    else:
        body = protocol.body(chat.chat, stored, resume={stored[-1]["parts"][-1]["approval"]["id"]: verdict})
    events = events_in((await chat.post(body)).text)
    cards = [event for event in events if event["type"] in ("tool-input-available", "MESSAGES_SNAPSHOT")]
    await chat.say("hi", *await chat.stored())
    for shown in map(json.dumps, [cards[-1], await chat.stored()]):
        assert ("bob" in shown, "ana@example.com" in shown) == (True, False)


@only_ag_ui
async def test_a_shutdown_that_cuts_a_stream_leaves_its_run_going(site, fake):
    chat = await site(fake.url, "hesitant", leaving=None)
    async with chat.http.stream("POST", "/chat", json=chat.saying("slow")):
        (task,) = chat.server.server_state.tasks
        task.cancel()  # as uvicorn does when its graceful timeout is over
        await asyncio.wait([task])
    assert [run["status"] for run in await chat.runs()] in (["running"], ["pending"])
    await chat.ask("stop")


async def test_a_long_thread_is_not_converted_again_for_each_call(site, monkeypatch):
    converted = []
    convert = transcript._message
    monkeypatch.setattr(transcript, "_message", lambda stored: converted.append(1) or convert(stored))
    script = Script().update(messages=[{"type": "ai", "content": "old", "id": str(n)} for n in range(200)])
    for _ in range(20):
        script = script.tool("look")
    with FakeServer({"assistant": script}) as server:
        assert (await (await site(server.url)).say("hi")).text.count('"look"') >= 20
    assert len(converted) < 1000  # twice for each call would be 8,000
