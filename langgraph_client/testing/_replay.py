"""Turns recorded protocol events back into steps, so that a recording plays on every wire."""

from __future__ import annotations

import asyncio
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ._checkpoints import Task
from ._engine import Job, Step
from ._graph import Graph, Namespace, Node, new_id
from ._messages import Json, chunk, last_chunk, message, text_of
from ._model import STREAMED
from ._recording import METHODS, RecordingError, read_events
from ._threads import Agent


def load(name: str, path: str | os.PathLike[str]) -> Agent:
    """An agent whose nth run on a thread is the nth run of the recording."""
    runs: list[_RecordedRun] = []
    number = 1
    for number, entry in read_events(path):
        match entry:
            case {"method": str(method), "params": {"namespace": [*namespace], "data": data}} if all(
                isinstance(segment, str) for segment in namespace
            ):
                if method not in METHODS:
                    raise RecordingError(path, number, f"the method {method!r} is none of {', '.join(METHODS)}")
                try:
                    if not runs or (method == "lifecycle" and not namespace and data["event"] == "running"):
                        runs.append(_RecordedRun())
                    runs[-1].take(method, tuple(namespace), data)
                except (AttributeError, LookupError, TypeError, ValueError) as error:
                    raise RecordingError(path, number, f"a malformed {method!r} event ({error!r})") from None
            case _:
                raise RecordingError(
                    path, number, "not an event, which has a `method`, and `params` with `namespace` and `data`"
                )
    if not runs:
        raise RecordingError(path, number + 1, "the recording has no events")
    for run in runs:
        run.finish()

    async def play(job: Job) -> None:
        if job.turn >= len(runs):
            raise RuntimeError(f"This is run {job.turn + 1} of its thread, and the recording has {len(runs)}.")
        await runs[job.turn].play(job)

    return Agent(name, Graph(has_transformers=any(run.has_transformers for run in runs)), play)


def _not_streamed(block: Json) -> Json | None:
    """What a finished block has that none of its deltas had."""
    kind = block["type"]
    if kind in STREAMED:
        return {**block, kind: ""} if block.keys() - {"type", kind, "index"} else None
    return None if kind in ("tool_call", "invalid_tool_call") else block


@dataclass
class _OpenMessage:
    id: str
    task: str
    calls: dict[int, Json] = field(default_factory=dict)  # the id and name that a call's first fragment will carry
    as_blocks: bool = False
    model: str | None = None


@dataclass
class _Overlap:
    """Messages that were open at once in one graph. No event says which of them it belongs to."""

    messages: list[_OpenMessage]
    blocks: list[Json] = field(default_factory=list)  # of the message that is about to finish
    finished: list[Json] = field(default_factory=list)

    def take(self, data: Json) -> None:
        if data["event"] == "content-block-finish":
            self.blocks.append(data["content"])
        elif data["event"] == "message-finish":
            calls = [block for block in self.blocks if block["type"] == "tool_call"]
            content = [block for block in self.blocks if block not in calls]
            fields = {"usage_metadata": data.get("usage"), "tool_calls": calls, "chunk_position": "last"}
            pieces = [call | {"args": json.dumps(call["args"]), "index": index} for index, call in enumerate(calls)]
            self.finished.append(message("AIMessageChunk", content, tool_call_chunks=pieces, **fields))
            self.blocks = []

    def owners(self, state: Any) -> Iterator[tuple[_OpenMessage, Json]]:
        """A finished message is the one that `state` stores with its text and calls, or else the last unstored one."""
        lists = (value for value in state.values() if isinstance(value, list)) if isinstance(state, dict) else [state]
        stored = {item.get("id"): item for items in lists for item in items or () if isinstance(item, dict)}
        left = self.messages[::-1]
        for whole in self.finished:
            same = [each for each in left if each.id in stored and _gist(stored[each.id]) == _gist(whole)]
            if owner := next(iter(same or [each for each in left if each.id not in stored]), None):
                left.remove(owner)
                yield owner, whole | {"id": owner.id}


