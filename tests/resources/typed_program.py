"""A user's program. It is type-checked, and not run."""

# pyright: strict

from dataclasses import dataclass
from typing import Any, Literal, TypedDict, assert_never, assert_type

from pydantic import BaseModel

from langgraph_client import (
    Approval,
    Decision,
    Message,
    MessageStream,
    PendingInterrupt,
    Run,
    SubgraphHandle,
    SyncMessageStream,
    SyncRun,
    ToolCallHandle,
    Usage,
    get_client,
    get_sync_client,
    parts,
    schema,
)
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


async def use_stream(client: LangGraphClient, question: Question) -> None:
    async with client.threads.stream(assistant_id="chat", tools=[len], before_tool=print) as thread:
        run = assert_type(await thread.run.start(input=question, context=Settings("u")), Run)
        async for message in thread.messages:
            assert_type(message, MessageStream)
            async for token in message.text:
                assert_type(token, str)
            assert_type(await message.reasoning, str)
            assert_type((await message.tool_calls)[0]["name"], str)
            assert_type(await message.output, Message)
            assert_type(await message, Message)
        async for child in run.subgraphs:
            assert_type(child, SubgraphHandle)
            async for call in child.all_tool_calls:
                assert_type(call, ToolCallHandle)
                assert_type(await call.output, dict[str, Any])
        assert_type(await thread.output.with_timeout(1), dict[str, Any])
        assert_type(await thread.values, dict[str, Any])
        assert_type(thread.interrupts, list[PendingInterrupt])
        assert_type(thread.usage, Usage | None)
        assert_type(thread.stats.reconnects, int)
        await thread.run.start(multitask_strategy="later")  # type: ignore[arg-type]


def draw(part: parts.Part) -> str | None:
    match part:
        case parts.TextDelta(text=text) | parts.ReasoningDelta(_, text) | parts.ToolArgsDelta(text=text):
            return assert_type(text, str)
        case parts.MessageEnd():
            return assert_type(part.message, Message).text
        case parts.MessageWithdrawn(reason=reason):
            return assert_type(reason, Literal["retried", "rewritten", "removed", "resynced", "unstored"])
        case parts.ToolEnd() | parts.SubgraphEnd() | parts.RunEnd():
            return assert_type(part.error, str | None)
        case parts.MessageStart() | parts.ToolStart() | parts.ToolDelta() | parts.SubgraphStart():
            return part.type
        case parts.Custom() | parts.State() | parts.Gap():
            return None
        case _:
            assert_never(part)


async def use_conversation(client: LangGraphClient) -> None:
    async with client.threads.stream(assistant_id="chat") as thread:
        run = assert_type(await thread.run.send([{"type": "text", "text": "hi"}], idempotency_key="k"), Run)
        async for part in run.parts:
            draw(part)
            if part.type == "tool_start":
                assert_type(part, parts.ToolStart)
        async for text in run.text:
            assert_type(text, str)
        async for message in run.messages:
            async for calls in message.partial_tool_calls:
                assert_type(calls[0]["args"], dict[str, Any])
        assert_type(await run.text, str)
        assert_type(await run.output_as(Question), Question)
        assert_type(await thread.output_as(list[Settings], key="settings"), list[Settings])
        assert_type(run.usage_by_model, dict[str, Usage])
        assert_type(await thread.transcript(), list[Message])
        approval = assert_type(thread.approvals[0], Approval)
        assert_type(await thread.run.decide([assert_type(approval.reject(), Decision)]), Run)
        await thread.run.send("hi", multitask_strategy="later")  # type: ignore[arg-type]


def use_sync_stream(client: SyncLangGraphClient) -> None:
    with client.threads.stream(assistant_id="chat") as thread:
        assert_type(thread.run.respond("yes"), SyncRun)
        for message in thread.messages:
            assert_type(message, SyncMessageStream)
            assert_type(list(message.text), list[str])
            assert_type(message.output, Message)
        assert_type(thread.output, dict[str, Any])
        assert_type(thread.values.get(), dict[str, Any])
        assert_type(thread.run.send("hi"), SyncRun)
        assert_type(thread.output_as(Settings, key="settings"), Settings)
        assert_type(list(thread.text), list[str])
        assert_type([draw(part) for part in thread.parts], list[str | None])


async def main() -> None:
    async with get_client() as client:
        await use_resources(client, {"messages": ["hi"]})
        await use_stream(client, {"messages": ["hi"]})
        await use_conversation(client)
    with get_sync_client() as sync_client:
        use_sync_resources(sync_client, "id")
        use_sync_stream(sync_client)
