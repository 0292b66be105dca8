"""What the server accepts, and how it records a request for a run."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from uuid import UUID

from ._graph import new_id, now
from ._messages import Json

STRATEGIES = ("enqueue", "reject", "interrupt", "rollback")
_CHOICES = {"multitask_strategy": STRATEGIES, "durability": ("sync", "async", "exit")}
_STREAM_MODES = (
    "values",
    "messages",
    "messages-tuple",
    "tasks",
    "checkpoints",
    "updates",
    "events",
    "debug",
    "custom",
    "tools",
)


class Refusal(Exception):
    """A request that gets an HTTP error."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(f"{status}: {detail}")
        self.status, self.detail = status, detail


def is_uuid(text: object) -> bool:
    try:
        return isinstance(text, str) and bool(UUID(text))
    except ValueError:
        return False


def check_objects(body: Json, *keys: str) -> None:
    for key in keys:
        if not isinstance(body.get(key), dict | None):
            raise Refusal(422, f"{key} must be an object")


def check_run_request(request: Json) -> None:
    check_objects(request, "config", "context", "metadata", "command", "checkpoint")
    for key, choices in _CHOICES.items():
        if request.get(key) not in (None, *choices):
            raise Refusal(422, f"{key} must be one of {', '.join(choices)}")
    for key in ("interrupt_before", "interrupt_after"):
        if request.get(key) != "*" and not isinstance(request.get(key), list | None):
            raise Refusal(422, f'{key} must be "*" or a list of nodes')
    if not isinstance(request.get("after_seconds"), int | float | None):
        raise Refusal(422, "after_seconds must be a number")
    if request.get("context") and (request.get("config") or {}).get("configurable"):
        raise Refusal(400, "Cannot specify both configurable and context.")


def check_stream_modes(request: Json) -> None:
    if not all(mode in _STREAM_MODES for mode in _stream_modes(request)):
        raise Refusal(422, f"stream_mode must be among {', '.join(_STREAM_MODES)}")


def given_metadata(request: Json) -> Json:
    return {**((request.get("config") or {}).get("metadata") or {}), **(request.get("metadata") or {})}


def given_checkpoint_id(request: Json) -> str | None:
    return request.get("checkpoint_id") or (request.get("checkpoint") or {}).get("checkpoint_id")


def run_record(request: Json, thread: Json, user: str | None) -> Json:
    """The record of a new run, on a thread whose record already names its assistant."""
    config, delay = request.get("config") or {}, request.get("after_seconds") or 0
    settings = config.get("configurable") or request.get("context") or {}
    ids = {"run_id": new_id(), "thread_id": thread["thread_id"], "assistant_id": thread["metadata"]["assistant_id"]}
    configurable = {
        **settings,
        **ids,
        "graph_id": thread["metadata"]["graph_id"],
        "user_id": settings.get("user_id", user or ""),
        "langgraph_auth_user": user and {"identity": user, "is_authenticated": True, "display_name": user},
        "langgraph_auth_user_id": user or "",
        "langgraph_request_id": new_id(),
        "__after_seconds__": delay,
    }
    if checkpoint_id := given_checkpoint_id(request):
        configurable["checkpoint_id"] = checkpoint_id
    metadata = {"created_by": "system", **thread["metadata"], **given_metadata(request)}
    kwargs = {
        **{key: request.get(key) for key in ("input", "command", "interrupt_before", "interrupt_after")},
        **{key: request.get(key) for key in ("webhook", "feedback_keys")},
        "config": {**config, "configurable": configurable, "metadata": metadata},
        "context": settings,
        "stream_mode": _stream_modes(request),
        "subgraphs": bool(request.get("stream_subgraphs")),
        "resumable": bool(request.get("stream_resumable")),
        "temporary": False,
        "checkpoint_during": True,
        "durability": request.get("durability") or "async",
    }
    return {
        **ids,
        "metadata": metadata,
        "status": "pending",
        "kwargs": kwargs,
        "multitask_strategy": request.get("multitask_strategy") or "enqueue",
        "created_at": (datetime.now(UTC) + timedelta(seconds=delay)).isoformat(),  # the time at which it is due
        "updated_at": now(),
        "langsmith_session_name": None,
        "cancel_reason": None,
    }


def _stream_modes(request: Json) -> list[object]:
    modes = request.get("stream_mode") or "values"
    return modes if isinstance(modes, list) else [modes]
