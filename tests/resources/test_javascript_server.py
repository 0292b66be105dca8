"""The resources on the JavaScript server, which has fewer routes and reads some arguments differently."""

import pytest

from langgraph_client.errors import NotFoundError
from tests.resources.conftest import HI, collect

pytestmark = pytest.mark.parametrize("install", ["async", "sync"])


@pytest.fixture
def client(connect, js_url):
    return connect(js_url)


async def test_it_says_what_it_is(client):
    assert (await client.ok(), (await client.info())["context"]) == (True, "js")


async def test_assistants_are_made_versioned_searched_and_drawn(client, tag):
    ids = [(await client.assistants.create("nested", metadata=tag, name="1"))["assistant_id"] for _ in range(3)]
    found = await collect(client.assistants.iter_search(metadata=tag, page_size=2))
    assert sorted(each["assistant_id"] for each in found) == sorted(ids)
    assert await client.assistants.count(metadata=tag) == 3
    await client.assistants.update(ids[0], name="2")
    assert [each["version"] for each in await collect(client.assistants.iter_versions(ids[0], page_size=2))] == [2, 1]
    assert (await client.assistants.set_latest(ids[0], 1))["name"] == "1"
    assert (await client.assistants.get_graph(ids[0]))["nodes"]
    await client.assistants.delete(ids[0])
    with pytest.raises(NotFoundError):
        await client.assistants.get(ids[0])


async def test_threads_are_made_searched_copied_and_deleted(client, tag):
    ids = [(await client.threads.create(metadata=tag))["thread_id"] for _ in range(2)]
    ids.append((await client.threads.copy(ids[0].upper()))["thread_id"])
    found = await collect(client.threads.iter_search(metadata=tag, page_size=2))
    assert sorted(each["thread_id"] for each in found) == sorted(ids)
    assert (await client.threads.update(ids[0], metadata={"a": 1}))["metadata"]["a"] == 1
    await client.threads.delete(ids[0])
    assert await client.threads.count(metadata=tag) == 2


async def test_a_pause_is_answered_and_its_history_paged_and_edited(client, thread_id):
    await client.runs.wait(thread_id, "approve", input=HI)
    paused = await client.threads.get_state(thread_id)
    assert paused["tasks"][0]["interrupts"]
    run = await client.runs.create(thread_id, "approve", command={"resume": "yes"})
    assert await client.runs.join(thread_id, run["run_id"]) == (await client.threads.get_state(thread_id))["values"]
    for subgraphs in (False, True):
        assert (await client.threads.get_state(thread_id, paused["checkpoint"], subgraphs=subgraphs))["next"] == paused[
            "next"
        ]
    await client.threads.update_state(thread_id, HI)
    history = await client.threads.get_history(thread_id, limit=100)
    assert len(history) > 4
    assert await collect(client.threads.iter_history(thread_id, page_size=2)) == history


async def test_runs_are_listed_past_the_first_page_and_cancelled(client, thread_id):
    later = {"input": HI, "after_seconds": 600, "multitask_strategy": "enqueue"}
    ids = [(await client.runs.create(thread_id, "chat", **later))["run_id"] for _ in range(5)]
    assert [run["run_id"] for run in await collect(client.runs.iter_list(thread_id, page_size=2))] == ids
    for run_id in ids:
        await client.runs.cancel(thread_id, run_id)
    assert await client.runs.list(thread_id, status="pending") == []
    await client.runs.delete(thread_id, ids[0])
    assert len(await client.runs.list(thread_id)) == 4


async def test_a_run_is_streamed_and_joined_again(client, thread_id):
    options = {"input": HI, "stream_mode": ["values", "updates"], "stream_resumable": True}
    parts = await collect(client.runs.stream(thread_id, "chat", **options))
    assert [part.event for part in parts] == ["metadata", "values", "updates", "values", "end"]
    run_id = parts[0].data["run_id"]
    again = client.runs.join_stream(thread_id, run_id, last_event_id=parts[1].id, stream_mode=options["stream_mode"])
    assert await collect(again) == parts[2:]


async def test_the_store_keeps_and_pages_its_items(client, tag):
    root = tag["test"]
    for number in range(3):
        await client.store.put_item([root, str(number)], "k", {"number": number})
    assert (await client.store.get_item([root, "1"], "k"))["value"] == {"number": 1}
    assert sorted(item["value"]["number"] for item in await collect(client.store.iter_items([root], page_size=2))) == [
        0,
        1,
        2,
    ]
    assert await collect(client.store.iter_namespaces([root], page_size=2)) == [[root, str(n)] for n in range(3)]
    await client.store.delete_item([root, "1"], "k")
    assert await client.store.get_item([root, "1"], "k") is None
