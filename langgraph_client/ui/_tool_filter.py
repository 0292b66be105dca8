"""Tool calls as the model sees them, which is all that a browser may.

A tool's own events come from inside any middleware. They have the keys that it adds, the failures that it retries or
handles, and the calls that one tool makes to another. Only a success is passed on before the state has it, since the
state waits for the step's slowest tool. If middleware then changes it, the call ends a second time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from langgraph_client import Message
from langgraph_client.parts import MessageEnd, Part, State, ToolDelta, ToolEnd, ToolStart

from ._content import Content, content_in

FILTERED = frozenset({MessageEnd, State, ToolStart, ToolDelta, ToolEnd})


class ToolFilter:
    def __init__(self, transcript_of: Callable[[Any], list[Message]]) -> None:
        self._transcript_of = transcript_of
        self._states: dict[tuple[str, ...], Any] = {}  # the latest of each graph
        self._streamed: dict[str, Any] = {}  # calls, by id
        self._unanswered: dict[str, list[str]] = {}  # the namespace of each call that has started
        self._shown: dict[str, Content] = {}  # results that no state has yet

    def let_through(self, part: Part) -> Iterator[Part]:
        match part:
            case MessageEnd():
                self._streamed |= {call["id"]: call for call in part.message.tool_calls}
                yield part
            case State():
                self._states[tuple(part.namespace)] = part.values
                yield from self._results_in(part)
                yield part
            case ToolStart() if call := self._asked_for(part):
                if part.tool_call_id not in self._unanswered:
                    self._unanswered[part.tool_call_id] = part.namespace
                    yield replace(part, name=call["name"], input=call["args"])
            case ToolDelta() if part.tool_call_id in self._unanswered:
                yield part
            case ToolEnd():
                if part.status == "completed" and part.tool_call_id in self._unanswered:
                    self._shown[part.tool_call_id] = content_of(part)
                    yield part

    def _asked_for(self, part: ToolStart) -> Any:
        """The stored call comes first, since a reviewer may have edited it."""
        path = tuple(part.namespace)
        state = self._states.get(path, self._states.get(path[:-1]))
        stored = (call for message in reversed(self._transcript_of(state)) for call in message.tool_calls)
        return next((call for call in stored if call["id"] == part.tool_call_id), self._streamed.get(part.tool_call_id))

    def _results_in(self, state: State) -> Iterator[ToolEnd]:
        ids = {call_id for call_id, path in self._unanswered.items() if state.namespace in (path, path[:-1])}
        for message in reversed(self._transcript_of(state.values) if ids else ()):
            ids -= {call["id"] for call in message.tool_calls}  # what lies before a call answered an earlier one
            if (call_id := message.tool_call_id) and call_id in ids:
                ids.remove(call_id)
                status: Any = "failed" if message.is_error else "completed"
                output, namespace = {"content": message.content}, self._unanswered.pop(call_id)
                if self._shown.pop(call_id, None) != content_in(message.content) or message.is_error:
                    yield ToolEnd(call_id, status, output, message.text, namespace=namespace)


def content_of(part: ToolEnd) -> Content:
    """Only a tool message's content, which the model sees too. Its artifact stays on the server."""
    content = part.output.get("content") if isinstance(part.output, dict) else part.output
    return content_in(content) if isinstance(content, str | list) else []
