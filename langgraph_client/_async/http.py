"""Requests to one server: credentials, typed errors, and retries where they are safe."""

from __future__ import annotations

import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, TypeAlias, TypeVar, cast

import httpx

from langgraph_client._async.native.concurrency import Monitor
from langgraph_client._async.native.network import send
from langgraph_client._async.pools import Pools
from langgraph_client._core.codec import dumps
from langgraph_client._core.options import RetryPolicy
from langgraph_client._core.rest.requests import checked_headers, describe
from langgraph_client._core.rest.responses import connection_error, json_body, status_error, unexpected_content
from langgraph_client._core.rest.retry import Backoff, never_sent
from langgraph_client._core.wire.sse import Frame, SseParser
from langgraph_client.errors import APIError, InvalidInputError, LangGraphError, StreamClosedError

DEFAULT_TIMEOUT = httpx.Timeout(300, connect=5, pool=5)
FIRST_CONTACT = 1.0  # seconds to retry a server that has never answered: most likely its URL is wrong

T = TypeVar("T")

_NETWORK_ERRORS = (httpx.RequestError, OSError)
_Release: TypeAlias = Callable[[], None]


class Http:
    def __init__(
        self,
        url: httpx.URL,
        headers: dict[str, str],
        timeout: httpx.Timeout,
        auth: httpx.Auth | None,
        users_client: httpx.AsyncClient | None,
        retry: RetryPolicy,
    ) -> None:
        self.url = url.copy_with(userinfo=b"")  # httpx logs its URLs
        self.auth = auth or (httpx.BasicAuth(url.username, url.password) if url.userinfo else None)
        self.users_client = users_client
        self.retry = retry
        self.closed = False
        self.has_answered = False
        self.has_thread_protocol = True  # until the server says otherwise
        # Loading the certificates takes longer than a local run does. Without them, nothing verifies.
        needs_tls = not users_client and (url.scheme == "https" or auth)
        self.tls = httpx.create_ssl_context() if needs_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._closing = Monitor()
        self._headers = headers
        self._timeout = timeout
        self._cookies = httpx.Cookies()  # shared by the pools, for load balancers that pin a client by cookie
        self._request_pools, self._stream_pools = Pools(self.tls), Pools(self.tls)
        if not users_client:
            self._request_pools.warm_up()

    def build(
        self,
        method: str,
        path: str,
        *,
        json: object = None,
        params: Any = None,
        headers: Mapping[str, str] | None = None,
        patience: float | None = None,
    ) -> httpx.Request:
        """A request for `path`, which `route` has quoted. `patience` shortens the read timeout."""
        base, _, base_query = self.url.raw_path.decode().partition("?")
        path, _, query = path.partition("?")
        if base_query or params:
            query = str(httpx.QueryParams(query).merge(base_query).merge(params))
        # Each copy of a URL parses it again, which is among a request's larger costs.
        url = self.url.copy_with(raw_path=f"{base.rstrip('/')}{path}?{query}".removesuffix("?").encode())
        content = None if json is None else dumps(json)
        all_headers = {**self._headers, **({"content-type": "application/json"} if content else {})}
        all_headers |= checked_headers(headers)
        timeout = self._timeout.as_dict()
        if patience is not None:
            timeout["read"] = min(patience, timeout["read"] or patience)
        extensions = {"timeout": timeout}
        if self.users_client:
            return self.users_client.build_request(
                method, url, content=content, headers=all_headers, extensions=extensions
            )
        return httpx.Request(
            method, url, content=content, headers=all_headers, extensions=extensions, cookies=self._cookies
        )

    async def call(
        self,
        request: httpx.Request,
        *,
        idempotent: bool | None = None,
        on_response: Callable[[httpx.Response], None] | None = None,
    ) -> Any:
        """The JSON answer, with retries. Unless `idempotent` (by default, all but POST), only if it was never sent."""
        repeatable = request.method != "POST" if idempotent is None else idempotent
        return await self.retrying(request, lambda: self.call_once(request, on_response), repeatable=repeatable)

    async def retrying(self, request: httpx.Request, attempt: Callable[[], Awaitable[T]], *, repeatable: bool) -> T:
        """The result of `attempt`, which sends `request`, tried as often as the policy and `repeatable` allow."""
        backoff, began = Backoff(self.retry, describe(request)), time.monotonic()
        while True:
            try:
                return await attempt()
            except APIError as error:
                if not (repeatable or never_sent(error)):
                    raise
                await self.pause(self.retry_delay(backoff, error, began))

    async def call_once(
        self, request: httpx.Request, on_response: Callable[[httpx.Response], None] | None = None
    ) -> Any:
        """The JSON answer. `on_response` sees a successful response before its body is read."""
        response, release = await self._open(request, self._request_pools)
        try:
            if on_response:
                on_response(response)
            await _read(response)
            return json_body(response)
        finally:
            await _close(response, release)

    async def open_events(self, request: httpx.Request, idle_timeout: float | None, max_bytes: int) -> EventStream:
        """Send `request` once, and give its events. The caller closes the stream."""
        request.headers.update(
            {"accept": "text/event-stream", "accept-encoding": "identity", "cache-control": "no-store"}
        )
        request.extensions["timeout"] = {**request.extensions["timeout"], "read": idle_timeout}
        response, release = await self._open(request, self._stream_pools)
        stream = EventStream(response, release, max_bytes)
        if "text/event-stream" not in response.headers.get("content-type", "").lower():
            await stream.aclose()
            raise unexpected_content(response, "an event stream")
        return stream

    def retry_delay(self, backoff: Backoff, error: LangGraphError, began: float, *, progressed: bool = False) -> float:
        """`backoff.delay`, but quick to give up on a server that has never been reached."""
        delay = backoff.delay(error, progressed=progressed)
        if never_sent(error) and not self.has_answered and time.monotonic() + delay > began + FIRST_CONTACT:
            raise error
        return delay

    async def pause(self, seconds: float) -> None:
        """Wait before another attempt, but no longer than the client is open."""
        await self._closing.wait(lambda: self.closed, seconds)

    async def aclose(self) -> None:
        with self._closing:
            self.closed = True
        await self._request_pools.aclose()
        await self._stream_pools.aclose()

    async def send(self, request: httpx.Request, auth: httpx.Auth | None) -> httpx.Response:
        """A whole response of any status, for the steps of an auth flow."""
        response, release = await self._send(request, self._request_pools, auth)
        try:
            await _read(response)
            return response
        finally:
            await _close(response, release)

    async def _open(self, request: httpx.Request, pools: Pools) -> tuple[httpx.Response, _Release]:
        response, release = await self._send(request, pools, self.auth)
        if response.is_success:
            return response, release
        content = b""
        try:
            content = await _read(response)
        except APIError:
            pass  # the status says enough
        finally:
            await _close(response, release)
        raise status_error(response, content)

    async def _send(
        self, request: httpx.Request, pools: Pools, auth: httpx.Auth | None
    ) -> tuple[httpx.Response, _Release]:
        if self.closed or (self.users_client and self.users_client.is_closed):
            raise StreamClosedError("The client is closed.")
        client, release = self._lease(pools)
        try:
            response = await send(client, request, auth)
        except BaseException as error:
            release()
            if isinstance(error, httpx.InvalidURL | httpx.LocalProtocolError):  # its text may quote a credential
                raise InvalidInputError(f"{describe(request)} has an illegal URL or header.") from None
            if isinstance(error, _NETWORK_ERRORS):
                raise connection_error(error, request) from error
            raise
        self.has_answered = True
        if "set-cookie" in response.headers:
            self._cookies.extract_cookies(response)
        return response, release

    def _lease(self, pools: Pools) -> tuple[httpx.AsyncClient, _Release]:
        if self.users_client:
            return self.users_client, lambda: None
        pool = pools.lease()
        return pool.client, lambda: pools.release(pool)


