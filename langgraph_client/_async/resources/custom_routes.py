"""Requests to routes that no resource covers."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager
from functools import partial
from typing import Any

import httpx

from langgraph_client._async.resources.base import Headers, OnResponse, Params, Resource
from langgraph_client._async.resources.custom_events import open_events, read_events
from langgraph_client._async.resources.parts import Parts
from langgraph_client._core.rest.run_replies import run_named_by
from langgraph_client.errors import APIStatusError, InvalidInputError
from langgraph_client.schema import StreamPart


class HttpClient(Resource):
    """JSON requests to any path under the server's URL, with the client's credentials, errors and retries.

    GET, PUT and DELETE are retried. POST and PATCH are retried only if they never reached the server.
    `on_response` sees the final response, whatever its status.
    """

    async def get(
        self, path: str, *, params: Params = None, headers: Headers = None, on_response: OnResponse = None
    ) -> Any:
        """The decoded answer to a GET."""
        return await self._call("GET", path, headers, params, None, on_response)

    async def post(
        self, path: str, *, json: Any, params: Params = None, headers: Headers = None, on_response: OnResponse = None
    ) -> Any:
        """The decoded answer to a POST. `json=None` sends no body."""
        return await self._call("POST", path, headers, params, json, on_response)

    async def put(
        self, path: str, *, json: Any, params: Params = None, headers: Headers = None, on_response: OnResponse = None
    ) -> Any:
        """The decoded answer to a PUT."""
        return await self._call("PUT", path, headers, params, json, on_response)

    async def patch(
        self, path: str, *, json: Any, params: Params = None, headers: Headers = None, on_response: OnResponse = None
    ) -> Any:
        """The decoded answer to a PATCH."""
        return await self._call("PATCH", path, headers, params, json, on_response)

    async def delete(
        self,
        path: str,
        *,
        json: Any = None,
        params: Params = None,
        headers: Headers = None,
        on_response: OnResponse = None,
    ) -> None:
        """Send a DELETE."""
        with _final_response(on_response) as note:
            await self._remove(self._build("DELETE", _own_path(path), headers, params, json), note)

    def stream(
        self,
        path: str,
        method: str,
        *,
        json: Any = None,
        params: Params = None,
        headers: Headers = None,
        on_response: OnResponse = None,
    ) -> AsyncIterator[StreamPart]:
        """The server-sent events of a route. Nothing is sent before the first is asked for.

        A broken connection is resumed by a GET of the response's `Location`, if that is on this server, with the last
        event's id as `Last-Event-ID`. Otherwise it raises `StreamGapError`.
        """
        return self._events(self._build(method, _own_path(path), headers, params, json), headers, params, on_response)

    async def _events(
        self, request: httpx.Request, headers: Headers, params: Params, on_response: OnResponse
    ) -> AsyncIterator[StreamPart]:
        opening = partial(open_events, self._http, request)
        first = await self._http.retrying(request, opening, repeatable=request.method == "GET")
        async with aclosing(first):
            if on_response:
                on_response(first.response)
            if (run := run_named_by(first.response)) and run["thread_id"]:
                parts = Parts(self, request, headers, params, idle_timeout=None).read(opened=first)
            else:
                parts = read_events(self._http, request, headers, first)
            async with aclosing(parts):
                async for part in parts:
                    yield part

    async def _call(
        self, method: str, path: str, headers: Headers, params: Params, body: object, on_response: OnResponse
    ) -> Any:
        request = self._build(method, _own_path(path), headers, params, body)
        with _final_response(on_response) as note:
            return await self._http.call(request, idempotent=method in ("GET", "PUT"), on_response=note)


def _own_path(path: str) -> str:
    try:
        url = httpx.URL(path)
    except (httpx.InvalidURL, TypeError):
        url = None
    if url is None or url.scheme or url.host:
        raise InvalidInputError("path must be a path under the server's URL, such as '/info', and not a whole URL.")
    return "/" + url.raw_path.decode().removeprefix("/")


@contextmanager
def _final_response(on_response: OnResponse) -> Iterator[Callable[[httpx.Response], None]]:
    """Notes each attempt's response, and shows the last to `on_response` once its body has been read."""
    responses: list[httpx.Response] = []
    try:
        yield responses.append
    except APIStatusError as error:
        responses.append(error.response)
        raise
    finally:
        if on_response and responses:
            on_response(responses[-1])
