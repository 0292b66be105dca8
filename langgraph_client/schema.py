"""The shapes of what the REST API takes and gives. Records are plain dicts, and their times are ISO 8601 strings."""

import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, ClassVar, Literal, NamedTuple, NotRequired, Protocol, Required, TypeAlias

if sys.version_info >= (3, 12):
    from typing import TypedDict
else:
    from typing_extensions import TypedDict  # pydantic, and so FastAPI, refuses the one in Python 3.11

# Choices

All: TypeAlias = Literal["*"]
BulkCancelRunsStatus: TypeAlias = Literal["all", "pending", "running"]
CancelAction: TypeAlias = Literal["interrupt", "rollback"]
DisconnectMode: TypeAlias = Literal["cancel", "continue"]
Durability: TypeAlias = Literal["async", "exit", "sync"]
IfNotExists: TypeAlias = Literal["create", "reject"]
MultitaskStrategy: TypeAlias = Literal["enqueue", "interrupt", "reject", "rollback"]
OnCompletionBehavior: TypeAlias = Literal["delete", "keep"]
OnConflictBehavior: TypeAlias = Literal["do_nothing", "raise"]
PruneStrategy: TypeAlias = Literal["delete", "keep_latest"]
RunStatus: TypeAlias = Literal["pending", "running", "success", "error", "interrupted", "timeout"]
StreamMode: TypeAlias = Literal[
    "values", "updates", "messages", "messages-tuple", "custom", "tools", "tasks", "checkpoints", "lifecycle",
    "events", "debug",
]  # fmt: skip
StreamVersion: TypeAlias = Literal["v1", "v2"]
ThreadStatus: TypeAlias = Literal["idle", "busy", "interrupted", "error"]
ThreadStreamMode: TypeAlias = Literal["lifecycle", "run_modes", "state_update"]

# Sorting and selecting

_Times: TypeAlias = Literal["created_at", "updated_at"]

SortOrder: TypeAlias = Literal["asc", "desc"]
AssistantSortBy: TypeAlias = Literal[_Times, "assistant_id", "graph_id", "name"]
CronSortBy: TypeAlias = Literal[_Times, "assistant_id", "cron_id", "end_time", "next_run_date", "thread_id"]
ThreadSortBy: TypeAlias = Literal[_Times, "state_updated_at", "status", "thread_id"]

AssistantSelectField: TypeAlias = Literal[AssistantSortBy, "config", "context", "description", "metadata", "version"]
CronSelectField: TypeAlias = Literal[
    CronSortBy, "enabled", "metadata", "now", "on_run_completed", "payload", "schedule", "timezone", "user_id"
]
RunSelectField: TypeAlias = Literal[
    _Times, "assistant_id", "cancel_reason", "kwargs", "metadata", "multitask_strategy", "run_id", "status", "thread_id"
]
ThreadSelectField: TypeAlias = Literal[
    _Times, "config", "context", "interrupts", "metadata", "status", "thread_id", "values"
]
ThreadStateSelectField: TypeAlias = str

# Arguments


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


class _Model(Protocol):
    def model_dump(self) -> Any: ...


Json: TypeAlias = dict[str, Any] | None
Input: TypeAlias = Mapping[str, Any] | Sequence[Any] | _Dataclass | _Model
Context: TypeAlias = Mapping[str, Any] | _Dataclass | _Model
PrimitiveData: TypeAlias = str | int | float | bool | None
QueryParamTypes: TypeAlias = (
    Mapping[str, PrimitiveData | Sequence[PrimitiveData]]
    | list[tuple[str, PrimitiveData]]
    | tuple[tuple[str, PrimitiveData], ...]
    | str
    | bytes
)


class Config(TypedDict, total=False):
    """How a graph is run. Its nodes read `configurable`."""

    configurable: dict[str, Any]
    recursion_limit: int
    tags: list[str]


class LangSmithTracing(TypedDict, total=False):
    """Where else a run's trace goes."""

    example_id: str
    project_name: str


class Send(TypedDict):
    """A node to run, with an input of its own."""

    node: str
    input: Json


class Command(TypedDict, total=False):
    """Steers a thread in place of new input: answers an interrupt, edits the state, or picks the next nodes."""

    resume: Any
    update: dict[str, Any] | Sequence[tuple[str, Any]]
    goto: str | Send | Sequence[str | Send]


