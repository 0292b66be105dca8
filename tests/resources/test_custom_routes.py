import pytest

from langgraph_client.errors import InvalidInputError, NotFoundError
from tests.resources.conftest import HI, collect


async def test_each_verb_reaches_a_route(client, tag):
    path = "/threads/" + (await client.http.post("threads", json={}))["thread_id"]
    assert (await client.http.patch(path, json={"metadata": tag}))["metadata"] == tag
    await client.http.delete(path)
    statuses = []
    with pytest.raises(NotFoundError):
        await client.http.get(path, on_response=lambda response: statuses.append(response.status_code))
    assert statuses == [404]
    await client.http.put("/store/items", json={"namespace": ["n"], "key": tag["test"], "value": tag})
    bodies = []
    item = await client.http.get(
        "/store/items?namespace=n", params={"key": tag["test"]}, on_response=lambda r: bodies.append(r.json())
    )
    assert item["value"] == tag
    assert bodies == [item]


async def test_a_route_is_streamed(client):
    parts = await collect(client.http.stream("/runs/stream", "POST", json={"assistant_id": "chat", "input": HI}))
    assert [part.event for part in parts] == ["metadata", "values", "values"]


@pytest.mark.parametrize("path", ["http://other.invalid/x", "//other.invalid/x", "/x\r\nhost: y"])
async def test_a_path_cannot_leave_the_server(mocked, path):
    with pytest.raises(InvalidInputError, match="path"):
        await mocked.http.get(path)
