# Generated from langgraph_client/_async/http.py by scripts/generate-sync. Do not edit.
"""Requests to one server: credentials, typed errors, and retries where they are safe."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, TypeVar, cast

import httpx

from langgraph_client._core.codec import dumps
from langgraph_client._core.options import RetryPolicy
from langgraph_client._core.rest.client_options import ClientOptions
from langgraph_client._core.rest.cookies import new_jars, without_cookies
from langgraph_client._core.rest.credentials import AuthKeepingHeaders, Sender, is_credential, sender_of
from langgraph_client._core.rest.requests import checked_headers, describe, url_of
from langgraph_client._core.rest.responses import connection_error, json_body, status_error, unexpected_content
from langgraph_client._core.rest.retry import Backoff, never_sent
from langgraph_client._core.thread.server.traits import ServerTraits
from langgraph_client._core.timings import FIRST_CONTACT
from langgraph_client._core.tracing.propagation import with_trace_headers
from langgraph_client._sync.bodies import NETWORK_ERRORS, Release, bound, close_response, read_body, read_error_body
from langgraph_client._sync.bodies import EventStream as EventStream
from langgraph_client._sync.native.in_process import require_free_server
from langgraph_client._sync.native.local import Local
from langgraph_client._sync.native.network import send
from langgraph_client._sync.native.pace import wait_for_turn, wait_to_open, watching_lag
from langgraph_client._sync.server import Connections, Server, Stream
from langgraph_client.errors import APIError, InvalidInputError, LangGraphError, StreamClosedError

BUSY_LOOP_EXCUSES = 3  # connects that may time out through our own fault, before it counts as a failed attempt

T = TypeVar("T")


class Http:
    """One client's requests. Those that `derive` makes from it share its server and its connections."""

    def __init__(self, server: Server, options: ClientOptions) -> None:
        self.server, self.options = server, options
        self.traits = ServerTraits()
        self._connections = Local(lambda: Connections(server))
        self._jar_of = new_jars()
        self._cookie_owner = options.cookie_owner({})
        self._cookies = self._jar_of(self._cookie_owner)  # shared by the pools, for balancers that pin by cookie
        self._is_closed = self._is_another_user = False
        self._ancestors: tuple[Http, ...] = ()

    def derive(self, options: ClientOptions) -> Http:
        derived = copy(self)
        derived.options, derived._ancestors = options, (self, *self._ancestors)
        derived._cookie_owner = options.cookie_owner({})
        if derived._cookie_owner != self._cookie_owner:
            derived._cookies = self._jar_of(derived._cookie_owner)
            derived._is_another_user = True
        return derived

    @property
    def retry(self) -> RetryPolicy:
        return self.options.retry

    @property
    def has_answered(self) -> bool:
        return self.server.has_answered

    @property
    def closed(self) -> bool:
        return self._is_closed or any(ancestor._is_closed for ancestor in self._ancestors)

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
        url = url_of(self.server.url, path, params)
        content = None if json is None else dumps(json)
        all_headers = {**self.options.headers, **({"content-type": "application/json"} if content else {})}
        call_headers = checked_headers(headers)
        all_headers = with_trace_headers(all_headers | call_headers)
        timeout = self.options.timeout.as_dict()
        if patience is not None:
            timeout["read"] = min(patience, timeout["read"] or patience)
        parts: dict[str, Any] = {"content": content, "headers": all_headers, "extensions": {"timeout": timeout}}
        sender = self._sender(call_headers)
        if users_client := self.server.users_client:
            request = self._builder(users_client).build_request(method, url, **parts, cookies=sender.cookies)
        else:
            request = httpx.Request(method, url, **parts, cookies=sender.cookies)
        sender.mark(request)
        if request.headers.get("accept-encoding", "identity") != "identity":
            request.headers["accept-encoding"] = "gzip"  # no other is read
        return request

    def call(
        self,
        request: httpx.Request,
        *,
        idempotent: bool | None = None,
        on_response: Callable[[httpx.Response], None] | None = None,
    ) -> Any:
        """The JSON answer, with retries. Unless `idempotent` (by default, all but POST), only if it was never sent."""
        repeatable = request.method != "POST" if idempotent is None else idempotent
        return self.retrying(request, lambda: self.call_once(request, on_response), repeatable=repeatable)

    def retrying(self, request: httpx.Request, attempt: Callable[[], T], *, repeatable: bool) -> T:
        """The result of `attempt`, which sends `request`, tried as often as the policy and `repeatable` allow."""
        backoff, began = Backoff(self.retry, describe(request)), time.monotonic()
        while True:
            try:
                return attempt()
            except APIError as error:
                if not (repeatable or never_sent(error)):
                    raise
                self.pause(self.retry_delay(backoff, error, began))

    def call_once(self, request: httpx.Request, on_response: Callable[[httpx.Response], None] | None = None) -> Any:
        """The JSON answer. `on_response` sees a successful response before its body is read."""
        response, release = self.open(request)
        try:
            if on_response:
                on_response(response)
            read_body(response)
            return json_body(response)
        finally:
            close_response(response, release)

    def open_events(self, request: httpx.Request, idle_timeout: float | None, max_bytes: int) -> EventStream:
        """Send `request` once, and give its events. The caller closes the stream."""
        request.headers.update(
            {"accept": "text/event-stream", "accept-encoding": "identity", "cache-control": "no-store"}
        )
        request.extensions.update(events=True, timeout={**request.extensions["timeout"], "read": idle_timeout})
        response, release = self.open(request)
        stream = EventStream(response, release, max_bytes)
        if "text/event-stream" not in response.headers.get("content-type", "").lower():
            stream.close()
            raise unexpected_content(response, "an event stream")
        return stream

    def retry_delay(self, backoff: Backoff, error: LangGraphError, began: float, *, progressed: bool = False) -> float:
        """`backoff.delay`, but quick to give up on a server that has never been reached."""
        delay = backoff.delay(error, progressed=progressed)
        if never_sent(error) and not self.has_answered and time.monotonic() + delay > began + FIRST_CONTACT:
            raise error
        return delay

    def pause(self, seconds: float) -> None:
        """Wait before another attempt, but no longer than the client is open."""
        if not self.closed:
            self._connections.get().closing.wait(lambda: self.closed, seconds)

    def admit(self) -> None:
        """Wait until the process can take on another thread stream. Raises if the client is closed."""
        wait_to_open()
        self._require_usable()

    def attach(self, stream: Stream) -> None:
        """Close `stream` when this client is closed."""
        self._connections.get().streams[stream] = self

    def detach(self, stream: Stream) -> None:
        for connections in self._connections.values():
            connections.streams.pop(stream, None)

    def close(self) -> None:
        def close_streams(connections: Connections) -> None:
            for stream, opener in connections.streams.copy().items():
                if opener is self or self in cast(Http, opener)._ancestors:
                    stream.close()

        def end_pauses(connections: Connections) -> None:
            with connections.closing:
                pass

        self._connections.each(close_streams)  # first, since one may have a run to cancel
        self._is_closed = True
        self._connections.each(close_streams)  # those that were opened meanwhile
        self._connections.each(end_pauses)
        if not self._ancestors:
            self._connections.close()

    def _sender(self, call_headers: Mapping[str, str]) -> Sender:
        options = self.options
        users_client = self.server.users_client
        auth = options.auth or (users_client.auth if users_client else None)
        if auth and (kept := options.kept_headers.union(call_headers)):
            auth = AuthKeepingHeaders(auth, kept)
        return Sender(auth, self._jar_for(call_headers), options.as_server, options.refusal_advice)

    def _jar_for(self, call_headers: Mapping[str, str]) -> httpx.Cookies | None:
        if self.server.is_this_process:  # one client serves every run's user there, and no header tells them apart
            return None
        owner = self.options.cookie_owner(call_headers) if call_headers else self._cookie_owner
        return self._cookies if owner == self._cookie_owner else self._jar_of(owner)

    def _builder(self, users_client: httpx.Client) -> httpx.Client:
        """The `http_client`, less the cookies and credentials of its own that this client must not send."""
        if not self._is_another_user:
            return users_client
        builder = without_cookies(users_client)
        if self.options.has_own_credentials:
            builder.headers = users_client.headers.copy()
            for name in filter(is_credential, users_client.headers):
                del builder.headers[name]
        return builder

    def open(self, request: httpx.Request) -> tuple[httpx.Response, Release]:
        """Send `request` once, and give a successful response with its body unread. The caller closes it."""
        response, release = self._send(request)
        if response.is_success or (response.status_code == 101 and request.extensions.get("upgrade")):
            return response, release
        try:
            content = read_error_body(response)
        finally:
            close_response(response, release)
        raise status_error(response, content, request)

    def _send(self, request: httpx.Request) -> tuple[httpx.Response, Release]:
        try:
            response, release = self._send_in_turn(request)
        except (httpx.InvalidURL, httpx.LocalProtocolError):  # its text may quote a credential
            raise InvalidInputError(f"{describe(request)} has an illegal URL or header.") from None
        except NETWORK_ERRORS as error:
            raise connection_error(error, request) from error
        self.server.note_answer(response)
        if "set-cookie" in response.headers and (jar := sender_of(request).cookies) is not None:
            jar.extract_cookies(response)
        if self.server.users_client:  # our own transports have done it
            bound(response, request, self.server.max_reply_bytes)
        return response, release

    def _send_in_turn(self, request: httpx.Request) -> tuple[httpx.Response, Release]:
        excused, connect = 0, self.options.timeout.connect
        is_ours = not self.server.users_client
        while True:
            wait_for_turn()
            self._require_usable()
            if self.server.users_home:
                self.server.users_home.move_here()
            client, release = self._lease(request)
            began = time.monotonic()
            with watching_lag() as lag:
                try:
                    return send(client, request, sender_of(request).auth, is_ours=is_ours), release
                except BaseException as error:
                    release()
                    was_busy = lag() > (time.monotonic() - began) / 2
                    if not (isinstance(error, httpx.ConnectTimeout) and was_busy and excused < BUSY_LOOP_EXCUSES):
                        raise
            excused += 1  # and the loop may still be busy, so the next connect gets longer
            request.extensions["timeout"] = {
                **request.extensions["timeout"],
                "connect": connect and connect * 2**excused,
            }

    def _require_usable(self) -> None:
        if self.closed or (self.server.users_client and self.server.users_client.is_closed):
            raise StreamClosedError("The client is closed.")
        if self.server.is_this_process:
            require_free_server()

    def _lease(self, request: httpx.Request) -> tuple[httpx.Client, Release]:
        connections = self._connections.get()
        if self.server.users_client:
            return without_cookies(self.server.users_client), lambda: None
        pools = connections.pools_for(request)
        pool = pools.lease()
        return pool.client, lambda: pools.release(pool)
