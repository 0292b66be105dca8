"""The server's memory: threads, their queues of runs, and the frames that those runs published."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

from ._engine import Job, Step, public_error
from ._graph import Checkpoint, Graph, new_id, now
from ._messages import Json
from ._run_stream import EnvelopeFrames, PlainFrames, milliseconds

STRATEGIES = ("enqueue", "reject", "interrupt", "rollback")
END = "end of run"  # a frame that is never sent
_FRAMES_PER_ID = 3  # ids are milliseconds, and about this many frames share one on a real server


class Refusal(Exception):
    """A request that gets an HTTP error."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(f"{status}: {detail}")
        self.status, self.detail = status, detail


def is_uuid(text: object) -> bool:
    try:
        return isinstance(text, str) and bool(UUID(text))
    except ValueError:
        return False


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

    def publish(self, run: Run, event: str, data: Any) -> None:
        recent = [0] * _FRAMES_PER_ID + [frame.id for frame in self.frames[-_FRAMES_PER_ID:]]
        frame_id = max(milliseconds(), recent[-1], recent[-_FRAMES_PER_ID] + 1)
        stored = run.record["kwargs"]["resumable"] and event != "error" and not event.startswith("custom:")
        self.frames.append(Frame(run, frame_id, event, data, stored))
        self._grown.set()

    def replay(self) -> list[Frame]:
        return [frame for frame in self.frames if frame.stored]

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
        self.history: list[Checkpoint] = []
        times = dict.fromkeys(("created_at", "updated_at", "state_updated_at"), now())
        self.record: Json = {"thread_id": thread_id, **times, "metadata": metadata}
        self.record |= {"status": "idle", "config": {}, "values": None}

    @property
    def unfinished(self) -> list[Run]:
        return [run for run in self.runs if not run.task.done()]

    def state(self, checkpoint_id: str | None = None, *, subgraphs: bool = False) -> Json:
        for checkpoint in reversed(self.history):
            if checkpoint_id in (None, checkpoint.id):
                return checkpoint.state(self.id, latest=checkpoint_id is None, subgraphs=subgraphs)
        nothing = dict.fromkeys(("metadata", "created_at", "checkpoint", "parent_checkpoint", "parent_checkpoint_id"))
        return {"values": {}, "next": [], "tasks": [], "interrupts": [], "checkpoint_id": checkpoint_id, **nothing}

    def submit(self, agent: Agent, request: Json) -> Run:
        strategy = request.get("multitask_strategy") or "enqueue"
        ahead = self.unfinished
        for other in filter(lambda other: other.active, ahead):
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
        run = Run(self, agent, self._run_record(agent, request, strategy))
        run.task = asyncio.create_task(self._execute(run, ahead))
        run.task.add_done_callback(lambda _: self._finish(run))
        self.runs.append(run)
        return run

    def cancel(self, run: Run, action: str) -> None:
        run.record["status"], run.deleted = "interrupted", action == "rollback"
        run.task.cancel()

    def _run_record(self, agent: Agent, request: Json, strategy: str) -> Json:
        config = request.get("config") or {}
        settings = config.get("configurable") or request.get("context") or {}
        ids = {"run_id": new_id(), "thread_id": self.id, "assistant_id": agent.assistant_id}
        configurable = {**settings, **ids, "graph_id": agent.name, "user_id": settings.get("user_id", "")}
        configurable |= {"langgraph_auth_user": None, "langgraph_request_id": new_id(), "__after_seconds__": 0}
        if checkpoint_id := request.get("checkpoint_id") or (request.get("checkpoint") or {}).get("checkpoint_id"):
            configurable["checkpoint_id"] = checkpoint_id
        metadata = {"created_by": "system", **self.record["metadata"], **given_metadata(request)}
        modes = request.get("stream_mode") or "values"
        kwargs = {
            **{key: request.get(key) for key in ("input", "command", "interrupt_before", "interrupt_after")},
            **{key: request.get(key) for key in ("webhook", "feedback_keys")},
            "config": {**config, "configurable": configurable, "metadata": metadata},
            "context": settings,
            "stream_mode": [modes] if isinstance(modes, str) else modes,
            "subgraphs": bool(request.get("stream_subgraphs")),
            "resumable": bool(request.get("stream_resumable")),
            "temporary": False,
            "checkpoint_during": True,
            "durability": request.get("durability") or "async",
        }
        record = {"metadata": metadata, "status": "pending", "kwargs": kwargs, "multitask_strategy": strategy}
        return {**ids, **record, "created_at": now(), "updated_at": now(), "langsmith_session_name": None}

    async def _execute(self, run: Run, ahead: list[Run]) -> None:
        if ahead:
            await asyncio.wait([other.task for other in ahead])

        def emit(step: Step) -> None:
            for event, data in encode(step):
                self.log.publish(run, event, data)

        kwargs = run.record["kwargs"]
        metadata = {**run.record["metadata"], "run_id": run.id, "thread_id": self.id}
        turn = sum(other.agent is run.agent and other.job is not None for other in self.runs)
        run.job = Job(kwargs, metadata, self.history, turn, emit)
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
            error = {"error": "UserRollback" if run.deleted else "UserInterrupt", "message": "The run was cancelled."}
        elif failure := run.task.exception():
            status, error = "error", public_error(failure)
            self.log.publish(run, "error", error)
        else:
            status = "success"
        run.record |= {"status": status, "updated_at": now()}
        if run.deleted:
            self.runs.remove(run)
            self.history[:] = [checkpoint for checkpoint in self.history if checkpoint.metadata["run_id"] != run.id]

        waits = False
        if run.job:
            self.record |= {"error": error, "updated_at": now(), "state_updated_at": now()}
            # A command's run that is cut short leaves the thread's record as it was, old interrupts included.
            if self.history and not (error and run.job.on_thread_protocol):
                head = self.history[-1]
                interrupts = {task.id: task.interrupts for task in head.tasks if task.interrupts}
                values = head.values_so_far() if run.job.on_thread_protocol else head.values
                self.record |= {"values": values, "interrupts": interrupts}
                waits = bool(head.tasks)
        at_rest = "error" if status == "error" else "interrupted" if waits else "idle"
        self.record["status"] = "busy" if self.unfinished else at_rest
        run.ended_at = len(self.log.frames)
        self.log.publish(run, END, None)


