"""Threads that already exist, and runs that others start."""

import uuid

import pytest

from langgraph_client.errors import RunFailedError, StreamGapError
from tests.support.reading import collect, first, hi, questions, said, texts, tokens, until, words


async def played(stream, graph, turns=1, **knobs):
    async with stream(graph) as thread:
        for _ in range(turns):
            await thread.run.start(input=hi(**knobs))
        await collect(thread.messages)
    return thread


async def create_run(rest, thread_id, graph, **options):
    body = {"assistant_id": graph, "input": hi(tokens=20, delay=0.03), "if_not_exists": "create", **options}
    return (await rest.post(f"/threads/{thread_id}/runs", json=body)).json()["run_id"]


@pytest.mark.parametrize("turns", [1, 3])
async def test_a_finished_run_reads_from_its_first_event(stream, turns):
    before = await played(stream, "nested", turns)
    async with stream("nested", before.thread_id) as thread:
        assert (thread.status, thread.run.id) == ("completed", before.run.id)
        assert await tokens(thread.all_messages) == [words(prefix) for prefix in ("root", "child", "grand")]
        assert await collect(thread.values) == await collect(before.values)
        await thread.run.start(input=hi(tokens=2))
        assert (await tokens(thread.messages), thread.stats.reconnects) == ([words("root", 2)], 0)


@pytest.mark.parametrize(
    ("graph", "expected"), [("chat", words("w", 400)), ("repeated", ["ha"] * 400)], ids=["chat", "repeated"]
)
@pytest.mark.parametrize("turn", [1, 2])
@pytest.mark.everywhere
async def test_a_running_run_reads_from_its_first_event(stream, graph, expected, turn):
    async with stream(graph) as starter:
        for count in [1, 400][-turn:]:
            await starter.run.start(input=hi(tokens=count, delay=0.001))
        await first((await first(starter.messages)).text)
        async with stream(graph, starter.thread_id) as thread:
            assert await tokens(thread.messages) == [expected]


@pytest.mark.everywhere
async def test_a_paused_thread_opens_with_its_interrupts_and_can_be_answered(stream):
    before = await played(stream, "approve_nested")
    async with stream("approve_nested", before.thread_id) as thread:
        assert (thread.status, thread.interrupts, thread.next) == ("interrupted", before.interrupts, ["inner"])
        await thread.run.respond("yes")
        assert (await tokens(thread.messages), (await thread.output)["log"]) == ([words("done")], ["inner=yes"])


async def test_a_failed_run_still_says_why(stream):
    with pytest.raises(RunFailedError):
        async with stream("tool_error") as before:
            await before.run.start(input=hi())
            await before.output
    async with stream("tool_error", before.thread_id) as thread:
        assert thread.status == "failed"
        with pytest.raises(RunFailedError, match="tool blew up"):
            await thread.output


async def test_a_copy_has_no_events_but_can_be_answered(stream, rest):
    before = await played(stream, "approve")
    copy = (await rest.post(f"/threads/{before.thread_id}/copy")).json()
    async with stream("approve", copy["thread_id"]) as thread:
        assert (questions(thread), said(await thread.output)) == (["send"], said(await before.output))
        assert await texts(thread.messages) == ["".join(words("draft"))]
        with pytest.raises(StreamGapError):
            await collect(thread.events)
        await thread.run.respond("yes")
        assert await tokens(thread.messages) == [words("sent")]


async def test_a_run_whose_events_are_gone_is_rebuilt_and_says_so(stream, rest):
    thread_id = str(uuid.uuid4())
    await rest.post(
        f"/threads/{thread_id}/runs/wait", json={"assistant_id": "approve", "input": hi(), "if_not_exists": "create"}
    )
    async with stream("approve", thread_id) as thread:
        assert (questions(thread), len(said(await thread.output))) == (["send"], 2)
        assert await texts(thread.messages) == ["".join(words("draft"))]
        with pytest.raises(StreamGapError):
            await collect(thread.events)
        await thread.run.respond("yes")
        assert await tokens(thread.messages) == [words("sent")]


async def test_a_long_thread_reopens_and_goes_on(stream, setup):
    if setup.server != "fake":
        pytest.skip("slow, and the same")
    before = await played(stream, "chat", 12)
    async with stream("chat", before.thread_id) as thread:
        assert await tokens(thread.messages) == [words("w")]
        await thread.run.start(input=hi(tokens=2))
        assert (await tokens(thread.messages), len(said(await thread.output))) == ([words("w", 2)], 26)


async def test_a_reader_waits_for_someone_elses_first_run_and_the_thread_follows_their_next(stream):
    async with stream("chat") as starter, stream("chat", starter.thread_id) as thread:
        await starter.run.start(input=hi(tokens=2))
        assert await tokens(thread.messages) == [words("w", 2)]
        run = await starter.run.start(input=hi(tokens=3))
        await until(lambda: thread.run.id == run.id)
        assert await tokens(thread.messages) == [words("w", 3)]


async def test_a_run_from_the_run_routes_gives_tokens_if_its_creator_enabled_them(stream, rest):
    thread_id = str(uuid.uuid4())
    await create_run(rest, thread_id, "chat", stream_mode=["values", "messages-tuple"], stream_resumable=True)
    async with stream("chat", thread_id) as thread:
        assert await tokens(thread.messages) == [words("w", 20)]


@pytest.mark.parametrize(
    "options",
    [{}, {"stream_mode": ["messages-tuple"]}, {"stream_mode": ["updates"], "stream_resumable": True}],
    ids=str,
)
async def test_any_other_run_from_the_run_routes_gives_whole_messages(stream, rest, options):
    thread_id = (await played(stream, "chat")).thread_id
    await create_run(rest, thread_id, "chat", **options)

    async def has_begun():
        return len((await rest.get(f"/threads/{thread_id}/state")).json()["values"]["messages"]) > 2

    await until(has_begun)
    async with stream("chat", thread_id) as thread:
        assert await texts(thread.messages) == ["".join(words("w", 20))]
        assert [len(state["messages"]) async for state in thread.values] == [3, 4]


async def test_an_answer_from_the_run_routes_is_read_from_its_checkpoints(stream, rest, monkeypatch):
    thread_id = (await played(stream, "approve")).thread_id
    options = {"input": None, "command": {"resume": "yes"}, "stream_mode": ["updates"], "stream_resumable": True}
    await create_run(rest, thread_id, "approve", **options)
    monkeypatch.setattr("langgraph_client._core.thread.server.history._PAGE", 1)
    async with stream("approve", thread_id) as thread:
        assert await texts(thread.messages) == ["".join(words("sent"))]
        assert [state["log"] async for state in thread.values] == [[], ["send=yes"], ["send=yes"]]


async def test_runs_gives_the_current_run_and_each_later_one_until_the_stream_is_closed(stream, rest):
    async with stream("chat") as thread:
        assert thread.current_run is None
        own = await thread.run.start(input=hi(tokens=1))
        runs, options = thread.runs, {"stream_mode": ["values", "messages-tuple"], "stream_resumable": True}
        # The server queues these, and they follow each other faster than anyone looks.
        theirs = [await create_run(rest, thread.thread_id, "chat", input=hi(tokens=n), **options) for n in (2, 3, 4)]
        seen = [await anext(runs) for _ in range(4)]
        assert [run.id for run in seen] == [own.id, *theirs]
        assert [await tokens(run.messages) for run in seen] == [[words("w", n)] for n in (1, 2, 3, 4)]
        assert thread.current_run.id == theirs[-1]
    assert await collect(runs) == []
