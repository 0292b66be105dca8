"""`delegate`, in the graphs of `servers/host/delegating.py`."""

import json

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from langgraph_client import get_sync_client
from langgraph_client.errors import InvalidInputError
from tests.jobs.conftest import ENDLESS, outbox, statuses
from tests.support.reading import id_of, questions, until


@pytest.fixture
def install():
    """That of the test's own client. The graphs choose theirs."""
    return "async"


@pytest.fixture
def host_url(url_of):
    return url_of("host")


@pytest.fixture
def host(connect, host_url, account):
    return connect(host_url, headers=account)


def jobs(*pairs, **options):
    return json.dumps([{"assistant_id": name, "content": content, **options} for name, content in pairs])


def summaries(output):
    return [json.loads(line) for line in output["log"]]


@pytest.mark.parametrize("graph", ["delegating_node", "delegating_blocking", "delegating_rerun"])
async def test_two_questions_in_a_row_each_get_their_own_answer_once(host, graph):
    asked = []

    def answer(interrupt):
        asked.append(interrupt["value"]["question"])
        return len(asked) == 1

    result = await host.ask(graph, jobs(("approve_twice", "hi")), on_interrupt=answer)
    [remote] = summaries(result.output)
    assert (asked, remote["log"]) == (["first", "second"], ["first=True", "second=False"])
    assert await statuses(host, remote["thread_id"]) == ["success"] * 3


@pytest.mark.parametrize("graph", ["delegating_node", "delegating_tools", "delegating_one_task"])
async def test_the_approvals_of_several_delegations_show_in_the_parent(host, agents, agents_url, graph):
    content = jobs(("mailer", "email ana"), ("mailer_per_call", "email bob cy"), url=agents_url)
    shown = []
    async with host.threads.stream(assistant_id=graph) as thread:
        output = await (await thread.run.send(content)).output
        while approvals := thread.approvals:
            shown += [approval.args["to"] for approval in approvals]
            decisions = [each.reject() if each.args["to"] == "bob" else each.approve() for each in approvals]
            output = await (await thread.run.decide(decisions)).output
    remotes = summaries(output)
    assert sorted(shown) == ["ana", "bob", "cy"]
    assert [await outbox(agents, remote["thread_id"]) for remote in remotes] == [["ana"], ["cy"]]
    assert (remotes[0]["calls"], remotes[0]["tokens"]) == ([[{"to": "ana"}, "completed"]], 30)


async def test_parallel_questions_can_be_answered_one_at_a_time(host):
    async with host.threads.stream(assistant_id="delegating_node") as thread:
        await (await thread.run.send(jobs(("approve_parallel", "hi")))).output
        assert questions(thread) == ["a", "b"]
        await (await thread.run.respond("B", interrupt_id=id_of(thread, "b"))).output
        assert questions(thread) == ["a"]
        output = await (await thread.run.respond("A")).output
    assert sorted(summaries(output)[0]["log"]) == ["a=A", "b=B"]


async def test_a_later_turn_with_the_same_key_goes_on_in_the_same_thread_past_a_dismissed_question(host):
    content = jobs(("approve_twice", "hi"))
    paused = await host.ask("delegating_node", content)
    options = {"thread_id": paused.thread_id, "discard_interrupts": True, "on_interrupt": lambda _: "yes"}
    [remote] = summaries((await host.ask("delegating_node", content, **options)).output)
    values = (await host.threads.get_state(remote["thread_id"]))["values"]
    assert (len(values["messages"]), values["log"]) == (2, ["first=yes", "second=yes"])


async def test_a_retried_node_retries_the_remote_step_and_does_not_send_again(host):
    [remote] = summaries((await host.ask("delegating_retry", jobs(("flaky", "hi")))).output)
    values = (await host.threads.get_state(remote["thread_id"]))["values"]
    assert (remote["text"], len(values["messages"])) == ("ok0 ok1 ", 2)


async def test_a_cancelled_parent_cancels_the_remote_run(host):
    async def busy():
        return {thread["thread_id"] for thread in await host.threads.search(status="busy")}

    async def has_two():
        return len(await busy()) == 2

    async def has_stopped():
        return await statuses(host, remote_id) == ["interrupted"]

    async with host.threads.stream(assistant_id="delegating_node") as thread:
        run = await thread.run.send(jobs(("chat", "hi"), input=ENDLESS))
        await until(has_two)
        [remote_id] = await busy() - {thread.thread_id}
        await run.cancel()
    await until(has_stopped)


def test_in_a_local_graph_only_an_answer_that_names_its_question_is_passed_on(deployed_url, account, caplog):
    def work(state):
        with get_sync_client(url=deployed_url, headers=account) as client:
            return {"messages": client.delegate("approve", "hi", key="k").output["log"]}

    graph = StateGraph(MessagesState).add_node(work).add_edge(START, "work").compile(InMemorySaver())
    config = {"configurable": {"thread_id": account["authorization"]}}
    [asked] = graph.invoke({"messages": []}, config)["__interrupt__"]
    assert graph.invoke(Command(resume="unaddressed"), config)["__interrupt__"] == [asked]
    assert "name their question" in caplog.text
    assert graph.invoke(Command(resume={asked.id: "yes"}), config)["messages"][0].text == "send=yes"


async def test_outside_a_graph_it_is_refused(proxy, proxied):
    with pytest.raises(InvalidInputError, match="use ask"):
        await proxied.delegate("chat", "hi", key="k")
    assert proxy.requests == []
