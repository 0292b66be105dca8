"""Everyday shapes of graph, on which a thinned stream is compared with a whole one."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send, interrupt
from providers import SCRIPTS, Reply, asked, gpt, results
from shapes import chain, speaking


def saying(word):
    SCRIPTS[f"says_{word}"] = lambda turns: Reply(f"Reply {word} about {asked(turns)}.")
    return speaking(f"says_{word}")


def agent_with(own_tool, **options):
    def call_then_answer(turns):
        if found := results(turns):
            return Reply(f"Found {found[0]}.")
        return Reply(f"Checking {asked(turns)} now.", [(own_tool.name, {"port": asked(turns)})])

    SCRIPTS[f"calls_{own_tool.name}"] = call_then_answer
    return create_agent(gpt(f"calls_{own_tool.name}"), [own_tool], **options)


@tool
async def depth(port: str) -> str:
    """Tell the depth at a port."""
    return f"deep at {port}"


@tool
async def book(port: str) -> str:
    """Book a berth."""
    return f"{port} booked: {interrupt('Book it?')}"


@tool
async def booker(port: str) -> str:
    """Have a berth booked."""
    return (await booking.ainvoke({"messages": [HumanMessage(port)]}))["messages"][-1].text


async def ask(state):
    return {"messages": [AIMessage(f"Noted: {interrupt('Go on?')}.")]}


async def greet(state):
    return {"messages": [AIMessage("Welcome aboard.")]}


async def drop_last(state):
    return {"messages": [RemoveMessage(id=state["messages"][-1].id)]}


async def pass_on_answer(state):
    return {"messages": (await sounding.ainvoke(state))["messages"][-1:]}


def to_each_berth(state):
    return [Send("worker", {"messages": [HumanMessage(f"berth {number}")]}) for number in range(2)]


sounding = agent_with(depth)
booking = agent_with(book)
speaks_then_asks = chain(MessagesState, ("speak", saying("two")), ("ask", ask))

reviewed_call = agent_with(depth, middleware=[HumanInTheLoopMiddleware({"depth": True})])
subagent_asks = agent_with(booker)
reply_then_child = chain(MessagesState, ("speak", saying("one")), ("child", chain(MessagesState, ("greet", greet))))
second_try = chain(MessagesState, ("first", saying("one")), ("drop", drop_last), ("second", saying("two")))
agent_two_deep = chain(MessagesState, ("outer", chain(MessagesState, ("agent", sounding))))
agent_then_question = chain(MessagesState, ("agent", sounding), ("ask", ask))
agent_in_function = chain(MessagesState, ("wrapper", pass_on_answer))
child_asks = chain(MessagesState, ("child", speaks_then_asks))
agents_fanned_out = (
    StateGraph(MessagesState).add_node("worker", sounding).add_conditional_edges(START, to_each_berth).compile()
)
two_askers = (
    StateGraph(MessagesState)
    .add_node("ask", ask)
    .add_node("child", speaks_then_asks)
    .add_edge(START, "ask")
    .add_edge(START, "child")
    .compile()
)
agent_with_memory = chain(MessagesState, ("agent", agent_with(depth, checkpointer=True)))
