import asyncio
import random
import time
from dataclasses import FrozenInstanceError
from itertools import pairwise

import pytest

from langgraph_client.errors import InvalidInputError, RunFailedError, StreamClosedError
from tests.faults.conftest import QUICK, side_by_side
from tests.jobs.conftest import ENDLESS, once
from tests.support.proxy import Proxy
from tests.support.reading import collect, first, words


async def last_view(client, assistant_id, content="hi", **options):
    async with client.threads.stream(assistant_id=assistant_id, **options) as thread:
        return (await collect((await thread.run.send(content)).snapshots(every=0)))[-1]


@pytest.mark.parametrize("transport", ["auto", "sse", "websocket"])
async def test_views_grow_differ_and_keep_their_distance(client, transport):
    async with client.threads.stream(assistant_id="chat", transport=transport) as thread:
        run = await thread.run.send("hi", input={"tokens": 60, "delay": 0.02})
        times, views = zip(*[(time.monotonic(), view) async for view in run.snapshots(every=0.2)], strict=True)
    assert len(views) > 2
    assert all(later != view and later.text.startswith(view.text) for view, later in pairwise(views))
    assert times[-2] - times[0] > 0.15 * (len(views) - 2)
    assert [view.status for view in views] == ["running"] * (len(views) - 1) + ["completed"]
    assert (views[-1].text, views[-1].usage["output_tokens"]) == ("".join(words("w", 60)), 60)
    with pytest.raises(FrozenInstanceError):
        views[0].text = ""


async def test_the_last_view_does_not_wait_and_a_slow_reader_skips_to_it(client):
    async with client.threads.stream(assistant_id="chat") as thread:
        await thread.run.send("hi", input={"tokens": 20, "delay": 0.02})
        slow = thread.snapshots(every=0)
        await anext(slow)
        assert (await collect(thread.snapshots(every=3600)))[-1].status == "completed"
        assert [view.text for view in await collect(slow)] in ([], ["".join(words("w", 20))])


async def test_a_failure_is_raised_after_the_last_view(client):
    views = []
    async with client.threads.stream(assistant_id="fail") as thread:
        with pytest.raises(RunFailedError):
            async for view in (await thread.run.send("hi")).snapshots():
                views.append(view)
    assert (views[-1].status, views[-1].text) == ("failed", "partial ")


async def test_a_closed_stream_releases_the_reader(client):
    async with client.threads.stream(assistant_id="chat", on_close="detach") as thread:
        run = await thread.run.send("hi", input=ENDLESS)
        views = run.snapshots(every=3600)
        await anext(views)
        with pytest.raises(InvalidInputError, match="every"):
            run.snapshots(every=-1)
    with pytest.raises(StreamClosedError):
        await collect(views)
    await client.runs.cancel(thread.thread_id, run.id)


@once
async def test_a_view_has_all_that_a_page_draws(agents):
    team, thinking, paused, rag = await asyncio.gather(
        last_view(agents, "team", "Brest"),
        last_view(agents, "on_deepseek"),
        last_view(agents, "mailer", "email ana"),
        last_view(agents, "rag"),
    )
    [researcher] = team.subagents
    assert (team.text, [call.name for call in team.tool_calls]) == ("All in.", ["research", "tide"])
    assert (researcher.tool_call_id, researcher.status) == (team.tool_calls[0].tool_call_id, "completed")
    assert (researcher.text, researcher.tool_calls) == ("Pilot says high at Brest.", team.tool_calls[1:])
    assert thinking.text == "Looking now.\n\nTides: high at Brest, high at Cork."
    assert thinking.reasoning == "Two ports to check.\n\nBoth are in."
    assert (paused.status, paused.approvals[0].args, len(paused.interrupts)) == ("interrupted", {"to": "ana"}, 1)
    assert (rag.custom, rag.text) == ({"progress": "routing"}, "".join(words("w", 20)))