async def _read(response: httpx.Response) -> bytes:
    try:
        return await response.aread()
    except _NETWORK_ERRORS as error:
        raise connection_error(error, response.request) from error


async def _close(response: httpx.Response, release: _Release) -> None:
    release()
    await response.aclose()
    response.stream = httpx.ByteStream(b"")  # httpx's points back, which would keep the body until a collection


class EventStream:
    """An open `text/event-stream` response."""

    def __init__(self, response: httpx.Response, release: _Release, max_event_bytes: int) -> None:
        self.response = response
        self._release: _Release | None = release
        self._parser = SseParser(max_event_bytes)
        # httpx's own iterators add two generators to every token, and are needed only to decompress.
        raw = cast(httpx.AsyncByteStream, response.stream)
        self._chunks: AsyncIterator[bytes] = (
            response.aiter_bytes() if "content-encoding" in response.headers else aiter(raw)
        )

    async def read(self) -> list[Frame] | None:
        """The frames that the next chunk completes, which may be none. `None` at the end."""
        try:
            chunk = await anext(self._chunks, None)
        except _NETWORK_ERRORS as error:
            raise connection_error(error, self.response.request) from error
        return None if chunk is None else self._parser.feed(chunk)

    async def aclose(self) -> None:
        release, self._release = self._release, None
        if release:
            await _close(self.response, release)
