"""Every error that the client raises.

```text
LangGraphError
├── InvalidInputError
├── APIError
│   ├── APIConnectionError
│   │   └── APITimeoutError
│   └── APIStatusError
│       ├── BadRequestError            400
│       ├── AuthenticationError        401
│       ├── PermissionDeniedError      403
│       ├── NotFoundError              404
│       ├── ConflictError              409
│       ├── UnprocessableEntityError   422
│       ├── RateLimitError             429
│       └── InternalServerError        5xx
├── CommandError
│   ├── CommandOutcomeUnknownError
│   └── InterruptError
├── RunFailedError
├── RunCancelledError
├── NoRunError
├── OutputError
├── ToolCallError
│   └── ToolInterruptedError
├── StreamClosedError
├── StreamGapError
├── ProtocolError
└── LimitExceededError
```
"""

from __future__ import annotations

import math
import sys
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx


class LangGraphError(Exception):
    """The base of every error here."""

    retryable: bool = False
    """Whether the same call may succeed later."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The default calls `__init__` with `args` alone, which fails where it has required keywords.
        return type(self).__new__, (type(self), *self.args), vars(self)


class InvalidInputError(LangGraphError, ValueError, TypeError):
    """An argument cannot be used. Nothing was sent."""


class APIError(LangGraphError, httpx.HTTPError):
    """A request failed. `code`, `param` and `type` are those of the response's `body`, if it has them."""

    def __init__(self, message: str, request: httpx.Request, *, body: object = None) -> None:
        Exception.__init__(self, message)
        self.message = message
        self.request = request
        self.body = body
        fields = body if isinstance(body, dict) else {}
        self.code: str | None = fields.get("code")
        self.param: str | None = fields.get("param")
        self.type: str | None = fields.get("type")


class APIConnectionError(APIError, httpx.TransportError):
    """The server could not be reached, or the connection broke."""

    retryable = True

    def __init__(self, *, message: str = "The connection failed.", request: httpx.Request) -> None:
        super().__init__(message, request)


class APITimeoutError(APIConnectionError, httpx.TimeoutException):
    """The server was silent for too long."""

    def __init__(self, request: httpx.Request, *, message: str = "The request timed out.") -> None:
        super().__init__(message=message, request=request)


class APIStatusError(APIError, httpx.HTTPStatusError):
    """The server answered with an error status. `retry_after` is in seconds."""

    def __init__(self, message: str, *, response: httpx.Response, body: object = None) -> None:
        super().__init__(message, response.request, body=body)
        self.response = response
        self.status_code = status = response.status_code
        self.request_id: str | None = response.headers.get("x-request-id")
        self.retry_after = _seconds(response.headers.get("retry-after"))
        self.retryable = status in (408, 429) or (status >= 500 and status not in (501, 505))
        _descend_from_langgraph_sdk()


class BadRequestError(APIStatusError):
    """Status 400."""


class AuthenticationError(APIStatusError):
    """Status 401."""


class PermissionDeniedError(APIStatusError):
    """Status 403."""


class NotFoundError(APIStatusError):
    """Status 404."""


class ConflictError(APIStatusError):
    """Status 409, or a busy thread under `multitask_strategy="reject"`."""


class UnprocessableEntityError(APIStatusError):
    """Status 422."""


class RateLimitError(APIStatusError):
    """Status 429."""


class InternalServerError(APIStatusError):
    """Status 500 or above."""


class CommandError(LangGraphError, RuntimeError):
    """A command was refused. `code` is the server's name for the reason, if it gave one."""

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


class CommandOutcomeUnknownError(CommandError):
    """A command may take effect: its reply was lost and the server could not be asked, or undoing it failed."""


class InterruptError(CommandError, ValueError):
    """The command does not fit the thread's pending interrupts. Nothing was sent, or another's answer came first."""


class RunFailedError(LangGraphError, RuntimeError):
    """The graph raised."""

    def __init__(self, message: str, *, run_id: str | None = None) -> None:
        super().__init__(message)
        self.run_id = run_id


class RunCancelledError(LangGraphError, RuntimeError):
    """The run was cancelled, or the command was still queued when `cancel` was called."""


class NoRunError(LangGraphError, TimeoutError):
    """No run began within `run_start_timeout`."""


class OutputError(LangGraphError, ValueError):
    """The output does not fit the type that `output_as` was given. `raw` is the value that was tried."""

    def __init__(self, message: str, *, raw: Any = None) -> None:
        super().__init__(message)
        self.raw = raw


class ToolCallError(LangGraphError, RuntimeError):
    """The tool failed."""


class ToolInterruptedError(ToolCallError):
    """The run stopped before the tool ended, so its result is unknown."""


class StreamClosedError(LangGraphError, RuntimeError):
    """The thread stream, or its client, is closed."""


class StreamGapError(LangGraphError, RuntimeError):
    """The server no longer has some of the run's events."""


class ProtocolError(LangGraphError, RuntimeError):
    """The server, or something in front of it, sent what cannot be understood."""


APIResponseValidationError = ProtocolError  # its name in langgraph-sdk


class LimitExceededError(LangGraphError, RuntimeError):
    """An event or a run is larger than `Limits` allows, or a reply than `max_reply_bytes`."""


def _descend_from_langgraph_sdk() -> None:
    """If the program has imported langgraph-sdk, make each status error a subclass of its namesake there.

    A library that is handed our client still catches that package's errors, and `except` goes by real bases alone.
    The classes themselves change, so that `type(error)` and pickles stay as they are.
    """
    theirs = sys.modules.get("langgraph_sdk.errors")
    if not theirs:
        return
    kinds: list[type] = [APIStatusError, *APIStatusError.__subclasses__()]
    for ours in kinds:
        namesake = getattr(theirs, ours.__name__, ours)
        with suppress(TypeError):  # a release whose classes do not fit under ours
            if ours.__module__ == __name__ and not issubclass(ours, namesake):
                ours.__bases__ = (ours.__bases__[0], namesake, *ours.__bases__[1:])


def _seconds(retry_after: str | None) -> float | None:
    if retry_after is None:
        return None
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
