"""How a server run ended, from its record and the thread's stored state. The events only hint at it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from langgraph_client._core.codec import Json, as_dict, dicts_in

RunStatus = Literal["idle", "running", "interrupted", "completed", "failed", "cancelled"]

_TAGGED = re.compile(r"[^:]+:[0-9a-z-]{1,8}").fullmatch
_INVALID = re.compile(r"\d+ validation errors? for (\w+)")
_CANCELLED = re.compile(r"\bCancelledError\(|\bAbort(Error|ed)?\b")


class PendingInterrupt(TypedDict):
    """A question that the graph has paused on."""

    interrupt_id: str
    value: Any
    namespace: list[str]


@dataclass(frozen=True)
class Outcome:
    status: RunStatus
    state: Json | None = None
    """The stored state, unless a later run has replaced it."""
    interrupts: list[PendingInterrupt] = field(default_factory=list)
    """What the server holds as pending, which it may do after a cancel or a failure too."""
    is_erased: bool = False
    """The run was rolled back, and the server has nothing of it."""

    def in_view_of(self, asked: list[PendingInterrupt]) -> Outcome:
        """With no state, only the events show that a run paused."""
        is_unseen_pause = self.state is None and asked and self.status in ("completed", "interrupted")
        return Outcome("interrupted", None, asked) if is_unseen_pause else self

    @property
    def next(self) -> list[str]:
        return list(as_dict(self.state).get("next") or ())

    @property
    def error(self) -> str | None:
        """When one task fails, those beside it are cancelled, and store that as their error."""
        errors = (str(task["error"]) for task, _ in tasks_in(self.state) if task.get("error"))
        return min(errors, key=lambda error: bool(_CANCELLED.search(error)), default=None)

    @property
    def has_refused_answer(self) -> bool:
        """Whether a failed run has left its pause as it was, as `strict_resume` and a `response_schema` do."""
        return not self.error or any(_fails_its_schema(task) for task, _ in tasks_in(self.state))

    @property
    def has_silent_task(self) -> bool:
        """Whether a node finished beside the paused ones without a trace in the state."""
        return any(not (task.get("interrupts") or task.get("result")) for task, _ in tasks_in(self.state))


def _fails_its_schema(task: Json) -> bool:
    """The error names the schema's class, or for a union something like `tagged-union[...]`, and no other class."""
    invalid = _INVALID.search(str(task.get("error")))
    schemas = [as_dict(interrupt.get("response_schema")) for interrupt in dicts_in(task.get("interrupts"))]
    name = invalid[1] if invalid else ""
    return any(schema and (name == schema.get("title") or name[:1].islower()) for schema in schemas)


def server_id(interrupt_id: str) -> str:
    """The server's id for an interrupt, without the tag that tells a repeated question from the one before."""
    return interrupt_id.partition(":")[0] if _TAGGED(interrupt_id) else interrupt_id


def pending_in(state: Json) -> list[PendingInterrupt]:
    return list(_pending(state, {}))


def author_of(state: Json | None) -> str | None:
    """The run that wrote a state's checkpoint."""
    return as_dict(as_dict(state).get("metadata")).get("run_id")


def outcome_of(record: Json, state: Json | None, asked: Sequence[PendingInterrupt] = ()) -> Outcome:
    """`asked` is the interrupts that the run's events have shown."""
    places = {interrupt["interrupt_id"]: interrupt["namespace"] for interrupt in asked}
    interrupts = list(asked) if state is None else list(_pending(state, places))
    status: RunStatus
    if record.get("status") == "success":
        status = "interrupted" if interrupts or as_dict(state).get("next") else "completed"
    elif record.get("status") == "interrupted":
        # That means cancelled, unless the cancel came too late. Aegra says it of a pause too, and then has an output.
        has_paused = (interrupts and asked) or record.get("output")
        status = "interrupted" if has_paused else "cancelled"
    else:
        status = "failed"
    return Outcome(status, state, interrupts)


def _pending(state: Json, places: dict[str, list[str]]) -> Iterator[PendingInterrupt]:
    values = {}
    answered = set()
    depths = {}
    for task, namespace in tasks_in(state):
        for interrupt in dicts_in(task.get("interrupts")):
            interrupt_id = str(interrupt.get("id"))
            values[interrupt_id] = interrupt.get("value")
            depths[interrupt_id] = namespace
            if task.get("result") is not None:  # a node that has been answered keeps its interrupt until the step ends
                answered.add(interrupt_id)
    for interrupt_id, value in values.items():
        if interrupt_id not in answered:
            namespace = places.get(interrupt_id, depths[interrupt_id])
            yield PendingInterrupt(interrupt_id=interrupt_id, value=value, namespace=namespace)


def tasks_in(state: Json | None, namespace: Sequence[str] = ()) -> Iterator[tuple[Json, list[str]]]:
    """The tasks of a state and of its subgraphs, each before its children."""
    for task in dicts_in(as_dict(state).get("tasks")):
        yield task, list(namespace)
        yield from tasks_in(task.get("state"), [*namespace, f"{task.get('name')}:{task.get('id')}"])
