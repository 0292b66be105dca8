"""The real clients on an app in the test's own process, which can hold its requests back and count them."""

import asyncio
import math

import pytest

from langgraph_client._core.chat import transcript
from langgraph_client.testing import FakeServer, Script, demo_assistant
from langgraph_client.ui import _app, _relay
from tests.support.proxy import Proxy
from tests.ui.backend import user_of
from tests.ui.conftest import AgUi, eventually
from tests.ui.pages import Page, Tab, lines_of

pytestmark = pytest.mark.xdist_group("real_tabs")

only_ag_ui = pytest.mark.parametrize("protocol", [AgUi], indirect=True)
HELLO = "Hello there, friend."


@pytest.fixture
def open_tab(call, protocol):
    async def open_tab(chat, worker=None):
        client = "ag-ui" if isinstance(protocol, AgUi) else "ai7"
        return Tab(await asyncio.to_thread(Page, call, client, (worker or chat).url, chat.chat, "ana", {}))

    return open_tab


@pytest.fixture
async def queue(site, open_tab, field_url, monkeypatch):
    """A chat in mid-reply, its tab, another worker, and a tab whose message waits on that worker."""
    monkeypatch.setattr(_relay, "TICK", 0.05)  # a waiting message's response begins with a heartbeat
    chat, worker = [await site(field_url, "hesitant") for _ in range(2)]
    tab = await open_tab(chat)
    await tab.send("hesitate").sees("Before")
    waiting = await open_tab(chat, worker)
    await waiting.send("hi").hasResponse()
    return chat, tab, worker, waiting


async def go_on(chat):
    """Lets the model that hesitates finish its reply."""
    await chat.client.store.put_item(["gate"], chat.thread_id, {"open": True})


async def test_a_stop_that_comes_before_the_run_exists_keeps_the_message(site, open_tab, field_url, monkeypatch):
    paths = []

    async def user(request):
        paths.append(request.url.path)
        return await user_of(request)

    monkeypatch.setattr(_app, "_LONGEST_START", None)
    with Proxy(field_url) as proxy:
        chat = await site(proxy.url, "hesitant", user=user)
        tab, start = await open_tab(chat), proxy.hold("command")
        await tab.send("hesitate")
        await eventually(lambda: start.hits)
        await tab.pressStop()
        await eventually(lambda: paths[-1].endswith("/stop"))
        start.release.set()
        stopped = await tab.finish()
        assert (stopped.errors, stopped.lines[0], lines_of(stopped.stored)[0]) == ([], "> hesitate", "> hesitate")
        assert [run["status"] for run in await chat.runs()] == ["interrupted"]
        lines = lines_of((await tab.send("hi").finish()).stored)
        assert (lines[0], lines[-2:]) == ("> hesitate", ["> hi", HELLO])
        await chat.is_idle()


async def test_a_stop_keeps_the_text_while_a_message_waits_on_another_worker(queue):
    _, tab, _, waiting = queue
    await tab.stop()
    shown = await waiting.finish()
    assert (shown.errors, lines_of(shown.stored)) == ([], ["> hesitate", "Before ", "> hi", HELLO])


async def test_a_waiting_message_whose_request_is_closed_never_runs(queue):
    chat, tab, worker, waiting = queue
    await waiting.leave()
    await worker.is_idle()
    shown = await tab.stop().finish()
    assert (lines_of(shown.stored), len(await chat.runs())) == (["> hesitate", "Before "], 1)


@only_ag_ui
@pytest.mark.parametrize(
    ("leaving", "reply", "sent"), [(None, "Before ", []), ({"on_disconnect": "continue"}, "Before and after.", ["ana"])]
)
async def test_an_aborted_request_sends_no_email_by_default(site, open_tab, field_url, leaving, reply, sent):
    chat = await site(field_url, "hasty", leaving=leaving)
    await (await open_tab(chat)).send("go").sees("Before").leave()
    await chat.is_idle()
    await go_on(chat)
    await chat.ask("stream")  # it ends with the run
    assert (lines_of(await chat.stored()), await chat.outbox()) == (["> go", reply], sent)


