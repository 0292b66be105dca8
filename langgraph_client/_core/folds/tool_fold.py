"""From `tools` events and states to a record of each tool call."""

from __future__ import annotations

import weakref
from collections import Counter
from typing import Any, Literal

from langgraph_client._core.blocks import content_blocks, joined
from langgraph_client._core.codec import Json, as_dict, copy_of, dicts_in
from langgraph_client._core.events import (
    UNSTAMPED,
    Namespace,
    ToolEvent,
    ToolFailed,
    ToolFinished,
    ToolOutput,
    ToolStarted,
    is_within,
)
from langgraph_client._core.folds.replies import node_of
from langgraph_client._core.folds.scopes import Scopes
from langgraph_client._core.states import kind_of, messages_in
from langgraph_client.errors import ToolCallError, ToolInterruptedError

ToolStatus = Literal["running", "completed", "failed", "interrupted"]


class ToolRecord:
    def __init__(self, call_id: str, name: str, arguments: Any, namespace: Namespace, gap: Exception | None) -> None:
        self.id = call_id
        self.name = name
        self.input = copy_of(arguments)
        self.namespace = namespace
        self.status: ToolStatus = "running"
        self.deltas: list[Any] = []
        self.output: Any = None
        self.error: Exception | None = None
        self.gap = gap
        """Why some of its `deltas` may be missing."""
        self.handle: weakref.ref[Any] | None = None

    @property
    def sealed(self) -> bool:
        return self.status != "running"

    def finish(self, output: Any) -> None:
        # A tool that returns a `Command` has its message inside the update.
        update = as_dict(output).get("update")
        inner = (message for _, _, message in messages_in(update) if message.get("tool_call_id") == self.id)
        self.output = copy_of(next(inner, output))
        if kind_of(self.output) and self.output.get("status") == "error":
            self.fail(joined(content_blocks(self.output), "text"))
        else:
            self.status = "completed"

    def fail(self, reason: object) -> None:
        self.error = ToolCallError(f"Tool {self.name!r} failed: {reason}")
        self.status = "failed"

    def interrupt(self, error: Exception | None) -> None:
        self.error = error or ToolInterruptedError(f"The run stopped before tool {self.name!r} ended.")
        self.status = "interrupted"


def _calls_by_id(message: Json) -> dict[str, list[Json]]:
    """Some models give several calls one id, or an empty one."""
    calls: dict[str, list[Json]] = {}
    for call in dicts_in(message.get("tool_calls")):
        calls.setdefault(str(call.get("id")), []).append(call)
    return calls


