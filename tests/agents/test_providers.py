"""Our blocks are those that `langchain-core` makes of the same chunks."""

import json
from functools import reduce
from operator import add

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk

from langgraph_client._core.chat.transcript import transcript_of
from tests.core.test_agents import fold
from tests.faults.conftest import side_by_side
from tests.support.reading import collect


@pytest.fixture
def transport():
    return "auto"


@pytest.fixture
def install():
    return "async"


def comparable(blocks):
    """An index is a mark of the stream. We list calls last, and without the provider's own ids for them."""
    kept = [
        {name: value for name, value in block.items() if name != "index" and value not in ([], {})}
        for block in blocks
        if block != {"type": "text", "text": ""}
    ]
    calls = [
        {name: block.get(name) for name in ("id", "name", "args")} for block in kept if block["type"] == "tool_call"
    ]
    return [block for block in kept if block["type"] != "tool_call"] + calls


async def check_against_langchain(thread, prompt):
    run = await thread.run.send(prompt)
    stored = [AIMessage(**message) for message in (await run.output)["messages"] if message["type"] == "ai"]
    theirs = [comparable(message.content_blocks) for message in stored]
    handles = await collect(run.messages)
    assert [handle.withdrawn for handle in handles] == [None] * len(stored)
    assert [comparable((await handle.output).content) for handle in handles] == theirs
    assert [comparable(said.content) for said in await thread.transcript() if said.role == "assistant"] == theirs


async def test_each_providers_real_chunks_become_langchains_blocks(stream):
    async def scenario(provider):
        async with stream(f"on_{provider}") as thread:
            await check_against_langchain(thread, "tides")

    await side_by_side(scenario, ["openai", "responses", "gemini", "bedrock", "deepseek", "ollama", "index_zero"])


async def test_anthropics_real_chunks_become_langchains_blocks(connect, field_url):
    async def scenario(prompt):
        async with client.threads.stream(assistant_id="assistant") as thread:
            await check_against_langchain(thread, prompt)

    client = connect(field_url)
    await side_by_side(scenario, ["think", "cite", "weather"])


@pytest.mark.parametrize("transport", ["sse"])
async def test_reasoning_is_in_the_transcript_once(stream):
    async with stream("on_deepseek") as thread:
        await (await thread.run.send("tides")).output
        assert (await thread.transcript())[1].reasoning == "Two ports to check."


def calls(*pieces):
    return [{"tool_call_chunks": [dict(zip(("index", "id", "name", "args"), piece, strict=True))]} for piece in pieces]


def blocks(*parts):
    return [{"content": [part]} for part in parts]


def summary(part, text):
    return {"type": "reasoning", "index": 0, "summary": [{"index": part, "type": "summary_text", "text": text}]}


PAGE = {"url": "https://example.com", "title": "Tides"}
DONE = {"id": "a", "index": 0, "status": "completed"}
CHUNKS = {
    "one index": ("openai", calls((0, "a", "f", '{"x":'), (0, "a", None, "1}"), (0, "b", "f", '{"x":2}'))),
    "no index": ("openai", calls((None, "a", "f", '{"x":1}'), (None, "b", "f", '{"x":2}'))),
    "no index and one id": ("openai", calls((None, "a", "f", '{"x":1}'), (None, "a", "f", '{"x":2}'))),
    "a late id, a split name": ("openai", calls((0, None, "ti", ""), (0, "a", "de", "{"), (0, "", None, "}"))),
    "interleaved": (
        "openai",
        calls((0, "a", "f", "{"), (1, "b", "g", "{"), (0, None, None, "}"), (1, None, None, "}")),
    ),
    "two summaries": ("openai", blocks(summary(0, "One "), summary(0, "way."), summary(1, "Another."))),
    "citations": (
        "openai",
        blocks(
            {"type": "text", "text": "High.", "index": 0},
            {"type": "text", "index": 0, "annotations": [{"type": "url_citation", "start_index": 0, **PAGE}]},
            {"type": "text", "index": 0, "annotations": [{"type": "file_citation", "filename": "a", "file_id": "f"}]},
        ),
    ),
    "web search": ("openai", blocks({"type": "web_search_call", "action": {"query": "q", "sources": [PAGE]}, **DONE})),
    "file search": ("openai", blocks({"type": "file_search_call", "queries": ["q"], "results": [PAGE], **DONE})),
    "code": ("openai", blocks({"type": "code_interpreter_call", "code": "1", "outputs": [{"logs": "1"}], **DONE})),
    "image": ("openai", blocks({"type": "image_generation_call", "result": "aGk=", "output_format": "png", **DONE})),
    "gemini's code": (
        "google_genai",
        blocks(
            {"type": "executable_code", "executable_code": "1", "language": "python", "id": "a"},
            {"type": "code_execution_result", "code_execution_result": "1", "outcome": 1, "tool_call_id": "a"},
        ),
    ),
    "bedrock's citation": (
        "bedrock_converse",
        blocks({"type": "text", "text": "High.", "citations": [{"title": "T", "source_content": [{"text": "x"}]}]}),
    ),
}


@pytest.mark.parametrize("case", CHUNKS)
def test_gateways_chunks_and_rarer_blocks_merge_as_in_langchain(case):
    provider, pieces = CHUNKS[case]
    shared = {"id": "m", "content": "", "response_metadata": {"model_provider": provider}}
    chunks = [AIMessageChunk(**shared | piece) for piece in [*pieces, {"chunk_position": "last"}]]
    frames = [("messages", [json.loads(chunk.model_dump_json()), {}]) for chunk in chunks]
    whole = reduce(add, chunks)
    (record,) = fold(*frames).messages.records
    (stored,) = transcript_of([json.loads(whole.model_dump_json())], "messages")
    assert comparable(record.message().content) == comparable(stored.content) == comparable(whole.content_blocks)
