"""Scripts, each beside the real agent in `servers/field/` that it imitates, and the gist in which they must agree.

A provider cuts its tokens, names its ids and words its notes in its own way, so these cannot match event by event.
"""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from langgraph_client.testing import Script

from .wire import CHANNELS, Json, collect, frames, start

GISTS = Path(__file__).with_name("scenes.json")
MODEL = "claude-sonnet-4-5"


@dataclass(frozen=True)
class Scene:
    graph: str
    says: str
    script: Script
    decisions: tuple[Json, ...] = ()


def _usage(taken: int, given: int) -> Json:
    return {"input_tokens": taken, "output_tokens": given}


def _emails(*names: str, approval: Any = True) -> Script:
    script = Script()
    for position, name in enumerate(names):
        script = script.tool(
            "send_email",
            {"to": f"{name}@example.com", "body": "hi"},
            result=lambda args: f"sent to {args['to']}",
            approval=approval,
            same_message=position > 0,
            usage=_usage(10, 4 * len(names)),
            model=MODEL,
        )
    return script.say("Result: as the tool said", model=MODEL)


_APPROVE, _RESPOND = {"type": "approve"}, {"type": "respond", "message": "by hand"}
_EDIT = {"type": "edit", "edited_action": {"name": "send_email", "args": {"to": "z@example.com", "body": "yo"}}}
_BLOCKS: list[Json] = [
    {"type": "reasoning", "reasoning": "Hmm.", "extras": {"signature": "c2ln"}},
    {"type": "text", "text": "An otter.", "annotations": [{"type": "citation", "url": "https://example.com/otters"}]},
    {"type": "image", "url": "https://example.com/otter.png", "mime_type": "image/png"},
]
_RETRIED = "".join(f"ok{number} " for number in range(40))

SCENES = {
    "approve": Scene("any_decision", "email", _emails("a"), (_APPROVE,)),
    "edit": Scene("any_decision", "email", _emails("a"), (_EDIT,)),
    "reject": Scene("any_decision", "email", _emails("a"), ({"type": "reject", "message": "by hand"},)),
    "respond": Scene("any_decision", "email", _emails("a"), (_RESPOND,)),
    "two calls": Scene("any_decision", "two emails", _emails("a", "b"), (_APPROVE, {"type": "reject"})),
    "too few decisions": Scene("any_decision", "two emails", _emails("a", "b"), (_APPROVE,)),
    "not allowed": Scene("assistant", "email", _emails("a", approval=["approve", "edit", "reject"]), (_RESPOND,)),
    "blocks": Scene("illustrated", "hi", Script().say(_BLOCKS, usage={})),
    "retry": Scene(
        "assistant", "flaky", Script().say(_RETRIED, failed_attempt="Half a ", usage=_usage(10, 40), model=MODEL)
    ),
}


async def observe(url: str, scene: Scene, starter: str) -> list[Json]:
    """Play a scene, and tell what each of its runs streamed and what the thread then held."""
    requests: list[Json] = [{"input": {"messages": [scene.says]}}]
    runs = []
    async with (
        httpx.AsyncClient(base_url=f"{url}/threads/{uuid.uuid4()}", timeout=60, trust_env=False, verify=False) as http,
        http.stream("POST", "/stream/events", json=CHANNELS) as live,
    ):
        events = frames(live)
        for request in requests:
            streamed = await collect(await start(http, starter, {"assistant_id": scene.graph, **request}))
            told = [line for frame in streamed for line in _of_frame(frame["event"], frame["data"])]
            while not streamed and (event := (await anext(events))["data"]):
                told += _of_event(event["method"], event["params"]["data"])
                if event["method"] == "lifecycle" and event["params"]["data"]["event"] != "running":
                    break
            run_id = (await http.get("/runs")).json()[0]["run_id"]
            await http.get(f"/runs/{run_id}/join")
            state = (await http.get("/state")).json()
            runs.append(
                {
                    "streamed": told,
                    "status": (await http.get(f"/runs/{run_id}")).json()["status"],
                    "next": state["next"],
                    "interrupts": [interrupt["value"] for interrupt in state["interrupts"]],
                    "messages": [_of_message(message) for message in state["values"]["messages"]],
                }
            )
            if scene.decisions and len(runs) == 1:
                requests.append({"command": {"resume": {state["interrupts"][0]["id"]: {"decisions": scene.decisions}}}})
    return runs


def _of_message(message: Json) -> Json:
    content = message["content"]
    if message["type"] == "tool":  # LangChain's notes around the result are its own
        facts = re.findall(r"sent to \S+|by hand|Executed instead: .*", content)
        return {"result": facts, **{key: message[key] for key in ("name", "status", "additional_kwargs")}}
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    if any(block.get("text", "").startswith("Result:") for block in blocks):  # it quotes those notes
        return {"type": message["type"], "content": "Result"}
    shown = [block for block in blocks if block["type"] not in ("tool_call", "tool_use") and block.get("text") != ""]
    return {
        "type": message["type"],
        "content": [{key: value for key, value in block.items() if key != "index"} for block in shown],
        "calls": [[call["name"], call["args"]] for call in message.get("tool_calls", [])],
        "usage": {key: count for key, count in (message.get("usage_metadata") or {}).items() if count},
        "model": message["response_metadata"].get("model_name"),
    }


def _of_frame(mode: str, data: Any) -> Iterator[Any]:
    match mode, data:
        case "messages", [{"type": "tool"} as message, origin]:
            yield [origin["langgraph_node"], _of_message(message)]
        case "messages", [chunk, origin]:
            if name := chunk["response_metadata"].get("model_name"):
                yield ["model", name, origin["ls_model_name"]]
            if "ls_model_name" not in origin:  # no provider chose these pieces
                yield chunk["content"]
            if chunk["chunk_position"]:
                yield "last chunk"
        case "tasks", {"name": "tools", "input": calls}:
            yield ["task", [call["args"] for call in calls]]
        case "updates", {"HumanInTheLoopMiddleware.after_model": dict(update)}:
            yield ["review", sorted(update), [message["type"] for message in update["messages"]]]
        case "error", {"error": kind}:
            yield ["error", kind]


def _of_event(method: str, data: Any) -> Iterator[Any]:
    match method, data:
        case "messages", {"event": "message-start" | "message-finish" as event}:
            about = data.get("metadata") or {}
            yield [event, data.get("role"), about.get("model"), about.get("model_name"), "usage" in data]
        case "messages", {"event": event, "content": {"type": kind}} if kind in ("image", "reasoning"):
            yield [event, data["content"]]
        case "messages", {"event": event, "content": {"annotations": _}}:
            yield [event, data["content"]]
        case "tools", {"event": event}:
            yield [event, data.get("input"), data.get("output") and _of_message(data["output"])]
        case "lifecycle", {"event": event}:
            yield event


def load() -> Json:
    gists: Json = json.loads(GISTS.read_text())
    return gists