async def test_twins_have_a_card_each(site, open_tab, agents_url):
    chat = await site(agents_url, "mailer_per_call")
    tab = await open_tab(chat)
    assert (await tab.send("twins ana bob").finish()).lines[1:] == ["send_email(ana)", "send_email(bob)"]
    shown = await tab.approve("bob").finish()
    assert (shown.errors, shown.lines[2], await chat.outbox()) == ([], "send_email(bob) = sent to bob", ["bob"])


async def test_a_message_that_was_summarised_away_can_be_edited(site, open_tab, agents_url):
    chat = await site(agents_url, "summarised")
    tab = await open_tab(chat)
    for word in ("Aran", "Brest", "Cork", "Dover"):
        await tab.send(word).finish()
    state = await chat.client.threads.get_state(chat.thread_id)
    assert "Aran" not in [message["content"] for message in state["values"]["messages"]]
    shown = await tab.edit(0, "Elba").settled()
    assert shown.lines == ["> Elba", "About Elba."]


async def test_a_late_page_has_all_that_is_stored_before_any_event_and_then_the_live_part(site, open_tab, field_url):
    with Proxy(field_url) as proxy:
        chat = await site(proxy.url, "thorough")
        tab = await open_tab(chat)
        await tab.send("email").finish()
        behind = await open_tab(chat)
        await tab.decide([{"approved": True}]).sees("Before").stores("42").leave()
        await chat.is_idle()
        reloaded = await open_tab(chat)
        stored = (await reloaded.finish()).lines
        assert stored[-2:] == ["~ Let me think.", "The answer is 42."]

        events = proxy.hold("stream")
        events.times = math.inf
        await behind.resume().sees("42")  # a response that replayed the run would take `reloaded` back to its start
        events.release.set()
        await reloaded.resume().sees("Before")
        await go_on(chat)
        for page in (reloaded, behind):
            shown = await page.finish()
            assert (shown.errors, shown.lines) == ([], [*stored, "Before and after."])
        await chat.is_idle()


async def test_a_message_reads_the_state_once_and_lists_only_the_last_runs(site, open_tab):
    with FakeServer({"assistant": demo_assistant(delay=0)}) as server, Proxy(server.url) as proxy:
        chat = await site(proxy.url)
        tab = await open_tab(chat)
        await tab.send("weather").settled()
        await chat.is_idle()
        proxy.requests.clear()
        await tab.send("hi").sees("You said: hi")
        await chat.is_idle()
    assert all("limit=4&" in request.target for request in proxy.requests if request.path.endswith("/runs"))
    before = proxy.requests[: proxy.requests.index(*proxy.seen("command"))]
    own = [request.path.rpartition("/")[2] for request in before if chat.thread_id in request.path]
    claim = [request.method for request in before if chat.thread_id not in request.path and request.method != "PATCH"]
    assert (sorted(own), claim) == (["runs", "runs", "state"], ["DELETE", "POST"])  # a slow turn renews its claim


async def test_a_long_thread_is_not_converted_again_for_each_call(site, open_tab, monkeypatch):
    converted = []
    convert = transcript._message
    monkeypatch.setattr(transcript, "_message", lambda stored: converted.append(1) or convert(stored))
    script = Script().update(messages=[{"type": "ai", "content": "old", "id": str(n)} for n in range(200)])
    for _ in range(20):
        script = script.tool("look", result="seen")
    with FakeServer({"assistant": script.say("Done.")}) as server:
        chat = await site(server.url)
        tab = await open_tab(chat)
        await tab.send("hi").sees("Done.")
        await chat.is_idle()
        assert len(converted) < 1000  # twice for each call would be 8,000
        assert (await tab.finish()).lines.count("look() = seen") == 20
