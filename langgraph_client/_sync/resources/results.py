# Generated from langgraph_client/_async/resources/results.py by scripts/generate-sync. Do not edit.
"""Waiting for a run's result, over as many connections as it takes."""

from __future__ import annotations

import time
from typing import Any

import httpx

from langgraph_client._core.rest.requests import describe, route
from langgraph_client._core.rest.responses import refusal
from langgraph_client._core.rest.retry import Backoff, never_sent
from langgraph_client._core.rest.run_replies import OnRunCreated, is_missing_run, run_named_by
from langgraph_client._core.timings import HEARTBEAT
from langgraph_client._sync.resources.base import Headers, Params, Resource
from langgraph_client.errors import APIConnectionError, APIError, ProtocolError
from langgraph_client.schema import RunCreateMetadata


def run_result(
    resource: Resource, request: httpx.Request, headers: Headers, params: Params, on_run_created: OnRunCreated = None
) -> tuple[Any, RunCreateMetadata | None]:
    """The answer to a request that starts or joins a run, and that run if it was started here.

    The server names the run at once, sends a newline now and then, and sends the result last.
    """
    http, run, responses = resource._http, None, []
    backoff, began = Backoff(http.retry, describe(request)), time.monotonic()
    unreadable = None

    def note(response: httpx.Response) -> None:
        nonlocal request, run
        responses.append(response)
        if request.method == "POST" and (run := run_named_by(response, on_run_created)) and run["thread_id"]:
            path = route("threads", run["thread_id"], "runs", run["run_id"], "join")
            request = resource._build("GET", path, headers, params)

    while True:
        responses.clear()
        sent_at = time.monotonic()
        failure: APIError = APIConnectionError(message="The answer ended before the run's result.", request=request)
        try:
            result = http.call_once(request, note)
            if responses[0].content.strip():
                break
        except ProtocolError as error:
            if isinstance(error.__cause__, httpx.DecodingError):  # there is no content to look at
                raise
            content = responses[0].content.lstrip()
            if content == unreadable or not content.startswith((b"{", b"[")):  # so it was not merely cut short
                raise
            unreadable = content
        except APIError as error:
            failure = error
        if request.method == "POST" and not never_sent(failure):
            raise failure
        # A balancer may cut a long wait any number of times.
        progressed = bool(responses) and time.monotonic() > sent_at + HEARTBEAT
        http.pause(http.retry_delay(backoff, failure, began, progressed=progressed))
    if run and is_missing_run(result):
        raise refusal(404, "The run was deleted before its result could be read", request)
    return result, run
