"""Graphs built in LangGraph's less common ways. The fake server has no twins of these."""

from __future__ import annotations

import asyncio
import operator
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from graphs import TOOLS, Caller, Scripted, State, add, agent, ask, chain, read_local, reply, say, side_by_side, words
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, AIMessageChunk, AnyMessage, RemoveMessage, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.prebuilt import ToolNode, ToolRuntime, tools_condition
from langgraph.types import Command, interrupt
from typing_extensions import TypedDict  # the server gives no schemas for typing's


async def model_says(prefix: str, delay: float = 0.005) -> str:
    return (await Scripted(chunks=words(prefix, 3), delay=delay).ainvoke("hi")).text


def spell(*tokens: str) -> Any:
    async def node(state: State) -> State:
        return await reply(Scripted(chunks=[{"content": token} for token in tokens], delay=0.005), state)

    return node


def returning(update: State, after: float = 0.0) -> Any:
    async def node(state: State) -> State:
        await asyncio.sleep(after)
        return update

    return node


# Messages


@entrypoint()
async def functional(_: Any) -> list[str]:
    talk = task(model_says)
    return [*await asyncio.gather(talk("a"), talk("b")), interrupt({"question": "go"})]


async def think_aloud(state: State) -> None:
    await model_says("aside", 0.05)


