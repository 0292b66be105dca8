"""Graphs for the corners of the protocol, built from the parts in `graphs.py`."""

from __future__ import annotations

import json
from typing import Annotated, Any, TypedDict

from graphs import TOOLS, Caller, Scripted, State, agent, ask, break_midway, chain, reply, say, side_by_side
from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime

# Messages


async def stutter(state: State) -> State:
    chunks = [{"content": "ha"}] * state.get("tokens", 5)
    return await reply(Scripted(chunks=chunks, delay=state.get("delay", 0.0)), state)


async def return_message(state: State) -> State:
    return {"messages": [AIMessage("no model wrote this")]}


repeated = chain("repeated", answer=stutter)
canned = chain("canned", answer=return_message)
list_state = (
    StateGraph(Annotated[list[AnyMessage], add_messages])
    .add_node("answer", lambda _: [AIMessage("in a list")])
    .add_edge(START, "answer")
    .compile(name="list_state")
)

# Pauses


class Settings(TypedDict, total=False):
    user: str


async def log_settings(state: State, config: RunnableConfig, runtime: Runtime[Settings]) -> State:
    seen = {
        "user": (runtime.context or {}).get("user"),
        "model": config["configurable"].get("model"),
        "ticket": config["metadata"].get("ticket"),
        "recursion_limit": config.get("recursion_limit"),
    }
    return {"log": [json.dumps(seen)]}


settings = (
    StateGraph(State, context_schema=Settings)
    .add_sequence([("before", log_settings), ("review", ask("go")), ("after", log_settings)])
    .add_edge(START, "before")
    .compile(name="settings")
)
breakpoint_ = (
    StateGraph(State)
    .add_sequence([("draft", say("draft")), ("finish", say("sent"))])
    .add_edge(START, "draft")
    .compile(name="breakpoint", interrupt_before=["finish"])
)


def ask_then_say(question: str) -> Any:
    async def node(state: State) -> State:
        return {**await ask(question)(state), **await say(question)(state)}

    return node


approve_then_talk = side_by_side("approve_then_talk", a=ask_then_say("a"), b=ask_then_say("b"))
approve_while_talking = side_by_side("approve_while_talking", review=ask("send"), talk=say("w", 0.05))

# Subgraphs

nested_fail = chain("nested_fail", child=chain("child", answer=break_midway))

# Tools


def hand_built(name: str, *calls: tuple[str, dict[str, Any]]) -> Any:
    """An agent whose one `ToolNode` task runs every call, and turns errors into tool messages."""

    async def model(state: State) -> State:
        return await reply(Caller(calls=list(calls)), state)

    return (
        StateGraph(State)
        .add_node("model", model)
        .add_node("tools", ToolNode(TOOLS, handle_tool_errors=True))
        .add_edge(START, "model")
        .add_conditional_edges("model", tools_condition)
        .add_edge("tools", "model")
        .compile(name=name)
    )


tool_node = hand_built("tool_node", ("search", {"query": "otters"}), ("add", {"a": 2, "b": 3}))
tool_handled = hand_built("tool_handled", ("explode", {}), ("add", {"a": 2, "b": 3}))
client_and_human = agent("client_and_human", ("read_local", {"path": "a"}), ("confirm", {"action": "delete"}))
