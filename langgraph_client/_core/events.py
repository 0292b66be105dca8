"""The events that both wires decode to, and that the folds read.

A decoder checks every field that has a type here, so a fold needs no guards. `rendering.py` gives an event the
protocol's shape again, for the few readers who ask for that.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, TypeAlias

from msgspec import Struct

from langgraph_client._core.codec import Json
from langgraph_client._core.snapshots import Snapshot
from langgraph_client.errors import InvalidInputError, StreamGapError

Namespace: TypeAlias = tuple[str, ...]
DeltaField: TypeAlias = Literal["text", "reasoning", "args"]

CHANNELS = frozenset({"values", "updates", "messages", "tools", "custom", "lifecycle", "input", "tasks", "checkpoints"})
# `lifecycle` and `input` say how a run ends. `custom` is small, and nothing stores it.
_ALWAYS = frozenset({"lifecycle", "input", "custom"})


def channels_for(names: Iterable[str]) -> frozenset[str]:
    """What to ask the server for, so that the channels `names` can be read."""
    if isinstance(names, str):
        raise InvalidInputError(f"Channels come in a list: [{names!r}].")
    channels = {"custom" if str(name).startswith("custom:") else name for name in names}
    if unknown := channels - CHANNELS:
        raise InvalidInputError(
            f"Unknown channel {unknown.pop()!r}. Use {', '.join(sorted(CHANNELS))} or custom:<name>."
        )
    if "tools" in channels:
        channels.add("values")  # some results reach only the state
    return _ALWAYS | channels


def is_within(namespace: Namespace, prefix: Namespace) -> bool:
    return namespace[: len(prefix)] == prefix


class Stamp(Struct, gc=False):
    """Stands for the envelope of an event that came without one."""

    run_id: str
    seq: int
    time: int  # in milliseconds


Origin: TypeAlias = bytes | str | Snapshot | Stamp
"""The envelope that an event came in. A small one is its JSON text."""

Head: TypeAlias = tuple[Origin, int, Namespace]
"""The fields that every event begins with."""

UNSTAMPED = Stamp("", 0, 0)
"""For the events that a fold makes out of a stored message."""


class Event(Struct, gc=False):
    channel: ClassVar[str]

    origin: Origin
    size: int
    """About how many bytes it takes to keep, beyond what it shares with earlier events."""
    namespace: Namespace


def time_of(event: Event) -> int:
    """In milliseconds. It is 0 unless the event came from a run's own stream."""
    return event.origin.time if isinstance(event.origin, Stamp) else 0


class MessageEvent(Event):
    """Used as it is for a kind of step that the folds have no use for."""

    channel = "messages"

    message_id: str | None
    """The thread protocol gives it only at a message's start."""
    node: str | None


class MessageStarted(MessageEvent):
    role: str
    metadata: Json
    task: str | None = None
    """Tells one run of its node from another, where the wire says."""
    is_model_call: bool = True
    """If not, a node returned it, and under any key of the state."""
    is_inferred: bool = False
    """Run streams mark no start, so this stands for the first chunk that came, which after a gap may be any."""
    is_in_tool: bool = False
    is_in_middleware: bool = False
    step: int | None = None

    def note_caller(self, metadata: Json, *, is_model_call: bool = True) -> None:
        """From LangChain's metadata on a model call, which only run streams carry."""
        step = metadata.get("langgraph_step")
        self.is_model_call = is_model_call
        self.step = step if isinstance(step, int) else None
        self.is_in_tool = bool(metadata.get("lc_tool_call_id"))
        self.is_in_middleware = bool(metadata.get("lc_source") or metadata.get("lc_internal_call"))


class BlockStarted(MessageEvent):
    index: int
    block: Json


class BlockDelta(MessageEvent):
    index: int
    field: DeltaField
    piece: str


class BlockFinished(MessageEvent):
    index: int
    block: Json


class MessageFinished(MessageEvent):
    usage: Json | None
    metadata: Json
    additional_kwargs: Json


class ToolEvent(Event):
    """Used as it is for a kind of step that the folds have no use for."""

    channel = "tools"

    call_id: str


class ToolStarted(ToolEvent):
    name: str
    input: Any


class ToolOutput(ToolEvent):
    delta: Any


class ToolFinished(ToolEvent):
    output: Any


class ToolFailed(ToolEvent):
    reason: str


class Lifecycle(Event):
    """The root graph or a subgraph has started or ended."""

    channel = "lifecycle"

    status: str
    error: str | None = None
    graph_name: str | None = None
    task_id: str | None = None
    tool_call_id: str | None = None
    is_in_tool: bool = False
    """A tool runs it, though the wire may not say which call."""


class InterruptRaised(Event):
    channel = "input"

    interrupt_id: str
    value: Any


class Payload(Event):
    """An event whose data the graph shapes."""

    data: Snapshot


class State(Payload):
    channel = "values"


class Update(Payload):
    channel = "updates"


class Task(Payload):
    channel = "tasks"


class Checkpoint(Payload):
    channel = "checkpoints"


class Custom(Payload):
    channel = "custom"


class Unknown(Payload):
    """Of a channel that this client does not know. It is passed on to `events`."""

    channel = "unknown"

    method: str


class Lost(Event):
    """Marks the place where events may be missing."""

    channel = "gap"

    error: StreamGapError


PAYLOADS: dict[str, type[Payload]] = {kind.channel: kind for kind in (State, Update, Task, Checkpoint, Custom)}
