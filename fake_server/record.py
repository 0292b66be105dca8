"""Records what real servers say for each reference graph and each scene: `python -m fake_server.record`.

The fidelity test makes the same observations of the fake, and compares.
"""

from __future__ import annotations

import asyncio
import gzip
import json
import re
import uuid
from collections.abc import AsyncIterable
from pathlib import Path
from typing import Any

import httpx
from websockets.asyncio.client import connect

from . import scenes
from .twins import TWINS
from .wire import CHANNELS, RUN_OPTIONS, STARTERS, Json, collect, frames, start

RECORDINGS = Path(__file__).with_name("recordings.jsonl.gz")
GRAPHS = list(TWINS)
GREETING = [{"role": "user", "content": "hi"}]
CONFIG = {"configurable": {"user": "u1", "model": "m1"}, "recursion_limit": 40}

# Metadata and settings also describe the server's build and host. The fake is held to these keys of them.
KEPT = {
    "metadata": ["ticket", "graph_id", "assistant_id", "run_id", "step", "source"],
    "origin of a message": ["ticket", "run_id", "langgraph_node", "langgraph_checkpoint_ns"],
    "configurable": ["user", "model", "run_id", "thread_id", "graph_id", "__event_streaming_v2"],
}
DROPPED = {"timestamp", "created_at", "updated_at", "state_updated_at", "checkpoint_map"}


async def observe(url: str, graph: str, starter: str) -> Json:
    """Play a graph to its end, answering interrupts one by one, and watch on every wire."""
    thread_id = str(uuid.uuid4())
    path = f"{url}/threads/{thread_id}"
    async with (
        httpx.AsyncClient(base_url=path, timeout=60, trust_env=False) as http,
        http.stream("POST", "/stream/events", json=CHANNELS) as live,
        connect(f"ws{path.removeprefix('http')}/stream/events", proxy=None, max_queue=None) as socket,
    ):
        await http.post(f"{url}/threads", json={"thread_id": thread_id})
        await socket.send(json.dumps({"id": 1, "method": "subscription.subscribe", "params": CHANNELS}))
        await socket.recv()
        seen: Json = {"run stream": [], "run stream, replayed": [], "records": []}
        first = GREETING if graph == "list_state" else {"messages": GREETING, "tokens": 2, "size": 3}
        request: Json | None = {"input": first, "config": CONFIG, "metadata": {"ticket": "t1"}}
        while request:
            streamed = asyncio.create_task(collect(await start(http, starter, {"assistant_id": graph, **request})))
            run = await _latest_run_once_over(http, path, stalls=graph == "tool_stall")
            seen["run stream"] += await streamed
            async with http.stream("GET", f"/runs/{run['run_id']}/stream", headers={"Last-Event-ID": "-1"}) as again:
                seen["run stream, replayed"] += await collect(again)
            state = (await http.get("/state", params={"subgraphs": True})).json()
            seen["records"] += [run, state, _gist_of_thread((await http.get(path)).json())]
            request = _next_request(state) if run["status"] == "success" else None
        history = (await http.post("/history", json={"limit": 50})).json()
        seen["history"] = [{key: state[key] for key in ("values", "next", "metadata")} for state in history]

        # The protocol does not mark a thread's last event, so one more run marks it.
        marker = (await http.post("/runs", json={"assistant_id": "canned", "input": {}, **RUN_OPTIONS})).json()[
            "run_id"
        ]
        seen["sse"] = await _until(marker, (frame["data"] async for frame in frames(live)))
        seen["websocket"] = await _until(marker, (json.loads(text) async for text in socket))
        await http.get(f"/runs/{marker}/join")
        async with http.stream("POST", "/stream/events", json=CHANNELS) as late:
            seen["sse, replayed"] = await _until(marker, (frame["data"] async for frame in frames(late)))
    return {"graph": graph, "starter": starter, **_without_ids(_without_noise(seen))}


def _next_request(state: Json) -> Json | None:
    if not state["interrupts"]:
        return {"input": None} if state["next"] else None
    interrupt = state["interrupts"][0]
    call = interrupt["value"].get("tool_call")
    return {"command": {"resume": {interrupt["id"]: {call["id"]: "contents"} if call else "yes"}}}


async def _latest_run_once_over(http: httpx.AsyncClient, path: str, *, stalls: bool) -> Json:
    while True:
        busy = (await http.get(path)).json()["status"] == "busy"
        run: Json = (await http.get("/runs")).json()[0]
        if not busy:
            return run
        if stalls and (await http.get("/state")).json()["next"] == ["tools"]:
            await asyncio.sleep(0.3)  # nothing in the state tells that the tool has started
            await http.post(f"/runs/{run['run_id']}/cancel", params={"wait": True})
        await asyncio.sleep(0.02)


async def _until(run_id: str, events: AsyncIterable[Json]) -> list[Json]:
    before: list[Json] = []
    async for event in events:
        if run_id in event["event_id"]:
            return before
        before.append(event)
    raise RuntimeError("the stream ended early")


def _gist_of_thread(thread: Json) -> Json:
    """A paused thread's record lags behind its state, both in its values and in which interrupts it lists."""
    values = None if thread["status"] == "interrupted" else thread["values"]
    return {**thread, "values": values, "interrupts": bool(thread.get("interrupts"))}


def _without_noise(value: Any, key: str = "") -> Any:
    if isinstance(value, list):
        return [_without_noise(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "langgraph_node" in value and "source" not in value:
        key = "origin of a message"
    kept = sorted(value.keys() & KEPT[key] if key in KEPT else value.keys() - DROPPED)
    return {name: _without_noise(value[name], name) for name in kept}


def _without_ids(seen: Json) -> Json:
    """Number the ids of each wire as they first appear, so that it still shows which are the same."""

    def renumber(wire: Any) -> Any:
        numbers: dict[str, int] = {}
        text = re.sub(r"\d{13}-0(\.\d+)?", "<ms>-0", json.dumps(wire))
        an_id = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{32}"
        return json.loads(re.sub(an_id, lambda found: f"#{numbers.setdefault(found[0], len(numbers))}", text))

    return {name: renumber(wire) for name, wire in seen.items()}


def load() -> list[Json]:
    return [json.loads(line) for line in gzip.decompress(RECORDINGS.read_bytes()).splitlines()]


async def record(url: str) -> None:
    lines = []
    for graph in GRAPHS:  # few at a time: a busy server orders events differently
        observations = await asyncio.gather(*(observe(url, graph, starter) for starter in STARTERS))
        lines += [json.dumps(observation, separators=(",", ":")) + "\n" for observation in observations]
    RECORDINGS.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


async def record_scenes(url: str) -> None:
    gists = {
        name: {starter: await scenes.observe(url, scene, starter) for starter in STARTERS}
        for name, scene in scenes.SCENES.items()
    }
    lines = (f"{json.dumps(name)}: {json.dumps(gist)}" for name, gist in gists.items())
    scenes.GISTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    from servers import real_server

    with real_server() as address:
        asyncio.run(record(address))
    with real_server("field") as address:
        asyncio.run(record_scenes(address))
