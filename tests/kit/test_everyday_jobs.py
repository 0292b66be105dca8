"""The same client code gives the same results on the kit as on the real agents that its scripts imitate."""

from uuid import uuid4

import pytest

from fake_server import fake_server
from langgraph_client.errors import RunFailedError, StreamGapError, UnprocessableEntityError
from langgraph_client.testing import Script
from tests.jobs.conftest import signed_in
from tests.jobs.test_chats import (  # noqa: F401 (they run here too, on the kit)
    test_a_chat_of_an_earlier_release_opens_whole_and_then_is_listed,
    test_a_rename_outlasts_the_first_message,
    test_chats_are_listed_latest_first_with_the_start_of_their_first_message,
    test_deleting_a_chat_stops_its_run,
    test_neither_a_copy_nor_a_chat_that_must_exist_enters_the_list,
    test_one_user_never_lists_renames_or_deletes_anothers,
    user,
)
from tests.kit.test_state_and_auth import bearer
from tests.support.reading import collect

PILOT = Script().tool("tide", {"port": "Brest"}, result="high at Brest").say("Pilot says high at Brest.")
SCRIPTS = {
    "swarm": Script().subgraph("desk", Script().say("Passing you on.").handoff("pilot")).subgraph("pilot", PILOT),
    "team": Script().tool("research", {"port": "Brest"}, result=PILOT).say("All in."),
    "summarised": Script()
    .choose(lambda state: Script().summarise("DIGEST of earlier talk.", keep=2) if len(state["messages"]) > 4 else None)
    .say("About Brest."),
}


@pytest.fixture
def install():
    return "async"


@pytest.fixture(scope="module")
def guarded_url():
    with fake_server(auth=bearer) as url:
        yield url


@pytest.fixture
def client(connect, guarded_url):
    return connect(guarded_url, headers=signed_in())


def gist(view):
    calls = sorted((call.name, str(call.input), call.status, len(call.namespace)) for call in view.tool_calls)
    return view.text, calls, [(each.status, each.text) for each in getattr(view, "subagents", ())]


async def observe(client, graph, turns):
    thread_id = str(uuid4())
    results = [gist(await client.ask(graph, "Brest", thread_id=thread_id)) for _ in range(turns - 1)]
    async with client.threads.stream(thread_id, assistant_id=graph) as thread:
        views = await collect((await thread.run.send("Brest")).snapshots())
        spoken = [(message.role, message.text) for message in await thread.transcript() if message.role != "tool"]
    return results, gist(views[-1]), [line for line in spoken if line[1]], gist(await client.ask(graph, "Brest"))


@pytest.mark.parametrize(("graph", "turns"), [("swarm", 1), ("team", 1), ("summarised", 3)])
async def test_a_script_reads_as_the_real_agent_does(kit, connect, agents_url, graph, turns):
    kit.add(graph, SCRIPTS[graph])
    assert await observe(connect(kit.url), graph, turns) == await observe(connect(agents_url), graph, turns)


@pytest.mark.parametrize("graph", SCRIPTS)
async def test_after_its_events_have_expired_a_run_is_rebuilt(kit, connect, transport, graph):
    kit.add(graph, SCRIPTS[graph])
    client = connect(kit.url)
    async with client.threads.stream(assistant_id=graph, transport=transport) as thread:
        live = await collect((await thread.run.send("Brest")).snapshots())
    kit.expire_events()
    async with client.threads.stream(thread.thread_id, assistant_id=graph, transport=transport) as thread:
        assert gist((await collect(thread.snapshots()))[-1]) == gist(live[-1])
        with pytest.raises(StreamGapError):
            await collect(thread.events)


@pytest.mark.parametrize("server", ["guarded", "deployed"])
async def test_threads_are_updated_searched_and_counted(connect, request, server):
    client = connect(request.getfixturevalue(f"{server}_url"), headers=signed_in())
    one, two = [(await client.threads.create(metadata={"n": n, "kind": "a"}))["thread_id"] for n in (1, 2)]
    await client.ask("approve", "hi", thread_id=two, input={"tokens": 1})
    assert await client.threads.update(one, metadata={"n": 3}, return_minimal=True) is None

    async def found(**query):
        return [thread["thread_id"] for thread in await client.threads.search(**query)]

    assert await found(metadata={"kind": "a"}) == [one, two]
    assert await found(sort_by="created_at", sort_order="asc", offset=1) == [two]
    assert await found(status="interrupted") == await found(values={"tokens": 1}) == await found(ids=[two]) == [two]
    assert await client.threads.search(metadata={"n": 3}, select=["status"]) == [{"status": "idle"}]
    assert await client.threads.count(metadata={"n": 1}) == 0
    with pytest.raises(UnprocessableEntityError):
        await found(select=["colour"])


@pytest.mark.parametrize(
    ("script", "cause"),
    [(Script().handoff("pilot"), "inside a subgraph"), (Script().subgraph("desk", Script().handoff("x")), "no step")],
)
async def test_a_handoff_that_leads_nowhere_fails_the_run(kit, connect, script, cause):
    kit.add("agent", script)
    with pytest.raises(RunFailedError, match=cause):
        await connect(kit.url).ask("agent", "hi")
