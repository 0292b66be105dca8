"""The headers that tell a server which trace a request belongs to."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from langgraph_client._core.codec import Json
from langgraph_client._core.options import require_type
from langgraph_client._core.rest.requests import checked_headers

_langsmith_parent: ContextVar[Mapping[str, str] | None] = ContextVar("langsmith_parent", default=None)


def has_tracer_provider() -> bool:
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or not hasattr(trace, "get_tracer_provider"):  # another thread may be importing it
        return False
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider)


def with_trace_headers(headers: dict[str, str]) -> dict[str, str]:
    """`headers`, and those of the current traces. The caller's own win, but `baggage` is a list that all add to."""
    traced: dict[str, str] = {}
    if has_tracer_provider():
        from opentelemetry.propagate import inject

        inject(traced)
    sources = [traced, _langsmith_parent.get() or {}, headers]
    merged = {name.lower(): value for source in sources for name, value in source.items()}
    if baggage := [source["baggage"] for source in sources if source.get("baggage")]:
        merged["baggage"] = ",".join(baggage)
    return merged


def split_langsmith_parent(tracing: Json | None) -> tuple[Json | None, Mapping[str, str] | None]:
    """`langsmith_tracing` as the server takes it, and the headers that name the traced call, if `parent` asks."""
    if not isinstance(tracing, dict) or "parent" not in tracing:
        return tracing, None
    require_type("langsmith_tracing['parent']", tracing["parent"], bool)
    helpers = sys.modules.get("langsmith.run_helpers") if tracing["parent"] else None
    parent = helpers and helpers.get_current_run_tree()
    rest = {name: value for name, value in tracing.items() if name != "parent"}
    return rest or None, checked_headers(parent.to_headers()) if parent else None


@contextmanager
def under_langsmith_parent(headers: Mapping[str, str] | None) -> Iterator[None]:
    """The requests of the tasks that the block starts carry `headers`."""
    token = _langsmith_parent.set(headers)
    try:
        yield
    finally:
        _langsmith_parent.reset(token)
