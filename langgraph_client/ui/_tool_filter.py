"""Tool calls as the model sees them, which is all that a browser may.

A tool's own events come from inside any middleware. They have the keys that it adds, the failures that it retries or
handles, and the calls that one tool makes to another. Only a success is passed on before the state has it, since the
state waits for the step's slowest tool. If middleware then changes it, the call ends a second time.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from langgraph_client import Message
from langgraph_client.parts import MessageEnd, Part, State, ToolDelta, ToolEnd, ToolStart

from ._calls import RunView, messages_since, stored_id
from ._content import Content, Json, content_in
from ._conversation import Call, reply_of

FILTERED = frozenset({MessageEnd, State, ToolStart, ToolDelta, ToolEnd})


class ToolFilter:
    def __init__(self, run: RunView, decisions: dict[str, Json]) -> None:
        self._run = run
        self._decisions = decisions
        self._states: dict[tuple[str, ...], Any] = {}  # the latest of each graph
        self._streamed: dict[str, Message] = {}  # by the id of each call that it makes
        self._unanswered: dict[str, list[str]] = {}  # the namespace of each call that has started
        self._twins: set[str] = set()  # ids that several calls share, so that only a state can tell their results apart
        self._shown: dict[str, Content] = {}  # results that no state has yet

    def let_through(self, part: Part) -> Iterator[Part]:
        match part:
            case MessageEnd():
                self._streamed |= {call["id"]: part.message for call in part.message.tool_calls}
                yield part
            case State():
                self._states[tuple(part.namespace)] = part.values
                yield from self._results_in(part)
                yield part
            case ToolStart() if part.tool_call_id not in self._unanswered:
                yield from self._start(part)
            case ToolDelta() if self._is_running(part.tool_call_id):
                yield part
            case ToolEnd(status="completed") if self._is_running(part.tool_call_id):
                self._shown[part.tool_call_id] = content_of(part)
                yield part

    def _is_running(self, call_id: str) -> bool:
        return call_id in self._unanswered and call_id not in self._twins

    def _start(self, part: ToolStart) -> Iterator[ToolStart]:
        calls = self._asked_for(part)
        self._twins.discard(part.tool_call_id)
        if len(calls) > 1:
            self._twins.add(part.tool_call_id)
        for call in calls:
            self._unanswered[call.id] = part.namespace
            yield ToolStart(call.id, call.name, call.args_after(self._decisions), namespace=part.namespace)

    def _asked_for(self, part: ToolStart) -> list[Call]:
        """The stored message comes first, since middleware may have changed its calls."""
        path = tuple(part.namespace)
        state = self._states.get(path, self._states.get(path[:-1]))
        stored = messages_since(self._run, state, [part.tool_call_id])
        asker = stored[0] if stored and stored[0].tool_calls else self._streamed.get(part.tool_call_id)
        calls = reply_of(asker.id or "", asker).calls if asker else []
        return [call for call in calls if stored_id(call.id) == part.tool_call_id]

    def _results_in(self, state: State) -> Iterator[ToolEnd]:
        ids = {call_id for call_id, path in self._unanswered.items() if state.namespace in (path, path[:-1])}
        for message in reversed(messages_since(self._run, state.values, ids)):
            ids -= {call["id"] for call in message.tool_calls}  # what lies before a call answered an earlier one
            if (call_id := message.tool_call_id) and call_id in ids:
                ids.remove(call_id)
                status: Any = "failed" if message.is_error else "completed"
                output = {"content": message.content, "artifact": message.artifact}
                namespace = self._unanswered.pop(call_id)
                if self._shown.pop(call_id, None) != content_in(message.content) or message.is_error:
                    yield ToolEnd(call_id, status, output, message.text, namespace=namespace)


def content_of(part: ToolEnd) -> Content:
    """Only a tool message's content, which the model sees too."""
    content = part.output.get("content") if isinstance(part.output, dict) else part.output
    return content_in(content) if isinstance(content, str | list) else []