class ToolFold:
    """A `gap` argument is given for a call that is rebuilt after one, since nothing stores its deltas."""

    def __init__(self, scopes: Scopes, paused_at: dict[Namespace, Any]) -> None:
        self._scopes = scopes
        self._calls: dict[tuple[Namespace, str], ToolRecord] = {}  # those whose result has reached no state yet
        self._seen: set[object] = set()  # the keys of tool messages
        self._states: dict[Namespace, Any] = {}  # the last of each graph
        self._answered: dict[Namespace, tuple[object, set[str]]] = {}  # the last AI message, and its finished calls
        self._edits: dict[str, Json] = {}  # by call id, until the call has its result
        self._twins: dict[Namespace, dict[str, list[Json]]] = {}  # the last AI message's calls that share an id
        self._shown_ids: set[str] = set()
        self._written_calls: dict[str, Json] = {}  # by id, until a node writes the result
        for namespace, state in paused_at.items():
            self.take_state(namespace, state)
        self._states.clear()

    def take_answer(self, question: Any, answer: Any) -> None:
        """A review inside a call's own task edits it where no run stream shows that."""
        match question, answer:
            case {"type": "tool_approval", "tool_call_id": str(call_id)}, {"type": "edit", "edited_action": dict(edit)}:
                self._edits[call_id] = edit

    def take(self, event: ToolEvent, gap: Exception | None = None) -> None:
        namespace = event.namespace
        call_id = event.call_id
        call = self._calls.get((namespace, call_id))
        twins = self._twins.get(namespace, {}).get(call_id)
        if isinstance(event, ToolStarted):
            name, arguments = (twins[0].get("name"), twins[0].get("args")) if twins else (event.name, event.input)
            # After a pause a call starts again, and so may its finished neighbours. Only a retry is a new call.
            is_answered = call_id in self._answered.get(namespace, (None, ()))[1]
            if (call is None and not is_answered) or (call and call.status == "failed"):
                self._begin(namespace, call_id, name, arguments, gap)
        elif twins or call is None or call.sealed:
            return  # with twins, nothing says which call it is about, but the state has their results in order
        elif isinstance(event, ToolOutput):
            if call.gap is None:
                call.deltas.append(event.delta)
                self._scopes.journal.append(("tool_delta", call))
        elif isinstance(event, ToolFinished):
            call.finish(event.output)
            self._scopes.journal.append(("tool_end", call))
        elif isinstance(event, ToolFailed):
            call.fail(event.reason)
            self._scopes.journal.append(("tool_end", call))

    def take_rebuilt_start(self, event: ToolStarted, gap: Exception | None) -> None:
        """A catch-up may pass a step twice, and a handoff's own graph never stores its result."""
        if event.call_id not in self._shown_ids:
            self.take(event, gap)

    def take_state(self, namespace: Namespace, state: Any, gap: Exception | None = None) -> None:
        """Some graphs send no `tools` events, and then a call is known only by its result."""
        is_first = namespace not in self._states
        previous = self._states.get(namespace)
        self._states[namespace] = state
        # The agent after a handoff may start from its result before their parent's state has shown that.
        running = {call.id for call in self._running(())}
        asker: Json = {}
        asker_key: object = None
        answered: Counter[str] = Counter()
        for key, kind, message in messages_in(state, since=previous):
            if kind == "ai":
                asker = message
                asker_key = key
                answered = Counter()
            elif kind == "tool":
                call_id = str(message.get("tool_call_id"))
                is_missed = is_first and message.get("tool_call_id") not in self._shown_ids
                if key not in self._seen and (not is_first or (is_missed and self._follows_handoff(namespace, state))):
                    unanswered = _calls_by_id(asker).get(call_id, [])[answered[call_id] :]
                    self._take_result(namespace, message, unanswered, gap)
                answered[call_id] += 1
                if not (is_first and message.get("tool_call_id") in running):
                    self._seen.add(key)
        self._twins[namespace] = {call_id: calls for call_id, calls in _calls_by_id(asker).items() if len(calls) > 1}
        # A resumed run starts from a state that lacks the results of the paused step. Once the step is over, an id
        # that comes again is a new call.
        earlier_key, earlier = self._answered.get(namespace, (None, set()))
        self._answered[namespace] = asker_key, set(answered) | (earlier if earlier_key == asker_key else set())
        if asker_key is None or answered.keys() >= {str(call.get("id")) for call in dicts_in(asker.get("tool_calls"))}:
            del self._answered[namespace]

    def take_writes(self, namespace: Namespace, writes: Any) -> None:
        """Show each call that a node wrote once a node writes its result. This is for a run that streams no states."""
        written = list(messages_in(writes))
        # An agent that is a node writes the whole conversation, with the calls from before this run.
        start = max((end for end, (_, kind, _) in enumerate(written, 1) if kind == "human"), default=0)
        for message in (message for key, _, message in written[start:] if key not in self._seen):
            self._written_calls |= {key: calls[0] for key, calls in _calls_by_id(message).items() if len(calls) == 1}
            call_id = str(message.get("tool_call_id"))
            asked = self._written_calls.pop(call_id, None)
            if asked and call_id not in self._shown_ids:
                self._begin(namespace, call_id, asked.get("name"), asked.get("args"), None)
            if asked:
                self.take(ToolFinished(UNSTAMPED, 0, namespace, call_id, message))

    def lose_deltas(self, gap: Exception) -> None:
        for call in self._running(()):
            call.gap = gap

    def is_busy(self, under: Namespace) -> bool:
        return bool(self._running(under))

    def is_running_in(self, namespace: Namespace) -> bool:
        return any(call.namespace == namespace for call in self._running(namespace))

    def end(self, under: Namespace, error: Exception | None) -> None:
        for call in self._running(under):
            call.interrupt(error)
            self._scopes.journal.append(("tool_end", call))

    def _follows_handoff(self, namespace: Namespace, state: Any) -> bool:
        """Whether another agent of this run has had the same conversation, so that its results are this run's."""
        opening = next(messages_in(state), None)
        others = (other for place, other in self._states.items() if _are_other_agents(place, namespace))
        return any(next(messages_in(other), None) == opening for other in others)

    def _take_result(self, namespace: Namespace, message: Json, unanswered: list[Json], gap: Exception | None) -> None:
        call_id = str(message.get("tool_call_id"))
        # A tool's events come under its graph's namespace, or under that of its own task.
        places = [place for place, other in self._calls if other == call_id and namespace in (place, place[:-1])]
        if not places:  # in a run with no states, the graphs in between have not claimed it
            below = (place for place, other in self._calls if other == call_id and is_within(place, namespace))
            places = [place for place in below if not self._scopes.is_in_tool(place)]
        # A handoff's result may first show in the next agent's state.
        if not places:
            elsewhere = (call.namespace for call in self._running(namespace[:-1]) if call.id == call_id)
            places = [place for place in elsewhere if _are_other_agents(place, namespace)]
        if not places:
            asked = unanswered[0] if unanswered else {}
            self._begin(namespace, call_id, asked.get("name") or message.get("name"), asked.get("args"), gap)
        call = self._calls.pop((min(places, key=len, default=namespace), call_id))
        self._edits.pop(call_id, None)
        if call.status == "running":
            call.finish(message)
            self._scopes.journal.append(("tool_end", call))

    def _begin(self, namespace: Namespace, call_id: str, name: object, arguments: Any, gap: Exception | None) -> None:
        edit = self._edits.get(call_id, {})
        name = edit.get("name", name)
        arguments = edit.get("args", arguments)
        call = self._calls[namespace, call_id] = ToolRecord(call_id, str(name or ""), arguments, namespace, gap)
        self._shown_ids.add(call_id)
        self._scopes.publish("tool_calls", namespace, call)

    def _running(self, under: Namespace) -> list[ToolRecord]:
        return [call for call in self._calls.values() if call.status == "running" and is_within(call.namespace, under)]


def _are_other_agents(one: Namespace, other: Namespace) -> bool:
    nodes = {node_of(place[-1]) for place in (one, other) if place}
    return one[:-1] == other[:-1] and len(nodes) == 2
