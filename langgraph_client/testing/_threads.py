"""A thread: its checkpoints, its queue of runs, and the frames that those runs published."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from ._checkpoints import Checkpoint, updated
from ._engine import Job, Step, public_error
from ._graph import Graph, now
from ._messages import Json
from ._requests import Refusal, run_record
from ._run_stream import EnvelopeFrames, PlainFrames, milliseconds

END = "end of run"  # a frame that is never sent
_FRAMES_PER_ID = 3  # ids are milliseconds, and about this many frames share one on a real server


@dataclass(frozen=True)
class Agent:
    name: str
    graph: Graph
    play: Callable[[Job], Awaitable[None]]

    @property
    def assistant_id(self) -> str:
        return str(uuid5(NAMESPACE_URL, self.name))


@dataclass(eq=False)
class Run:
    thread: Thread
    agent: Agent
    record: Json
    task: asyncio.Task[None] = field(init=False)
    job: Job | None = None  # set when it starts
    ended_at: int | None = None  # the position of its last frame in the log
    deleted: bool = False

    @property
    def id(self) -> str:
        return str(self.record["run_id"])

    @property
    def active(self) -> bool:
        return self.record["status"] in ("pending", "running")


@dataclass(frozen=True, slots=True)
class Frame:
    run: Run
    id: int
    event: str
    data: Any
    stored: bool  # if not, only those who are connected get it


class Log:
    """The frames of all the runs of one thread."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self._grown = asyncio.Event()
        self._expired = 0  # how many of the frames are no longer replayed

    def publish(self, run: Run, event: str, data: Any) -> None:
        recent = [0] * _FRAMES_PER_ID + [frame.id for frame in self.frames[-_FRAMES_PER_ID:]]
        frame_id = max(milliseconds(), recent[-1], recent[-_FRAMES_PER_ID] + 1)
        stored = run.record["kwargs"]["resumable"] and not event.startswith("custom:")
        self.frames.append(Frame(run, frame_id, event, data, stored))
        self._grown.set()

    def replay(self) -> list[Frame]:
        return [frame for frame in self.frames[self._expired :] if frame.stored]

    def expire(self) -> None:
        self._expired = len(self.frames)

    async def follow(self, position: int) -> AsyncIterator[Frame]:
        while True:
            while position == len(self.frames):
                self._grown.clear()
                await self._grown.wait()
            yield self.frames[position]
            position += 1


