import asyncio
import json
import threading

import pytest

from langgraph_client import ClientTool
from langgraph_client.errors import ConflictError, RunCancelledError, StreamClosedError
from tests.support.reading import collect, first, hi, runs_of, said, texts, until

# The sync client runs each async tool in a loop of its own, so tools here share only thread-safe things.


def results(state):
    return [json.loads(text) for text in said(state)[2:5]]


async def awaits_a_cancelled_task(path):
    future = asyncio.get_running_loop().create_future()
    future.cancel()
    await future


def named(function, **options):
    return [ClientTool(function, name="read_local", **options)]


@pytest.mark.everywhere
async def test_one_command_answers_a_pause_and_readers_see_one_run(stream, rest):
    def read_local(path):
        return {"path": path}

    async with stream("client_tools", tools=[read_local]) as thread:
        run = await thread.run.start(input=hi())
        calls = await collect(thread.tool_calls)
        assert [(call.input["path"], call.status) for call in calls] == [(path, "completed") for path in "abc"]
        assert results(await run.output) == [{"path": path} for path in "abc"]
        assert await texts(run.messages) == ["", "done0 done1 "]
        assert (thread.status, thread.interrupts, thread.run.id) == ("completed", [], run.id)
        assert len(await runs_of(rest, thread)) == 2


@pytest.mark.parametrize("kind", ["async", "blocking"])
async def test_parallel_calls_overlap_and_keep_their_own_results(stream, kind):
    started, done = [], {path: threading.Event() for path in "abcd"}
    done["d"].set()

    def blocking(path):  # each waits for the next, so they finish in reverse
        started.append(path)
        assert done[chr(ord(path) + 1)].wait(20)
        done[path].set()
        return path.upper()

    async def awaiting(path):
        await until(done[chr(ord(path) + 1)].is_set)
        return blocking(path)

    async with stream("client_tools", tools=named(blocking if kind == "blocking" else awaiting)) as thread:
        await thread.run.start(input=hi())
        assert results(await thread.output) == ["A", "B", "C"]
    assert started == list("abc" if kind == "blocking" else "cba")


@pytest.mark.parametrize("eager", [False, True])
async def test_barriers_and_hooks_keep_their_order(stream, eager):
    log = []

    async def read(path):
        log.append(f"start {path}")
        await asyncio.sleep(0.15)
        log.append(f"end {path}")
        return path

    async def before(call):
        await asyncio.sleep(0.01)
        log.append(f"before {call['args']['path']}")

    tools, after = named(read, parallel=False, eager=eager), lambda call, result: log.append(f"after {result}")
    async with stream("client_tools", tools=tools, before_tool=before, after_tool=after) as thread:
        await thread.run.start(input=hi())
        await thread.output
    assert log == [f"{step} {path}" for path in "abc" for step in ("before", "start", "end", "after")]


async def test_a_refused_call_never_runs(stream):
    ran, finished = [], []

    def before(call):
        if call["args"]["path"] == "b":
            raise PermissionError("not b")

    hooks = {"before_tool": before, "after_tool": lambda call, result: finished.append(call["args"]["path"])}
    async with stream("client_tools", tools=named(lambda path: ran.append(path)), **hooks) as thread:
        await thread.run.start(input=hi())
        a, b, c = results(await thread.output)
    assert (a, c, sorted(ran), sorted(finished)) == (None, None, ["a", "c"], ["a", "c"])
    assert "not b" in b["error"]


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (awaits_a_cancelled_task, "cancelled"),
        (lambda path: 1 / 0, "division"),
        (lambda other: 1, "path"),
        (lambda path: object(), "cannot be serialised"),
    ],
    ids=["cancelled inside", "raises", "wrong arguments", "not JSON"],
)
async def test_a_bad_call_answers_with_an_error(stream, function, text):
    async with stream("client_tools", tools=named(function)) as thread:
        await thread.run.start(input=hi())
        assert all(text in result["error"] for result in results(await thread.output))


async def test_an_eager_call_starts_while_the_model_is_writing_and_runs_once(stream):
    ran = []
    async with stream("client_tools", tools=named(lambda path: ran.append(path) or path, eager=True)) as thread:
        await thread.run.start(input=hi())
        message = await first(thread.messages)
        await until(lambda: ran)
        assert not message.done
        assert results(await thread.output) == ran == ["a", "b", "c"]


async def test_what_is_not_ours_to_run_stays_listed(stream):
    async with stream("client_tools", tools=[ClientTool(print, name="other")]) as thread:
        await thread.run.start(input=hi())
        await thread.output
        assert [interrupt["value"]["tool_call"]["name"] for interrupt in thread.interrupts] == ["read_local"] * 3


