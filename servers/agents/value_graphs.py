"""Healthy graphs whose stream differs from their stored state."""

import datetime
import decimal
import operator
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from providers import gpt
from shapes import chain

echo = gpt("echo")


class Noted(MessagesState):
    note: Any


class Appended(TypedDict):
    messages: Annotated[list, operator.add]


async def speak(state):
    return {"messages": [await echo.ainvoke(state["messages"])]}


async def note_odd_values(state):
    day = datetime.date(2020, 1, 1)
    return {"note": [day, decimal.Decimal("1.10"), Path("/a/b"), {f"tag{index}" for index in range(20)}]}


async def speak_and_change_in_place(state):
    state["note"].append(2)
    return await speak(state)


async def speak_as_a_pair(state):
    return {"messages": [("assistant", (await echo.ainvoke(state["messages"])).text)]}


async def speak_with_a_notice(state):
    reply = await echo.ainvoke(state["messages"])
    return {"messages": [reply.model_copy(update={"content": f"This is not advice. {reply.text}"})]}


odd_values = chain(Noted, ("speak", speak), ("keep", note_odd_values))
changed_in_place = chain(Noted, ("begin", lambda state: {"note": [1]}), ("speak", speak_and_change_in_place))
pair_reply = chain(Appended, ("speak", speak_as_a_pair))
with_notice = chain(MessagesState, ("speak", speak_with_a_notice))
speak_then_ask = chain(MessagesState, ("speak", speak), ("ask", lambda state: interrupt("ok?") and None))
child_speaks_then_asks = chain(MessagesState, ("child", speak_then_ask))
pair_beside_pause = (
    StateGraph(MessagesState)
    .add_node("speak", speak_as_a_pair)
    .add_node("ask", lambda state: interrupt("ok?") and None)
    .add_node("note", lambda state: {"messages": [("assistant", "Noted.")]})
    .add_edge(START, "note")
    .add_edge(START, "speak")
    .add_edge(START, "ask")
    .compile()
)