class RunCreate(TypedDict, total=False):
    """One run of `runs.create_batch`."""

    assistant_id: Required[str]
    thread_id: str | None
    input: Input | None
    config: Config | None
    context: Context | None
    metadata: Json
    checkpoint_id: str | None
    interrupt_after: list[str] | None
    interrupt_before: list[str] | None
    multitask_strategy: MultitaskStrategy | None
    webhook: str | None


class CronUpdate(TypedDict, total=False):
    """The keywords of `crons.update`."""

    enabled: bool
    schedule: str
    timezone: str
    end_time: datetime
    input: Input
    config: Config
    context: Context
    metadata: dict[str, Any]
    durability: Durability
    interrupt_after: All | list[str]
    interrupt_before: All | list[str]
    on_run_completed: OnCompletionBehavior
    stream_mode: StreamMode | list[StreamMode]
    stream_resumable: bool
    stream_subgraphs: bool
    webhook: str


# Records


class _Dated(TypedDict):
    created_at: str
    updated_at: str


class AssistantBase(TypedDict):
    """A graph with settings and a name."""

    assistant_id: str
    version: int
    name: str
    description: str | None
    graph_id: str
    config: Config
    context: dict[str, Any]
    metadata: Json
    created_at: str


class AssistantVersion(AssistantBase):
    """An assistant as it was after one update."""


class Assistant(AssistantBase):
    """An assistant at its current version."""

    updated_at: str


class AssistantsSearchResponse(TypedDict):
    """A page of assistants. `next` is the following page's offset, if there is one."""

    assistants: list[Assistant]
    next: str | None


class GraphSchema(TypedDict):
    """The JSON Schemas of a graph. One that the server cannot derive is `None`."""

    graph_id: str
    state_schema: Json
    input_schema: Json
    output_schema: Json
    context_schema: Json
    config_schema: Json


Subgraphs: TypeAlias = dict[str, GraphSchema]


class Checkpoint(TypedDict):
    """Names one saved state. `checkpoint_ns` is empty for the root graph."""

    thread_id: str
    checkpoint_id: str | None
    checkpoint_ns: str
    checkpoint_map: Json


class Interrupt(TypedDict):
    """A question that a paused graph has asked."""

    id: str
    value: Any
    response_schema: NotRequired[dict[str, Any]]


class Thread(_Dated):
    """A conversation. `interrupts` is keyed by task id, and `extracted` holds what a search asked for by `extract`."""

    thread_id: str
    status: ThreadStatus
    values: Json
    interrupts: dict[str, list[Interrupt]]
    metadata: Json
    extracted: NotRequired[dict[str, Any]]


class ThreadTask(TypedDict):
    """One node of a step. `checkpoint` and `state` are those of its subgraph, if it is one."""

    id: str
    name: str
    result: Json
    error: str | None
    interrupts: list[Interrupt]
    checkpoint: Checkpoint | None
    state: "ThreadState | None"


class ThreadState(TypedDict):
    """A thread at one checkpoint. `next` names the nodes that have yet to run."""

    checkpoint: Checkpoint
    parent_checkpoint: Checkpoint | None
    values: dict[str, Any] | list[dict[str, Any]]
    next: Sequence[str]
    tasks: Sequence[ThreadTask]
    interrupts: list[Interrupt]
    metadata: Json
    created_at: str | None


class ThreadStorage(TypedDict):
    """What a thread takes in the checkpointer. Each section has a `count` and its `bytes`."""

    thread_id: str
    total_bytes: int
    checkpoints: dict[str, int]
    channel_values: dict[str, Any]
    """Also has `by_channel`."""
    pending_writes: dict[str, int]


class ThreadUpdateStateResponse(TypedDict):
    """The checkpoint that an update wrote."""

    checkpoint: Checkpoint


class Run(_Dated):
    """The server's record of a run. One that paused at an interrupt has the status `"success"`."""

    run_id: str
    status: RunStatus
    assistant_id: str
    thread_id: str
    multitask_strategy: MultitaskStrategy
    metadata: Json
    cancel_reason: NotRequired[str | None]


class RunCreateMetadata(TypedDict):
    """What `on_run_created` is told. A run without a thread may have no `thread_id`."""

    run_id: str
    thread_id: str | None


class Cron(_Dated):
    """A schedule of runs. `payload` is the request with which each is created."""

    cron_id: str
    enabled: bool
    schedule: str
    timezone: str | None
    next_run_date: str | None
    end_time: str | None
    assistant_id: str
    thread_id: str | None
    user_id: str | None
    payload: dict[str, Any]
    on_run_completed: OnCompletionBehavior | None
    metadata: dict[str, Any]


