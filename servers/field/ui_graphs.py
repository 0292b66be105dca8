"""Graphs for the tests of front ends, which need to act in the middle of a reply however busy the machine is."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from chat_graphs import mailer
from graphs import State, Update, chain, claude, get_location, send_email, slow, speaker, thread_id
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelRequest, wrap_model_call
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.config import get_store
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


review = HumanInTheLoopMiddleware({"send_email": True})
hesitant = create_agent(claude, [send_email, slow], middleware=[review, hesitate_when_told])
thorough = chain(mail=mailer, think=speaker("think"), report=hesitate).compile()
proposer = chain(propose=propose).compile()
