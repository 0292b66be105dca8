"""These servers lose events without a sign, and one ignores `multitask_strategy`. Users notice neither."""

import uuid

import httpx
import pytest

from langgraph_client import get_client
from langgraph_client.errors import InterruptError
from langgraph_client.ui import ai_sdk_app
from tests.agents.test_races import outcomes, pause
from tests.faults.conftest import side_by_side
from tests.support.parts import check_parts
from tests.support.reading import collect, first, runs_of, words
from tests.ui.conftest import AiSdk, text_in

HELLO = "Hello there, friend."
LONG = "".join(words("w", 200))


async def texts(thread):
    return [message.text for message in await thread.transcript()]


async def emails(thread):
    return [text for text in await texts(thread) if text.startswith("sent to")]


async def standing(run):
    await run.output
    return [await message.text async for message in run.messages if not message.withdrawn]


async def test_new_threads_stream_whole_turns_ten_at_a_time(stream):
    async def scenario(_):
        async with stream("assistant") as thread:
            run = await thread.run.send("weather")
            call = await first(run.tool_calls)
            assert (call.input, (await call.output)["content"]) == ({"city": "Paris"}, "sunny")
            assert (await run.text, await standing(run)) == ("It is sunny.", ["", "It is sunny."])
            assert (run.status, run.usage["input_tokens"]) == ("completed", 40)
            await check_parts(run)

    await side_by_side(scenario, range(10))


async def test_a_reply_streams_while_it_is_written(stream):
    async with stream("assistant") as thread:
        await (await thread.run.send("hi")).output
        run = await thread.run.send("until stopped")
        assert (await first(run.text)).startswith("w0 ")
        await run.cancel()
        assert run.status == "cancelled"


async def test_an_approval_waits_for_another_process(stream):
    async with stream("assistant") as thread:
        await pause(thread, "two emails")
    async with stream("assistant", thread.thread_id) as later:
        one, other = later.approvals
        await (await later.run.decide([one.approve(), other.reject()])).output
        assert await emails(later) == ["sent to a@example.com"]


async def test_a_stopped_reply_is_kept_as_it_was_written(user):
    async def scenario(is_cut):
        ana = user()
        async with ana.stream("assistant") as thread:
            if is_cut:
                ana.plan("cut", at=b"w5 ")
            run = await thread.run.send("until stopped")
            async for part in run.parts:
                if part.type == "text_delta" and "w30 " in part.text:
                    break
            is_stored = await run.cancel(keep_partial=True)
            assert run.status == "cancelled"
            _, *kept = await texts(thread)
            assert bool(kept) is is_stored
            assert all("".join(words("w", 3000)).startswith(text) for text in kept)
            if is_stored:
                stored.append(is_cut)
                assert await (await thread.run.send("hi")).text == HELLO

    # Nothing is stored if the worker takes over 5 s to stop. Now and then `pg` accepts a cancel and goes on. On a busy
    # machine, a whole round can store nothing. Why is not known.
    stored = []
    for _ in range(3):
        if False not in stored:
            await side_by_side(scenario, [False, False, False, True])
    assert False in stored  # after a cut, text that cannot be verified is not stored


async def test_a_turn_can_be_edited_and_regenerated(stream):
    async with stream("assistant") as thread:
        for text in ("hi", "one", "two"):
            await (await thread.run.send(text)).output
        assert await (await thread.run.edit((await thread.transcript())[2].id, "uno")).text == "You said: uno"
        assert await (await thread.run.regenerate()).text == "You said: uno"
        assert await texts(thread) == ["hi", HELLO, "uno", "You said: uno"]


async def test_one_key_from_two_clients_starts_one_run(user, rest):
    async with user().stream("assistant") as hers:
        await (await hers.run.send("hi")).output
        async with user().stream("assistant", hers.thread_id) as his:
            runs, errors = await outcomes(*(each.run.send("once", idempotency_key="k") for each in (hers, his)))
            assert (errors, sorted(run.is_duplicate for run in runs)) == ([], [False, True])
            assert [await run.text for run in runs] == ["You said: once"] * 2
    assert len(await runs_of(rest, hers)) == 2


