"""A twin of each graph in `servers/reference/`, with the same names, text and knobs."""

from __future__ import annotations

import asyncio
import json
from dataclasses import replace
from typing import Any

from langgraph_client.testing._graph import Context, Graph, Node, Stage, Work
from langgraph_client.testing._messages import Json, message, text_of
from langgraph_client.testing._model import call_pieces, pieces, stream_message, usage_of
from langgraph_client.testing._tools import Tool, ask_client, caused_by, report_tool, tool_message, tool_node

BARE = Graph(
    initial={"messages": [], "log": []},
    keys=frozenset({"messages", "log", "tokens", "delay", "size", "blob"}),
    has_transformers=False,
)


def in_order(*nodes: Node) -> Graph:
    return replace(BARE, plan=tuple((node,) for node in nodes))


def chain(**nodes: Work | Graph) -> Graph:
    return replace(in_order(*(Node(name, work) for name, work in nodes.items())), has_transformers=True)


def at_once(**nodes: Work) -> Graph:
    return replace(BARE, plan=(tuple(Node(name, work) for name, work in nodes.items()),))


# Messages


async def words(context: Context, prefix: str, count: int, delay: float = 0, name: str | None = None) -> Json:
    tokens = pieces("text", [f"{prefix}{number} " for number in range(count)])
    return await stream_message(context, tokens, delay=delay, usage=usage_of(13, count), name=name)


def say(prefix: str, delay: float = 0) -> Work:
    return lambda context: words(context, prefix, context.state.get("tokens", 5), context.state.get("delay", delay))


async def think(context: Context) -> Json:
    script = pieces("reasoning", ["let me ", "think"]) + pieces("text", ["héllo ", "世界\u2028🙂"], index=1)
    return await stream_message(context, script)


async def stutter(context: Context) -> Json:
    tokens = pieces("text", ["ha"] * context.state.get("tokens", 5))
    return await stream_message(context, tokens, delay=context.state.get("delay", 0))


async def return_message(context: Context) -> Json:
    return {"messages": [message("ai", "no model wrote this")]}


async def return_list(context: Context) -> list[Json]:
    return [message("ai", "in a list")]


async def grow(context: Context) -> Json:
    return {"blob": "x" * context.state.get("size", 3_000_000)}


async def break_midway(context: Context) -> Json:
    return await stream_message(context, pieces("text", ["partial "]), error=ConnectionError("provider went away"))


async def break_once(context: Context) -> Json:
    try:
        return await break_midway(context)
    except ConnectionError:
        await asyncio.sleep(0.01)
        return await words(context, "ok", 2)


async def report(context: Context) -> Json:
    for percent in (0, 50, 100):
        context.emit("custom:progress", {"percent": percent})
        context.emit("custom", {"percent": percent})
    context.emit("custom", {"name": "status", "payload": "finished"})
    context.emit("custom", {"name": "status", "step": "flat"})
    return {"log": ["reported"]}


# Pauses


def ask(*questions: str) -> Work:
    async def work(context: Context) -> Json:
        return {"log": [f"{question}={context.ask({'question': question})}" for question in questions]}

    return work


def ask_then_say(question: str) -> Work:
    async def work(context: Context) -> Json:
        return {**await ask(question)(context), **await say(question)(context)}

    return work


async def log_settings(context: Context) -> Json:
    config = context.kwargs["config"]
    seen = {
        "user": context.kwargs["context"].get("user"),
        "model": config["configurable"].get("model"),
        "ticket": config["metadata"].get("ticket"),
        "recursion_limit": config.get("recursion_limit"),
    }
    return {"log": [json.dumps(seen)]}


# Tools


async def search(context: Context, call: Json) -> str:
    for number in range(3):
        if context.node.sent:  # a hand-built `ToolNode` reports nothing
            report_tool(context, call, "tool-output-delta", delta=f"hit{number} ")
        await asyncio.sleep(0.01)
    return f"found {call['args']['query']}"


async def add(context: Context, call: Json) -> Any:
    return call["args"]["a"] + call["args"]["b"]


async def explode(context: Context, call: Json) -> str:
    raise ValueError("tool blew up")


async def stall(context: Context, call: Json) -> str:
    return await asyncio.sleep(60, "late")


async def confirm(context: Context, call: Json) -> str:
    action = call["args"]["action"]
    return f"{action}: {context.ask({'question': action})}"


