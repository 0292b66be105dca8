"""What the run routes answer with: which run it is, its stream parts, and its failure."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias
from urllib.parse import unquote

import httpx

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.rest.responses import connection_error, quotable, refusal
from langgraph_client.errors import LangGraphError, RunFailedError, StreamGapError
from langgraph_client.schema import RunCreateMetadata, StreamPart

OnRunCreated: TypeAlias = Callable[[RunCreateMetadata], None] | None

_RUN_PATH = re.compile(r"(?:/threads/([^/]+))?/runs/([^/?#]+)(?:/stream|/join)?/?(?:[?#]|$)")


def run_named_by(response: httpx.Response, tell: OnRunCreated = None) -> RunCreateMetadata | None:
    """The run in the response's location. Only its ids are taken, so no request ever goes where a server points."""
    run = run_in(response.headers)
    if run and tell:
        tell(run.copy())
    return run


def run_in(headers: Mapping[str, str]) -> RunCreateMetadata | None:
    match = _RUN_PATH.search(headers.get("content-location") or headers.get("location", ""))
    return match and RunCreateMetadata(run_id=unquote(match[2]), thread_id=match[1] and unquote(match[1]))


def as_v2(part: StreamPart) -> Json | None:
    if part.event == "end":
        return None
    mode, *namespace = part.event.split("|")
    interrupts = as_dict(part.data).pop("__interrupt__", []) if mode == "values" else []
    return {"type": mode, "ns": namespace, "data": part.data, "interrupts": interrupts}


def is_missing_run(result: Any) -> bool:
    """The server reports a run that it cannot find as if the run had failed."""
    return as_dict(as_dict(result).get("__error__")).get("message") == "404: Run not found"


def raise_if_failed(result: Any, run: RunCreateMetadata | None) -> None:
    error = as_dict(result).get("__error__")
    if isinstance(error, dict):
        raise RunFailedError(f"{error.get('error')}: {error.get('message')}", run_id=run["run_id"] if run else None)


def stream_error(kind: str, data: object, request: httpx.Request) -> LangGraphError:
    """The error for an `error` or `gap` frame on a thread's connection. Its text may hide a status."""
    message = str(as_dict(data).get("message") or as_dict(data).get("reason") or data)
    if kind == "gap":
        return StreamGapError(f"The server no longer has some of the run's events: {quotable(message, request)}")
    if status := re.match(r"([45]\d\d): (.*)", message, re.DOTALL):
        return refusal(int(status[1]), status[2], request)
    return connection_error(ConnectionError(message), request)
