"""Agents as people build them: teams, middleware, and work inside tools."""

import asyncio
from typing import Annotated

from deepagents import create_deep_agent
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import (
    PIIMiddleware,
    SummarizationMiddleware,
    before_agent,
    before_model,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langchain_deepseek import ChatDeepSeek
from langgraph.config import get_stream_writer
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt
from langgraph_supervisor import create_supervisor
from langgraph_swarm import create_handoff_tool, create_swarm
from providers import SCRIPTS, Reply, asked, bedrock, gemini, gpt, ollama, results, script
from pydantic import BaseModel
from shapes import chain, speaking, tool_loop

# Each provider's chunks


@tool
async def tide(port: str) -> str:
    """Tell the tide at a port."""
    return f"high at {port}"


def two_tides(turns, **how):
    if found := results(turns):
        return Reply(f"Tides: {', '.join(found)}.", thought=how.get("thought") and "Both are in.")
    return Reply("Looking now.", [("tide", {"port": "Brest"}), ("tide", {"port": "Cork"})], **how)


SCRIPTS["thinking_tides"] = lambda turns: two_tides(turns, thought="Two ports to check.")
SCRIPTS["tides"] = lambda turns: two_tides(turns, thought="")
SCRIPTS["tides_at_zero"] = lambda turns: two_tides(turns, thought="", index=0)

on_deepseek = create_agent(gpt("thinking_tides", ChatDeepSeek), [tide])
on_responses = create_agent(gpt("thinking_tides", use_responses_api=True), [tide])
on_ollama = create_agent(ollama("thinking_tides"), [tide])
on_gemini = create_agent(gemini("thinking_tides"), [tide])
on_bedrock = create_agent(bedrock("thinking_tides"), [tide])
on_openai = create_agent(gpt("tides"), [tide])
on_index_zero = create_agent(gpt("tides_at_zero"), [tide])


# Every call has the same id


@script
def same_id(turns):
    found = results(turns)
    if len(found) == 2:
        return Reply(f"Tides: {', '.join(found)}.")
    return Reply(calls=[("tide", {"port": asked(turns).split()[len(found)]})], call_id="call_0")


reused_ids = create_agent(gpt("same_id"), [tide])


# A supervisor


@script
def boss(turns):
    if turns[-1].role == "user":
        return Reply(calls=[("transfer_to_pilot", {})])
    return Reply(f"Final word on {asked(turns)}.")


@script
def pilot(turns):
    if turns[-1].text.startswith("high at"):
        return Reply(f"Pilot says {turns[-1].text}.")
    return Reply(calls=[("tide", {"port": asked(turns)})])


supervisor = create_supervisor([create_agent(gpt("pilot"), [tide], name="pilot")], model=gpt("boss")).compile()


# A swarm: the agent that speaks is a subgraph


@script
def desk(turns):
    return Reply("Passing you on.", [("transfer_to_pilot", {})])


swarm = create_swarm(
    [
        create_agent(gpt("desk"), [create_handoff_tool(agent_name="pilot")], name="desk"),
        create_agent(gpt("pilot"), [tide], name="pilot"),
    ],
    default_active_agent="desk",
).compile()


# A subgraph speaks, then asks

SCRIPTS["planner"] = lambda turns: Reply("The plan is to sail at dawn.")


async def confirm(state):
    return {"messages": [AIMessage(f"Noted: {interrupt('Shall we?')}.")]}


nested_pause = chain(
    MessagesState, ("planning", chain(MessagesState, ("draft", speaking("planner")), ("confirm", confirm)))
)


# Middleware asks a model of its own

SCRIPTS["screener"] = lambda turns: Reply("INTERNAL verdict: low risk customer.")
SCRIPTS["echo"] = lambda turns: Reply(f"About {asked(turns)}.")
screener = gpt("screener")


@before_model
async def screen(state, runtime):
    await screener.ainvoke(state["messages"])


screened = create_agent(gpt("echo"), middleware=[screen])


# A long chat is summarised

SCRIPTS["digest"] = lambda turns: Reply("DIGEST of earlier talk.")
summarised = create_agent(
    gpt("echo"), middleware=[SummarizationMiddleware(gpt("digest"), trigger=("messages", 5), keep=("messages", 2))]
)


# PII middleware on an agent with tools


@script
def contact(turns):
    if found := results(turns):
        return Reply(f"It is {found[0]}, and the master is at master@example.com today.")
    return Reply("One moment.", [("tide", {"port": "Brest"})])


redacted = create_agent(gpt("contact"), [tide], middleware=[PIIMiddleware("email", apply_to_output=True)])


# A tool's result is the answer


@tool(return_direct=True)
async def berth(boat: str) -> str:
    """Give a boat its berth."""
    return f"{boat} has berth 7."


SCRIPTS["direct"] = lambda turns: Reply(calls=[("berth", {"boat": asked(turns)})])
direct = create_agent(gpt("direct"), [berth])


# Structured output as a tool call, with a retry in the second turn


class Depth(BaseModel):
    """The depth at a port."""

    port: str
    metres: int


@script
def sounding(turns):
    wrong = asked(turns) == "Cork" and not results(turns)
    return Reply(calls=[("Depth", {"port": asked(turns), "metres": "deep" if wrong else len(asked(turns))})])


structured = create_agent(gpt("sounding"), [tide], response_format=ToolStrategy(Depth))


# Two tools of one message each ask a person


@tool
async def book(port: str) -> str:
    """Book a mooring."""
    await asyncio.sleep(0.05 if port == "Cork" else 0)
    return f"{port}: {interrupt({'port': port})}"


@script
def bookings(turns):
    if found := results(turns):
        return Reply("; ".join(found))
    return Reply(calls=[("book", {"port": "Brest"}), ("book", {"port": "Cork"})])


asking_node = tool_loop("bookings", [book])
asking_agent = create_agent(gpt("bookings"), [book])


# Parallel tools that each return a Command


class Logbook(AgentState):
    entries: Annotated[list, lambda old, new: old + new]


@tool
async def log(entry: str, runtime: ToolRuntime) -> Command:
    """Write in the logbook."""
    return Command(
        update={
            "entries": [f"SERVER-ONLY {entry}"],
            "messages": [ToolMessage(f"logged {entry}", tool_call_id=runtime.tool_call_id)],
        }
    )


@script
def logger(turns):
    if found := results(turns):
        return Reply(f"{len(found)} logged.")
    return Reply(calls=[("log", {"entry": entry}) for entry in "abc"])


commands_node = tool_loop("logger", [log], Logbook)
commands_agent = create_agent(gpt("logger"), [log], state_schema=Logbook)


# A deep agent's messages are a DeltaChannel, and its user dismisses a question or stops a reply


@script
def deep_script(turns):
    if asked(turns) == "book" and not results(turns):
        return Reply(calls=[("tide", {"port": "Brest"})])
    if asked(turns) == "long":
        return Reply("".join(f"w{i} " for i in range(2000)), delay=0.02)
    return Reply(f"Heard {[turn.text for turn in turns if turn.role == 'user']}")


deep = create_deep_agent(gpt("deep_script"), tools=[tide], interrupt_on={"tide": True})


# State that the output schema leaves out


class Whole(MessagesState):
    margin: str


async def price(state):
    return {"margin": "SERVER-ONLY margin"}


private = chain(
    Whole, ("price", price), ("reply", speaking("echo")), input_schema=MessagesState, output_schema=MessagesState
)


# A long tool loop and its recursion limit


@script
def rounds(turns):
    wanted = int(asked(turns))
    if len(results(turns)) < wanted:
        return Reply(calls=[("tide", {"port": f"p{len(results(turns))}"})], delay=0)
    return Reply(f"Did {wanted}.")


looping = tool_loop("rounds", [tide]).with_config(recursion_limit=5)


# A tool's artifact is for the app to draw


@tool(response_format="content_and_artifact")
async def chart(port: str, runtime: ToolRuntime) -> tuple[str, dict]:
    """Chart the tide."""
    runtime.stream_writer({"heights": [1, 4, 2]})
    return "charted", {"heights": [1, 4, 2], "mark": "ARTIFACT"}


SCRIPTS["charting"] = lambda turns: (
    Reply("See the chart.") if results(turns) else Reply(calls=[("chart", {"port": "Brest"})])
)
artifact = create_agent(gpt("charting"), [chart])


# Retrieval: a router, three graders and a judge around the one call that is the reply


class Route(BaseModel):
    source: str


SCRIPTS["router"] = lambda turns: Reply('{"source": "INTERNAL"}')
SCRIPTS["grader"] = lambda turns: Reply("INTERNAL grade")
SCRIPTS["writer"] = lambda turns: Reply("".join(f"w{i} " for i in range(20)), delay=0.05)
router, grader = gpt("router").with_structured_output(Route), gpt("grader")


async def route(state):
    get_stream_writer()({"name": "progress", "payload": "routing"})
    await router.ainvoke(state["messages"])


async def grade(state):
    await grader.abatch(["a", "b", "c"])


async def judge(state):
    await grader.ainvoke("grounded?")


rag = chain(MessagesState, ("route", route), ("grade", grade), ("write", speaking("writer")), ("judge", judge))


# Work inside tools: a model call, a subagent, and two subagents in one task


@tool
async def condense(text: str) -> str:
    """Shorten a text."""
    await grader.ainvoke(text)
    return "short"


SCRIPTS["condensing"] = lambda turns: (
    Reply("In short.") if results(turns) else Reply(calls=[("condense", {"text": "long"})])
)
tool_with_model = create_agent(gpt("condensing"), [condense])
researcher = create_agent(gpt("pilot"), [tide], name="researcher")


@tool
async def research(port: str) -> str:
    """Ask the researcher."""
    await researcher.ainvoke({"messages": [port]})
    return f"researched {port}"


@script
def lead(turns):
    return (
        Reply("All in.")
        if results(turns)
        else Reply(calls=[("research", {"port": port}) for port in asked(turns).split()])
    )


team = create_agent(gpt("lead"), [research])
team_in_one_task = tool_loop("lead", [research])


# Middleware writes a message in the user's role


@before_agent
async def pin(state, runtime):
    return {"messages": [HumanMessage("INTERNAL instructions", additional_kwargs={"lc_source": "pinned_skill"})]}


pinned = create_agent(gpt("echo"), middleware=[pin])
