"""Graphs that call the server that they run in, with this checkout's client and with langgraph-sdk."""

from __future__ import annotations

import os
import sys
from typing import Any, TypedDict

import langgraph_sdk
from langgraph.graph import START, StateGraph

sys.path += os.environ["CLIENT_PATH"].split(os.pathsep)  # last, so that the server keeps its own packages

from langgraph_client import errors, get_client, get_sync_client

HI = {"messages": [{"role": "user", "content": "hi"}]}
TRANSPORTS = ("sse", "websocket", "runs")

# Made at import, while the server is still being built.
client, sync_client, peer = get_client(), get_sync_client(), langgraph_sdk.get_client()
server, sync_server = get_client(as_server=True), get_sync_client(as_server=True)


class State(TypedDict, total=False):
    seen: dict[str, Any]


def rights(created: Any, found: list[Any]) -> dict[str, Any]:
    return {"owner": created["metadata"].get("owner"), "sees": sorted({t["metadata"].get("owner", "") for t in found})}


async def rights_of(caller: Any) -> dict[str, Any] | str:
    """Whom `caller` acts as, or why it is refused."""
    try:
        return rights(await caller.threads.create(), await caller.threads.search(limit=1000))
    except errors.AuthenticationError as error:
        return str(error)


def sync_rights_of(caller: Any) -> dict[str, Any] | str:
    try:
        return rights(caller.threads.create(), caller.threads.search(limit=1000))
    except errors.AuthenticationError as error:
        return str(error)


async def call(_: State) -> State:
    return await call_with(client)


def call_sync(_: State) -> State:
    return call_sync_with(sync_client)


async def call_with(streamer: Any) -> State:
    callers = {
        "peer": peer,
        "ours": client,
        "made here": get_client(),
        "server": server,
        "bob": client.with_options(headers={"authorization": "Bearer bob"}),
        "bob, from the server's": server.with_options(headers={"authorization": "Bearer bob"}),
    }
    seen: dict[str, Any] = {name: await rights_of(caller) for name, caller in callers.items()}
    for transport in TRANSPORTS:
        async with streamer.threads.stream(assistant_id="chat", transport=transport) as thread:
            await thread.run.start(input=HI)
            seen[transport] = [token async for message in thread.messages async for token in message.text]
    return {"seen": seen}


def call_sync_with(streamer: Any) -> State:
    seen: dict[str, Any] = {"ours": sync_rights_of(sync_client), "server": sync_rights_of(sync_server)}
    for transport in TRANSPORTS:
        with streamer.threads.stream(assistant_id="chat", transport=transport) as thread:
            thread.run.start(input=HI)
            seen[transport] = [token for message in thread.messages for token in message.text]
    return {"seen": seen}


caller = StateGraph(State).add_node(call).add_edge(START, "call").compile()
sync_caller = StateGraph(State).add_node(call_sync).add_edge(START, "call_sync").compile()