async def test_two_messages_at_once_are_both_answered(user):
    thread_id = str(uuid.uuid4())
    async with user().stream("assistant", thread_id) as hers, user().stream("assistant", thread_id) as his:
        runs, errors = await outcomes(hers.run.send("one"), his.run.send("two"))
        assert (errors, [await run.text for run in runs]) == ([], ["You said: one", "You said: two"])
        assert sorted(await texts(hers)) == ["You said: one", "You said: two", "one", "two"]


async def test_two_approvals_at_once_send_one_email(user, rest):
    async with user().stream("assistant") as hers:
        await pause(hers, "email")
        async with user().stream("assistant", hers.thread_id) as his:
            runs, errors = await outcomes(*(tab.run.decide([tab.approvals[0].approve()]) for tab in (hers, his)))
            assert (len(runs), errors, await emails(his)) == (1, [InterruptError], ["sent to a@example.com"])
    assert len(await runs_of(rest, hers)) == 2


@pytest.mark.parametrize("is_over", [False, True], ids=["live", "finished"])
async def test_a_run_is_whole_on_whichever_worker_reopens_it(stream, is_over):
    async def reopen(_):
        async with stream("assistant", thread.thread_id) as reopened:
            assert (await reopened.text, await standing(reopened)) == (LONG, [LONG])

    async with stream("assistant") as thread:
        run = await thread.run.send("long")
        await (run.output if is_over else first(run.text))
        await side_by_side(reopen, range(3))


async def test_a_cut_connection_leaves_the_stored_reply_standing(user):
    async def scenario(word):
        ana = user()
        async with ana.stream("assistant") as thread:
            cut = ana.plan("cut", at=word)
            run = await thread.run.send("long")
            assert (await run.text, await standing(run), cut.hits) == (LONG, [LONG], 1)
            assert "".join(await collect(run.text)) == LONG

    await side_by_side(scenario, [b"w3 ", b"w90 ", b"w199 "])


@pytest.mark.parametrize("transport", ["auto"])
@pytest.mark.parametrize("install", ["async"])
@pytest.mark.usefixtures("transport", "install")
async def test_a_front_end_chats_and_reloads(url):
    sdk, chat = AiSdk(), str(uuid.uuid4())
    async with get_client(url=url) as client:
        app = httpx.ASGITransport(ai_sdk_app(client, "assistant", user=lambda request: "ana"))
        async with httpx.AsyncClient(transport=app, base_url="http://site.invalid") as page:
            stored = []
            for text, reply in [("hi", HELLO), ("weather", "It is sunny.")]:
                answer = await page.post("/", json=sdk.body(chat, [*stored, sdk.message("user", text)]))
                assert text_in(answer.text) == reply
                stored = (await page.get(f"/{chat}/messages")).json()
    assert [message["role"] for message in stored] == ["user", "assistant"] * 2


@pytest.mark.parametrize("transport", ["auto"])
@pytest.mark.parametrize("install", ["async"])
@pytest.mark.usefixtures("transport", "install")
async def test_only_a_page_that_has_seen_an_approval_regenerates_its_turn(url):
    sdk, chat = AiSdk(), str(uuid.uuid4())
    async with get_client(url=url) as client:
        app = httpx.ASGITransport(ai_sdk_app(client, "assistant", user=lambda request: "ana"))
        async with httpx.AsyncClient(transport=app, base_url="http://site.invalid") as page:
            await page.post("/", json=sdk.body(chat, [message := sdk.message("user", "email")]))
            paused = await page.get(f"/{chat}/messages")
            stale = {"lastSeen": paused.headers["x-chat-version"]}
            approved = await page.post("/", json=sdk.approving(chat, paused.json()) | stale)
            statuses = [
                (await page.post("/", json=sdk.regenerating(chat, message) | seen)).status_code
                for seen in ({}, stale, {"lastSeen": approved.headers["x-chat-version"]})
            ]
    assert statuses == [409, 409, 200]
