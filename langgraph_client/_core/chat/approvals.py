"""Actions that await a person, and what the person decides."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from langgraph_client._core.codec import plain
from langgraph_client._core.options import require_type

DecisionType = Literal["approve", "edit", "reject", "respond"]


@dataclass(frozen=True)
class Decision:
    """The answer to one `Approval`, for `thread.run.decide`. `args` are an edit's, and `message` is for the model."""

    approval_id: str
    type: DecisionType
    args: dict[str, Any] | None = None
    message: str | None = None


@dataclass(frozen=True)
class Approval:
    """An action that awaits a person. Its methods make a `Decision`, and send nothing.

    Attributes:
        id: The same in every process, and never that of an action with another name or other arguments.
        interrupt_id: The interrupt that asks. It may ask about several actions.
        tool_call_id: The model's call, or `None` if the action matches none.
        name: The tool.
        args: Its arguments.
        description: What the graph wants the person to read.
        allowed: The decisions that the graph takes.
    """

    id: str
    interrupt_id: str
    tool_call_id: str | None
    name: str
    args: dict[str, Any]
    description: str | None
    allowed: list[DecisionType]

    def approve(self) -> Decision:
        """Run it as it is."""
        return Decision(self.id, "approve")

    def edit(self, args: Mapping[str, Any]) -> Decision:
        """Run it with these arguments, which replace all of the model's."""
        require_type("args", args, Mapping)
        return Decision(self.id, "edit", args=plain(args, "args"))

    def reject(self, message: str | None = None) -> Decision:
        """Do not run it. `message` tells the model why."""
        if message is not None:
            require_type("message", message, str)
        return Decision(self.id, "reject", message=message)

    def respond(self, text: str) -> Decision:
        """Do not run it, and give the model `text` as its result."""
        require_type("text", text, str)
        return Decision(self.id, "respond", message=text)