async def read_local(context: Context, call: Json) -> str:
    return json.dumps(ask_client(context, call))


async def delegate(context: Context, call: Json) -> str:
    task = {"messages": [call["args"]["topic"]]}
    state = await context.enter(chain(talk=say("note")), task, graph_name="subagent", cause=caused_by(call))
    return text_of(state["messages"][-1])


def agent(name: str | None, *calls: tuple[Tool, Json], delay: float = 0) -> Graph:
    """A model that makes these calls, then answers. With a name it is from `create_agent`; without, hand-built."""
    tools = {tool.__name__: tool for tool, _ in calls}

    async def model(context: Context) -> Json:
        messages = context.state["messages"]
        if messages[-1]["type"] == "tool":
            return await words(context, "done", 2, delay, name)
        script = [
            piece
            for index, (tool, args) in enumerate(calls)
            for piece in call_pieces(f"call-{len(messages)}-{index}", tool.__name__, args, index)
        ]
        update = await stream_message(context, script, delay=delay, name=name)
        made = update["messages"][0]["tool_calls"]
        stage = tuple(tool_node(call, tools[call["name"]]) for call in made) if name else (Node("tools", run_all),)
        context.then((stage, model_stage))
        return update

    async def run_all(context: Context) -> Json:
        results = []
        for call in context.state["messages"][-1]["tool_calls"]:
            try:
                results.append(tool_message(call, await tools[call["name"]](context, call)))
            except ValueError as error:
                results.append(tool_message(call, f"Error: {error!r}\n Please fix your mistakes.", "error"))
        return {"messages": results}

    model_stage: Stage = (Node("model", model),)
    schema = Graph(keys=frozenset({"messages"}), has_transformers=False) if name else BARE
    return replace(schema, plan=(model_stage,), branches=(("model", "__end__"), ("model", "tools"), ("tools", "model")))


SEARCH, ADD, CONFIRM = (search, {"query": "otters"}), (add, {"a": 2, "b": 3}), (confirm, {"action": "delete"})
WORKER = chain(talk=say("job", 0.01))

TWINS = {
    "chat": chain(answer=say("w")),
    "parallel_chat": at_once(left=say("L", 0.01), right=say("R", 0.01)),
    "reasoning": chain(think=think),
    "repeated": chain(answer=stutter),
    "canned": chain(answer=return_message),
    "list_state": replace(at_once(answer=return_list), initial=[]),
    "big_state": chain(grow=grow),
    "progress": chain(work=report),
    "fail": chain(answer=break_midway),
    "retry": at_once(answer=break_once),
    "approve": chain(draft=say("draft"), review=ask("send"), finish=say("sent")),
    "approve_parallel": at_once(a=ask("a"), b=ask("b")),
    "approve_nested": chain(inner=chain(review=ask("inner")), finish=say("done")),
    "approve_twice": chain(review=ask("first", "second")),
    "approve_then_talk": at_once(a=ask_then_say("a"), b=ask_then_say("b")),
    "approve_while_talking": at_once(review=ask("send"), talk=say("w", 0.05)),
    "settings": in_order(Node("before", log_settings), Node("review", ask("go")), Node("after", log_settings)),
    "breakpoint": in_order(Node("draft", say("draft")), Node("finish", say("sent"), is_breakpoint=True)),
    "nested": chain(intro=say("root"), child=chain(talk=say("child"), grandchild=chain(talk=say("grand")))),
    "nested_fail": chain(child=chain(answer=break_midway)),
    "fan_out": replace(BARE, plan=(tuple(Node("worker", WORKER, sent={"log": [f"job{n}"]}) for n in range(3)),)),
    "tools": agent("tools", SEARCH, ADD),
    "tool_error": agent("tool_error", (explode, {})),
    "tool_stall": agent("tool_stall", (stall, {})),
    "tool_approve": agent("tool_approve", CONFIRM),
    "client_tools": agent("client_tools", *((read_local, {"path": path}) for path in "abc"), delay=0.1),
    "client_and_human": agent("client_and_human", (read_local, {"path": "a"}), CONFIRM),
    "subagent": agent("subagent", (delegate, {"topic": "otters"})),
    "tool_node": agent(None, SEARCH, ADD),
    "tool_handled": agent(None, (explode, {}), ADD),
}
