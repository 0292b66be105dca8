"""Graphs that ask for approval in each of LangChain's shapes, and conversations that are stored in unusual ways."""

from __future__ import annotations

from typing import Annotated, Any, TypedDict

from graphs import claude, record, send_email
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, AnyMessage, RemoveMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode
from langgraph.types import Send, interrupt

Update = dict[str, Any]

mailer = create_agent(claude, [send_email], middleware=[HumanInTheLoopMiddleware({"send_email": True})], name="mailer")
mailer_per_call = create_agent(
    claude,
    [send_email],
    middleware=[
        HumanInTheLoopMiddleware({"send_email": {"allowed_decisions": ["approve", "edit"]}}, interrupt_mode="per_call")
    ],
)


async def ask_in_the_older_shape(state: MessagesState) -> Update:
    """Each tool message says how its call was answered."""
    calls = state["messages"][-1].tool_calls
    config = {"allow_accept": True, "allow_edit": True, "allow_respond": True, "allow_ignore": True}
    requests = [{"action_request": {"action": call["name"], "args": call["args"]}, "config": config} for call in calls]
    results = []
    for call, answer in zip(calls, interrupt(requests), strict=True):
        if answer["type"] in ("accept", "edit"):
            await record((answer["args"] if answer["type"] == "edit" else call)["args"]["to"])
        text = answer["args"] if answer["type"] == "response" else answer["type"]
        results.append(ToolMessage(text, tool_call_id=call["id"]))
    return {"messages": results}


async def call_model(state: MessagesState) -> Update:
    return {"messages": [await claude.ainvoke(state["messages"])]}


mailer_older = (
    StateGraph(MessagesState)
    .add_sequence([("plan", call_model), ("ask", ask_in_the_older_shape), ("report", call_model)])
    .add_edge(START, "plan")
    .compile()
)


@tool
async def delegate(task: str) -> str:
    """Hand a task to a subagent."""
    return str((await mailer.ainvoke({"messages": [task]}))["messages"][-1].text)


async def hand_out(state: MessagesState) -> Update:
    """Two of the subagents ask for the very same email."""
    tasks = enumerate(["email", "email", "two emails"])
    calls = [{"id": f"task{len(state['messages'])}-{n}", "name": "delegate", "args": {"task": t}} for n, t in tasks]
    return {"messages": [AIMessage("Handing out.", tool_calls=calls)]}


def one_task_each(state: MessagesState) -> list[Send]:
    return [Send("tools", [call]) for call in state["messages"][-1].tool_calls]


def delegating() -> StateGraph[Any]:
    graph = StateGraph(MessagesState).add_node(hand_out).add_edge(START, "hand_out")
    return graph.add_sequence([("tools", ToolNode([delegate])), ("report", call_model)])


team = delegating().add_conditional_edges("hand_out", one_task_each).compile()
team_in_one_task = delegating().add_edge("hand_out", "tools").compile()  # its subagents get to ask one at a time
mailer_nested = StateGraph(MessagesState).add_node("mailer", mailer).add_edge(START, "mailer").compile()


class Dialogue(TypedDict):
    dialogue: Annotated[list[AnyMessage], add_messages]


async def echo(state: Dialogue) -> Update:
    return {"dialogue": [AIMessage(f"{len(state['dialogue'])}: {state['dialogue'][-1].text}")]}


dialogue = StateGraph(Dialogue).add_node(echo).add_edge(START, "echo").compile()


async def forget(state: MessagesState) -> Update:
    """Keeps the last three messages."""
    return {"messages": [RemoveMessage(id=message.id) for message in state["messages"][:-3]]}


forgetful = StateGraph(MessagesState).add_sequence([forget, call_model]).add_edge(START, "forget").compile()
