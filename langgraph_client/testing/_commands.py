"""The commands of the thread protocol, and the record of what clients asked for on any wire."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ._messages import Json
from ._registry import Registry
from ._requests import STRATEGIES, Refusal, is_uuid

SETTLE_TIMEOUT = 5  # how long a command waits to see whether a busy thread pauses
_STREAM_MODES = ["values", "updates", "messages", "tools", "lifecycle", "custom", "tasks", "checkpoints"]


@dataclass(frozen=True)
class Command:
    """Something a client asked of the server, in the same terms on every wire.

    Attributes:
        kind: `"resume"` is a start without input.
        input: The input of a `"start"`.
        answers: The answers of a `"respond"`.
        body: The command's parameters or the request's body, as they were sent.
        headers: The request's headers, with lower-case names.
        user: Who asked, on a server with `auth`.
    """

    kind: Literal["start", "respond", "resume", "cancel"]
    thread_id: str
    input: Any = None
    answers: list[Any] = field(default_factory=list)
    body: Json = field(default_factory=dict, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    user: str | None = None


def describe(thread_id: str, body: Json) -> Command:
    match body:
        case {"responses": [*responses]}:
            answers = [entry.get("response") for entry in responses if isinstance(entry, dict)]
        case {"interrupt_id": _}:
            answers = [body.get("response")]
        case {"command": {"resume": answer}}:
            by_id = isinstance(answer, dict) and all(map(is_uuid, answer))
            answers = list(answer.values()) if by_id else [answer]
        case _:
            given = body.get("input")
            return Command("resume" if given is None else "start", thread_id, given, body=body)
    return Command("respond", thread_id, answers=answers, body=body)


class Rejection(Exception):
    """A command that gets an error reply, with HTTP status 200."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

    def reply(self, command_id: int | None) -> Json:
        return {"type": "error", "id": command_id, "error": self.code, "message": str(self)}


async def start(threads: Registry, thread_id: str, params: Json, *, as_answer: bool = False) -> Json:
    if not params.get("assistant_id"):
        raise Rejection("invalid_argument", "run.start requires an assistant_id.")
    checkpoint_id = _configurable(params).get("checkpoint_id")
    if checkpoint_id is not None and not is_uuid(checkpoint_id):
        raise Rejection("invalid_argument", f"Invalid config.configurable.checkpoint_id: {checkpoint_id!r}.")
    given = params.get("input")
    is_answer = given is not None and (bool(await _settled_interrupts(threads, thread_id)) or as_answer)
    run_id = _submit(threads, thread_id, params, {"command": {"resume": given}} if is_answer else {"input": given})
    return {"run_id": run_id}


async def respond(threads: Registry, thread_id: str, params: Json) -> Json:
    entries = params.get("responses", [params])
    if not entries or not all(
        isinstance(entry, dict) and isinstance(entry.get("interrupt_id"), str) for entry in entries
    ):
        raise Rejection("invalid_argument", "input.respond requires an interrupt_id.")
    if thread_id not in threads.all_threads:
        raise Rejection("no_such_run", "No interrupted run is bound to this thread.")
    answers = {entry["interrupt_id"]: entry.get("response") for entry in entries}
    if unknown := answers.keys() - await _settled_interrupts(threads, thread_id):
        raise Rejection("no_such_interrupt", f"Unknown or already-consumed interrupt: {min(unknown)}")
    command = {"resume": answers, **{key: params[key] for key in ("update", "goto") if params.get(key) is not None}}
    assistant_id = threads.get(thread_id).record["metadata"]["assistant_id"]
    _submit(
        threads, thread_id, {**params, "assistant_id": assistant_id, "multitaskStrategy": None}, {"command": command}
    )
    return {}


async def _settled_interrupts(threads: Registry, thread_id: str) -> set[str]:
    """The ids in the thread's record, which changes only when a run ends: an answered one lingers until then."""
    thread = threads.find(thread_id)
    deadline = asyncio.get_running_loop().time() + SETTLE_TIMEOUT
    while thread:
        ids = {entry["id"] for entries in thread.record.get("interrupts", {}).values() for entry in entries}
        left = deadline - asyncio.get_running_loop().time()
        if ids or not thread.unfinished or left <= 0:
            return ids
        await asyncio.wait([thread.unfinished[0].task], timeout=left)
    return set()


def _configurable(params: Json) -> Json:
    match params:
        case {"config": {"configurable": dict(configurable)}}:
            return configurable
    return {}


def _submit(threads: Registry, thread_id: str, params: Json, work: Json) -> str:
    config = params["config"] if isinstance(params.get("config"), dict) else {}
    configurable = {**_configurable(params), "__event_streaming_v2": True, "thread_id": thread_id}
    request = {
        **work,
        "assistant_id": params["assistant_id"],
        "config": {**config, "configurable": configurable},
        "metadata": params.get("metadata"),
        "multitask_strategy": params["multitaskStrategy"] if params.get("multitaskStrategy") in STRATEGIES else None,
        "stream_mode": _STREAM_MODES,
        "stream_subgraphs": True,
        "stream_resumable": True,
        "if_not_exists": "create",
    }
    try:
        return threads.start_run(thread_id, request).id
    except Refusal as refusal:
        raise Rejection("unknown_error", str(refusal)) from None
