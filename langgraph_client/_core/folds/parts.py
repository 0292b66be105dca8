"""The parts of a run. Users import them from `langgraph_client.parts`."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from langgraph_client._core.folds.message import Message, Usage
from langgraph_client._core.outcome import PendingInterrupt, RunStatus


@dataclass(frozen=True, slots=True)
class _Placed:
    namespace: list[str] = field(default_factory=list, kw_only=True)
    """The subgraph that it belongs to, as a `node:task id` for each level. It is empty for the root graph."""


@dataclass(frozen=True, slots=True)
class MessageStart(_Placed):
    """An AI message begins. `node` is the node that writes it, where the wire says.

    Attributes:
        is_reply: It is bound for the thread's conversation, so it is what the agent says to its user.
        is_internal: It is neither that nor what a tool's subagent says, so an interface should leave it out.
    """

    message_id: str
    node: str | None
    is_reply: bool = field(default=True, kw_only=True)
    is_internal: bool = field(default=False, kw_only=True)
    type: Literal["message_start"] = field(default="message_start", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class TextDelta(_Placed):
    """A piece of a message's text."""

    message_id: str
    text: str
    type: Literal["text_delta"] = field(default="text_delta", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class ReasoningDelta(_Placed):
    """A piece of a message's reasoning."""

    message_id: str
    text: str
    type: Literal["reasoning_delta"] = field(default="reasoning_delta", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class ToolArgsDelta(_Placed):
    """A piece of the JSON arguments of a call that a message asks for."""

    message_id: str
    tool_call_id: str
    name: str
    text: str
    type: Literal["tool_args_delta"] = field(default="tool_args_delta", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class MessageEnd(_Placed):
    """A message is over. Unless it completed, `message` has only what arrived."""

    message_id: str
    status: Literal["completed", "abandoned", "failed"]
    message: Message
    type: Literal["message_end"] = field(default="message_end", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class MessageWithdrawn(_Placed):
    """A message that has ended is taken back. A rewrite follows as a new message, which may have the same id."""

    message_id: str
    reason: Literal["retried", "rewritten", "removed", "resynced", "unstored"]
    type: Literal["message_withdrawn"] = field(default="message_withdrawn", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class ToolStart(_Placed):
    """A tool begins to run, with these arguments."""

    tool_call_id: str
    name: str
    input: dict[str, Any]
    type: Literal["tool_start"] = field(default="tool_start", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class ToolDelta(_Placed):
    """Output that a tool streams while it runs."""

    tool_call_id: str
    delta: Any
    type: Literal["tool_delta"] = field(default="tool_delta", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class ToolEnd(_Placed):
    """A tool is over. `output` is its tool message, if it has one, and `error` says why it did not complete."""

    tool_call_id: str
    status: Literal["completed", "failed", "interrupted"]
    output: Any
    error: str | None
    name: str = field(default="", kw_only=True, compare=False)
    type: Literal["tool_end"] = field(default="tool_end", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class SubgraphStart(_Placed):
    """The subgraph at `namespace` begins. `tool_call_id` is the call that spawned it, if one did.

    `is_run_by_tool` is true for a tool's subagent, even where the wire does not say which call it belongs to.
    """

    graph_name: str | None
    tool_call_id: str | None
    is_run_by_tool: bool = field(default=False, kw_only=True, compare=False)
    type: Literal["subgraph_start"] = field(default="subgraph_start", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class SubgraphEnd(_Placed):
    """The subgraph at `namespace` is over."""

    graph_name: str | None
    tool_call_id: str | None
    status: Literal["completed", "failed", "interrupted"]
    error: str | None
    type: Literal["subgraph_end"] = field(default="subgraph_end", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class Custom(_Placed):
    """A custom event. A named one has its payload in `data`. One with no name has all that the graph wrote."""

    name: str | None
    data: Any
    type: Literal["custom"] = field(default="custom", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class State(_Placed):
    """A state of the graph at `namespace`."""

    values: Any
    type: Literal["state"] = field(default="state", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class Gap(_Placed):
    """The stream has lost events. What the server stored follows. Custom events and tool deltas may be missing."""

    type: Literal["gap"] = field(default="gap", init=False, repr=False)


@dataclass(frozen=True, slots=True)
class RunEnd(_Placed):
    """The last part. If it has an `error`, the iterator raises next. A run is `"running"` if its stream was closed."""

    status: RunStatus
    interrupts: list[PendingInterrupt]
    usage: Usage | None
    error: str | None
    type: Literal["run_end"] = field(default="run_end", init=False, repr=False)


Part: TypeAlias = (
    MessageStart
    | TextDelta
    | ReasoningDelta
    | ToolArgsDelta
    | MessageEnd
    | MessageWithdrawn
    | ToolStart
    | ToolDelta
    | ToolEnd
    | SubgraphStart
    | SubgraphEnd
    | Custom
    | State
    | Gap
    | RunEnd
)
