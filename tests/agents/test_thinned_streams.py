"""A stream that leaves channels out, or loses frames with no sign, gives its readers what a whole one does."""

from contextlib import suppress

import httpx
import pytest

from langgraph_client import get_client
from langgraph_client.errors import StreamGapError
from tests.faults.conftest import QUICK
from tests.support.reading import collect

ONLY_MESSAGES = {"channels": ["messages"]}


@pytest.fixture
async def thinned(url):
    """Makes a thread stream. `thin` gets the frames of each response that streams, and gives those that arrive."""
    clients = []

    def thinned(graph, thread_id=None, thin=list, **options):
        async def answer(request):
            response = await direct.send(request)
            content = response.content
            if response.is_success and request.url.path.endswith("/stream"):
                frames = [frame + b"\r\n\r\n" for frame in content.split(b"\r\n\r\n") if b"event:" in frame]
                content = b"".join(thin(frames))
            headers = {key: value for key, value in response.headers.items() if key != "content-encoding"}
            return httpx.Response(response.status_code, headers=headers, content=content)

        clients.append(httpx.AsyncClient(transport=httpx.MockTransport(answer)))
        client = get_client(url=url, http_client=clients[-1], retry=QUICK)
        return client.threads.stream(thread_id, assistant_id=graph, **options)

    async with httpx.AsyncClient(timeout=30, verify=False) as direct:
        yield thinned
    for http in clients:
        await http.aclose()


async def finished(command):
    run = await command
    await run.output
    return run


async def text_loop(run):
    return "".join(await collect(run.text))


async def calls_of(run):
    return sorted((call.name, call.status) for call in await collect(run.all_tool_calls))


async def subgraphs_of(run):
    return [(child.graph_name, child.status) for child in await collect(run.subgraphs)]


def without(start, end):
    """Loses the frames from the first that has `start`, up to the next that has `end`."""

    def thin(frames):
        first = next((place for place, frame in enumerate(frames) if start in frame), len(frames))
        last = next((place for place, frame in enumerate(frames) if place > first and end in frame), len(frames))
        return frames[:first] + frames[last:]

    return thin


async def test_a_reply_that_was_lost_just_before_a_subgraph_is_given(thinned):
    async with thinned("reply_then_child", thin=without(b"event: messages", b"event: values|child")) as thread:
        run = await finished(thread.run.send("Brest"))
        replies = [await message.text async for message in run.all_messages if not message.withdrawn]
        assert sorted(replies) == ["Reply one about Brest.", "Welcome aboard."]


async def test_a_text_loop_raises_once_it_has_gone_past_a_lost_end(thinned):
    async with thinned("sounding", thin=without(b'"content":"now."', b'"content":"Found "'), **ONLY_MESSAGES) as thread:
        run = await thread.run.send("Brest")
        with pytest.raises(StreamGapError):
            await text_loop(run)
        assert await run.text == "Found deep at Brest."


@pytest.mark.parametrize("options", [{}, ONLY_MESSAGES])
@pytest.mark.parametrize(
    ("graph", "end", "stored"),
    [
        ("pair_beside_pause", b'data: {"speak"', ["About Brest.", "Noted."]),  # stored under another id
        ("child_speaks_then_asks", b"__interrupt__", ["About Brest."]),  # stored only in a subgraph
    ],
)
async def test_a_reply_that_lost_its_end_before_a_pause_stands_once_and_whole(thinned, graph, end, stored, options):
    async with thinned(graph, thin=without(b'"content":"Brest."', end), **options) as thread:
        run = await finished(thread.run.send("Brest"))
        assert sorted([await message.text async for message in run.all_messages if not message.withdrawn]) == stored
        with suppress(StreamGapError):  # it raises if the other node's reply came between the two parts
            assert (await text_loop(run)).count("About ") == 1


@pytest.mark.parametrize("options", [{}, ONLY_MESSAGES])
@pytest.mark.parametrize("start", [b"event: messages", b'"content":"Brest."'])
async def test_a_lost_reply_that_is_stored_as_a_pair_is_given_whole(thinned, start, options):
    async with thinned("pair_reply", thin=without(start, b'data: {"speak"'), **options) as thread:
        for _ in range(2):
            run = await thread.run.send("Brest")
            assert await text_loop(run) == await run.text == "About Brest."


async def test_a_removed_reply_does_not_come_again(thinned):
    async with thinned("second_try", **ONLY_MESSAGES) as thread:
        run = await thread.run.send("Brest")
        assert await text_loop(run) == "Reply one about Brest.Reply two about Brest."


async def test_a_reopened_approval_does_not_repeat_the_reply_before_it(thinned):
    async with thinned("reviewed_call", **ONLY_MESSAGES) as thread:
        await finished(thread.run.send("Brest"))
        await finished(thread.run.respond({"decisions": [{"type": "approve"}]}))
    async with thinned("reviewed_call", thread.thread_id) as reopened:
        assert await text_loop(reopened) == "Found deep at Brest."


