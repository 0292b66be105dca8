"""What one whole turn came to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from langgraph_client._core.chat.approvals import Approval
from langgraph_client._core.folds.message import Message, Usage
from langgraph_client._core.jobs.tool_uses import ToolUse
from langgraph_client._core.outcome import PendingInterrupt
from langgraph_client._core.reading.typed_output import output_as

T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    """One turn, through all its pauses. It needs no open connection.

    Attributes:
        status: `"interrupted"` if it is left paused.
        text: The turn's last reply.
        messages: The turn's part of the stored conversation, from the user's message on.
        tool_calls: Each call once, from every depth.
        usage: Token totals of the whole turn. `None` if the server reported none.
        usage_by_model: The same, by the model's name.
        output: The state with which it completed or paused.
        approvals: The actions that still await a decision.
        interrupts: The questions that still await an answer, those of `approvals` among them.
        thread_id: `None` if the thread was made for this turn alone, and has been deleted.
    """

    status: Literal["completed", "interrupted"]
    text: str
    messages: list[Message] = field(repr=False)
    tool_calls: list[ToolUse] = field(repr=False)
    usage: Usage | None = field(repr=False)
    usage_by_model: dict[str, Usage] = field(repr=False)
    output: dict[str, Any] = field(repr=False)
    approvals: list[Approval]
    interrupts: list[PendingInterrupt] = field(repr=False)
    thread_id: str | None

    def output_as(self, type: type[T], *, key: str | None = None) -> T:
        """`output`, or its `key`, as a pydantic model, dataclass, `TypedDict` or msgspec struct.

        Raises `OutputError` if it does not fit.
        """
        return output_as(type, self.output, key)


def turn_in(conversation: list[Message], first_id: str | None) -> list[Message]:
    """From the message `first_id` on. If the graph has dropped that one, from the user's last."""
    places = [place for place, message in enumerate(conversation) if first_id and message.id == first_id]
    places = places or [place for place, message in enumerate(conversation) if message.role == "user"]
    return conversation[places[-1] :] if places else conversation
