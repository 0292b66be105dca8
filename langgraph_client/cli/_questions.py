"""From what a person types to answers and decisions."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from langgraph_client import Approval, Decision
from langgraph_client.cli._text import as_text
from langgraph_client.errors import InvalidInputError

_SHORT = {"a": "approve", "y": "approve", "yes": "approve", "e": "edit", "r": "reject", "n": "reject", "no": "reject"}
_USAGE = {"approve": "approve", "edit": "edit [JSON]", "reject": "reject [reason]", "respond": "respond TEXT"}


def as_answer(line: str) -> object:
    """JSON if it is that, and else the text itself."""
    try:
        answer = json.loads(line)
        json.dumps(answer, allow_nan=False)
    except (ValueError, RecursionError):
        return line.strip()
    return answer


def choices_for(approval: Approval) -> str:
    return ", ".join(_USAGE[name] for name in approval.allowed if name in _USAGE) or "an answer as JSON"


def as_decision(line: str, approval: Approval, ask: Callable[[str], str]) -> Decision:
    """`ask` puts a further question. A line that is not plainly a decision raises `InvalidInputError`."""
    word, _, rest = line.strip().partition(" ")
    name, rest = _SHORT.get(word.lower(), word.lower()), rest.strip()
    if name in approval.allowed:
        if name == "approve" and not rest:  # "yes, but ..." approves nothing
            return approval.approve()
        if name == "reject":
            return approval.reject(rest or None)
        if name == "respond" and rest:
            return approval.respond(rest)
        if name == "edit" and not rest:
            return approval.edit({key: _asked_again(key, value, ask) for key, value in approval.args.items()})
        if name == "edit" and isinstance(changes := as_answer(rest), dict):
            return approval.edit(approval.args | changes)
    raise InvalidInputError(f"{line!r} is no decision on {approval.name}. Type one of: {choices_for(approval)}.")


def _asked_again(key: str, value: Any, ask: Callable[[str], str]) -> Any:
    if not (line := ask(f"{key} (an empty line keeps {as_text(value)})").strip()):
        return value
    return line if isinstance(value, str) else as_answer(line)
