"""From pending interrupts to approvals, and from decisions to the answers that the interrupts expect."""

from __future__ import annotations

import json
from collections.abc import Iterable
from copy import deepcopy
from hashlib import sha256
from typing import Any

from langgraph_client._core.chat.approval_shapes import Action, question_in
from langgraph_client._core.chat.approvals import Approval, Decision
from langgraph_client._core.chat.open_calls import OpenCalls
from langgraph_client._core.codec import Json, dicts_in
from langgraph_client._core.options import require_type
from langgraph_client._core.outcome import PendingInterrupt, server_id, tasks_in
from langgraph_client.errors import InterruptError, InvalidInputError


def approvals_in(interrupts: Iterable[PendingInterrupt], stored: Json | None, calls: OpenCalls) -> list[Approval]:
    """`stored` is the thread's state at the pause, if that is known."""
    approvals = []
    schemas = response_schemas(stored)
    for interrupt in interrupts:
        interrupt_id = interrupt["interrupt_id"]
        if question := question_in(interrupt["value"], schemas.get(server_id(interrupt_id))):
            call_ids = calls.claim(question.actions, tuple(interrupt["namespace"]))
            approvals += [
                Approval(
                    id=_id_of(interrupt_id, index, action),
                    interrupt_id=interrupt_id,
                    tool_call_id=call_ids[index],
                    name=action.name,
                    args=deepcopy(action.args),
                    description=action.description,
                    allowed=action.allowed,
                )
                for index, action in enumerate(question.actions)
            ]
    return approvals


def by_approval(decisions: Iterable[Decision]) -> dict[str, Decision]:
    if not isinstance(decisions, Iterable):
        raise InvalidInputError("Decisions come in a list: [approval.approve()].")
    given: dict[str, Decision] = {}
    for decision in decisions:
        require_type("Each decision", decision, Decision)
        if decision.approval_id in given:
            raise InterruptError(f"Approval {decision.approval_id!r} has two decisions.")
        given[decision.approval_id] = decision
    return given


def answers_to(
    interrupts: Iterable[PendingInterrupt], stored: Json | None, decisions: dict[str, Decision]
) -> dict[str, Any]:
    """The answers, by interrupt id. An interrupt is answered whole or not at all."""
    asked = []
    schemas = response_schemas(stored)
    for interrupt in interrupts:
        interrupt_id = interrupt["interrupt_id"]
        if question := question_in(interrupt["value"], schemas.get(server_id(interrupt_id))):
            actions = {_id_of(interrupt_id, index, action): action for index, action in enumerate(question.actions)}
            asked.append((interrupt_id, question, actions))
    if unknown := set(decisions).difference(*(actions for _, _, actions in asked)):
        raise InterruptError(f"Approval {min(unknown)!r} is unknown or already decided.")
    return {
        interrupt_id: question.answer(
            [(action, _checked(action, decisions.get(key))) for key, action in actions.items()]
        )
        for interrupt_id, question, actions in asked
        if actions.keys() & decisions.keys()
    }


def _checked(action: Action, decision: Decision | None) -> Decision:
    if decision is None:
        raise InterruptError(f"A call of {action.name!r} has no decision, though others of its interrupt have.")
    if decision.type not in action.allowed:
        raise InterruptError(f"{decision.type!r} is not allowed for {action.name!r}. Allowed: {action.allowed}.")
    if decision.type == "edit":
        require_type("An edit's args", decision.args, dict)
    elif decision.type == "respond":
        require_type("A response's message", decision.message, str)
    return decision


def _id_of(interrupt_id: str, index: int, action: Action) -> str:
    # A node that asks twice uses one interrupt id, and a decision on its first action must not fit its second.
    identity = [interrupt_id, index, action.name, action.args, action.tool_call_id]
    return stable_id(identity)


def stable_id(identity: object) -> str:
    """32 hex digits that follow from a JSON value. LangGraph tells answers by id from a plain answer by that form."""
    return sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]


def response_schemas(stored: Json | None) -> Json:
    """The schema of each interrupt's answer, by its id. The thread protocol's events leave these out."""
    interrupts = (interrupt for task, _ in tasks_in(stored) for interrupt in dicts_in(task.get("interrupts")))
    return {str(interrupt.get("id")): interrupt.get("response_schema") for interrupt in interrupts}
