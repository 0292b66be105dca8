"""A resource method's arguments, as the REST API wants them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Sized
from datetime import tzinfo
from typing import Any

from langgraph_client._core.codec import Json, without_none
from langgraph_client.errors import InvalidInputError

# These go into the path or the query, or steer the client.
_NOT_IN_BODY = {"self", "thread_id", "cron_id", "headers", "params", "on_run_created", "raise_error", "version"}


def without_empty(**fields: Any) -> Json:
    """The fields that say something. An empty filter is no filter, but `0` and `False` stay."""
    return {name: value for name, value in without_none(**fields).items() if value or not isinstance(value, Sized)}


def run_body(arguments: Mapping[str, Any]) -> Json:
    """The request for a run, or a schedule of runs, from the `locals()` that its method began with."""
    body = {name: value for name, value in arguments.items() if name not in _NOT_IN_BODY}
    body["langsmith_tracer"] = body.pop("langsmith_tracing", None)
    body["timezone"] = _zone_name(body.get("timezone"))
    body["command"] = _command(body.get("command"))
    return without_none(**body)


def _command(command: object) -> Json | None:
    if not command:
        return None
    if not isinstance(command, Mapping):
        raise InvalidInputError(f"command must be a dict such as {{'resume': ...}}, not a {type(command).__name__}.")
    return without_none(**command)


def _zone_name(zone: object) -> str | None:
    if zone is None or isinstance(zone, str):
        return zone
    name = isinstance(zone, tzinfo) and (getattr(zone, "key", None) or zone.tzname(None))
    if not name:
        raise InvalidInputError(f"timezone must be a name such as 'Europe/Paris', or a ZoneInfo, not {zone!r}.")
    return name


def time_to_live(ttl: float | Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    return {"strategy": "delete", "ttl": ttl} if isinstance(ttl, int | float) else ttl


def history_bound(before: str | Mapping[str, Any] | None) -> Json | None:
    """The API describes a checkpoint here, but the server reads a config. This is both."""
    if not before:
        return None
    checkpoint = {"checkpoint_id": before} if isinstance(before, str) else before.get("configurable", before)
    return {**checkpoint, "configurable": checkpoint}


def store_labels(namespace: Sequence[str]) -> list[str]:
    if isinstance(namespace, str):
        raise InvalidInputError(f"A namespace is a list of labels. Pass [{namespace!r}].")
    for label in namespace:
        if not isinstance(label, str) or "." in label:  # the server joins labels with dots
            raise InvalidInputError(f"A namespace's labels must be strings without '.', and {label!r} is not.")
    return list(namespace)


def listed(modes: str | Sequence[str] | None) -> list[str]:
    return [modes] if isinstance(modes, str) else list(modes or ())
