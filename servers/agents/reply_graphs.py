"""Graphs whose replies, or whose earlier turns, are not where one would first look."""

import operator
from typing import Annotated, TypedDict

from graphs import research, tide
from langchain.agents import create_agent
from langchain.agents.middleware import before_agent
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import ToolNode
from providers import SCRIPTS, Reply, asked, gpt, results
from shapes import chain, speaking

echo = gpt("echo")

# Each turn's reply has the same id


async def fixed_text(state):
    return {"messages": [AIMessage("Noted.", id="reply")]}


async def renamed(state):
    reply = await echo.ainvoke(state["messages"])
    return {"messages": [reply.model_copy(update={"id": "reply"})]}


class Appended(TypedDict):
    messages: Annotated[list, operator.add]


same_reply = chain(MessagesState, ("reply", fixed_text))
same_reply_id = chain(MessagesState, ("reply", renamed))
same_reply_id_appended = chain(Appended, ("reply", fixed_text))


# A hook's model call is the answer after all


@before_agent(can_jump_to=["end"])
async def refuse(state, runtime):
    return {"messages": [await echo.ainvoke(state["messages"])], "jump_to": "end"}


hook_answers = create_agent(gpt("screener"), middleware=[refuse])


# A draft waits under another key


class Drafted(MessagesState):
    draft: str


async def draft(state):
    return {"draft": (await echo.ainvoke(state["messages"])).text}


async def publish(state):
    return {"messages": [AIMessage(state["draft"])]}


drafted = chain(Drafted, ("draft", draft), ("publish", publish))


# A node consults an agent, and keeps its answer out of the conversation

adviser = create_agent(gpt("screener"))


async def consult(state):
    await adviser.ainvoke({"messages": ["Is this risky?"]})


consulting = chain(MessagesState, ("consult", consult), ("reply", speaking("echo")))


# No conversation at all


class Topic(TypedDict):
    topic: str


async def expand(state):
    return {"topic": (await echo.ainvoke(state["topic"])).text}


no_conversation = chain(Topic, ("expand", expand))


# Only the last two turns are kept


async def trim(state):
    return {"messages": [RemoveMessage(message.id) for message in state["messages"][:-3]]}


trimmed = chain(MessagesState, ("trim", trim), ("reply", speaking("echo")))


# The first message is kept too


async def trim_middle(state):
    return {"messages": [RemoveMessage(message.id) for message in state["messages"][1:-3]]}


trimmed_in_the_middle = chain(MessagesState, ("trim", trim_middle), ("reply", speaking("echo")))


# A long chat with no model, which is summarised every hundred messages


async def count(state):
    messages = state["messages"]
    reply = AIMessage(f"About {messages[-1].text}.")
    if len(messages) < 100:
        return {"messages": [reply]}
    summary = HumanMessage("DIGEST", additional_kwargs={"lc_source": "summarization"})
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), summary, *messages[-3:], reply]}


async def chat_on(state):
    """Takes the user's part too, so that one run makes many turns."""
    return {"messages": [HumanMessage(str(state["turn"] + 1))], "turn": state["turn"] + 1}


class Counted(MessagesState):
    turn: int


long_chat = (
    StateGraph(Counted)
    .add_sequence([chat_on, count])
    .add_edge(START, "chat_on")
    .add_conditional_edges("count", lambda state: END if state["turn"] >= 120 else "chat_on")
    .compile()
)


# Calls with empty ids


async def ask_without_ids(state):
    return {
        "messages": [AIMessage("", tool_calls=[{"id": "", "name": "tide", "args": {"port": port}} for port in "AB"])]
    }


empty_ids = chain(MessagesState, ("ask", ask_without_ids), ("tools", ToolNode([tide])))


# A subagent of a subagent

foreman = create_agent(gpt("lead"), [research, tide], name="foreman")


@tool
async def survey(ports: str) -> str:
    """Ask the foreman."""
    await foreman.ainvoke({"messages": [ports]})
    return "surveyed"


SCRIPTS["chief"] = lambda turns: (
    Reply("Surveyed.") if results(turns) else Reply(calls=[("survey", {"ports": asked(turns)})])
)
nested_team = create_agent(gpt("chief"), [survey])
