"""A user's program. It is type-checked, and not run."""

# pyright: strict

from dataclasses import dataclass
from typing import TypedDict, assert_type

from pydantic import BaseModel

from langgraph_client import get_client, get_sync_client, schema
from langgraph_client.client import LangGraphClient, SyncLangGraphClient
from langgraph_client.errors import NotFoundError, RunFailedError


class Question(TypedDict):
    messages: list[str]


@dataclass
class Settings:
    user: str


class Form(BaseModel):
    topic: str


async def use_resources(client: LangGraphClient, question: Question) -> None:
    assistant = assert_type(await client.assistants.create("chat", context=Settings("u")), schema.Assistant)
    assert_type(await client.assistants.search(limit=1), list[schema.Assistant])
    assert_type(await client.assistants.search(response_format="object"), schema.AssistantsSearchResponse)
    thread_id = assert_type((await client.threads.create())["thread_id"], str)
    assert_type(await client.threads.update(thread_id, metadata={}), schema.Thread)
    assert_type(await client.threads.update(thread_id, metadata={}, return_minimal=True), None)
    async for state in client.threads.iter_history(thread_id):
        assert_type(state["checkpoint"], schema.Checkpoint)
    async for part in client.runs.stream(thread_id, assistant["assistant_id"], input=question):
        assert_type(part, schema.StreamPart)
    async for typed in client.runs.stream(None, "chat", input=Form(topic="t"), stream_mode=["tasks"], version="v2"):
        if typed["type"] == "metadata":
            assert_type(typed["data"]["run_id"], str)
    async for part in await client.threads.join_stream(thread_id):
        assert_type(part.event, str)
    assert_type(await client.crons.create("chat", schedule="* * * * *"), schema.Cron)
    async for item in client.store.iter_items(["users"]):
        assert_type(item, schema.SearchItem)
    # The checkers must object to these, or the ignores are reported as unused.
    client.runs.stream(thread_id, "chat", stream_mode="tokens")  # type: ignore[arg-type]
    await client.threads.search(status="asleep")  # type: ignore[arg-type]


def use_sync_resources(client: SyncLangGraphClient, thread_id: str) -> None:
    try:
        client.runs.wait(thread_id, "chat", command={"resume": True})
    except RunFailedError as error:
        assert_type(error.run_id, str | None)
    except NotFoundError as error:
        assert_type(error.status_code, int)
    for run in client.runs.iter_list(thread_id):
        assert_type(run["status"], schema.RunStatus)
    for part in client.runs.stream(thread_id, "chat", version="v2"):
        assert_type(part["ns"], list[str])


async def main() -> None:
    async with get_client() as client:
        await use_resources(client, {"messages": ["hi"]})
    with get_sync_client() as sync_client:
        use_sync_resources(sync_client, "id")
