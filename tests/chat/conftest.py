"""The conversation API, on agents as people deploy them."""

import pytest

from tests.faults.conftest import side_by_side

PROVIDERS = ["assistant", "assistant_openai"]

# For the costlier scenarios. A WebSocket carries the same events as SSE.
both_wires = pytest.mark.parametrize(("transport", "install"), [("sse", "sync"), ("runs", "async")])


def only(transport, install):
    """For what does not depend on the wire."""
    return pytest.mark.parametrize(("transport", "install"), [(transport, install)])


@pytest.fixture
def client(connect, field_url):
    return connect(field_url)


@pytest.fixture
def stream(client, transport):
    def stream(assistant_id, thread_id=None, **options):
        return client.threads.stream(thread_id, assistant_id=assistant_id, **{"transport": transport, **options})

    return stream


@pytest.fixture
def outbox(client):
    async def outbox(thread):
        """The addresses that a thread has sent an email to."""
        found = await client.store.search_items(["outbox", thread.thread_id], limit=100)
        return sorted(item["value"]["action"] for item in found["items"])

    return outbox


async def say(thread, content, **options):
    return await (await thread.run.send(content, **options)).text


async def lines(thread):
    return [message.text for message in await thread.transcript()]


async def together(*scenarios):
    """The server takes half a second to pick up each run."""
    await side_by_side(lambda scenario: scenario(), scenarios)
