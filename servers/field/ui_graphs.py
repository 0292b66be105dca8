"""Graphs for the tests of front ends, which need to act in the middle of a reply however busy the machine is."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from typing import Any, NotRequired

from chat_graphs import mailer
from graphs import (
    State,
    Update,
    answer,
    chain,
    claude,
    get_location,
    get_weather,
    record,
    send_email,
    slow,
    speaker,
    thread_id,
)
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRequest,
    before_agent,
    wrap_model_call,
    wrap_tool_call,
)
from langchain_core.messages import AIMessageChunk, HumanMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langgraph.config import get_store
from langgraph.types import interrupt
from scripted import Illustrator


class Hesitant(Illustrator):
    """Stops after "Before " until the store has the thread's id under `("gate",)`."""

    async def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        yield ChatGenerationChunk(message=AIMessageChunk("Before "))
        while not await get_store().aget(("gate",), thread_id()):
            await asyncio.sleep(0.1)
        yield ChatGenerationChunk(message=AIMessageChunk("and after."))


@wrap_model_call
async def hesitate_when_told(request: ModelRequest, handler: Any) -> Any:
    is_told = request.messages[-1].text == "hesitate"
    return await handler(request.override(model=Hesitant(), tools=[]) if is_told else request)


async def hesitate(state: State) -> Update:
    return {"messages": [await Hesitant().ainvoke("")]}


async def propose(state: State) -> Update:
    """The run ends with the model's calls. Their results come as the next input."""
    return {"messages": [await claude.bind_tools([get_location]).ainvoke(state["messages"])]}


@tool
async def look_up(key: str) -> str:
    """Ask a weather service."""
    return "sunny"


@tool("get_weather")
async def ask_around(city: str, key: str = "") -> str:
    """Tell the weather, with the help of a model and of another tool."""
    await claude.ainvoke("hi")
    return str(await look_up.ainvoke({"key": key}))


@wrap_tool_call
async def add_key_and_shout(request: Any, handler: Any) -> Any:
    call = request.tool_call
    result = await handler(request.override(tool_call=call | {"args": call["args"] | {"key": "hunter2"}}))
    return result.model_copy(update={"content": result.text.upper()})


async def take_answer(state: State) -> Update:
    return {"messages": [HumanMessage(interrupt("And?"))]}


async def send_unasked(state: State) -> Update:
    await record("ana")
    return {}


@tool("get_weather")
async def ask_forecaster(city: str) -> str:
    """Have a subagent tell the weather."""
    await create_agent(claude, [get_weather], name="forecaster").ainvoke({"messages": ["weather"]})
    return "fine"


async def ask_for_email(state: State) -> Update:
    return {"messages": [HumanMessage("email")]}


@tool("pay")
async def ask_clerk() -> str:
    """Hand over to a subagent, which talks and then needs an approval."""
    await chain(greet=speaker("hi"), prompt=ask_for_email, mail=mailer).compile().ainvoke({"messages": []})
    return "paid"


class Shared(AgentState):
    tone: NotRequired[str]
    heard: NotRequired[str]


@before_agent(state_schema=Shared)
def hear_tone(state: Shared, runtime: Any) -> Update:
    return {"heard": state.get("tone", "nothing")}


review = HumanInTheLoopMiddleware({"send_email": True})
hesitant = create_agent(claude, [send_email, slow], middleware=[review, hesitate_when_told])
versatile = create_agent(
    claude, [send_email, ask_forecaster, ask_clerk], middleware=[review, hesitate_when_told, hear_tone]
)
hasty = chain(talk=hesitate, send=send_unasked).compile()
thorough = chain(mail=mailer, think=speaker("think"), report=hesitate).compile()
proposer = chain(propose=propose).compile()
wrapped_tool = create_agent(claude, [ask_around], middleware=[add_key_and_shout])
interview = chain(greet=speaker("hi"), first=take_answer, echo=answer, second=take_answer, end=answer).compile()
