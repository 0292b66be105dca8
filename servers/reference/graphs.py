"""Deterministic graphs that make a real LangGraph server emit every kind of event.

No model provider is called. Each graph takes `{"messages": [...]}` plus the
optional knobs in `State`.
"""

from __future__ import annotations

import asyncio
import json
import operator
from collections import Counter
from collections.abc import AsyncIterator
from typing import Annotated, Any, TypedDict

from langchain.agents import create_agent
from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, AnyMessage, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.prebuilt import ToolRuntime
from langgraph.stream import StreamChannel, StreamTransformer
from langgraph.stream.transformers import CustomTransformer, UpdatesTransformer
from langgraph.types import RetryPolicy, Send, interrupt


class State(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    log: Annotated[list[str], operator.add]
    tokens: int  # how many tokens a reply has
    delay: float  # seconds between tokens
    size: int  # bytes in `blob`
    blob: str


class Scripted(BaseChatModel):
    """Streams the given chunks, then raises if `then_raise` is set."""

    chunks: list[dict[str, Any]] = []
    delay: float = 0.0
    then_raise: str | None = None

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **kwargs: Any) -> Scripted:
        return self

    def _should_stream(self, **kwargs: Any) -> bool:
        return True

    def script(self, messages: list[Any]) -> list[dict[str, Any]]:
        return self.chunks

    def _generate(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("streaming only")

    async def _astream(self, messages: list[Any], *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        for chunk in self.script(messages):
            await asyncio.sleep(self.delay)
            yield ChatGenerationChunk(message=AIMessageChunk(**chunk))
        if self.then_raise:
            raise ConnectionError(self.then_raise)


def words(prefix: str, count: int) -> list[dict[str, Any]]:
    """Chunks that spell `prefix0 prefix1 ...`; the last one carries usage."""
    chunks: list[dict[str, Any]] = [{"content": f"{prefix}{i} "} for i in range(count)]
    chunks[-1]["usage_metadata"] = {"input_tokens": 13, "output_tokens": count, "total_tokens": 13 + count}
    return chunks


async def reply(model: Scripted, state: State) -> State:
    return {"messages": [await model.ainvoke(state.get("messages") or "hi")]}


def say(prefix: str, delay: float = 0.0) -> Any:
    async def node(state: State) -> State:
        chunks = words(prefix, state.get("tokens", 5))
        return await reply(Scripted(chunks=chunks, delay=state.get("delay", delay)), state)

    return node


def ask(question: Any) -> Any:
    async def node(state: State) -> State:
        return {"log": [f"{question}={interrupt({'question': question})}"]}

    return node


def chain(name: str, *, transformers: tuple[Any, ...] = (), **nodes: Any) -> Any:
    builder = StateGraph(State).add_sequence(list(nodes.items()))
    builder.add_edge(START, next(iter(nodes)))
    return builder.compile(name=name, transformers=[CustomTransformer, UpdatesTransformer, *transformers])


def side_by_side(name: str, **nodes: Any) -> Any:
    builder = StateGraph(State)
    for node_name, node in nodes.items():
        builder.add_node(node_name, node).add_edge(START, node_name)
    return builder.compile(name=name)


# Messages

chat = chain("chat", answer=say("w"))
parallel_chat = side_by_side("parallel_chat", left=say("L", 0.01), right=say("R", 0.01))


async def think(state: State) -> State:
    parts = [("reasoning", "let me ", 0), ("reasoning", "think", 0), ("text", "héllo ", 1), ("text", "世界\u2028🙂", 1)]
    chunks = [{"content": [{"type": kind, kind: text, "index": index}]} for kind, text, index in parts]
    return await reply(Scripted(chunks=chunks), state)


reasoning = chain("reasoning", think=think)


async def grow(state: State) -> State:
    return {"blob": "x" * state.get("size", 3_000_000)}


big_state = chain("big_state", grow=grow)

# Failures


async def break_midway(state: State) -> State:
    return await reply(Scripted(chunks=[{"content": "partial "}], then_raise="provider went away"), state)


fail = chain("fail", answer=break_midway)

_attempts: Counter[str] = Counter()


async def break_once(state: State, config: RunnableConfig) -> State:
    thread_id = config["configurable"]["thread_id"]
    _attempts[thread_id] += 1
    if _attempts[thread_id] % 2:
        return await break_midway(state)
    return await reply(Scripted(chunks=words("ok", 2)), state)


retry = (
    StateGraph(State)
    .add_node("answer", break_once, retry_policy=RetryPolicy(initial_interval=0.01))
    .add_edge(START, "answer")
    .compile(name="retry")
)

# Interrupts

approve = chain("approve", draft=say("draft"), review=ask("send"), finish=say("sent"))
approve_parallel = side_by_side("approve_parallel", a=ask("a"), b=ask("b"))
approve_nested = chain("approve_nested", inner=chain("inner", review=ask("inner")), finish=say("done"))


async def ask_twice(state: State) -> State:
    first = interrupt({"question": "first"})
    second = interrupt({"question": "second"})
    return {"log": [f"first={first}", f"second={second}"]}


approve_twice = chain("approve_twice", review=ask_twice)

# Subgraphs

nested = chain(
    "nested",
    intro=say("root"),
    child=chain("child", talk=say("child"), grandchild=chain("grandchild", talk=say("grand"))),
)
fan_out = (
    StateGraph(State)
    .add_node("worker", chain("worker", talk=say("job", 0.01)))
    .add_conditional_edges(START, lambda _: [Send("worker", {"log": [f"job{i}"]}) for i in range(3)])
    .compile(name="fan_out")
)

# Extensions


class Progress(StreamTransformer):
    """Republishes what nodes write on the named channel `custom:progress`."""

    required_stream_modes = ("custom",)

    def __init__(self, scope: tuple[str, ...] = ()) -> None:
        super().__init__(scope)
        self.channel: StreamChannel[Any] = StreamChannel("progress")

    def init(self) -> dict[str, Any]:
        return {"progress": self.channel}

    def process(self, event: Any) -> bool:
        if event["method"] == "custom" and "percent" in event["params"]["data"]:
            self.channel.push(event["params"]["data"])
        return True


async def report(state: State) -> State:
    write = get_stream_writer()
    for percent in (0, 50, 100):
        write({"percent": percent})
    write({"name": "status", "payload": "finished"})
    write({"name": "status", "step": "flat"})
    return {"log": ["reported"]}


progress = chain("progress", transformers=(Progress,), work=report)

# Tools


@tool
async def search(query: str, runtime: ToolRuntime) -> str:
    """Stream three partial results, then return."""
    for i in range(3):
        runtime.emit_output_delta(f"hit{i} ")
        await asyncio.sleep(0.01)
    return f"found {query}"


@tool
async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@tool
async def explode() -> str:
    """Raise."""
    raise ValueError("tool blew up")


@tool
async def stall() -> str:
    """Take a minute, so that a run can be cancelled mid-tool."""
    await asyncio.sleep(60)
    return "late"


@tool
async def confirm(action: str) -> str:
    """Interrupt from inside a tool."""
    return f"{action}: {interrupt({'question': action})}"


@tool
async def read_local(path: str, runtime: ToolRuntime) -> str:
    """Ask the client to run this call, and return its answer."""
    call = {"id": runtime.tool_call_id, "name": "read_local", "args": {"path": path}}
    return json.dumps(interrupt({"type": "tool", "tool_call": call})[runtime.tool_call_id])


researcher = chain("researcher", talk=say("note"))


@tool
async def delegate(topic: str) -> str:
    """Run a subagent."""
    return (await researcher.ainvoke({"messages": [topic]}))["messages"][-1].text


class Caller(Scripted):
    """Asks for `calls` in one message, then answers once their results are in."""

    calls: list[tuple[str, dict[str, Any]]] = []

    def script(self, messages: list[Any]) -> list[dict[str, Any]]:
        if isinstance(messages[-1], ToolMessage):
            return words("done", 2)
        pieces: list[dict[str, Any]] = []
        for index, (name, args) in enumerate(self.calls):
            text = json.dumps(args)
            pieces.append({"index": index, "name": name, "id": f"call-{len(messages)}-{index}", "args": text[:1]})
            pieces.append({"index": index, "name": None, "id": None, "args": text[1:]})
        return [{"content": "", "tool_call_chunks": [piece]} for piece in pieces]


class Planner(Scripted):
    """The user's message lists tools by name. Each reply has 2 kB of text and calls the next, until none is left."""

    def script(self, messages: list[Any]) -> list[dict[str, Any]]:
        asked_at = max(index for index, message in enumerate(messages) if message.type == "human")
        step, plan = (len(messages) - asked_at) // 2, messages[asked_at].text.split()
        chunks = [*words(f"s{step}-", 10), {"content": "x" * 2000}]
        if step < len(plan):
            args = json.dumps({"a": step, "b": 1, "action": "delete", "topic": "otters"})
            call = {"index": 0, "name": plan[step], "id": f"call-{len(messages)}", "args": args}
            chunks.append({"content": "", "tool_call_chunks": [call]})
        return chunks


TOOLS = [search, add, explode, stall, confirm, read_local, delegate]


def agent(name: str, *calls: tuple[str, dict[str, Any]], delay: float = 0.0) -> Any:
    return create_agent(Caller(calls=list(calls), delay=delay), TOOLS, name=name)


tools = agent("tools", ("search", {"query": "otters"}), ("add", {"a": 2, "b": 3}))
tool_error = agent("tool_error", ("explode", {}))
tool_stall = agent("tool_stall", ("stall", {}))
tool_approve = agent("tool_approve", ("confirm", {"action": "delete"}))
client_tools = agent("client_tools", *(("read_local", {"path": path}) for path in "abc"), delay=0.1)
many_steps = create_agent(Planner(delay=0.01), TOOLS, name="many_steps")
subagent = agent("subagent", ("delegate", {"topic": "otters"}))