class ServerInfo(TypedDict, total=False):
    """What a server says of itself. The keys vary with its language and version."""

    version: str
    flags: dict[str, Any]
    host: dict[str, Any]
    metadata: dict[str, Any]
    langgraph_py_version: str
    langgraph_js_version: str
    context: str
    """`"js"` on the JavaScript server."""


class Item(_Dated):
    """A document in the store."""

    namespace: list[str]
    key: str
    value: dict[str, Any]


class SearchItem(Item, total=False):
    """A document that a search found. It has a `score` if the search had a `query`."""

    score: float | None


class SearchItemsResponse(TypedDict):
    items: list[SearchItem]


class ListNamespaceResponse(TypedDict):
    namespaces: list[list[str]]


# What stream parts carry


class RunMetadataPayload(TypedDict):
    run_id: str


class GapPayload(TypedDict):
    reason: Literal["expired", "too_large", "unknown_id"]
    mode: NotRequired[str]


class _Task(TypedDict):
    id: str
    name: str


class TaskPayload(_Task):
    """A task has started."""

    triggers: list[str]
    input: Any


class TaskResultPayload(_Task):
    """A task has ended."""

    result: dict[str, Any]
    error: str | None
    interrupts: list[dict[str, Any]]


class CheckpointTaskPayload(_Task):
    state: Json
    result: NotRequired[Any]
    error: NotRequired[str]
    interrupts: NotRequired[list[dict[str, Any]]]


class CheckpointPayload(TypedDict):
    values: dict[str, Any]
    next: list[str]
    tasks: list[CheckpointTaskPayload]
    config: Json
    parent_config: Json
    metadata: dict[str, Any]


class _Debug(TypedDict):
    step: int
    timestamp: str


class _DebugCheckpoint(_Debug):
    type: Literal["checkpoint"]
    payload: CheckpointPayload


class _DebugTask(_Debug):
    type: Literal["task"]
    payload: TaskPayload


class _DebugTaskResult(_Debug):
    type: Literal["task_result"]
    payload: TaskResultPayload


DebugPayload: TypeAlias = _DebugCheckpoint | _DebugTask | _DebugTaskResult

# Stream parts


class StreamPart(NamedTuple):
    """One event of a stream. From a subgraph, `event` is the mode and the namespace, joined by `|`."""

    event: str
    data: Any
    id: str | None = None


class _Part(TypedDict):
    ns: list[str]


class ValuesStreamPart(_Part):
    type: Literal["values"]
    data: dict[str, Any]
    interrupts: list[dict[str, Any]]


class UpdatesStreamPart(_Part):
    type: Literal["updates"]
    data: dict[str, Any]


class MessagesTupleStreamPart(_Part):
    type: Literal["messages"]
    data: list[dict[str, Any]]


class MessagesPartialStreamPart(_Part):
    type: Literal["messages/partial"]
    data: list[dict[str, Any]]


class MessagesCompleteStreamPart(_Part):
    type: Literal["messages/complete"]
    data: list[dict[str, Any]]


class MessagesMetadataStreamPart(_Part):
    type: Literal["messages/metadata"]
    data: dict[str, Any]


class CustomStreamPart(_Part):
    type: Literal["custom"]
    data: Any


class TasksStreamPart(_Part):
    type: Literal["tasks"]
    data: TaskPayload | TaskResultPayload


class CheckpointsStreamPart(_Part):
    type: Literal["checkpoints"]
    data: CheckpointPayload


class DebugStreamPart(_Part):
    type: Literal["debug"]
    data: DebugPayload


class MetadataStreamPart(_Part):
    type: Literal["metadata"]
    data: RunMetadataPayload


class GapStreamPart(_Part):
    type: Literal["gap"]
    data: GapPayload


StreamPartV2: TypeAlias = (
    ValuesStreamPart
    | UpdatesStreamPart
    | MessagesTupleStreamPart
    | MessagesPartialStreamPart
    | MessagesCompleteStreamPart
    | MessagesMetadataStreamPart
    | CustomStreamPart
    | TasksStreamPart
    | CheckpointsStreamPart
    | DebugStreamPart
    | MetadataStreamPart
    | GapStreamPart
)
"""One event of a stream with `version="v2"`. Testing its `type` narrows its `data`."""
