"""Graphs that hand their work to remote agents.

The user's message is JSON: a list of the keywords of `delegate`, each with the `url` of its server if that is another.
"""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from typing import Any

from graphs import State, break_once, chain
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.types import RetryPolicy, Send
from langgraph_runtime_inmem.retry import RetryableException

sys.path += os.environ["CLIENT_PATH"].split(os.pathsep)  # last, so that the server keeps its own packages

from langgraph_client import Result, get_client, get_sync_client
from langgraph_client.errors import RunFailedError


def jobs_in(state: State) -> list[dict[str, Any]]:
    return json.loads(state["messages"][-1].text)


def summary(result: Result) -> str:
    return json.dumps(
        {
            "text": result.text,
            "log": result.output.get("log"),
            "thread_id": result.thread_id,
            "calls": [[call.input, call.status] for call in result.tool_calls],
            "tokens": result.usage and result.usage["total_tokens"],
        }
    )


async def hand_over(job: dict[str, Any], key: str) -> str:
    options = {name: value for name, value in job.items() if name != "url"}
    async with get_client(url=job.get("url")) as client:
        return summary(await client.delegate(**options, key=key))


async def in_turn(state: State) -> State:
    return {"log": [await hand_over(job, f"job {number}") for number, job in enumerate(jobs_in(state))]}


def blocking(state: State) -> State:
    with get_sync_client() as client:
        return {"log": [summary(client.delegate(**jobs_in(state)[0], key="job"))]}


delegating_node = chain("delegating_node", work=in_turn)
delegating_blocking = chain("delegating_blocking", work=blocking)

# In parallel, as tool calls


@tool
async def remote(job: dict[str, Any], runtime: ToolRuntime) -> str:
    """Hand a job to a remote agent."""
    return await hand_over(job, runtime.tool_call_id)


async def plan(state: State) -> State:
    calls = [{"id": f"call_{n}", "name": "remote", "args": {"job": job}} for n, job in enumerate(jobs_in(state))]
    return {"messages": [AIMessage("", tool_calls=calls)]}


async def report(state: State) -> State:
    return {"log": [message.text for message in state["messages"] if message.type == "tool"]}


def with_tools() -> StateGraph[Any]:
    graph = StateGraph(State).add_node(plan).add_edge(START, "plan")
    return graph.add_sequence([("tools", ToolNode([remote])), ("report", report)])


def one_task_each(state: State) -> list[Send]:
    return [Send("tools", [call]) for call in state["messages"][-1].tool_calls]


delegating_tools = with_tools().add_conditional_edges("plan", one_task_each).compile()
delegating_one_task = with_tools().add_edge("plan", "tools").compile()

# Nodes that are run again

_rerun: set[str] = set()


async def lose_database(state: State, config: RunnableConfig) -> State:
    """Each run does its delegating, and then fails as a dropped database connection does. The worker repeats it."""
    run_id = str(config["metadata"]["run_id"])
    if run_id in _rerun:
        return await in_turn(state)
    _rerun.add(run_id)
    with suppress(GraphInterrupt):
        await in_turn(state)
    raise RetryableException("the database went away")


delegating_rerun = chain("delegating_rerun", work=lose_database)
flaky = chain("flaky", answer=break_once)
delegating_retry = (
    StateGraph(State)
    .add_node(in_turn, retry_policy=RetryPolicy(initial_interval=0.01, retry_on=RunFailedError))
    .add_edge(START, "in_turn")
    .compile()
)