class Stepped(Scripted):
    """Awaits `before[index]` ahead of the chunk with that index."""

    before: dict[int, Any] = {}

    async def _astream(self, messages: list[Any], *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        for index, chunk in enumerate(self.chunks):
            if index in self.before:
                await self.before[index]()
            yield ChatGenerationChunk(message=AIMessageChunk(**chunk))


async def overlap_with_a_pause(state: State) -> State:
    """One call falls silent while a later one streams for 0.8 s, which is how a retry looks. Then it goes on."""
    second = Stepped(chunks=words("b", 4), before={2: lambda: asyncio.sleep(0.8)})
    answers = []

    async def call_second() -> None:
        await asyncio.sleep(0.1)  # so that the call is clearly later than the first one's tokens
        answers.append(await second.ainvoke("hi"))

    first = await Stepped(chunks=words("a", 4), before={2: call_second}).ainvoke("hi")
    return {"messages": [first, *answers]}


class PlainList(TypedDict):
    messages: Annotated[list[Any], operator.add]


same_words = side_by_side("same_words", a=spell("x", "y", "x"), b=spell("x", "x", "y", "z"), c=spell("x", "y", "x"))
silent_neighbour = side_by_side("silent_neighbour", review=ask("go"), aside=think_aloud)
pausing_neighbour = chain("pausing_neighbour", answer=overlap_with_a_pause)
no_ids = (
    StateGraph(PlainList)
    .add_node("a", lambda _: {"messages": [{"role": "assistant", "content": "same"}]})
    .add_node("b", lambda _: {"messages": [AIMessage("same")]})
    .add_edge(START, "a")
    .add_edge("a", "b")
    .compile()
)

# States and failures


class Output(TypedDict):
    log: list[str]


async def fail_late(state: State) -> None:
    await asyncio.sleep(0.3)
    raise ValueError("late")


output_schema = (
    StateGraph(State, output_schema=Output)
    .add_sequence([("talk", say("w")), ("note", returning({"log": ["noted"]}))])
    .add_edge(START, "talk")
    .compile()
)
clashing_writes = side_by_side("clashing_writes", a=returning({"blob": "a"}), b=returning({"blob": "b"}))
fail_beside = side_by_side("fail_beside", fail=fail_late, talk=say("w"))

# Subgraphs

helper = chain("helper", talk=say("k"))


async def call_twice(state: State) -> State:
    await helper.ainvoke({"messages": ["a"]})
    return {"messages": (await helper.ainvoke({"messages": ["b"]}))["messages"][-1:]}


subgraph_twice = chain("subgraph_twice", caller=call_twice)

# Tools

reader = agent("reader", ("read_local", {"path": "inner"}))
confirmer = agent("confirmer", ("confirm", {"action": "inner"}))


@tool
async def ask_reader() -> str:
    """Run a subagent whose call has the same id as its parent's."""
    return (await reader.ainvoke({"messages": ["hi"]}))["messages"][-2].text


@tool
async def ask_confirmer() -> str:
    """Run a subagent that pauses."""
    return (await confirmer.ainvoke({"messages": ["hi"]}))["messages"][-2].text


@tool
async def command(runtime: ToolRuntime) -> Command:
    """Answer with a state update."""
    return Command(update={"messages": [ToolMessage("by command", tool_call_id=runtime.tool_call_id)]})


EAGER_START = 2.5  # seconds for a client to take its claim and start a call early, on a busy machine


@tool("read_local")
async def read_elsewhere(path: str, runtime: ToolRuntime) -> Any:
    """Ask the client for other arguments than the model wrote."""
    await asyncio.sleep(EAGER_START)
    call = {"id": runtime.tool_call_id, "name": "read_local", "args": {"path": f"/safe/{path}"}}
    return interrupt({"type": "tool", "toolCall": call})[runtime.tool_call_id]


async def ask_for_two(state: State) -> State:
    return await reply(Caller(calls=[("read_local", {"path": "a"}), ("read_local", {"path": "b"})]), state)


nested_client_tools = create_agent(
    Caller(calls=[("ask_reader", {}), ("read_local", {"path": "outer"})]), [ask_reader, read_local]
)
subagent_approve = create_agent(Caller(calls=[("ask_confirmer", {})]), [ask_confirmer])
tool_command = create_agent(Caller(calls=[("command", {})]), [command])
rewritten_call = create_agent(Caller(calls=[("read_local", {"path": "a"})], delay=0.1), [read_elsewhere])
reviewed = create_agent(
    Caller(calls=[("add", {"a": 1, "b": 2})]), [add], middleware=[HumanInTheLoopMiddleware({"add": True})]
)


def with_tool_node(model: Any) -> Any:
    return (
        StateGraph(State)
        .add_node("model", model)
        .add_node("tools", ToolNode(TOOLS))
        .add_edge(START, "model")
        .add_conditional_edges("model", tools_condition)
        .add_edge("tools", "model")
        .compile()
    )


async def ask_after_a_false_start(state: State) -> State:
    calls = [("read_local", {"path": "a"})]
    if len(state["messages"]) == 1:
        chunks = [*Caller(calls=calls).script(state["messages"]), {"content": "and then"}]
        with suppress(ConnectionError):
            await reply(Scripted(chunks=chunks, delay=0.2, then_raise="provider went away"), state)
        await asyncio.sleep(EAGER_START)
    return await reply(Caller(calls=calls), state)


async def ask_at_length(state: State) -> State:
    """The argument has `tokens` chunks, and each ends in a brace, as if the JSON might be whole."""
    if len(state["messages"]) > 1:
        return await reply(Scripted(chunks=words("done", 2)), state)
    pieces = [{"name": "read_local", "id": "long", "args": '{"path": "'}, *[{"args": "{x}"}] * state["tokens"]]
    chunks = [{"content": "", "tool_call_chunks": [{"index": 0, **piece}]} for piece in [*pieces, {"args": '"}'}]]
    return await reply(Scripted(chunks=chunks), state)


long_argument = with_tool_node(ask_at_length)
client_tool_node = with_tool_node(ask_for_two)
abandoned_call = with_tool_node(ask_after_a_false_start)


class Steps(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    done: int


class PrivateSteps(Steps, total=False):
    secret: str


async def odd_step(state: PrivateSteps) -> PrivateSteps:
    """Each word of the user's message is a step. One that is not named here writes a reply of 2 kB."""
    messages, done = state["messages"], state.get("done", 0)
    word, writes = messages[0].text.split()[done], {"done": done + 1}
    if word in ("catch", "fall_back"):
        with suppress(ConnectionError):
            await Scripted(chunks=words("dead", 2), then_raise="provider went away").ainvoke("hi")
    match word:
        case "catch":
            return writes
        case "unstreamed":
            return writes | {"messages": [{"role": "ai", "content": "unstreamed"}]}
        case "compact":
            return writes | {"messages": [AIMessage("[cut]", id=old.id) for old in messages[1:-1]]}
        case "redact":
            return writes | {"messages": [AIMessage("redacted", id=messages[-1].id)]}
        case "remove":
            return writes | {"messages": [RemoveMessage(messages[-1].id)]}
        case "secret":
            return writes | {"secret": "hush"}
    answer = await Scripted(chunks=[*words(f"s{done}-", 10), {"content": "x" * 2000}], delay=0.01).ainvoke("hi")
    await asyncio.sleep(60 if word == "stall" else 0)
    return writes | {"messages": [answer]}


odd_steps = (
    StateGraph(PrivateSteps, output_schema=Steps)
    .add_node("step", odd_step)
    .add_edge(START, "step")
    .add_conditional_edges("step", lambda now: "step" if now["done"] < len(now["messages"][0].text.split()) else END)
    .compile(name="odd_steps")
)
