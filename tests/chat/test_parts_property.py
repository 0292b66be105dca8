"""Whatever happens to a run, its parts keep their grammar and agree with the other projections.

`PARTS_SEEDS=20` tries more cases.
"""

import asyncio
import os
from random import Random

import pytest

from langgraph_client import RetryPolicy
from langgraph_client.errors import LangGraphError, StreamClosedError
from langgraph_client.parts import MessageEnd, RunEnd, State, TextDelta, ToolEnd, ToolStart
from tests.faults.conftest import side_by_side
from tests.support.chaos import random_fault
from tests.support.parts import check_parts, read, spans_of
from tests.support.proxy import Proxy
from tests.support.reading import collect, first, hi

GRAPHS = """
    parallel_chat reasoning canned list_state progress fail retry approve approve_parallel approve_nested
    approve_while_talking breakpoint nested nested_fail fan_out tools tool_error tool_approve tool_handled client_tools
    subagent
""".split()  # noqa: SIM905
NEVER_CANCELLED = ("fail", "retry", "approve")  # so that every seed sees each ending
PATIENT = RetryPolicy(max_attempts=60, initial_delay=0.01, max_delay=0.05)


def read_local(path):
    return path


async def read_and_cancel(run, cancel_after):
    parts = []
    try:
        async for part in run.parts:
            parts.append(part)
            if len(parts) == cancel_after:
                await run.cancel()
    except LangGraphError as error:
        assert parts[-1].error == str(error)
    return parts


@pytest.mark.parametrize("seed", range(int(os.environ.get("PARTS_SEEDS", "1"))))
async def test_parts_hold_under_retries_pauses_cancels_failures_and_reconnects(connect, transport, fake_url, seed):
    endings, reconnects = set(), []

    async def play(graph):
        random = Random(f"{seed} {transport} {graph}")
        async with client.threads.stream(assistant_id=graph, transport=transport, tools=[read_local]) as thread:
            is_cancelled = graph == "chat" or (graph not in NEVER_CANCELLED and random.random() < 0.4)
            knobs = {"tokens": 2000, "delay": 0.05} if graph == "chat" else {"delay": random.choice([0, 0.01])}
            run = await thread.run.start(input=["hi"] if graph == "list_state" else hi(**knobs))
            while True:
                live = await read_and_cancel(run, random.randint(1, 12) if is_cancelled else None)
                assert await check_parts(run) == live
                endings.add(run.status)
                reconnects.append(run.stats.reconnects)
                if not run.interrupts:
                    return
                run = await thread.run.respond("yes", interrupt_id=random.choice(run.interrupts)["interrupt_id"])

    with Proxy(fake_url) as proxy:
        faults = Random(seed)
        # A lost command takes seconds to rule out, and has no bearing on parts.
        proxy.improvise = lambda request: (
            random_fault(faults, request, stalls=False) if request.kind == "stream" else None
        )
        if transport == "runs":
            proxy.plan("cut", on="command", skip=4, times=len(GRAPHS))
        client = connect(proxy.url, retry=PATIENT)
        await side_by_side(play, ["chat", *GRAPHS])
    assert endings == {"completed", "interrupted", "cancelled", "failed"}
    assert any(reconnects)


async def test_closing_the_stream_ends_what_is_open_before_it_raises(connect, transport, fake_url):
    async with connect(fake_url).threads.stream(assistant_id="nested", transport=transport) as thread:
        run = await thread.run.start(input=hi(tokens=2000, delay=0.05))
        reading = asyncio.create_task(read(run.parts))
        await first((await first(run.messages)).text)
        await first(run.parts)
    parts, error = await reading
    assert isinstance(error, StreamClosedError)
    assert [span.end.status for span in spans_of(parts)] == ["abandoned"]
    assert parts[-1] == RunEnd("running", [], None, str(error))


@pytest.mark.parametrize("install", ["async"])
async def test_a_timeout_on_each_step_loses_nothing(connect, fake_url):
    async def impatiently(projection):
        items, reader = [], aiter(projection)
        while True:
            try:
                items.append(await asyncio.wait_for(anext(reader), 0.002))
            except TimeoutError:
                continue
            except StopAsyncIteration:
                return items

    async with connect(fake_url).threads.stream(assistant_id="tools") as thread:
        run = await thread.run.start(input=hi(delay=0.02))
        parts, text = await asyncio.gather(impatiently(run.parts), impatiently(run.text))
        assert parts == await collect(run.parts)
        assert text == [part.text for part in parts if isinstance(part, TextDelta)] != []


async def test_parts_ask_for_the_channels_that_the_stream_left_out(connect, transport, fake_url):
    async with connect(fake_url).threads.stream(
        assistant_id="tools", transport=transport, channels=["values"]
    ) as thread:
        run = await thread.run.start(input=hi())
        await run.output
        assert not run.usage_is_complete
        assert {"text_delta", "tool_end", "state"} <= {part.type for part in await check_parts(run)}


async def test_what_one_reader_does_to_a_part_reaches_no_other(connect, fake_url):
    async with connect(fake_url).threads.stream(assistant_id="tools") as thread:
        run = await thread.run.start(input=hi())
        before = repr(await collect(run.parts))
        async for part in run.parts:
            match part:
                case State(values={"messages": [message, *_]}) | ToolStart(input=message) | ToolEnd(output=message):
                    message.clear()
                case MessageEnd():
                    part.message.content.clear()
        assert repr(await check_parts(run)) == before
