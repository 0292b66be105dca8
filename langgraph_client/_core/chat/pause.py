"""A run's approvals, from all that is known of its pause."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

from langgraph_client._core.chat.approvals import Approval, Decision
from langgraph_client._core.chat.decisions import answers_to, approvals_in, response_schemas
from langgraph_client._core.chat.open_calls import OpenCalls
from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.events import Namespace
from langgraph_client._core.outcome import PendingInterrupt, server_id, tasks_in
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.control import Control
from langgraph_client._core.thread.effects import Procedure, alongside
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.server.api import ThreadApi
from langgraph_client._core.thread.server.request import RunRequest
from langgraph_client._core.thread.server.settings import Settings
from langgraph_client.errors import APIError, InterruptError, ProtocolError


def approvals_of(run: RunState, interrupts: list[PendingInterrupt]) -> list[Approval]:
    stored = _stored_state(run)
    children = {path: as_dict(task.get("state")).get("values") for path, task in _tasks_by_path(stored)}

    def states_at(path: Namespace) -> Iterator[Any]:
        for scope in run.projections.scopes.under(path):
            if scope.namespace == path:
                yield from (state.view() for state in scope.states)
        yield from run.subagent_states.get(path, ())
        yield children.get(path) if path else as_dict(stored).get("values")

    def placed(interrupt: PendingInterrupt) -> PendingInterrupt:
        path = _task_that_asks(interrupt["interrupt_id"], stored)
        is_deeper = run.subagent_states.get(path) and len(path) > len(interrupt["namespace"])
        return {**interrupt, "namespace": list(path)} if is_deeper else interrupt

    return approvals_in(map(placed, interrupts), stored, OpenCalls(states_at))


def response_schemas_of(run: RunState) -> Json:
    return response_schemas(_stored_state(run))


def decide(
    control: Control, decisions: dict[str, Decision], responses: Mapping[str, object], overrides: Settings
) -> Command:
    control.thread.require_open()
    run = control.thread.current
    answers = answers_to(control.open_interrupts(run), _stored_state(run), decisions)
    if twice := answers.keys() & responses.keys():
        raise InterruptError(f"Interrupt {twice.pop()!r} has both decisions and a response.")
    if not (answers or responses):
        raise InterruptError("decide needs at least one decision.")
    given: dict[str | None, object] = {str(key): answer for key, answer in {**responses, **answers}.items()}
    return control.answer(given, RunRequest(Settings()), overrides)


def load_subagents(control: Control) -> Procedure[None]:
    """A thread's state leaves out the subagents that tools invoked. With no events to go by, ask for each of theirs."""
    if run := control.thread.current:
        unmatched = [approval for approval in approvals_of(run, run.interrupts) if approval.tool_call_id is None]
        paths = [*filter(None, {_task_that_asks(approval.interrupt_id, _stored_state(run)) for approval in unmatched})]
        if paths:
            own, others = yield from alongside(control.host, *(_states_in(control.api, path) for path in paths))
            run.subagent_states = dict(zip(paths, [own, *others], strict=True))


def _states_in(api: ThreadApi, path: Namespace) -> Procedure[list[Any]]:
    """The states of one task's subagents. From the second on, their namespaces end with a counter."""
    states: list[Any] = []
    for number in count():
        name = "|".join([*path, str(number)] if number else path)
        try:
            state = as_dict((yield api.to("POST", "state", "checkpoint", json={"checkpoint": {"checkpoint_ns": name}})))
        except (APIError, ProtocolError) as error:  # the approvals can be decided without their call ids
            logger.info("the state of subagent %r could not be read: %s", name, type(error).__name__)
            break
        if not state.get("values") or as_dict(state.get("checkpoint")).get("checkpoint_ns") != name:
            break
        states.append(state["values"])
    return states


def _stored_state(run: RunState | None) -> Json | None:
    return run.latest.outcome.state if run and run.latest.outcome else None


def _tasks_by_path(stored: Json | None) -> Iterator[tuple[Namespace, Json]]:
    return (((*namespace, f"{task.get('name')}:{task.get('id')}"), task) for task, namespace in tasks_in(stored))


def _task_that_asks(interrupt_id: str, stored: Json | None) -> Namespace:
    asking = (
        path
        for path, task in _tasks_by_path(stored)
        if any(interrupt.get("id") == server_id(interrupt_id) for interrupt in dicts_in(task.get("interrupts")))
    )
    return max(asking, key=len, default=())
