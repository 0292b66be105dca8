"""A user's chats, on servers whose searches are SQL."""

from uuid import uuid4

import pytest

from langgraph_client import thread_id_for
from langgraph_client.errors import NotFoundError
from tests.jobs.test_chats import say, titles
from tests.support.reading import first


@pytest.mark.parametrize("install", ["async"])
async def test_a_user_lists_renames_and_deletes_only_their_own_chats(connect, url):
    client = connect(url)
    user = str(uuid4())
    chats = client.chats(user)
    other = client.chats(f"{user} too")
    await client.ask("assistant", "hello", thread_id=thread_id_for(user, "old"))
    await say(chats, "a", "hello", "assistant")
    await say(chats, "b", "email", "assistant")
    assert [(chat.id, chat.status) for chat in await chats.list()] == [("b", "interrupted"), ("a", "idle")]
    await say(chats, "a", "email", "assistant")
    assert await titles(chats, limit=1, offset=1) == [("b", "email")]

    assert await other.list() == []
    with pytest.raises(NotFoundError):
        await other.rename("a", "Taken")
    await other.delete("a")
    await chats.rename("b", "Mine")
    async with chats.stream("old", assistant_id="assistant") as thread:
        assert await titles(chats) == [("old", "hello"), ("b", "Mine"), ("a", "hello")]
        await first((await thread.run.send("long")).text)
        await chats.delete("old")
    assert [chat.id for chat in await chats.list()] == ["b", "a"]
