"""Graphs that are hard to read once: a silence outlasts their events, or the server runs them twice."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import Any

from graphs import Caller, Scripted, State, add, chain, reply, say, words
from langchain.agents import create_agent
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.config import get_stream_writer
from langgraph.prebuilt import ToolCallTransformer
from langgraph_runtime_inmem.retry import RetryableException


def nap(name: str, seconds: float) -> Any:
    async def node(state: State) -> State:
        await asyncio.sleep(seconds)
        return {"log": [name]}

    return node


# No message shows that a step was missed.
quiet_steps = chain("quiet_steps", first=nap("first", 1), second=nap("second", 7), finish=say("w"))


async def report_twice(state: State) -> State:
    for payload, seconds in (("begun", 1.5), ("halfway", 7)):
        get_stream_writer()({"name": "status", "payload": payload})
        await asyncio.sleep(seconds)
    return {"log": ["reported"]}


# Nor does any state show that a custom event was.
quiet_reports = chain("quiet_reports", work=report_twice)


@tool
async def wait(config: RunnableConfig) -> str:
    """Send nothing until the file that the run's `gate` names exists."""
    while not await asyncio.to_thread(Path(config["configurable"]["gate"]).exists):
        await asyncio.sleep(0.2)
    return "waited"


gated_tool = create_agent(Caller(calls=[("wait", {})]), [wait], name="gated_tool")
gated_child = chain("gated_child", transformers=(ToolCallTransformer,), child=gated_tool, finish=say("w"))
# The server cannot encode this number, and so fails on the thread's state too.
huge_argument = create_agent(Caller(calls=[("add", {"a": 10**29, "b": 1})]), [add], name="huge_argument")

_tried: set[str] = set()


async def lose_database_midway(state: State, config: RunnableConfig) -> State:
    thread_id = config["configurable"]["thread_id"]
    if thread_id in _tried:
        return await reply(Scripted(chunks=words("ok", 2)), state)
    _tried.add(thread_id)
    try:
        return await reply(Scripted(chunks=words("lost", 2), then_raise="gone"), state)
    except ConnectionError:
        raise RetryableException("the database went away") from None


worker_retry_midway = chain("worker_retry_midway", child=chain("child", talk=lose_database_midway))


async def talk_until_restart(state: State) -> State:
    """The test makes the file, in the server's directory, between killing the server and starting it again."""
    has_restarted = await asyncio.to_thread(Path("restarted").exists)
    model = Scripted(chunks=words("w", 150)) if has_restarted else Scripted(chunks=words("w", 1000), delay=0.3)
    return await reply(model, state)


endless_once = chain("endless_once", answer=talk_until_restart)