async def test_a_call_two_graphs_deep_has_one_handle(thinned):
    async with thinned("agent_two_deep", **ONLY_MESSAGES) as thread:
        assert await calls_of(await finished(thread.run.send("Brest"))) == [("depth", "completed")]


async def test_a_paused_subgraph_is_rebuilt_as_interrupted(thinned):
    async with thinned("child_asks") as thread:
        await finished(thread.run.send("Brest"))
    async with thinned("child_asks", thread.thread_id, thin=lambda frames: []) as reopened:
        assert await subgraphs_of(reopened) == [("child", "interrupted")]


async def test_what_a_subgraph_said_two_pauses_ago_is_not_repeated(thinned):
    async with thinned("two_askers", **ONLY_MESSAGES) as thread:
        await finished(thread.run.send("Brest"))
        for interrupt in sorted(thread.interrupts, key=lambda interrupt: len(interrupt["namespace"])):
            run = await finished(thread.run.respond("yes", interrupt_id=interrupt["interrupt_id"]))
        assert await text_loop(run) == "Noted: yes."


async def test_a_subgraph_that_finished_before_a_pause_is_completed(thinned):
    async with thinned("agent_then_question", **ONLY_MESSAGES) as thread:
        assert await subgraphs_of(await finished(thread.run.send("Brest"))) == [("agent", "completed")]


async def test_a_reopened_pause_has_the_calls_that_its_channels_left_out(thinned):
    async with thinned("subagent_asks", **ONLY_MESSAGES) as thread:
        await finished(thread.run.send("Brest"))
    async with thinned("subagent_asks", thread.thread_id) as reopened:
        calls = await collect(reopened.tool_calls)
        assert [(call.name, call.status) for call in calls] == [("booker", "interrupted")]


async def test_a_subagents_call_is_shown_in_the_run_that_answers_it(thinned):
    async with thinned("subagent_asks", **ONLY_MESSAGES) as thread:
        await finished(thread.run.send("Brest"))
        run = await finished(thread.run.respond("yes"))
        assert await calls_of(run) == [("book", "completed"), ("booker", "completed")]


async def test_a_reopened_run_with_no_states_has_its_subgraphs_calls(thinned):
    async with thinned("agent_in_function", **ONLY_MESSAGES) as thread:
        await finished(thread.run.send("Brest"))
    async with thinned("agent_in_function", thread.thread_id) as reopened:
        assert await calls_of(reopened) == [("depth", "completed")]


async def test_a_run_that_lost_every_event_has_a_gap(thinned):
    async with thinned("agent_in_function", thin=lambda frames: frames[:1]) as thread:
        run = await finished(thread.run.send("Brest"))
        assert run.usage["total_tokens"] == 30
        with pytest.raises(StreamGapError):
            await collect(run.events)


async def test_what_a_subgraph_said_before_its_pause_is_rebuilt(thinned):
    async with thinned("child_asks", thin=lambda frames: frames[:1]) as thread:
        assert await (await thread.run.send("Brest")).text == "Reply two about Brest."


async def test_a_user_message_that_a_node_adds_hides_no_call(thinned):
    async with thinned("agents_fanned_out", **ONLY_MESSAGES) as thread:
        await finished(thread.run.send("Brest"))
    async with thinned("agents_fanned_out", thread.thread_id) as reopened:
        assert await calls_of(reopened) == [("depth", "completed")] * 2


async def test_steps_that_are_lost_in_the_middle_are_noticed_and_rebuilt(thinned):
    async with thinned("sounding", thin=without(b'"content":"now."', b'"content":"Found "')) as thread:
        run = await finished(thread.run.send("Brest"))
        assert [len(state["messages"]) async for state in run.values] == [1, 2, 3, 4]
        assert await calls_of(run) == [("depth", "completed")]
        with pytest.raises(StreamGapError):
            await collect(run.events)


async def test_a_subgraph_with_its_own_checkpointer_is_rebuilt_as_the_one_that_streamed(thinned):
    async with thinned("agent_with_memory", thin=without(b"event: tasks|agent", b'"content":"now."')) as thread:
        run = await finished(thread.run.send("Brest"))
        assert (await calls_of(run), await subgraphs_of(run)) == ([("depth", "completed")], [("agent", "completed")])


async def test_a_paused_thread_opens_from_its_history_if_the_server_fails_on_its_state(thinned, url):
    async with thinned("two_askers") as before:
        await finished(before.run.send("Brest"))

    async def answer(request):
        return httpx.Response(500) if request.url.path.endswith("/state") else await direct.send(request)

    async with (
        httpx.AsyncClient(timeout=30, verify=False) as direct,
        httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http,
        get_client(url=url, http_client=http).threads.stream(before.thread_id, assistant_id="two_askers") as thread,
    ):
        assert [interrupt["value"] for interrupt in thread.interrupts] == ["Go on?"] * 2
