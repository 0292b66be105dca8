import uuid

import pytest
from langgraph.pregel.remote import RemoteException, RemoteGraph
from langgraph.types import Command

from langgraph_client import get_client, get_sync_client
from langgraph_client.errors import InterruptError
from tests.resources.conftest import HI, collect


@pytest.fixture
async def remote(real_url):
    async with get_client(url=real_url) as client:
        with get_sync_client(url=real_url) as sync_client:
            yield lambda name: RemoteGraph(name, client=client, sync_client=sync_client)


@pytest.fixture
def config():
    return {"configurable": {"thread_id": str(uuid.uuid4())}}


async def test_a_remote_graph_pauses_is_edited_and_resumes(remote, config):
    graph = remote("approve")
    assert graph.invoke(HI, config)["__interrupt__"][0]["value"] == {"question": "send"}
    assert graph.get_state(config).next == ("review",)
    assert (await graph.ainvoke(Command(resume="yes"), config))["log"] == ["send=yes"]
    edited = await graph.aupdate_state(config, {"log": ["edited"]})
    assert (await graph.aget_state(config)).values["log"] == ["send=yes", "edited"]
    assert next(graph.get_state_history(config, before=edited, limit=1)).values["log"] == ["send=yes"]


async def test_a_remote_graph_streams_and_draws(remote):
    graph = remote("chat")
    tokens = await collect(graph.astream(HI, stream_mode="messages"))
    assert "".join(chunk["content"] for chunk, _ in tokens) == "w0 w1 w2 w3 w4 "
    assert [list(update) for update in graph.stream(HI)] == [["answer"]]
    assert "answer" in graph.get_graph().nodes


async def test_a_remote_graph_raises_its_failure(remote):
    with pytest.raises(RemoteException, match="ConnectionError"):
        await remote("fail").ainvoke(HI)


@pytest.mark.filterwarnings("ignore:.*stream_events.* is deprecated")
async def test_a_remote_graph_streams_events_through_the_thread_stream(remote):
    async with await remote("chat").astream_events(HI, version="v3") as run:
        assert [await message.text async for message in run.messages] == ["w0 w1 w2 w3 w4 "]
        assert len((await run.output())["messages"]) == 2
    with remote("chat").stream_events(HI, version="v3") as sync_run:
        assert [event["method"] for event in sync_run].count("values") == 2


@pytest.mark.filterwarnings("ignore:.*stream_events.* is deprecated")
async def test_a_remote_graphs_event_stream_sends_an_answer_as_input_and_so_is_refused(remote, config):
    graph = remote("approve")
    await graph.ainvoke(HI, config)
    for given in (HI, {"log": ["new"]}, Command(resume="yes")):
        with pytest.raises(InterruptError, match="in `invoke` or `stream`"):
            await (await graph.astream_events(given, config, version="v3")).__aenter__()
    assert (await graph.ainvoke(Command(resume="yes"), config))["log"] == ["send=yes"]


async def test_input_is_no_answer(client, thread_id):
    await client.runs.wait(thread_id, "approve", input=HI)
    async with client.threads.stream(thread_id, assistant_id="approve") as thread:
        with pytest.raises(InterruptError):
            await thread.run.start(input="yes")
