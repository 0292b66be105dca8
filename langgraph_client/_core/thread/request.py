"""What a command asks for, and how each wire spells it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any
from uuid import uuid4

import httpx
from msgspec import Struct, field

from langgraph_client._core.codec import Json, as_dict, without_none
from langgraph_client._core.rest.responses import connection_error, quotable, refusal
from langgraph_client._core.thread.settings import CONTINUES_KEY, TOKEN_KEY, Settings
from langgraph_client.errors import CommandError, LangGraphError, ProtocolError, StreamGapError

STRATEGIES = ("enqueue", "reject", "interrupt", "rollback")
STREAM_MODES = ["values", "updates", "messages-tuple", "tasks", "custom"]


class RunRequest(Struct):
    """One run to start: with new input, with answers, or with neither to carry on."""

    settings: Settings
    input: Any = None
    answers: dict[str, Any] = field(default_factory=dict)
    namespaces: dict[str, list[str]] = field(default_factory=dict)  # of the interrupts that it answers
    update: Any = None
    goto: Any = None
    strategy: str = "enqueue"
    tracing: Json | None = None
    continues: str | None = None  # the run whose client-side tools it answers
    token: str = field(default_factory=lambda: uuid4().hex)

    @property
    def checkpoint_id(self) -> str | None:
        return self.settings.configurable.get("checkpoint_id")

    @property
    def forks_root(self) -> bool:
        return bool(self.checkpoint_id) and not self.settings.configurable.get("checkpoint_ns")

    def as_command(self, assistant_id: str) -> Json:
        params = self.settings.fields(self._marks, takes_context=False)
        if not self.answers:
            params |= without_none(assistant_id=assistant_id, input=self.input, langsmith_tracer=self.tracing)
            return {"id": 1, "method": "run.start", "params": params | {"multitaskStrategy": self._server_strategy}}
        responses = [
            {"interrupt_id": interrupt_id, "namespace": self.namespaces[interrupt_id], "response": response}
            for interrupt_id, response in self.answers.items()
        ]
        params |= responses[0] if len(responses) == 1 else {"responses": responses}
        return {"id": 1, "method": "input.respond", "params": params | without_none(update=self.update, goto=self.goto)}

    def as_run(self, assistant_id: str, *, may_queue: bool, has_tool_events: bool, is_javascript: bool) -> Json:
        command = without_none(resume=self.answers, update=self.update, goto=self.goto) if self.answers else None
        return {
            **self.settings.fields(self._marks, takes_context=True),
            **without_none(
                input=self.input, command=command, checkpoint_id=self.checkpoint_id, langsmith_tracer=self.tracing
            ),
            **self.settings.run_options,
            **({"context": self.settings.context} if is_javascript else {}),  # it reads none from `configurable`
            "assistant_id": assistant_id,
            "multitask_strategy": "enqueue" if may_queue else self._server_strategy,
            "stream_mode": [*STREAM_MODES, "tools"] if has_tool_events else STREAM_MODES,
            "stream_subgraphs": True,
            "stream_resumable": True,
            "if_not_exists": "create",
            "on_disconnect": "continue",
        }

    def find_in(self, records: list[Json]) -> Json | None:
        """The run that this request started. Later runs can inherit its token through the thread's metadata."""
        return next((r for r in reversed(records) if as_dict(r.get("metadata")).get(TOKEN_KEY) == self.token), None)

    @property
    def _marks(self) -> Json:
        return without_none(**{TOKEN_KEY: self.token, CONTINUES_KEY: self.continues})

    @property
    def _server_strategy(self) -> str:
        # The client does the queueing. The server's queue would also hold a duplicate whose first copy was delayed.
        return "reject" if self.strategy == "enqueue" else self.strategy


def run_id_in(reply: object, make_request: Callable[[], httpx.Request]) -> str | None:
    """The run that a command's reply names. An error comes with status 200, and may hide another in its text."""
    fields = as_dict(reply)
    if fields.get("type") == "success":
        return as_dict(fields.get("result")).get("run_id")
    if fields.get("type") != "error":
        raise ProtocolError("The server's reply to a command is neither a success nor an error.")
    message, request = str(fields.get("message")), make_request()
    raise _hidden_status(message, request) or CommandError(
        f"The server refused the command: {quotable(message, request)}", code=fields.get("error")
    )


def stream_error(kind: str, data: object, request: httpx.Request) -> LangGraphError:
    """The error for an `error` or `gap` frame on a thread's connection."""
    message = str(as_dict(data).get("message") or as_dict(data).get("reason") or data)
    if kind == "gap":
        return StreamGapError(f"The server no longer has some of the run's events: {quotable(message, request)}")
    return _hidden_status(message, request) or connection_error(ConnectionError(message), request)


def _hidden_status(message: str, request: httpx.Request) -> LangGraphError | None:
    status = re.match(r"([45]\d\d): (.*)", message, re.DOTALL)
    return refusal(int(status[1]), status[2], request) if status else None
