import uuid

import pytest

from langgraph_client.errors import NotFoundError
from tests.resources.conftest import collect


def steps(*entries):
    return [{"updates": [{"values": {"log": [entry]}, "as_node": "answer"}]} for entry in entries]


@pytest.fixture
async def logged(client):
    """A thread whose three checkpoints each add a letter to its log."""
    return (await client.threads.create(graph_id="chat", supersteps=steps(*"abc")))["thread_id"]


def logs(states):
    return ["".join(state["values"]["log"]) for state in states]


async def test_a_thread_is_created_updated_and_deleted(client, tag):
    thread_id = str(uuid.uuid4())
    made = await client.threads.create(thread_id=thread_id, metadata=tag, graph_id="chat", ttl=60)
    assert (made["thread_id"], made["metadata"]) == (thread_id, {**tag, "graph_id": "chat"})
    assert (await client.threads.update(thread_id, metadata={"a": 1}))["metadata"]["a"] == 1
    assert await client.threads.update(thread_id, metadata={"b": 2}, return_minimal=True) is None
    assert (await client.threads.get(thread_id, include=["ttl"]))["metadata"] == {**made["metadata"], "a": 1, "b": 2}
    await client.threads.delete(thread_id)
    with pytest.raises(NotFoundError):
        await client.threads.delete(thread_id)


async def test_threads_are_searched_counted_and_pruned(client, tag):
    ids = sorted([(await client.threads.create(metadata=tag))["thread_id"] for _ in range(5)])
    found = await collect(client.threads.iter_search(metadata=tag, sort_by="thread_id", sort_order="asc", page_size=2))
    assert [thread["thread_id"] for thread in found] == ids
    assert await client.threads.search(ids=ids[:1], select=["thread_id"]) == [{"thread_id": ids[0]}]
    assert await client.threads.prune(ids[:2]) == {"pruned_count": 2}
    assert await client.threads.count(metadata=tag, status="idle") == 3


async def test_state_is_read_at_any_checkpoint(client, logged):
    latest = await client.threads.get_state(logged)
    parent = latest["parent_checkpoint"]
    by_checkpoint = await client.threads.get_state(logged, parent)
    by_id = await client.threads.get_state(logged, checkpoint_id=parent["checkpoint_id"], subgraphs=True)
    assert logs([latest, by_checkpoint, by_id]) == ["abc", "ab", "ab"]


async def test_a_copy_has_its_own_state(client, logged):
    copy = (await client.threads.copy(logged))["thread_id"]
    written = await client.threads.update_state(copy, {"log": ["d"]}, as_node="answer")
    assert logs([await client.threads.get_state(copy, written["checkpoint"])]) == ["abcd"]
    assert logs([await client.threads.get_state(logged)]) == ["abc"]


async def test_history_is_paged_by_checkpoint_or_its_id(client, logged):
    (latest,) = await client.threads.get_history(logged, limit=1)
    for before in (latest["checkpoint"], latest["checkpoint"]["checkpoint_id"]):
        assert logs(await client.threads.get_history(logged, before=before)) == ["ab", "a"]
    for page_size in (1, 2, 3):
        states = await collect(client.threads.iter_history(logged, select=["values"], page_size=page_size))
        assert logs(states) == ["abc", "ab", "a"]


@pytest.mark.parametrize("spell", [str.upper, lambda text: text.replace("-", "")], ids=["upper case", "no hyphens"])
async def test_any_spelling_of_an_id_finds_the_thread(client, logged, spell):
    assert logs([await client.threads.get_state(spell(logged))]) == ["abc"]
    assert logs(await client.threads.get_history(spell(logged))) == ["abc", "ab", "a"]
    assert await client.threads.search(ids=[spell(logged)], select=["thread_id"]) == [{"thread_id": logged}]


async def test_an_id_in_the_users_own_data_keeps_its_spelling(client):
    metadata = {"ids": [str(uuid.uuid4()).upper()]}
    assert (await client.threads.create(metadata=metadata))["metadata"] == metadata


async def test_threads_are_left_out_by_their_metadata(client, tag):
    ids = [(await client.threads.create(metadata={**tag, "kind": kind}))["thread_id"] for kind in "abc"]
    found = await collect(client.threads.iter_search(metadata=tag, exclude_metadata=[{"kind": "a"}, {"kind": "c"}]))
    assert [thread["thread_id"] for thread in found] == ids[1:2]
    assert await client.threads.count(metadata=tag, exclude_metadata={"kind": "a"}) == 2


async def test_a_threads_storage_is_measured(client, logged):
    assert (await client.threads.get_storage(logged))["checkpoints"]["count"] == 3
