"""Agents that act. Each side effect is noted in the store, under ("outbox", thread id)."""

import asyncio
import os
from uuid import NAMESPACE_URL, uuid4, uuid5

from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
)
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.config import get_config, get_store
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolRuntime
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import interrupt
from providers import SCRIPTS, Reply, asked, gpt, results, script
from shapes import chain


async def record(action):
    await get_store().aput(("outbox", str(get_config()["configurable"]["thread_id"])), str(uuid4()), {"action": action})


@tool
async def send_email(to: str) -> str:
    """Send an email."""
    await record(to)
    return f"sent to {to}"


@script
def mailing(turns):
    """`email ana bob` sends one each, `twins ana bob` gives both calls one id, `later ana` talks for 3 s first."""
    verb, *names = asked(turns).split()
    if results(turns) or verb not in ("email", "twins", "later"):
        return Reply("; ".join(results(turns)) or f"Heard {[turn.text for turn in turns if turn.role == 'user']}")
    calls = [("send_email", {"to": name}) for name in names]
    return (
        Reply("wait " * 60, calls, delay=0.05)
        if verb == "later"
        else Reply(calls=calls, call_id="call_0" if verb == "twins" else None)
    )


mailer = create_agent(gpt("mailing"), [send_email], middleware=[HumanInTheLoopMiddleware({"send_email": True})])
mailer_per_call = create_agent(
    gpt("mailing"), [send_email], middleware=[HumanInTheLoopMiddleware({"send_email": True}, interrupt_mode="per_call")]
)
mailer_unasked = create_agent(gpt("mailing"), [send_email])


class Elsewhere(RemoteGraph):
    """A `RemoteGraph` uses its caller's thread id, and on the caller's own server would wait for it for ever."""

    def _sanitize_config(self, config):
        config = super()._sanitize_config(config)
        if thread_id := config.get("configurable", {}).get("thread_id"):
            config["configurable"]["thread_id"] = str(uuid5(NAMESPACE_URL, str(thread_id)))
        return config


remote_node = chain(MessagesState, ("remote", Elsewhere("mailer", url=os.environ["OWN_URL"])))


async def ponder(state):
    await asyncio.sleep(0.5)


async def pay(state):
    await record(f"paid on {interrupt('Pay?')}")
    return {"messages": [AIMessage("Paid.")]}


async def ask_twice(state):
    await record(f"first={interrupt('Pay?')} second={interrupt('Delete the account?')}")
    return {"messages": [AIMessage("Noted.")]}


payment = chain(MessagesState, ("ponder", ponder), ("pay", pay))
two_questions = chain(MessagesState, ("ask", ask_twice))


@tool
async def read_local(path: str, runtime: ToolRuntime) -> str:
    """Read a file on the client."""
    call = {"id": runtime.tool_call_id, "name": "read_local", "args": {"path": path}}
    return str(interrupt({"type": "tool", "tool_call": call})[runtime.tool_call_id])


SCRIPTS["reading"] = lambda turns: (
    Reply(results(turns)[0]) if results(turns) else Reply(calls=[("read_local", {"path": "a"})])
)
client_tool = create_agent(gpt("reading"), [read_local])


async def tell_context(state):
    return {"messages": [AIMessage(f"In {get_config()['configurable'].get('language')}.")]}


with_config = chain(MessagesState, ("tell", tell_context))
