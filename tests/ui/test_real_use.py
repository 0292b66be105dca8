"""Files, shared state and the list of chats, with requests as the clients send them."""

import pytest

from langgraph_client.testing import FakeServer, Script, demo_assistant
from tests.ui.conftest import AgUi, text_in

only_ag_ui = pytest.mark.parametrize("protocol", [AgUi()], ids=["ag-ui"])


@pytest.fixture(scope="module")
def fake():
    agents = {
        "assistant": demo_assistant(delay=0),
        "hesitant": Script().tool("wait", delay=600),
        "stateful": Script().choose(lambda state: Script().say(f"{state.get('tone')} {state.get('role')}")),
        "delegating": Script().tool("helper", {"key": "hunter2"}, result=Script().say("Found it.")).say("Done."),
    }
    with FakeServer(agents) as server:
        yield server


async def texts(chat):
    return [
        message["content"] for message in (await chat.client.threads.get_state(chat.thread_id))["values"]["messages"]
    ]


@only_ag_ui
async def test_a_message_under_a_new_id_is_never_guessed_to_be_an_edit(site, fake):
    chat = await site(fake.url)
    await chat.say("one")
    assert (await chat.say("two", forwardedProps={"replaces": "unknown"})).status_code == 409
    await chat.say("two")
    assert await texts(chat) == ["one", "You said: one", "two", "You said: two"]


async def test_a_file_is_judged_before_anything_is_stored(site, protocol, fake):
    chat = await site(fake.url)
    assert (await chat.post(protocol.body(chat.chat, [protocol.file("https://example.com/a.png")]))).status_code == 400
    seen = []
    chat = await site(fake.url, accept_file=lambda file: seen.append((file.size, file.url)))
    assert (await chat.post(protocol.body(chat.chat, [protocol.file("data:image/png;base64,AAA=")]))).status_code == 400
    assert seen == [(2, None)]
    assert await chat.client.threads.search(ids=[chat.thread_id]) == []


async def test_a_stop_from_another_origin_is_refused_without_fetch_metadata(site, fake):
    chat = await site(fake.url)
    for origin, status in [("http://example.com", 415), (str(chat.http.base_url).rstrip("/"), 204)]:
        assert (await chat.http.post(f"/chat/{chat.chat}/stop", headers={"origin": origin})).status_code == status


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


@only_ag_ui
async def test_a_shutdown_that_cuts_a_stream_leaves_its_run_going(site, fake):
    chat, worker = [await site(fake.url, "hesitant", leaving=None) for _ in range(2)]
    chat.server.config.timeout_graceful_shutdown = 0
    async with chat.http.stream("POST", "/chat", json=chat.saying("slow")):
        await chat.server.shutdown()
        await chat.is_idle()
    async with worker.http.stream("GET", f"/chat/{chat.chat}/stream") as resumed:
        assert resumed.status_code == 200
    await worker.http.post(f"/chat/{chat.chat}/stop")


async def test_only_the_named_tools_artifacts_are_sent(site, agents_url):
    for names in ([], ["chart"]):
        chat = await site(agents_url, "artifact", artifacts=names)
        shown = [(await chat.say("Brest")).text, (await chat.ask("messages")).text]
        assert ["ARTIFACT" in text for text in shown] == [bool(names)] * 2