@once
@pytest.mark.parametrize("transport", ["auto", "sse"])
async def test_views_and_results_show_the_replies_of_any_agent(agents, transport):
    replies = {
        "supervisor": "Final word on Brest.",
        "swarm": "Pilot says high at Brest.",
        "direct": "Brest has berth 7.",
        "screened": "About Brest.",
        "tool_with_model": "In short.",
        "nested_pause": "The plan is to sail at dawn.",
    }

    async def check(graph):
        view, result = await asyncio.gather(
            last_view(agents, graph, "Brest", transport=transport), agents.ask(graph, "Brest", transport=transport)
        )
        assert (view.text.split("\n\n")[-1], result.text) == (replies[graph], replies[graph])
        assert "INTERNAL" not in view.text
        assert result.usage == view.usage, graph
        assert sorted(call.name for call in result.tool_calls) == sorted(call.name for call in view.tool_calls), graph

    await asyncio.gather(*map(check, replies))


@once
async def test_a_running_tool_shows_at_once(client):
    async with client.threads.stream(assistant_id="tool_stall") as thread:
        run = await thread.run.send("hi")
        seen = []
        async for view in run.snapshots(every=0):
            seen += [call.status for call in view.tool_calls]
            if seen == ["running"]:
                await run.cancel()
    assert (seen[0], seen[-1], view.status) == ("running", "interrupted", "cancelled")


@once
async def test_a_stop_just_after_a_retry_shows_only_the_attempt_that_is_kept(client):
    async def scenario(_):
        async with client.threads.stream(assistant_id="retry") as thread:
            run = await thread.run.send("hi", input=ENDLESS)
            async for view in run.snapshots(every=0):
                if "ok0" in view.text and view.status == "running":
                    await run.cancel(keep_partial=True)
            assert view.text.startswith("ok0 ")
            assert [message.withdrawn async for message in run.messages] == ["retried", None]

    # LangGraph waits up to 1 s at random before a retry, and after 600 ms the silence alone shows the failure.
    await side_by_side(scenario, range(8))


GRAPHS = ["chat", "retry", "worker_retry", "approve", "approve_then_talk", "tools", "two_replies", "tool_approve"]


@once
async def test_the_last_view_is_what_was_stored_under_retries_pauses_gaps_and_cancels(connect, deployed_url, account):
    async def case(seed):
        chance = random.Random(seed)
        graph = GRAPHS[seed % len(GRAPHS)]
        trouble = ["none", "lost tokens", "cut", "cancel"][seed // len(GRAPHS)]
        with Proxy(deployed_url) as proxy:
            if trouble == "lost tokens":
                proxy.edit = lambda event: [] if b"AIMessageChunk" in event and chance.random() < 0.3 else [event]
            elif trouble == "cut":
                proxy.plan("cut", at=b"AIMessageChunk", skip=chance.randrange(3))
            client = connect(proxy.url, headers=account, retry=QUICK)
            async with client.threads.stream(assistant_id=graph) as thread:
                run = await thread.run.send("hi", input={"tokens": chance.randrange(3, 30), "delay": 0.01})
                if trouble == "cancel":
                    await first(run.snapshots(every=0))
                    await run.cancel(keep_partial=True)
                views = [(await collect(run.snapshots(every=chance.choice([0, 0.05, 60]))))[-1]]
                while views[-1].status == "interrupted":
                    run = await thread.run.respond_all({item["interrupt_id"]: "yes" for item in views[-1].interrupts})
                    views.append((await collect(run.snapshots()))[-1])
                stored = await thread.transcript()
        shown = "\n\n".join(view.text for view in views if view.text)
        replies = "\n\n".join(message.text for message in stored if message.role == "assistant" and message.text)
        finished = {call.tool_call_id for view in views for call in view.tool_calls if call.status == "completed"}
        if views[-1].status == "cancelled":  # what a stop stores may end before what was shown
            assert shown.startswith(replies) or replies.startswith(shown), (seed, graph)
        else:
            assert shown == replies, (seed, graph, trouble)
            assert finished == {message.tool_call_id for message in stored if message.role == "tool"}, (seed, graph)

    await asyncio.gather(*map(case, range(4 * len(GRAPHS))))