class Thread:
    def __init__(self, thread_id: str, metadata: Json, log: Log) -> None:
        self.id, self.log = thread_id, log
        self.runs: list[Run] = []
        self._queue: list[Run] = []  # in the order in which they fell due
        self.history: list[Checkpoint] = []
        self.subgraph_history: list[Checkpoint] = []
        times = dict.fromkeys(("created_at", "updated_at", "state_updated_at"), now())
        self.record: Json = {"thread_id": thread_id, **times, "metadata": metadata}
        self.record |= {"status": "idle", "config": {}, "values": None}

    @property
    def unfinished(self) -> list[Run]:
        return [run for run in self.runs if not run.task.done()]

    def history_of(self, namespace: str) -> list[Checkpoint]:
        if not namespace:
            return self.history
        return [found for found in self.subgraph_history if "|".join(found.namespace) == namespace]

    def checkpoint(self, checkpoint_id: str | None, namespace: str = "") -> Checkpoint | None:
        """The one with this id, or the latest."""
        newest_first = reversed(self.history_of(namespace))
        return next((found for found in newest_first if checkpoint_id in (None, found.id)), None)

    def state(self, checkpoint_id: str | None = None, namespace: str = "", *, subgraphs: bool = False) -> Json:
        if checkpoint := self.checkpoint(checkpoint_id, namespace):
            return checkpoint.state(self.id, latest=checkpoint_id is None, subgraphs=subgraphs)
        nothing = dict.fromkeys(("metadata", "created_at", "checkpoint", "parent_checkpoint", "parent_checkpoint_id"))
        if checkpoint_id:  # an unknown one is no error, and is echoed
            nothing["checkpoint"] = {"checkpoint_id": checkpoint_id, "thread_id": self.id}
        return {"values": {}, "next": [], "tasks": [], "interrupts": [], "checkpoint_id": checkpoint_id, **nothing}

    def update_state(self, agent: Agent, update: Any, as_node: str | None, checkpoint_id: str | None) -> Checkpoint:
        if in_flight := [run.id for run in self.runs if run.active]:
            raise Refusal(409, f"Thread {self.id} has in-flight runs: {in_flight}")
        metadata = {"graph_id": agent.name, "thread_id": self.id}
        try:
            head = updated(agent.graph, self.checkpoint(checkpoint_id), update, as_node, metadata)
        except (TypeError, ValueError) as error:
            raise Refusal(400, str(error)) from None
        self.history.append(head)
        self.record |= {"values": head.values, "interrupts": {}, "status": "interrupted" if head.tasks else "idle"}
        self.record |= {"updated_at": now(), "state_updated_at": now()}
        return head

    def submit(self, agent: Agent, request: Json, user: str | None) -> Run:
        strategy = request.get("multitask_strategy") or "enqueue"
        for other in filter(lambda other: other.active, self.runs):
            if strategy == "reject":
                raise Refusal(409, "Thread is already running a task.")
            if strategy != "enqueue":
                self.cancel(other, strategy)
        self.record["status"] = "busy"
        self.record["metadata"] = {
            **self.record["metadata"],
            "graph_id": agent.name,
            "assistant_id": agent.assistant_id,
        }
        self.record["config"] = {**self.record["config"], **(request.get("config") or {}), "configurable": {}}
        run = Run(self, agent, run_record(request, self.record, user))
        run.task = asyncio.create_task(self._execute(run))
        run.task.add_done_callback(lambda _: self._finish(run))
        self.runs.append(run)
        return run

    def cancel(self, run: Run, action: str) -> None:
        run.record["status"], run.deleted = "interrupted", action == "rollback"
        run.task.cancel()

    async def _execute(self, run: Run) -> None:
        if delay := run.record["kwargs"]["config"]["configurable"]["__after_seconds__"]:
            await asyncio.sleep(delay)  # later runs go past it
        ahead = [other.task for other in self._queue if other.ended_at is None]
        self._queue.append(run)
        if ahead:
            await asyncio.wait(ahead)

        def emit(step: Step) -> None:
            for event, data in encode(step):
                self.log.publish(run, event, data)

        kwargs = run.record["kwargs"]
        metadata = {**run.record["metadata"], "run_id": run.id, "thread_id": self.id}
        turn = sum(other.agent is run.agent and other.job is not None for other in self.runs)
        run.job = Job(kwargs, metadata, self.history, self.subgraph_history, turn, emit)
        encode = (
            EnvelopeFrames(has_transformers=run.agent.graph.has_transformers)
            if run.job.on_thread_protocol
            else PlainFrames(kwargs, metadata)
        )
        run.record["status"] = "running"
        self.log.publish(run, "metadata", {"run_id": run.id, "attempt": 1})
        await run.agent.play(run.job)

    def _finish(self, run: Run) -> None:
        error = None
        if run.task.cancelled():
            status = "interrupted"
        elif failure := run.task.exception():
            status, error = "error", public_error(failure)
            self.log.publish(run, "error", error)
        else:
            status = "success"
        run.record |= {"status": status, "updated_at": now()}
        if run.deleted:
            self.runs.remove(run)
            for history in (self.history, self.subgraph_history):
                history[:] = [checkpoint for checkpoint in history if checkpoint.metadata.get("run_id") != run.id]

        waits = False
        if run.job:
            self.record |= {"error": error, "updated_at": now(), "state_updated_at": now()}
            if self.history:
                head = self.history[-1]
                interrupts = {task.id: task.interrupts for task in head.tasks if task.interrupts}
                values = head.values_so_far() if run.job.on_thread_protocol else head.values
                self.record |= {"values": values, "interrupts": interrupts}
                waits = bool(head.tasks)
        at_rest = "error" if status == "error" else "interrupted" if waits else "idle"
        self.record["status"] = "busy" if self.unfinished else at_rest
        run.ended_at = len(self.log.frames)
        self.log.publish(run, END, None)
