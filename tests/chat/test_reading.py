import json
import re
from dataclasses import FrozenInstanceError, asdict, dataclass
from typing import get_args

import pytest

from langgraph_client.errors import OutputError, RunFailedError
from langgraph_client.parts import Custom, MessageStart, Part, ReasoningDelta, TextDelta, ToolArgsDelta
from tests.chat.conftest import PROVIDERS, both_wires, only, say, together
from tests.faults.conftest import side_by_side
from tests.support.parts import check_parts, read, spans_of
from tests.support.reading import collect, first, hi, words

MODELS = {"assistant": "claude-sonnet-4-5", "assistant_openai": "gpt-4.1"}


def outline(parts):
    """The types in order, without states, and with one for each stretch of deltas."""
    return re.sub(r"(\w+_delta)( \1)+", r"\1", " ".join(part.type for part in parts if part.type != "state"))


def test_a_part_is_frozen_and_its_type_is_its_name_in_snake_case():
    for kind in get_args(Part):
        part = kind(*[None] * len(kind.__match_args__))
        assert asdict(part)["type"] == re.sub(r"(?<=.)([A-Z])", r"_\1", kind.__name__).lower()
        with pytest.raises(FrozenInstanceError):
            part.namespace = ["elsewhere"]


async def test_a_turn_with_a_tool_reads_the_same_from_both_providers(stream):
    async def play(graph):
        async with stream(graph) as thread:
            assert (thread.usage_by_model, thread.usage_is_complete) == ({}, True)
            run = await thread.run.send("weather")
            parts = await check_parts(run)
            assert outline(parts) == (
                "message_start tool_args_delta message_end tool_start tool_end"
                " message_start text_delta message_end run_end"
            )
            pieces = [part for part in parts if isinstance(part, ToolArgsDelta)]
            [call] = await collect(run.tool_calls)
            assert {(piece.tool_call_id, piece.name) for piece in pieces} == {(call.tool_call_id, "get_weather")}
            assert json.loads("".join(piece.text for piece in pieces)) == {"city": "Paris"}
            assert await collect(thread.text) == ["It ", "is ", "sunny."]
            assert await thread.text == "It is sunny."
            assert {model: usage["total_tokens"] for model, usage in run.usage_by_model.items()} == {MODELS[graph]: 45}
            assert run.usage_is_complete

    await side_by_side(play, PROVIDERS)


@both_wires
async def test_a_retry_is_withdrawn_and_a_failure_raises_after_the_end(stream):
    async def play(graph, script):
        async with stream(graph) as thread:
            run = await thread.run.send(script)
            parts = await check_parts(run)
            ends = [(span.end.status, span.withdrawn, span.end.message.text) for span in spans_of(parts)]
            assert not run.usage_is_complete
            if script == "flaky":
                assert ends == [("abandoned", "retried", "Half a "), ("completed", None, "".join(words("ok", 40)))]
                assert await run.text == ends[1][2]
                return
            assert (ends, parts[-1].status) == ([("failed", None, "This will not ")], "failed")
            assert isinstance((await read(run.text))[1], RunFailedError)
            with pytest.raises(RunFailedError):
                await run.text

    await side_by_side(play, PROVIDERS, ["flaky", "broken"])


@both_wires
async def test_parts_and_text_follow_graphs_of_other_shapes(stream):
    async def thinking():
        async with stream("assistant") as thread:
            parts = await check_parts(await thread.run.send("think"))
            assert "".join(part.text for part in parts if isinstance(part, ReasoningDelta)) == "Let me think."
            assert spans_of(parts)[0].end.message.reasoning == "Let me think."

    async def guardrail():
        async with stream("guarded") as thread:
            parts = await check_parts(await thread.run.send("hi"))
            one_message = "message_start text_delta message_end"
            assert outline(parts) == f"{one_message} message_withdrawn {one_message} run_end"
            assert (spans_of(parts)[0].withdrawn, await thread.text) == ("rewritten", "[withheld]")

    async def failing_branch():
        async with stream("branches") as thread:
            parts = await check_parts(await thread.run.send("hi"))
            assert [part.type for part in parts].count("subgraph_end") == 3
            assert "no such city" in parts[-1].error

    async def subagents():
        async with stream("team") as thread:
            parts = await check_parts(await thread.run.send("hi"))
            assert [len(part.namespace) for part in parts if isinstance(part, MessageStart)] == [0, 1, 1, 1]
            assert (await collect(thread.text), len(parts[-1].interrupts)) == (["Handing out."], 3)
            assert thread.usage_is_complete  # no model wrote the first message
            child = await first(thread.subgraphs)
            assert child.usage_by_model["claude-sonnet-4-5"]["input_tokens"] == 10
            assert len((await collect(child.parts))[-1].interrupts) == 1

    async def parallel_replies():
        async with stream("panel") as thread:
            run = await thread.run.send("hi")
            left, right = words("w", 200), words("x", 200)
            assert "".join(await collect(run.text)) in ("".join(left + right), "".join(right + left))

    async def stopped():
        async with stream("assistant") as thread:
            run = await thread.run.send("until stopped")
            await first(run.text)
            await run.cancel()
            parts = await check_parts(run)
            assert (parts[-1].status, parts[-1].error, run.usage_is_complete) == ("cancelled", None, False)
            assert await run.text == "".join(part.text for part in parts if isinstance(part, TextDelta)) != ""

    await together(thinking, guardrail, failing_branch, subagents, parallel_replies, stopped)


@only("runs", "sync")
async def test_structured_output_comes_as_the_users_type(stream):
    @dataclass
    class Forecast:
        city: str
        sky: str

    @dataclass
    class Reading:
        degrees: int

    async with stream("structured") as thread:
        await say(thread, "weather")
        assert await thread.output_as(Forecast, key="structured_response") == Forecast("Paris", "sunny")
        with pytest.raises(OutputError, match="degrees") as caught:
            await thread.output_as(Reading, key="structured_response")
        assert caught.value.raw == {"city": "Paris", "sky": "sunny"}


@both_wires
async def test_partial_calls_grow_into_the_whole_ones(stream):
    async def play(graph):
        async with stream(graph) as thread:
            message = await first((await thread.run.send("two emails")).messages)
            live = await collect(message.partial_tool_calls)
            to_a, to_b = ({"to": f"{name}@example.com"} for name in "ab")
            a, b = to_a | {"body": "hi"}, to_b | {"body": "hi"}
            assert [[call["args"] for call in calls] for calls in live[:6]] == [
                [{}],
                [to_a],
                [a],
                [a, {}],
                [a, to_b],
                [a, b],
            ]
            assert live[-1] == await message.tool_calls
            assert await collect(message.partial_tool_calls) == live

    await side_by_side(play, PROVIDERS)


@both_wires
async def test_a_custom_part_has_the_payload_of_a_named_event(connect, transport, fake_url):
    async with connect(fake_url).threads.stream(assistant_id="progress", transport=transport) as thread:
        run = await thread.run.start(input=hi())
        customs = [part for part in await collect(run.parts) if isinstance(part, Custom)]
        assert len(customs) == len(await collect(run.subscribe(["custom"])))
        for name in {part.name for part in customs} - {None}:
            assert [part.data for part in customs if part.name == name] == await collect(run.extensions[name].payloads)
        assert len({part.name for part in customs}) > 1