def _gist(entry: Json) -> tuple[str, list[object]]:
    return text_of(entry), [call.get("id") for call in entry.get("tool_calls") or ()]


class _RecordedRun:
    def __init__(self) -> None:
        self.has_transformers = False
        self._steps: list[Step] = []
        self._ending: Json = {"event": "failed", "error": "The recording ends before this run did."}
        self._interrupts: list[Json] = []
        self._unsent: defaultdict[Namespace, list[Json]] = defaultdict(list)  # interrupts go with the next `values`
        self._values: dict[Namespace, Any] = {}
        self._messages: defaultdict[Namespace, list[_OpenMessage]] = defaultdict(list)
        self._overlaps: dict[Namespace, _Overlap] = {}
        self._tool_tasks: dict[tuple[Namespace, str], str] = {}

    def take(self, method: str, namespace: Namespace, data: Any) -> None:
        match method:
            case "values":
                self._end_overlap(namespace, data)
                self._values[namespace] = data
                self._steps.append(Step(method, namespace, data, interrupts=self._unsent.pop(namespace, ())))
            case "updates" | "custom":
                self.has_transformers = True
                if method == "custom" or dict(data):  # an empty update stands for an interrupt
                    self._steps.append(Step(method, namespace, data))
            case "input.requested":
                self._interrupts.append({"id": str(data["interrupt_id"]), "value": data.get("payload")})
                for depth in reversed(range(len(namespace) + 1)):
                    self._unsent[namespace[:depth]].append(self._interrupts[-1])
            case "lifecycle" if namespace:
                self._take_subgraph(namespace, data)
            case "lifecycle" if data["event"] != "running":
                self._ending = data
            case "messages":
                self._take_message(namespace, data)
            case "tools":
                self._take_tool(namespace, data)

    def finish(self) -> None:
        for namespace in list(self._overlaps):
            self._end_overlap(namespace, {})
        for namespace in list(self._unsent):
            self.take("values", namespace, self._values.get(namespace, {}))

    async def play(self, job: Job) -> None:
        for step in self._steps:
            job.emit(step)
            await asyncio.sleep(0)
        values = self._values.get((), {})
        graph = Graph(initial=[] if isinstance(values, list) else {})
        head = job.checkpoint(graph, (), job.history[-1] if job.history else None, values, (), "loop")
        head.tasks = [Task(Node("recorded", graph), interrupts=[interrupt]) for interrupt in self._interrupts]
        if self._ending["event"] == "failed":
            raise RuntimeError(self._ending.get("error", "The recorded run failed."))
        if self._ending["event"] == "interrupted" and not self._interrupts:
            raise asyncio.CancelledError

    def _take_message(self, namespace: Namespace, data: Json) -> None:
        event, streaming = data["event"], self._messages[namespace]
        if event == "message-start":
            if data.get("role") == "tool":  # the server will mirror the tool's result again
                return
            about = data.get("metadata") or {}
            task = f"{about.get('langgraph_node', 'model')}:{new_id()}"
            streaming.append(_OpenMessage(data["id"], task, model=about.get("model")))
        if not streaming:
            return
        self._steps.append(Step("messages", namespace, data))
        if len(streaming) > 1:
            self._overlaps.setdefault(namespace, _Overlap(streaming)).take(data)
            return
        current, piece = streaming[-1], None
        match data:
            case {"event": "message-finish"}:
                piece = last_chunk(streaming.pop().id, as_blocks=current.as_blocks, usage=data.get("usage"))
                piece["response_metadata"] = data.get("metadata") or {}
            case {"event": "content-block-finish", "content": block} if rest := _not_streamed(block):
                current.as_blocks = True
                piece = chunk(current.id, {**rest, "index": data["index"]}, as_blocks=True)
            case {"event": "content-block-start", "content": {"type": "tool_call_chunk", **call}}:
                current.calls[data["index"]] = {"id": call.get("id"), "name": call.get("name")}
            case {
                "event": "content-block-delta",
                "index": int(index),
                "delta": {"type": "tool-call-delta"} as delta,
            } if index in current.calls:  # not a call that the provider runs itself
                names, current.calls[index] = current.calls[index], {"id": None, "name": None}
                block = {"type": "tool_call_chunk", "index": data["index"], "args": delta["args"], **names}
                piece = chunk(current.id, block, as_blocks=False)
            case {"event": "content-block-delta", "delta": {"type": "text-delta" | "reasoning-delta"} as delta}:
                kind = delta["type"].removesuffix("-delta")
                current.as_blocks |= kind == "reasoning"
                block = {"type": kind, kind: delta[kind], "index": data["index"]}
                piece = chunk(current.id, block, as_blocks=current.as_blocks)
        if piece:
            self._steps.append(Step("chunk", namespace, piece, current.task, model=current.model))

    def _end_overlap(self, namespace: Namespace, state: Any) -> None:
        """On run streams each of its messages comes whole, in place of the pieces that came before the overlap."""
        if overlap := self._overlaps.pop(namespace, None):
            del self._messages[namespace]
            for owner, whole in overlap.owners(state):
                self._steps = [step for step in self._steps if (step.kind, step.task) != ("chunk", owner.task)]
                self._steps.append(Step("chunk", namespace, whole, owner.task, model=owner.model))

    def _take_tool(self, namespace: Namespace, data: Json) -> None:
        call_id = data["tool_call_id"]
        task = self._tool_tasks.setdefault((namespace, call_id), f"tools:{new_id()}")
        self._steps.append(Step("tools", namespace, data))
        if data["event"] == "tool-started":
            call = {"type": "tool_call", "id": call_id, "name": data["tool_name"], "args": data.get("input")}
            self._report_task(namespace, task, input=[call], triggers=["__pregel_push"])
        elif data["event"] == "tool-finished":
            output = data["output"]
            output = output if isinstance(output, dict) else message("tool", output, tool_call_id=call_id)
            self._steps.append(Step("chunk", namespace, output, task))
            self._end_task(namespace, task, None, {"messages": [output]})
        elif data["event"] == "tool-error":
            self._end_task(namespace, task, data["message"], {})

    def _take_subgraph(self, namespace: Namespace, data: Json) -> None:
        parent, task, event = namespace[:-1], namespace[-1], data["event"]
        if event == "started" and (cause := data.get("cause")):
            self._rename_tool_task(parent, cause.get("tool_call_id"), task)
        if task not in self._tool_tasks.values() and event != "started":
            self._end_task(
                parent, task, data.get("error"), self._values.get(namespace, {}) if event == "completed" else {}
            )
        self._steps.append(Step("lifecycle", parent, {**data, "namespace": list(namespace)}))

    def _rename_tool_task(self, namespace: Namespace, call_id: str, task: str) -> None:
        """On run streams, only the id of the call's task ties a subagent to the call."""
        made_up = self._tool_tasks.get((namespace, call_id), "").partition(":")[2]
        self._tool_tasks[namespace, call_id] = task
        for step in self._steps:
            if step.kind == "tasks" and step.data["id"] == made_up:
                step.data["id"] = task.partition(":")[2]

    def _end_task(self, namespace: Namespace, task: str, error: str | None, result: Any) -> None:
        failure = None if error is None else {"error": "RuntimeError", "message": error}
        waiting = [] if result or failure else self._interrupts[-1:]
        self._report_task(namespace, task, error=failure, result=result, interrupts=waiting)

    def _report_task(self, namespace: Namespace, task: str, **fields: Any) -> None:
        name, _, task_id = task.partition(":")
        self._steps.append(Step("tasks", namespace, {"id": task_id, "name": name, **fields}))
