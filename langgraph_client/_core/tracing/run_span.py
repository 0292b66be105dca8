"""One `invoke_agent` span for each run, by OpenTelemetry's GenAI conventions. No content goes into it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any
from uuid import UUID

import httpx

from langgraph_client._core.codec import as_dict
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.control import Control
from langgraph_client._core.thread.effects import Procedure, Wait, sleep
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.tracing.propagation import has_tracer_provider
from langgraph_client.errors import RunCancelledError, StreamClosedError

_USAGE = {  # where LangChain keeps each count
    "gen_ai.usage.input_tokens": ("input_tokens",),
    "gen_ai.usage.output_tokens": ("output_tokens",),
    "gen_ai.usage.cache_read.input_tokens": ("input_token_details", "cache_read"),
    "gen_ai.usage.cache_creation.input_tokens": ("input_token_details", "cache_creation"),
    "gen_ai.usage.reasoning.output_tokens": ("output_token_details", "reasoning"),
}
_NOT_FAILURES: dict[type[Exception], str] = {RunCancelledError: "cancelled", StreamClosedError: "detached"}


def traced(submit: Callable[[Control], Command], control: Control, server: httpx.URL) -> Command:
    """`submit`, under a span that lasts until its run ends. The jobs that it spawns inherit that span."""
    if not has_tracer_provider():
        return submit(control)
    from opentelemetry.trace import use_span

    span = _RunSpan(control.options, server)
    try:
        with use_span(span.otel, record_exception=False, set_status_on_exception=False):
            command = submit(control)
    except Exception as error:
        span.end("failed", error)
        raise
    watch = _watch(span, command)
    next(watch)  # into its `try`, so that even a close before its first step ends the span
    control.host.spawn(watch)
    return command


class _RunSpan:
    def __init__(self, options: StreamOptions, server: httpx.URL) -> None:
        from opentelemetry.trace import SpanKind, get_tracer

        name = None if _is_uuid(options.assistant_id) else options.assistant_id
        attributes: dict[str, str | int] = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.provider.name": "langgraph",
            "gen_ai.agent.id": options.assistant_id,
            **({"gen_ai.agent.name": name} if name else {}),
            "gen_ai.conversation.id": options.thread_id,
            "gen_ai.request.stream": True,
            "server.address": server.host,
            "server.port": server.port or (443 if server.scheme == "https" else 80),
        }
        title = f"invoke_agent {name}" if name else "invoke_agent"
        self.otel = get_tracer("langgraph_client").start_span(title, kind=SpanKind.CLIENT, attributes=attributes)
        self._began = monotonic()
        self._has_token = self._has_ended = False

    def keep_up(self, command: Command) -> bool:
        """Note what has happened to the command and its run. Says whether the span has ended."""
        if self._has_ended or not command.is_done:
            return self._has_ended
        if command.started is None:
            self.end("failed", command.error)
            return True
        run, run_id = command.started
        # A repeated idempotency key, or a further answer to one pause, joins a run that another span accounts for.
        is_own = not command.is_duplicate and run_id == run.id
        if is_own and not self._has_token and _has_token(run):
            self._has_token = True
            self.otel.set_attribute("gen_ai.response.time_to_first_chunk", monotonic() - self._began)
        if run.has_ended or run.phase == "replaying":
            self.otel.set_attributes({"gen_ai.response.id": run_id, **dict(_usage_of(run) if is_own else ())})
            self.end(run.status, run.failure)
        return self._has_ended

    def end(self, status: str, error: Exception | None) -> None:
        from opentelemetry.trace import StatusCode

        self._has_ended = True
        if error:
            status = _NOT_FAILURES.get(type(error), "failed")
        self.otel.set_attribute("langgraph.run.status", status)
        if status == "failed":  # its message may quote the conversation
            self.otel.set_attribute("error.type", type(error).__name__ if error else "RunFailedError")
            self.otel.set_status(StatusCode.ERROR)
        self.otel.end()


def _watch(span: _RunSpan, command: Command) -> Procedure[None]:
    """Conditions are tested at each change, before any reader wakes. So the span has ended when `output` returns."""
    try:
        yield sleep(0)
        yield Wait(lambda: span.keep_up(command))
    finally:
        if not span.keep_up(command):
            span.end("detached", None)


def _has_token(run: RunState) -> bool:
    return any(message.text or message.reasoning or message.call_chunks for message in run.projections.messages.records)


def _usage_of(run: RunState) -> Iterator[tuple[str, int]]:
    usage = run.projections.usage
    for attribute, path in _USAGE.items():
        count: Any = usage
        for key in path:
            count = as_dict(count).get(key)
        if isinstance(count, int):
            yield attribute, count


def _is_uuid(text: str) -> bool:
    try:
        UUID(text)
    except ValueError:
        return False
    return True
