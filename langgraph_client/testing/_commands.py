"""The commands of the thread protocol, and the record of what clients asked for on any wire."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from ._engine import is_interrupt_id, names_interrupts
from ._messages import Json
from ._registry import Registry
from ._requests import STRATEGIES, Refusal, is_uuid
from ._threads import Thread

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
            answers = list(answer.values()) if names_interrupts(answer) else [answer]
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
    thread = threads.find(thread_id)
    pending = await _settled_interrupts(thread) if thread and given is not None else set()
    if thread and len(pending) > 1 and not thread.unfinished and not names_interrupts(given):
        raise Rejection("invalid_argument", f"run.start input cannot answer one of {len(pending)} pending interrupts.")
    is_answer = given is not None and (bool(pending) or as_answer)
    run_id = _submit(threads, thread_id, params, {"command": {"resume": given}} if is_answer else {"input": given})
    return {"run_id": run_id}


async def respond(threads: Registry, thread_id: str, params: Json) -> Json:
    entries = params.get("responses", [params])
    if not entries or not all(
        isinstance(entry, dict) and isinstance(entry.get("interrupt_id"), str) for entry in entries
    ):
        raise Rejection("invalid_argument", "input.respond requires an interrupt_id.")
    answers = {entry["interrupt_id"]: entry.get("response") for entry in entries}
    thread = threads.find(thread_id)
    # While a run is in flight the record cannot say what is pending, so any id of the right shape passes.
    pending = _listed_interrupts(thread) if thread and not thread.unfinished else set(filter(is_interrupt_id, answers))
    if unknown := answers.keys() - pending:
        raise Rejection("no_such_interrupt", f"Unknown or already-consumed interrupt: {min(unknown)}")
    if not thread:
        raise Rejection("no_such_run", "No interrupted run is bound to this thread.")
    command = {"resume": answers, **{key: params[key] for key in ("update", "goto") if params.get(key) is not None}}
    assistant_id = thread.record["metadata"]["assistant_id"]
    _submit(
        threads, thread_id, {**params, "assistant_id": assistant_id, "multitaskStrategy": None}, {"command": command}
    )
    return {}


def _listed_interrupts(thread: Thread) -> set[str]:
    """The ids in the thread's record, which changes only when a run ends: an answered one lingers until then."""
    return {entry["id"] for entries in thread.record.get("interrupts", {}).values() for entry in entries}


async def _settled_interrupts(thread: Thread) -> set[str]:
    with suppress(TimeoutError):
        async with asyncio.timeout(SETTLE_TIMEOUT):
            while thread.unfinished and not _listed_interrupts(thread):
                await asyncio.wait([run.task for run in thread.unfinished], return_when=asyncio.FIRST_COMPLETED)
    return _listed_interrupts(thread)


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
