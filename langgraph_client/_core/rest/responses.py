"""What a response, or the lack of one, means."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any, TypeVar

import httpx

from langgraph_client import errors
from langgraph_client._core.codec import as_dict, loads
from langgraph_client._core.rest.credentials import is_credential, sender_of
from langgraph_client._core.rest.requests import describe

_BY_STATUS: dict[int, type[errors.APIStatusError]] = {
    400: errors.BadRequestError,
    401: errors.AuthenticationError,
    403: errors.PermissionDeniedError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    422: errors.UnprocessableEntityError,
    429: errors.RateLimitError,
}
_LONGEST_QUOTE = 1000
_Error = TypeVar("_Error", bound=errors.LangGraphError)


def status_error(response: httpx.Response, content: bytes | None, built: httpx.Request) -> errors.APIStatusError:
    """The error for a response that is no success.

    Args:
        response: The response.
        content: `None` for a body that was too large. No passing fault sends one, so it is not asked for again.
        built: The request as the client built it. An auth flow or a user's transport may have sent another.
    """
    if content is None:
        error = with_advice(status_error(response, b"", built), "Its body is too large to read.")
        error.retryable = False
        return error
    body: object = content.decode(errors="replace") or None
    with suppress(errors.ProtocolError):
        body = loads(content)
    fields = as_dict(body)
    reason = fields.get("message") or fields.get("detail") or fields.get("error") or body or response.reason_phrase
    reason = as_dict(reason).get("message") or reason
    status = response.status_code
    request = response.request
    kind = _BY_STATUS.get(status, errors.InternalServerError if status >= 500 else errors.APIStatusError)
    message = f"{quotable(str(reason), request)} (status {status} for {describe(request)})"
    error = kind(message, response=response, body=body)
    advice = sender_of(built).refusal_advice
    return with_advice(error, advice) if advice and status in (401, 403) else error


def refusal(status: int, reason: str, request: httpx.Request) -> errors.APIStatusError:
    """The error for a status that came inside a successful response, or that the server would have sent."""
    response = httpx.Response(status, json={"detail": reason}, request=request)
    return status_error(response, response.content, request)


def connection_error(cause: Exception, request: httpx.Request) -> errors.APIConnectionError:
    message = f"{describe(request)} failed: {quotable(str(cause), request) or type(cause).__name__}"
    if isinstance(cause, httpx.TimeoutException | TimeoutError):
        return errors.APITimeoutError(request, message=message)
    error = errors.APIConnectionError(message=message, request=request)
    error.retryable = "CERTIFICATE_VERIFY_FAILED" not in message
    return error


def with_advice(error: _Error, advice: str) -> _Error:
    error.args = (f"{str(error).rstrip('.')}. {advice}",)
    if isinstance(error, errors.APIError):
        error.message = str(error)
    return error


def typed(error: Exception, request: httpx.Request) -> errors.LangGraphError:
    """Any failure of a transport, which may be the user's own, as an error that readers can be given."""
    if isinstance(error, errors.LangGraphError):
        return error
    result: errors.LangGraphError
    if isinstance(error, httpx.HTTPStatusError):
        content = b""
        with suppress(httpx.ResponseNotRead):
            content = error.response.content
        result = status_error(error.response, content, request)
    elif isinstance(error, httpx.RequestError | OSError):
        result = connection_error(error, request)
    else:
        result = errors.LangGraphError(f"{type(error).__name__}: {quotable(str(error), request)}")
    result.__cause__ = error
    return result


def route_is_missing(error: Exception | None) -> bool:
    """Whether the server lacks the route itself, as opposed to the thread or assistant that it names."""
    if not isinstance(error, errors.APIStatusError) or error.status_code not in (404, 405):
        return False
    return not re.search(
        r"(thread|assistant|run|graph)\b[^/]*not found|no assistant found", str(error.body), re.IGNORECASE
    )


def json_body(response: httpx.Response) -> Any:
    if not response.content or response.content.isspace():
        return None
    try:
        return loads(response.content)
    except errors.ProtocolError as error:
        if response.content.lstrip().startswith((b"{", b"[")):
            raise  # it is meant as JSON, and the error says what is wrong with it
        raise unexpected_content(response, "JSON") from error


def unexpected_content(response: httpx.Response, expected: str) -> errors.ProtocolError:
    content_type = response.headers.get("content-type", "none")[:100]
    return errors.ProtocolError(
        f"The answer to {describe(response.request)} is not {expected}; its content type is {content_type!r}. "
        "Check the URL, and any gateway in front of the server."
    )


def quotable(text: str, request: httpx.Request) -> str:
    """A server's words on one line, without any credential that it echoed."""
    for name, value in request.headers.items():
        if is_credential(name):
            for secret in value.split()[-1:]:
                text = text.replace(secret, "***") if len(secret) > 3 else text
    return "".join(char if char.isprintable() else " " for char in text[:_LONGEST_QUOTE]).strip()
