"""A run's approvals, from all that is known of its pause."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from langgraph_client._core.chat.approvals import Approval
from langgraph_client._core.chat.decisions import approvals_in
from langgraph_client._core.chat.open_calls import OpenCalls
from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import Namespace
from langgraph_client._core.thread.outcome import PendingInterrupt, tasks_in
from langgraph_client._core.thread.run_state import RunState


def approvals_of(run: RunState, interrupts: list[PendingInterrupt]) -> list[Approval]:
    stored = stored_state(run)

    def states_at(path: Namespace) -> Iterator[Any]:
        for scope in run.projections.scopes.under(path):
            if scope.namespace == path:
                yield from scope.states
        if not path:
            yield as_dict(stored).get("values")
        for task, namespace in tasks_in(stored):
            if (*namespace, f"{task.get('name')}:{task.get('id')}") == path:
                yield as_dict(task.get("state")).get("values")

    return approvals_in(interrupts, stored, OpenCalls(states_at))


def stored_state(run: RunState | None) -> Json | None:
    return run.latest.outcome.state if run and run.latest.outcome else None
