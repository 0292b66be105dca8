"""Which tool call is an action about? Most approval requests do not say, but the asking graph's state has the call."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from langgraph_client._core.chat.approval_shapes import Action
from langgraph_client._core.codec import Json, dicts_in
from langgraph_client._core.events import Namespace
from langgraph_client._core.folds.scopes import path_of
from langgraph_client._core.states import kind_of


class OpenCalls:
    """The calls that have no result. `states_at` gives what is known of a graph's states, oldest first."""

    def __init__(self, states_at: Callable[[Namespace], Iterable[Any]]) -> None:
        self._states_at = states_at
        self._messages: dict[Namespace, list[list[Json]]] = {}

    def claim(self, actions: list[Action], namespace: Namespace) -> list[str | None]:
        """The call id of each action of one interrupt. No call is given out twice."""
        if all(action.tool_call_id for action in actions):
            return [action.tool_call_id for action in actions]
        path = path_of(namespace)
        # A node or a tool may ask from below the graph whose model made the call.
        searches = [(path[:depth], _is_same_call) for depth in range(len(path), -1, -1)]
        # A tool that asks by itself shows its arguments with their defaults filled in.
        for place, fits in [*searches, (path, _is_only_call_of_that_tool)]:
            found = [(calls, picked) for calls in self._at(place) if (picked := _pick(actions, calls, fits))]
            if len(found) == 1:
                calls, picked = found[0]
                calls[:] = [call for call in calls if call not in picked]
                return [call.get("id") for call in picked]
            if found:  # subagents that share a task, and ask for the same thing
                break
        return [None] * len(actions)

    def _at(self, path: Namespace) -> list[list[Json]]:
        if path not in self._messages:
            latest = dict(ending for state in self._states_at(path) for ending in _endings(state))
            self._messages[path] = list(latest.values())
        return self._messages[path]


def _endings(state: Any) -> Iterable[tuple[object, list[Json]]]:
    """For each list that ends with an AI message and its results: which message, and its calls that have none."""
    for key, value in state.items() if isinstance(state, dict) else [(None, state)]:
        answered = set()
        for message in reversed(value) if isinstance(value, list) else ():
            if kind_of(message) == "tool":
                answered.add(str(message.get("tool_call_id")))
                continue
            if kind_of(message) == "ai":
                calls = [call for call in dicts_in(message.get("tool_calls")) if str(call.get("id")) not in answered]
                yield str(message.get("id") or key), calls
            break


def _pick(actions: list[Action], calls: list[Json], fits: Callable[[Action, Json, list[Json]], bool]) -> list[Json]:
    """A call for each action, or none at all."""
    picked: list[Json] = []
    for action in actions:
        call = next((call for call in calls if call not in picked and fits(action, call, calls)), None)
        if call is None:
            return []
        picked.append(call)
    return picked


def _is_same_call(action: Action, call: Json, _: list[Json]) -> bool:
    return call.get("name") == action.name and (call.get("args") or {}) == action.args


def _is_only_call_of_that_tool(action: Action, call: Json, calls: list[Json]) -> bool:
    return [other for other in calls if other.get("name") == action.name] == [call]
