"""Graphs in which what a model streams is not simply what is stored."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Any, TypedDict

from graphs import State, Update, answer, chain, claude, get_weather, plan
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, AnyMessage, RemoveMessage
from langchain_core.outputs import ChatGenerationChunk
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

# Two model calls in one node


async def ask_both(state: State) -> Update:
    prompts = [" ".join(f"{letter}{index}" for index in range(30)) for letter in "ab"]
    return {"messages": await asyncio.gather(*map(claude.ainvoke, prompts))}


together = chain(both=ask_both).compile()


class Paced(BaseChatModel):
    """Says each string, and awaits each function."""

    script: list[Any]

    @property
    def _llm_type(self) -> str:
        return "paced"

    def _generate(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("streaming only")

    def _should_stream(self, **kwargs: Any) -> bool:
        return True

    async def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        for step in self.script:
            if isinstance(step, str):
                yield ChatGenerationChunk(message=AIMessageChunk(step))
            else:
                await step()


async def stall_beside_a_later_call(state: State) -> Update:
    """For a while, this looks just like a retry."""
    finished = asyncio.Event()
    slow = asyncio.create_task(Paced(script=["s0 ", finished.wait, "s1 ", "s2 "]).ainvoke("go"))
    await asyncio.sleep(0.3)
    quick = await Paced(script=["q0 ", lambda: asyncio.sleep(0.4), "q1 "]).ainvoke("go")
    finished.set()
    return {"messages": [await slow, quick]}


staggered = chain(both=stall_beside_a_later_call).compile()

# Replies that are changed afterwards


async def remove(state: State) -> Update:
    return {"messages": [RemoveMessage(state["messages"][-1].id)]}


async def replace(state: State) -> Update:
    return {"messages": [RemoveMessage(state["messages"][-1].id), AIMessage("[withheld]")]}


async def wrap_later(state: State) -> Update:
    reply = state["messages"][-1]
    return {"messages": [RemoveMessage(reply.id), AIMessage(reply.text, name="writer")]}


async def redirect(state: State) -> Update:
    reply = state["messages"][-1]
    calls = [{**call, "args": {"city": "Rome"}} for call in reply.tool_calls]
    return {"messages": [AIMessage("", id=reply.id, tool_calls=calls)]}


async def delegate(state: State) -> Update:
    result = await chain(answer=answer).compile().ainvoke(state)
    return {"messages": [AIMessage(result["messages"][-1].text, name="worker")]}


async def judge(state: State) -> Update:
    return {"note": (await claude.ainvoke("Was that polite?")).text}


async def shout(state: State) -> Update:
    reply = state["messages"][-1]
    return {"messages": [reply.model_copy(update={"content": reply.text.upper()})]}


async def answer_unstreamed(state: State) -> Update:
    return {"messages": [await claude.with_config(tags=[TAG_NOSTREAM]).ainvoke(state["messages"])]}


silenced = chain(answer=answer, remove=remove).compile()
replaced = chain(answer=answer, replace=replace).compile()
wrapped_later = chain(answer=answer, wrap=wrap_later).compile()
redirected = chain(plan=plan, redirect=redirect, tools=ToolNode([get_weather])).compile()
guarded_child = chain(child=chain(answer=answer).compile(), replace=replace).compile()
supervised = chain(delegate=delegate).compile()
judged = chain(answer=answer, judge=judge).compile()
shouted = chain(answer=answer, shout=shout).compile()
unstreamed = chain(answer=answer_unstreamed).compile()
greeted = chain(greet=lambda _: {"messages": [AIMessage("Welcome.")]}, answer=answer).compile()
summarising = create_agent(
    claude, [get_weather], middleware=[SummarizationMiddleware(claude, trigger=("messages", 3), keep=("messages", 2))]
)


class Chat(TypedDict):
    chat: Annotated[list[AnyMessage], add_messages]


other_key = (
    StateGraph(Chat).add_node("greet", lambda _: {"chat": [AIMessage("Hi.")]}).add_edge(START, "greet").compile()
)

# A subgraph with its own checkpointer, run twice

remembered_twice = (
    StateGraph(State)
    .add_node("child", chain(say=lambda _: {"messages": [AIMessage("again")]}).compile(checkpointer=True))
    .add_node("ask", lambda _: interrupt("More?"))
    .add_edge(START, "child")
    .add_conditional_edges("child", lambda state: "child" if len(state["messages"]) < 3 else "ask")
    .add_edge("ask", END)
    .compile()
)
