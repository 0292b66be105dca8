import uuid

import pytest

from langgraph_client.errors import ConflictError, InvalidInputError, NotFoundError
from tests.resources.conftest import collect


async def test_an_assistant_is_created_read_and_deleted(client, tag):
    made = await client.assistants.create("settings", context={"user": "u"}, metadata=tag, name="n", description="d")
    assert (made["context"], made["name"], made["description"]) == ({"user": "u"}, "n", "d")
    assert await client.assistants.get(made["assistant_id"]) == made
    await client.assistants.delete(made["assistant_id"], delete_threads=True)
    with pytest.raises(NotFoundError):
        await client.assistants.get(made["assistant_id"])


async def test_a_taken_id_conflicts_unless_told_to_do_nothing(client):
    taken = str(uuid.uuid4())
    await client.assistants.create("chat", assistant_id=taken, name="first")
    with pytest.raises(ConflictError):
        await client.assistants.create("chat", assistant_id=taken)
    again = await client.assistants.create("chat", assistant_id=taken, name="second", if_exists="do_nothing")
    assert again["name"] == "first"


async def test_updates_make_versions_that_can_be_restored(client):
    assistant_id = (await client.assistants.create("chat", {"tags": ["old"]}, name="1"))["assistant_id"]
    assert (await client.assistants.update(assistant_id, name="2"))["config"]["tags"] == ["old"]
    assert (await client.assistants.update(assistant_id, name="3", config={"tags": []}))["config"]["tags"] == []
    assert [each["name"] for each in await client.assistants.get_versions(assistant_id, limit=2)] == ["3", "2"]
    versions = await collect(client.assistants.iter_versions(assistant_id, page_size=2))
    assert [each["version"] for each in versions] == [3, 2, 1]
    assert (await client.assistants.set_latest(assistant_id, 1))["name"] == "1"


async def test_searches_filter_sort_select_and_page(client, tag):
    for name in "cabd":
        await client.assistants.create("chat", metadata=tag, name=name)
    by_name = {"metadata": tag, "sort_by": "name", "sort_order": "asc", "select": ["name"]}
    assert await client.assistants.search(**by_name, limit=1, offset=1) == [{"name": "b"}]
    page = await client.assistants.search(**by_name, limit=1, response_format="object")
    assert page == {"assistants": [{"name": "a"}], "next": "1"}
    for page_size in (2, 3, 100):
        found = await collect(client.assistants.iter_search(**by_name, page_size=page_size))
        assert [each["name"] for each in found] == list("abcd")
    assert await client.assistants.count(metadata=tag) == 4
    assert await client.assistants.count(metadata=tag, graph_id="fail") == 0


async def test_a_graph_is_described(client):
    assistant_id = (await client.assistants.create("nested"))["assistant_id"]
    assert "child" in [node["id"] for node in (await client.assistants.get_graph(assistant_id))["nodes"]]
    opened = await client.assistants.get_graph(assistant_id, xray=True)
    assert "child:talk" in [node["id"] for node in opened["nodes"]]
    assert "messages" in (await client.assistants.get_schemas(assistant_id))["state_schema"]["properties"]
    assert list(await client.assistants.get_subgraphs(assistant_id, "child")) == ["child"]
    assert list(await client.assistants.get_subgraphs(assistant_id, recurse=True)) == ["child", "child|grandchild"]


async def test_bad_search_options_are_refused(mocked):
    with pytest.raises(InvalidInputError, match="response_format"):
        await mocked.assistants.search(response_format="list")
    with pytest.raises(InvalidInputError, match="page_size"):
        await collect(mocked.assistants.iter_search(page_size=0))
