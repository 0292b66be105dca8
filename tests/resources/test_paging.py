import json

import httpx
import pytest

from langgraph_client.errors import NotFoundError, ProtocolError
from tests.resources.conftest import HI, collect


def record(number):
    ids = dict.fromkeys(["assistant_id", "thread_id", "run_id", "cron_id", "version", "key"], number)
    return {**ids, "namespace": ["n"]}


ITERATORS = {
    "assistants": (lambda client: client.assistants.iter_search(), None),
    "versions": (lambda client: client.assistants.iter_versions("a"), None),
    "threads": (lambda client: client.threads.iter_search(), None),
    "runs": (lambda client: client.runs.iter_list("t"), None),
    "crons": (lambda client: client.crons.iter_search(), None),
    "items": (lambda client: client.store.iter_items(["n"]), "items"),
    "namespaces": (lambda client: client.store.iter_namespaces(), "namespaces"),
}


def two_at_most(records, key=None):
    def answer(request):
        offset = int((json.loads(request.content) if request.content else request.url.params)["offset"])
        page = records[offset : offset + 2]
        return httpx.Response(200, json={key: page} if key else page)

    return answer


@pytest.mark.parametrize("name", ITERATORS)
async def test_a_short_page_is_not_the_last(mocked, respx_mock, name):
    iterator, key = ITERATORS[name]
    records = [[str(number)] if key == "namespaces" else record(number) for number in range(5)]
    respx_mock.route().mock(side_effect=two_at_most(records, key))
    assert await collect(iterator(mocked)) == records


async def test_records_that_are_added_meanwhile_make_none_come_twice(mocked, respx_mock):
    records, seen = [record(number) for number in range(3)], []
    respx_mock.route().mock(side_effect=two_at_most(records))
    async for thread in mocked.threads.iter_search():
        seen.append(thread["thread_id"])
        records.insert(0, record(f"a copy of {seen[-1]}"))
    assert seen == [0, 1, 2]


async def test_records_whose_ids_were_not_selected_may_be_alike(mocked, respx_mock):
    respx_mock.route().mock(side_effect=two_at_most([{"status": "idle"}] * 9))
    assert len(await collect(mocked.threads.iter_search(select=["status"]))) == 9


async def test_a_server_that_does_not_page_is_not_asked_for_ever(mocked, respx_mock):
    respx_mock.route().respond(json=[record(1), record(2)])
    assert len(await collect(mocked.threads.iter_search())) == 2
    with pytest.raises(ProtocolError, match="same page"):
        await collect(mocked.threads.iter_search(page_size=2))


async def test_the_versions_of_an_unknown_assistant_are_an_error(mocked, respx_mock):
    respx_mock.route().respond(404)
    with pytest.raises(NotFoundError):
        await collect(mocked.assistants.iter_versions("a"))


@pytest.mark.parametrize("install", ["async", "sync"])
async def test_a_history_is_whole_though_the_server_limits_a_pages_size(connect, deployed_url):
    client = connect(deployed_url, headers={"authorization": "Bearer ana"})
    thread_id = (await client.threads.create())["thread_id"]
    for _ in range(3):
        await client.runs.wait(thread_id, "big_state", input={**HI, "size": 40_000})
    assert len(await client.threads.get_history(thread_id, limit=100)) < 9
    states = await collect(client.threads.iter_history(thread_id))
    assert [state["metadata"]["step"] for state in states] == list(range(7, -2, -1))
