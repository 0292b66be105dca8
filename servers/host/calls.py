"""Graphs that call the server that they run in, with this checkout's client and with langgraph-sdk."""

from __future__ import annotations

import os
import sys
from typing import Any, TypedDict

import langgraph_sdk
from langgraph.graph import START, StateGraph

sys.path += os.environ["CLIENT_PATH"].split(os.pathsep)  # last, so that the server keeps its own packages

from langgraph_client import get_client, get_sync_client

HI = {"messages": [{"role": "user", "content": "hi"}]}
TRANSPORTS = ("auto", "websocket", "runs")

# Made at import, while the server is still being built.
client, sync_client, peer = get_client(), get_sync_client(), langgraph_sdk.get_client()


class State(TypedDict, total=False):
    seen: dict[str, Any]


def rights(created: Any, found: list[Any]) -> dict[str, Any]:
    return {"owner": created["metadata"].get("owner"), "sees": sorted({t["metadata"].get("owner", "") for t in found})}


async def call(_: State) -> State:
    seen: dict[str, Any] = {}
    bob = client.with_options(headers={"authorization": "Bearer bob"})
    for name, caller in (("peer", peer), ("ours", client), ("made here", get_client()), ("bob", bob)):
        seen[name] = rights(await caller.threads.create(), await caller.threads.search(limit=1000))
    for transport in TRANSPORTS:
        async with client.threads.stream(assistant_id="chat", transport=transport) as thread:
            await thread.run.start(input=HI)
            seen[transport] = [token async for message in thread.messages async for token in message.text]
    return {"seen": seen}


def call_sync(_: State) -> State:
    seen: dict[str, Any] = {"ours": rights(sync_client.threads.create(), sync_client.threads.search(limit=1000))}
    for transport in TRANSPORTS:
        with sync_client.threads.stream(assistant_id="chat", transport=transport) as thread:
            thread.run.start(input=HI)
            seen[transport] = [token for message in thread.messages for token in message.text]
    return {"seen": seen}


caller = StateGraph(State).add_node(call).add_edge(START, "call").compile()
sync_caller = StateGraph(State).add_node(call_sync).add_edge(START, "call_sync").compile()
