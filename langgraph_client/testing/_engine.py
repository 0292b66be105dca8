"""Runs a graph as LangGraph would, a stage at a time, and tells what happens as steps that know no wire."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard
from uuid import UUID, uuid5

from ._checkpoints import Checkpoint, Task, new_checkpoint
from ._graph import Context, Graph, Handoff, Namespace, Node, Plan, side_by_side
from ._messages import Json

_WHOEVER_ASKS = ""  # the key of an answer that names no interrupt


@dataclass(frozen=True, slots=True)
class Step:
    """Something that happened in a run.

    `kind` is a channel of the thread protocol, or `chunk`: a message, or a piece of one, in LangChain's form.
    """

    kind: str
    namespace: Namespace
    data: Any
    task: str = ""  # "<node>:<task id>"
    interrupts: Sequence[Json] = ()
    model: str | None = None  # the one that wrote a chunk
    tags: Json = field(default_factory=dict)  # what a subagent's metadata says of it


@dataclass
class Job:
    """What an agent needs to play one run."""

    kwargs: Json  # as in the run's record
    metadata: Json  # for its checkpoints
    history: list[Checkpoint]  # the thread's, oldest first; the agent appends to it
    subgraph_history: list[Checkpoint]
    turn: int  # how many runs this agent has had on the thread
    emit: Callable[[Step], None]
    answers: Json = field(default_factory=dict)
    seen_messages: set[str] = field(default_factory=set)
    tags: dict[Namespace, Json] = field(default_factory=dict)

    @property
    def on_thread_protocol(self) -> bool:
        return "__event_streaming_v2" in self.kwargs["config"]["configurable"]

    def checkpoint(
        self, graph: Graph, namespace: Namespace, parent: Checkpoint | None, values: Any, plan: Plan, source: str
    ) -> Checkpoint:
        metadata = {**self.metadata, **self.tags.get(namespace, {}), "source": source}
        checkpoint = new_checkpoint(graph, namespace, parent, values, plan, metadata)
        (self.subgraph_history if namespace else self.history).append(checkpoint)
        return checkpoint


class Paused(BaseException):
    """Unwinds a node that waits for an answer. Not an `Exception`, so that no handler in a script takes it."""

    def __init__(self, interrupts: list[Json]) -> None:
        self.interrupts = interrupts


class EmptyInputError(ValueError):
    """Named as LangGraph names it, since the name goes on the wire."""


def public_error(error: BaseException) -> Json:
    """The server shows the text of only a few kinds of exception."""
    shown = isinstance(error, ValueError | TypeError | KeyError | AttributeError | RuntimeError)
    return {"error": type(error).__name__, "message": str(error) if shown else "An internal error occurred"}


def is_interrupt_id(text: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{32}", text))


def names_interrupts(answer: Any) -> TypeGuard[Json]:
    return isinstance(answer, dict) and all(map(is_interrupt_id, answer))


def on_the_wire(interrupts: Sequence[Json]) -> list[Json]:
    return [{**interrupt, "response_schema": None} for interrupt in interrupts]


class _TaskContext(Context):
    def __init__(self, job: Job, namespace: Namespace, task: Task, values: Any) -> None:
        self.job, self.namespace, self.task = job, namespace, task
        self.node, self.state = task.node, task.node.sent or values
        self.kwargs, self.on_thread_protocol = job.kwargs, job.on_thread_protocol
        self._asked = 0
        self._entered_subgraph = False

    @property
    def segment(self) -> str:
        return f"{self.task.node.name}:{self.task.id}"

    def emit(self, kind: str, data: Any, *, model: str | None = None) -> None:
        if kind == "chunk":
            self.job.seen_messages.add(data["id"])
        self.job.emit(
            Step(kind, self.namespace, data, self.segment, model=model, tags=self.job.tags.get(self.namespace, {}))
        )

    def ask(self, value: Any) -> Any:
        position, self._asked = self._asked, self._asked + 1
        if position == len(self.task.answers):
            interrupt_id = uuid5(UUID(self.task.id), str(position)).hex
            key = interrupt_id if interrupt_id in self.job.answers else _WHOEVER_ASKS
            if key not in self.job.answers:
                raise Paused([{"id": interrupt_id, "value": value}])
            self.task.answers.append(self.job.answers.pop(key))
        return self.task.answers[position]

    def then(self, plan: Plan) -> None:
        self.task.then = plan

    async def enter(self, graph: Graph, given: Any, *, agent_name: str | None = None, **started: Any) -> Any:
        namespace, resumed = (*self.namespace, self.segment), self.task.child is not None
        tags = {"lc_tool_call_id": started.get("cause", {}).get("tool_call_id"), "lc_agent_name": agent_name}
        self.job.tags[namespace] = self.job.tags.get(self.namespace, {}) | {
            key: tag for key, tag in tags.items() if tag
        }
        self.task.child = self.task.child or _begin(self.job, graph, namespace, None, given)
        self._entered_subgraph = True
        self.job.emit(Step("values", namespace, self.task.child.values))
        self.report_subgraph("started", **{"graph_name": self.task.node.name, **started}, trigger_call_id=self.task.id)
        return await _advance(self.job, self.task.child, resumed, self.task)

    def report_subgraph(self, event: str, **fields: Any) -> None:
        if self._entered_subgraph:
            self.emit("lifecycle", {"event": event, "namespace": [*self.namespace, self.segment], **fields})


async def play(graph: Graph, job: Job) -> None:
    given, command = job.kwargs["input"], job.kwargs["command"] or {}
    head = job.history[-1] if job.history else None
    wanted = job.kwargs["config"]["configurable"].get("checkpoint_id")
    start = next((checkpoint for checkpoint in job.history if checkpoint.id == wanted), None) if wanted else head
    if given is not None:
        start = _begin(job, graph, (), start, given)
    elif start is None:
        raise EmptyInputError("Received no input for __start__")
    else:
        if start is not head and "resume" not in command:
            start = job.checkpoint(graph, (), start, start.values, start.plan, "fork")
        _obey(job, start, command)
    job.emit(Step("values", (), start.values))
    try:
        await _advance(job, start, resumed=given is None)
    except Paused:
        return


def _begin(job: Job, graph: Graph, namespace: Namespace, parent: Checkpoint | None, given: Any) -> Checkpoint:
    """Start a fresh turn: a checkpoint before the input, and one after it."""

    async def take_input(_: Context) -> Any:
        return given

    earlier = graph.apply(parent and parent.values, None)
    values = graph.apply(earlier, given)
    before = job.checkpoint(graph, namespace, parent, earlier, ((Node("__start__", take_input),), *graph.plan), "input")
    before.tasks[0].result = given
    return job.checkpoint(graph, namespace, before, values, graph.plan, "loop")


def _obey(job: Job, checkpoint: Checkpoint, command: Json) -> None:
    answer = command.get("resume")
    if command and all(value is None for value in command.values()):
        raise EmptyInputError("The command is empty: only an answer that names its interrupt can be null.")
    if names_interrupts(answer):
        job.answers = dict(answer)
    elif answer is not None:
        if len(checkpoint.interrupts) > 1:
            raise RuntimeError("Several interrupts are pending, so an answer must name its interrupt id.")
        job.answers = {_WHOEVER_ASKS: answer}
    checkpoint.values = checkpoint.graph.apply(checkpoint.values, command.get("update"))
    goto = command.get("goto") or []
    for target in goto if isinstance(goto, list) else [goto]:
        if plan := checkpoint.graph.plan_from(target["node"] if isinstance(target, dict) else target):
            running = {task.node for task in checkpoint.tasks}
            checkpoint.tasks += [Task(node) for node in plan[0] if node not in running]
            checkpoint.rest = side_by_side(checkpoint.rest, plan[1:])


async def _advance(job: Job, checkpoint: Checkpoint, resumed: bool, owner: Task | None = None) -> Any:
    """Run stage after stage to the end, and return the last state."""
    namespace = checkpoint.namespace
    while checkpoint.tasks:
        if not resumed and _is_at_breakpoint(job, checkpoint):
            job.emit(Step("updates", namespace, {"__interrupt__": []}))
            raise Paused([])
        await _run_stage(job, checkpoint)
        values = checkpoint.values_so_far()
        if any(task.result for task in checkpoint.tasks):
            job.emit(Step("values", namespace, values))
        if checkpoint.unfinished:
            raise Paused(checkpoint.interrupts)
        plan = side_by_side(*(task.then for task in checkpoint.tasks)) + checkpoint.rest
        checkpoint, resumed = job.checkpoint(checkpoint.graph, namespace, checkpoint, values, plan, "loop"), False
        if owner:
            owner.child = checkpoint
        else:
            job.answers.clear()
    return checkpoint.values


def _is_at_breakpoint(job: Job, checkpoint: Checkpoint) -> bool:
    def names_any(option: str, tasks: list[Task]) -> bool:
        names = job.kwargs[option] or ()
        return any(names == "*" or task.node.name in names for task in tasks if task.node.name != "__start__")

    if any(task.node.is_breakpoint for task in checkpoint.tasks):
        return True
    previous = checkpoint.parent.tasks if checkpoint.parent else []
    return not checkpoint.namespace and (
        names_any("interrupt_before", checkpoint.tasks) or names_any("interrupt_after", previous)
    )


async def _run_stage(job: Job, checkpoint: Checkpoint) -> None:
    contexts = [_TaskContext(job, checkpoint.namespace, task, checkpoint.values) for task in checkpoint.tasks]
    job.seen_messages.update(message["id"] for message in _messages_in(checkpoint.values))
    for context in contexts:
        task = context.task
        triggers = ["__pregel_push" if task.node.sent else f"branch:to:{task.node.name}"]
        start = {
            "input": context.state,
            "triggers": triggers,
            "metadata": job.metadata | job.tags.get(checkpoint.namespace, {}),
        }
        context.emit("tasks", {"id": task.id, "name": task.node.name, **start})
    try:
        async with asyncio.TaskGroup() as group:
            for context in contexts:
                if context.task.done:
                    context.emit(
                        "updates", {context.task.node.name: context.task.result, "__metadata__": {"cached": True}}
                    )
                else:
                    group.create_task(_run_task(context, checkpoint))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def _run_task(context: _TaskContext, checkpoint: Checkpoint) -> None:
    job, task, work = context.job, context.task, context.task.node.work

    def report_end(**outcome: Any) -> None:
        end = {"error": None, "result": {}, "interrupts": [], **outcome}
        context.emit("tasks", {"id": task.id, "name": task.node.name, **end})

    task.error = None  # an answered interrupt stays in the state until its task is done
    try:
        result = await (_run_subgraph(context, work, checkpoint) if isinstance(work, Graph) else work(context))
    except Paused as pause:
        task.interrupts = pause.interrupts
        job.emit(Step("values", context.namespace, checkpoint.values, interrupts=pause.interrupts))
        report_end(interrupts=on_the_wire(pause.interrupts))
        context.report_subgraph("interrupted")
    except asyncio.CancelledError:
        task.error = "CancelledError()"
        raise
    except Handoff:
        raise  # its graph ends with no word of this task
    except Exception as error:
        task.error = repr(error)
        report_end(error=public_error(error))
        context.report_subgraph("failed", error=str(error))
        raise
    else:
        task.done, task.result, task.interrupts = True, result, []
        for message in _messages_in(result):
            if message["id"] not in job.seen_messages:
                context.emit("chunk", message)
        context.emit("updates", {task.node.name: result})
        report_end(result={"__root__": result} if isinstance(result, list) else result or {})
        context.report_subgraph("completed")


async def _run_subgraph(context: _TaskContext, graph: Graph, checkpoint: Checkpoint) -> Any:
    try:
        return await context.enter(graph, context.state)
    except Handoff as handoff:
        plan = checkpoint.graph.plan_from(handoff.to)
        if not plan:
            raise ValueError(f"There is no step named {handoff.to!r} to hand off to.") from None
        checkpoint.rest = plan
        context.job.seen_messages.update(message["id"] for message in handoff.messages)
        return {"messages": handoff.messages}


def _messages_in(state: Any) -> list[Json]:
    messages: list[Json] = state if isinstance(state, list) else (state or {}).get("messages", [])
    return messages