async def test_a_human_interrupt_in_the_same_pause_waits_for_the_human(stream):
    ran = []
    async with stream("client_and_human", tools=named(lambda path: ran.append(path))) as thread:
        await thread.run.start(input=hi())
        assert [call.status for call in await collect(thread.tool_calls)] == ["completed", "interrupted"]
        assert [interrupt["value"] for interrupt in thread.interrupts] == [{"question": "delete"}]
        await thread.run.respond("yes")
        assert [call.name async for call in thread.tool_calls] == ["confirm"]
        assert (said(await thread.output)[2:], ran) == (["null", "delete: yes", "done0 done1 "], ["a"])


async def test_reopening_runs_only_the_calls_that_are_pending(stream):
    ran = []
    tools = named(lambda path: ran.append(path) or path, eager=True)
    async with stream("client_tools") as before:
        await before.run.start(input=hi())
        await before.output
        (asked,) = [item for item in before.interrupts if item["value"]["tool_call"]["args"] == {"path": "b"}]
        await before.run.respond({asked["value"]["tool_call"]["id"]: "by hand"}, interrupt_id=asked["interrupt_id"])
        await before.output
    for _ in range(2):
        async with stream("client_tools", before.thread_id, tools=tools) as thread:
            assert thread.interrupts == []
            assert results(await thread.output) == ["a", "by hand", "c"]
    assert sorted(ran) == ["a", "c"]


@pytest.mark.parametrize("how", ["cancel", "close"])
async def test_stopping_drops_an_async_tool_starts_no_other_and_sends_no_answer(stream, rest, how):
    log = []

    async def read(path):
        log.append(f"start {path}")
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.05)
            log.append(f"cleaned up {path}")

    async with stream("client_tools", tools=named(read, parallel=False)) as thread:
        await thread.run.start(input=hi())
        await until(lambda: log)
        assert (thread.status, thread.interrupts) == ("running", [])
        await (thread.run.cancel() if how == "cancel" else thread.close())
        assert log == ["start a", "cleaned up a"]
        with pytest.raises(RunCancelledError if how == "cancel" else StreamClosedError):
            await thread.output
    assert len(await runs_of(rest, thread)) == 1


async def test_a_blocking_tool_is_left_behind_by_a_cancel_and_the_next_turn_is_fresh(stream):
    began, release = threading.Event(), threading.Event()

    def read(path):
        if not began.is_set():
            began.set()
            release.wait(20)
        return path

    async with stream("client_tools", tools=named(read, parallel=False)) as thread:
        await thread.run.start(input=hi())
        await until(began.is_set)
        await thread.run.cancel()
        assert (thread.status, release.is_set()) == ("cancelled", False)
        release.set()
        await thread.run.start(input=hi("again"))
        closed = ["The call was stopped, and its result is unknown."] * 3
        assert said(await thread.output)[2:] == [*closed, "again", "", '"a"', '"b"', '"c"', "done0 done1 "]


async def test_a_run_that_tools_carried_on_is_whole_on_reopening_and_under_its_key(stream):
    async with stream("client_tools", tools=named(lambda path: path)) as thread:
        run = await thread.run.start(input=hi(), idempotency_key="k")
        output = await run.output
    async with stream("chat", thread.thread_id) as reopened:
        assert (reopened.run.id, await texts(reopened.messages)) == (run.id, ["", "done0 done1 "])
        await (await reopened.run.start(input=hi())).output
        again = await reopened.run.start(input=hi(), idempotency_key="k")
        assert ([call.status async for call in again.tool_calls], said(await again.output)) == (
            ["completed"] * 3,
            said(output),
        )


async def test_a_thread_is_busy_while_its_tools_run(stream):
    began, release = threading.Event(), threading.Event()
    async with stream("client_tools", tools=named(lambda path: began.set() or release.wait(20))) as thread:
        await thread.run.start(input=hi())
        await until(began.is_set)
        with pytest.raises(ConflictError):
            await thread.run.start(input=hi(), multitask_strategy="reject")
        release.set()
        assert results(await thread.output) == [True] * 3


async def test_a_slow_hook_does_not_let_later_calls_overtake(stream):
    ran = []

    async def before(call):
        await asyncio.sleep(0.1 * (call["args"]["path"] == "a"))

    async with stream("client_tools", tools=named(lambda path: ran.append(path)), before_tool=before) as thread:
        await thread.run.start(input=hi())
        await thread.output
    assert ran == ["a", "b", "c"]


async def test_a_tool_can_close_its_own_stream(stream, rest, flavour):
    async def read(path):
        await thread.close()

    function = read if flavour == "async" else lambda path: thread.target.close()
    async with asyncio.timeout(8), stream("client_tools", tools=named(function)) as thread:
        await thread.run.start(input=hi())
        with pytest.raises(StreamClosedError):
            await thread.output
    assert len(await runs_of(rest, thread)) == 1
