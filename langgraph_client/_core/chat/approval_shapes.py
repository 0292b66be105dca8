"""The shapes in which LangChain asks for approval, and the answer that each expects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, get_args

from msgspec import Struct

from langgraph_client._core.chat.approvals import Decision, DecisionType
from langgraph_client._core.codec import Json, as_dict, dicts_in, without_none

_EVERY: list[DecisionType] = list(get_args(DecisionType))
_OLDER_FLAGS: dict[DecisionType, str] = {
    "approve": "allow_accept",
    "edit": "allow_edit",
    "reject": "allow_ignore",
    "respond": "allow_respond",
}
_OLDER_TYPES = {"approve": "accept", "edit": "edit", "reject": "ignore", "respond": "response"}


class Action(Struct, frozen=True):
    name: str
    args: Json
    description: str | None
    allowed: list[DecisionType]
    tool_call_id: str | None = None


class Question(Struct, frozen=True):
    """An interrupt's actions. `answer` takes a decision for each, in their order."""

    actions: list[Action]
    answer: Callable[[list[tuple[Action, Decision]]], Any]


def question_in(value: Any, response_schema: Any = None) -> Question | None:
    """`None` for an interrupt of any other kind, and for one with a part that cannot be shown as an action."""
    match value:
        case {"action_requests": list(requests)}:
            actions = _batch(requests, value.get("review_configs"), "action_name", "allowed_decisions")
            return _question(actions, lambda pairs: {"decisions": [_decision(*p, "edited_action") for p in pairs]})
        case {"actionRequests": list(requests)}:  # LangChain for JavaScript
            actions = _batch(requests, value.get("reviewConfigs"), "actionName", "allowedDecisions")
            return _question(actions, lambda pairs: {"decisions": [_decision(*p, "editedAction") for p in pairs]})
        case {"type": "tool_approval", "tool_call_id": str(call_id)}:  # `interrupt_mode="per_call"`
            action = _action(value.get("name"), value, value, _allowed_by(as_dict(response_schema)), call_id)
            return _question([action], lambda pairs: _decision(*pairs[0], "edited_action"))
        case {"action_request": _}:
            return question_in([value])
        case list():
            return _question([_older(as_dict(item)) for item in value], lambda pairs: [_response(*p) for p in pairs])
    return None


def _question(actions: list[Action | None], answer: Callable[[list[tuple[Action, Decision]]], Any]) -> Question | None:
    return Question(list(filter(None, actions)), answer) if actions and all(actions) else None


def _action(name: object, request: Json, told: Json, allowed: list[Any], call_id: str | None = None) -> Action | None:
    args = request.get("args") or {}
    description = told.get("description")
    if not (isinstance(name, str) and isinstance(args, dict)):
        return None
    known = [kind for kind in allowed if kind in _EVERY]
    return Action(name, args, description if isinstance(description, str) else None, known, call_id)


def _batch(requests: list[Any], configs: object, name_key: str, allowed_key: str) -> list[Action | None]:
    actions = []
    for request in map(as_dict, requests):
        given = (config.get(allowed_key) for config in dicts_in(configs) if config.get(name_key) == request.get("name"))
        allowed = next((kinds for kinds in given if isinstance(kinds, list)), _EVERY)
        actions.append(_action(request.get("name"), request, request, allowed))
    return actions


def _allowed_by(schema: Json) -> list[Any]:
    """The schema is that of one decision, or of a choice by `type`."""
    choices = as_dict(as_dict(schema.get("discriminator")).get("mapping"))
    only = as_dict(as_dict(schema.get("properties")).get("type")).get("const")
    return [kind for kind in _EVERY if kind in choices or kind == only] or _EVERY


def _older(item: Json) -> Action | None:
    request = as_dict(item.get("action_request"))
    config = as_dict(item.get("config"))
    allowed = [kind for kind, flag in _OLDER_FLAGS.items() if config.get(flag) or not config]
    return _action(request.get("action"), request, item, allowed)


def _decision(action: Action, decision: Decision, edit_key: str) -> Json:
    if decision.type == "edit":
        return {"type": "edit", edit_key: {"name": action.name, "args": decision.args}}
    return without_none(type=decision.type, message=decision.message)


def _response(action: Action, decision: Decision) -> Json:
    args = {"action": action.name, "args": decision.args} if decision.type == "edit" else decision.message
    return {"type": _OLDER_TYPES[decision.type], "args": args}
