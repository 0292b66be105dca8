"""The headers that tell a server which trace a request belongs to."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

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


@contextmanager
def under_langsmith_parent(is_wanted: object) -> Iterator[None]:
    """Requests of the tasks that the block starts name the LangSmith run that is being traced, if there is one."""
    require_type("langsmith_tracing['parent']", is_wanted, bool)
    helpers = sys.modules.get("langsmith.run_helpers") if is_wanted else None
    parent = helpers and helpers.get_current_run_tree()
    token = _langsmith_parent.set(checked_headers(parent.to_headers()) if parent else None)
    try:
        yield
    finally:
        _langsmith_parent.reset(token)
