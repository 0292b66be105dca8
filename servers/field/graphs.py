"""Agents as people deploy them: real model clients and middleware, talking to the mock in `provider.py`.

Each graph takes `{"messages": [...]}`, and the last user message picks the model's script.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable
from typing import Any, Literal
from uuid import uuid4

from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRequest,
    ModelResponse,
    ModelRetryMiddleware,
    wrap_model_call,
)
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.config import get_config, get_store
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.types import Send, interrupt
from pydantic import BaseModel

PROVIDER = os.environ["PROVIDER_URL"]
MOCKED: dict[str, Any] = {"api_key": "dummy", "max_retries": 0, "streaming": True, "stream_usage": True}
# With no retries, a request must not meet an idle connection just as the mock closes it.
MOCKED["default_headers"] = {"connection": "close"}
claude = ChatAnthropic(model="claude-sonnet-4-5", base_url=PROVIDER, **MOCKED)
gpt = ChatOpenAI(model="gpt-4.1", base_url=f"{PROVIDER}/v1", use_responses_api=False, **MOCKED)


def thread_id() -> str:
    return str(get_config()["configurable"]["thread_id"])


def conversation() -> dict[str, Any]:
    """Model settings by which the provider tells one thread's first attempt from another's."""
    return {"extra_headers": {"x-conversation": thread_id()}}


async def record(action: str) -> None:
    """Note a side effect in the store, under `("outbox", thread id)`, so that a test can count them."""
    await get_store().aput(("outbox", thread_id()), str(uuid4()), {"action": action})


# Agents


@tool
async def get_weather(city: str) -> str:
    """Tell the weather in a city."""
    return "sunny"


@tool
async def send_email(to: str, body: str) -> str:
    """Send an email."""
    await record(to)
    return f"sent to {to}"


@tool
async def slow() -> str:
    """Take a minute."""
    await asyncio.sleep(60)
    return "late"


@tool
async def get_location(runtime: ToolRuntime) -> Any:
    """Ask the client where the user is."""
    call = {"id": runtime.tool_call_id, "name": "get_location", "args": {}}
    return interrupt({"type": "tool", "tool_call": call})[runtime.tool_call_id]


@wrap_model_call
async def name_conversation(
    request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
) -> ModelResponse:
    return await handler(request.override(model_settings=conversation()))


def is_overloaded(error: Exception) -> bool:
    return "overloaded" in str(error)


def agent(name: str, model: BaseChatModel) -> Any:
    middleware = [
        HumanInTheLoopMiddleware({"send_email": {"allowed_decisions": ["approve", "edit", "reject"]}}),
        ModelRetryMiddleware(retry_on=is_overloaded, on_failure="error", initial_delay=0.05),
        name_conversation,
    ]
    return create_agent(model, [get_weather, send_email, slow, get_location], middleware=middleware, name=name)


class Forecast(BaseModel):
    """The weather in a city."""

    city: str
    sky: str


assistant = agent("assistant", claude)
assistant_openai = agent("assistant_openai", gpt)
structured = create_agent(claude, response_format=Forecast, name="structured")

# Hand-built graphs

Update = dict[str, Any]


class State(MessagesState, total=False):
    note: str
    drafts: list[AnyMessage]


def chain(**nodes: Any) -> StateGraph[Any]:
    steps = list(nodes.items())
    return StateGraph(State, output_schema=MessagesState).add_sequence(steps).add_edge(START, steps[0][0])


async def answer(state: State) -> Update:
    return {"messages": [await claude.ainvoke(state["messages"])]}


async def ask_to_pay(state: State) -> Update:
    """Any answer but "no" pays."""
    if interrupt("Pay?") == "no":
        return {"messages": [AIMessage("Not paid.")]}
    await record("pay")
    return {"messages": [AIMessage(f"Paid. {state.get('note', '')}".strip())]}


payment = chain(pay=ask_to_pay).compile()
payment_remembered = chain(billing=chain(pay=ask_to_pay).compile(checkpointer=True)).compile()


@tool
async def pay() -> str:
    """Hand over to a subagent, which asks first."""
    return str((await payment.ainvoke({"messages": ["pay"]}))["messages"][-1].text)


payment_delegated = create_agent(claude, [pay])


def speaker(script: str) -> Any:
    async def node(state: State) -> Update:
        return {"messages": [await claude.ainvoke(script)]}

    return node


panel = (
    StateGraph(State)
    .add_node("left", speaker("long"))
    .add_node("right", speaker("long x"))
    .add_edge(START, "left")
    .add_edge(START, "right")
    .compile()
)


async def work(state: State) -> Update:
    if state["note"] == "bad":
        await asyncio.sleep(0.5)
        raise ValueError("no such city")
    return {"messages": [await claude.ainvoke("long")]}


branches = (
    StateGraph(State)
    .add_node("worker", chain(work=work).compile())
    .add_conditional_edges(START, lambda _: [Send("worker", {"note": note}) for note in ("good", "bad", "good")])
    .compile()
)


async def draft(state: State) -> Update:
    """Kept from the user twice over: the call is not streamed, and its key is not in the output."""
    return {"drafts": [await claude.with_config(tags=[TAG_NOSTREAM]).ainvoke("a private draft")]}


drafting = chain(draft=draft, answer=answer).compile()


async def sign(state: State) -> Update:
    reply = await claude.ainvoke(state["messages"])
    return {"messages": [AIMessage(reply.text, name="writer", additional_kwargs={"card": "greeting"})]}


rewrapped = chain(sign=sign).compile()


async def redact(state: State) -> Update:
    return {"messages": [AIMessage("[withheld]", id=state["messages"][-1].id)]}


guarded = chain(answer=answer, redact=redact).compile()


async def plan(state: State) -> Update:
    return {"messages": [await claude.bind_tools([get_weather]).ainvoke(state["messages"])]}


async def review_tool_call(state: State) -> Update:
    interrupt(state["messages"][-1].tool_calls)
    return {}


def after_plan(state: State) -> Literal["review_tool_call", "__end__"]:
    return "review_tool_call" if state["messages"][-1].tool_calls else END


reviewed = (
    StateGraph(State)
    .add_sequence([review_tool_call, ("tools", ToolNode([get_weather])), plan])
    .add_edge(START, "plan")
    .add_conditional_edges("plan", after_plan)
    .compile()
)
