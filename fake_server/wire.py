"""Starts runs and reads their frames in bare HTTP, so that no recording depends on the client."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator
from typing import Any

import httpx

Json = dict[str, Any]

STARTERS = ("commands", "run routes")
CHANNELS = {"channels": ["values", "updates", "messages", "tools", "custom", "lifecycle", "input", "tasks"]}
RUN_OPTIONS = {
    "stream_mode": ["values", "updates", "messages-tuple", "tasks", "custom"],
    "stream_subgraphs": True,
    "stream_resumable": True,
    "if_not_exists": "create",
}


async def frames(response: httpx.Response) -> AsyncIterator[Json]:
    """The SSE frames of a response, each with its `event`, `data` and, if it has one, `id`."""
    unread = b""
    async for chunk in response.raise_for_status().aiter_bytes():
        *blocks, unread = (unread + chunk).split(b"\r\n\r\n")
        for block in blocks:
            fields = dict(line.split(": ", 1) for line in block.decode().split("\r\n"))
            if "data" in fields:
                yield {**fields, "data": json.loads(fields["data"])}


async def start(http: httpx.AsyncClient, starter: str, request: Json) -> httpx.Response | None:
    if starter == "run routes":
        return await http.send(http.build_request("POST", "/runs/stream", json=request | RUN_OPTIONS), stream=True)
    method = "run.start"
    if "command" in request:
        [(interrupt_id, response)] = request["command"]["resume"].items()
        method, request = "input.respond", {"interrupt_id": interrupt_id, "response": response}
    reply = (await http.post("/commands", json={"id": 1, "method": method, "params": request})).json()
    if reply["type"] != "success":
        raise RuntimeError(f"{method} was refused: {reply}")
    return None


async def collect(response: httpx.Response | None) -> list[Json]:
    return [frame async for frame in frames(response)] if response else []
