import json
from uuid import uuid4

import pytest

from langgraph_client import thread_id_for
from langgraph_client.errors import InvalidInputError, NotFoundError, RunCancelledError, StreamGapError
from tests.jobs.conftest import ENDLESS, once, signed_in
from tests.support.reading import first


@pytest.fixture
def user():
    return str(uuid4())


async def say(chats, chat_id, content, assistant_id="chat"):
    async with chats.stream(chat_id, assistant_id=assistant_id) as thread:
        await (await thread.run.send(content)).output


async def titles(chats, **page):
    return [(chat.id, chat.title) for chat in await chats.list(**page)]


@once
async def test_chats_are_listed_latest_first_with_the_start_of_their_first_message(client, user):
    chats = client.chats(user)
    await say(chats, "trip", "Plan\n a trip " + "x" * 200)
    await say(chats, "work", [{"type": "text", "text": "Send it"}], "approve")
    await say(chats, "trip", "And back")
    trip, work = await chats.list()
    assert (trip.id, trip.title, trip.status) == ("trip", ("Plan a trip " + "x" * 200)[:80], "idle")
    assert (work.title, work.status, work.thread_id) == ("Send it", "interrupted", thread_id_for(user, "work"))
    assert trip.updated_at > work.updated_at
    assert await titles(chats, limit=1, offset=1) == [("work", "Send it")]


async def test_a_rename_outlasts_the_first_message(client, user):
    chats = client.chats(user)
    async with chats.stream("a", assistant_id="chat") as thread:
        assert await titles(chats) == [("a", "")]
        await chats.rename("a", "Mine")
        await (await thread.run.send("hi")).output
    assert await titles(chats) == [("a", "Mine")]


@once
async def test_the_list_is_one_request_with_no_conversation_in_it(client, proxy, proxied, user):
    await say(client.chats(user), "a", "x" * 50_000)
    chats = proxied.chats(user)
    assert proxy.requests == []
    assert len(await chats.list()) == 1
    assert (len(proxy.requests), proxy.received < 2000) == (1, True)


@once
async def test_a_chat_of_an_earlier_release_opens_whole_and_then_is_listed(client, user):
    chats = client.chats(user)
    await client.ask("chat", "From before", thread_id=thread_id_for(user, "old"))
    assert await chats.list() == []
    async with chats.stream("old", assistant_id="chat") as thread:
        assert len(await thread.transcript()) == 2
    assert await titles(chats) == [("old", "From before")]


async def test_deleting_a_chat_stops_its_run(client, user):
    chats = client.chats(user)
    async with chats.stream("a", assistant_id="chat") as thread:
        run = await thread.run.send("hi", input=ENDLESS)
        await first(run.text)
        assert [chat.status for chat in await chats.list()] == ["busy"]
        await chats.delete("a")
        with pytest.raises((RunCancelledError, StreamGapError)):  # the second if the thread goes before the reader asks
            await run.output
    assert await client.threads.count() == 0
    await chats.delete("a")


@once
@pytest.mark.parametrize("intruder", ["on the same account", "on another account"])
async def test_one_user_never_lists_renames_or_deletes_anothers(client, user, intruder):
    own = client.chats(user)
    await say(own, "a", "Private")
    is_shared = intruder == "on the same account"
    other = client.chats("someone else") if is_shared else client.with_options(headers=signed_in()).chats(user)
    assert await other.list() == []
    with pytest.raises(NotFoundError):
        await other.rename("a", "Taken")
    await other.delete("a")
    assert await titles(own) == [("a", "Private")]


@once
async def test_neither_a_copy_nor_a_chat_that_must_exist_enters_the_list(client, user):
    chats = client.chats(user)
    await say(chats, "a", "hi")
    await client.threads.copy(thread_id_for(user, "a"))
    with pytest.raises(NotFoundError):
        async with chats.stream("missing", assistant_id="chat", must_exist=True):
            pass
    assert await titles(chats) == [("a", "hi")]


@once
async def test_opening_a_listed_chat_writes_nothing(client, proxy, proxied, user):
    await say(client.chats(user), "a", "hi")
    async with proxied.chats(user).stream("a", assistant_id="chat"):
        [search] = [request for request in proxy.requests if request.method != "GET"]
    assert "values" not in json.loads(search.body)["select"]


async def test_bad_input_sends_nothing(proxy, proxied):
    for name in (None, "", 7, "a\0"):
        with pytest.raises(InvalidInputError, match="user"):
            proxied.chats(name)
        with pytest.raises(InvalidInputError, match="chat_id"):
            await proxied.chats("ana").delete(name)
        with pytest.raises(InvalidInputError, match="title"):
            await proxied.chats("ana").rename("a", name)
    with pytest.raises(InvalidInputError, match="limit"):
        await proxied.chats("ana").list(limit=0)
    assert proxy.requests == []