def given_metadata(request: Json) -> Json:
    return {**((request.get("config") or {}).get("metadata") or {}), **(request.get("metadata") or {})}


class Threads:
    """Every thread, and the agents that run on them."""

    def __init__(self, agents: dict[str, Agent]) -> None:
        self.agents = agents
        self.by_id: dict[str, Thread] = {}
        self.logs: defaultdict[str, Log] = defaultdict(Log)  # one can be followed before its thread exists

    def agent(self, name: object) -> Agent:
        for agent in list(self.agents.values()):
            if name in (agent.name, agent.assistant_id):
                return agent
        if is_uuid(name):
            raise Refusal(404, "Thread or assistant not found.")
        raise Refusal(422, f"Invalid assistant: {name!r}. This server has: {', '.join(self.agents) or 'none'}")

    def get(self, thread_id: str) -> Thread:
        if not is_uuid(thread_id):
            raise Refusal(422, "Invalid thread ID: must be a UUID")
        if thread_id not in self.by_id:
            raise Refusal(404, f"Thread with ID {thread_id} not found")
        return self.by_id[thread_id]

    def create(self, thread_id: str, metadata: Json) -> Thread:
        if not is_uuid(thread_id):
            raise Refusal(422, "Invalid thread ID: must be a UUID")
        if thread_id in self.by_id:
            raise Refusal(409, f"Thread with ID {thread_id} already exists")
        return self.by_id.setdefault(thread_id, Thread(thread_id, metadata, self.logs[thread_id]))

    def copy(self, original: Thread) -> Thread:
        """A thread with the same checkpoints, but no runs, no events and no interrupts in its record."""
        twin = self.create(new_id(), original.record["metadata"])
        twin.history = list(map(_detached, original.history))
        return twin

    def delete(self, thread: Thread) -> None:
        for run in self.by_id.pop(thread.id).runs:
            thread.cancel(run, "rollback")

    def start_run(self, thread_id: str, request: Json) -> Run:
        if not is_uuid(thread_id):
            raise Refusal(422, "Invalid thread ID")
        agent = self.agent(request.get("assistant_id"))
        for key in ("config", "context", "metadata", "command", "checkpoint"):
            if not isinstance(request.get(key), dict | None):
                raise Refusal(422, f"{key} must be an object")
        if request.get("multitask_strategy") not in (None, *STRATEGIES):
            raise Refusal(422, f"multitask_strategy must be one of {', '.join(STRATEGIES)}")
        if request.get("context") and (request.get("config") or {}).get("configurable"):
            raise Refusal(400, "Cannot specify both configurable and context.")
        if thread_id not in self.by_id:
            if request.get("if_not_exists") != "create":
                raise Refusal(404, "Thread or assistant not found.")
            self.create(thread_id, given_metadata(request))
        return self.by_id[thread_id].submit(agent, request)


def _detached(checkpoint: Checkpoint) -> Checkpoint:
    """A copy whose tasks can go on without changing the original's."""
    tasks = [
        replace(task, answers=[*task.answers], child=task.child and _detached(task.child)) for task in checkpoint.tasks
    ]
    return replace(checkpoint, tasks=tasks)
