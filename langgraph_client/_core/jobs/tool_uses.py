"""Tool calls as plain values, each once however often it was started."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from langgraph_client._core.folds.scopes import path_of
from langgraph_client._core.folds.tool_fold import ToolRecord, ToolStatus


@dataclass(frozen=True)
class ToolUse:
    """One call of a tool, as it stood when the `Result` or `Snapshot` was made.

    Attributes:
        tool_call_id: The model's id for the call.
        name: The tool.
        input: Its arguments.
        output: Its tool message, once it has one.
        status: `"interrupted"` means that the run stopped before the tool ended.
        error: Why it did not complete.
        namespace: The subgraph that made the call. It is empty for the root graph.
    """

    tool_call_id: str
    name: str
    input: dict[str, Any]
    output: dict[str, Any] | None
    status: ToolStatus
    error: str | None
    namespace: list[str]


class ToolUses:
    """In the order of their starts. A call that starts again, after a pause or a failure, keeps its place."""

    def __init__(self) -> None:
        self._uses: list[ToolUse] = []
        self._places: dict[ToolRecord, int] = {}
        self._latest: dict[tuple[object, ...], ToolRecord] = {}

    def add(self, call: ToolRecord) -> None:
        key = (path_of(call.namespace), call.id, call.name)
        earlier = self._latest.get(key)
        self._latest[key] = call
        if earlier and _is_restart(earlier, call):
            self._places[call] = self._places.pop(earlier)
            self.update(call)
        else:
            self._places[call] = len(self._uses)
            self._uses.append(_use_of(call))

    def update(self, call: ToolRecord) -> None:
        if call in self._places:
            self._uses[self._places[call]] = _use_of(call)

    def as_list(self) -> list[ToolUse]:
        return list(self._uses)


def _is_restart(earlier: ToolRecord, call: ToolRecord) -> bool:
    """Some models give every call the same id, so the id alone does not say."""
    return earlier.status == "interrupted" or (earlier.status == "failed" and earlier.input == call.input)


def _use_of(call: ToolRecord) -> ToolUse:
    error = str(call.error) if call.error else None
    return ToolUse(call.id, call.name, call.input, call.output, call.status, error, list(path_of(call.namespace)))
