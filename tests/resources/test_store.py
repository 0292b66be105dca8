import pytest

from langgraph_client.errors import InvalidInputError
from tests.resources.conftest import collect


async def test_an_item_is_put_read_and_deleted(client, tag):
    namespace, key = (tag["test"], "é &?"), "a/b#c"
    await client.store.put_item(namespace, key, {"n": 1}, index=False)
    item = await client.store.get_item(namespace, key, refresh_ttl=False)
    assert (item["namespace"], item["key"], item["value"]) == (list(namespace), key, {"n": 1})
    await client.store.delete_item(namespace, key)
    assert await client.store.get_item(namespace, key) is None


async def test_items_and_namespaces_are_searched(client, tag):
    root = tag["test"]
    for number in range(5):
        await client.store.put_item([root, str(number)], "k", {"number": number, "odd": number % 2})
    assert len((await client.store.search_items([root], limit=2))["items"]) == 2
    even = await collect(client.store.iter_items([root], {"odd": 0}, page_size=2))
    assert sorted(item["value"]["number"] for item in even) == [0, 2, 4]
    assert await client.store.list_namespaces([root], max_depth=1) == {"namespaces": [[root]]}
    assert await collect(client.store.iter_namespaces([root], page_size=2)) == [[root, str(n)] for n in range(5)]


@pytest.mark.parametrize("namespace", [["a.b"], "users", [1]])
async def test_a_namespace_that_would_be_misread_is_refused(mocked, namespace):
    with pytest.raises(InvalidInputError, match="namespace"):
        await mocked.store.get_item(namespace, "k")
