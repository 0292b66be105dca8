"""One request, handed to the server's ASGI app on the server's own event loop, from any thread or loop.

The server has a transport for this too, but it has no timeouts, no sync form, and in older releases no streaming.
"""

from __future__ import annotations

import asyncio
import json
import logging
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context, copy_context
from typing import Any, TypeAlias

import httpx

from langgraph_client._host.rights import NO_USER, Rights, rights_of

Message: TypeAlias = dict[str, Any]

logger = logging.getLogger("langgraph_client")
_running: set[Exchange] = set()  # a loop holds its tasks only weakly


def server_loop() -> asyncio.AbstractEventLoop:
    try:
        loop: asyncio.AbstractEventLoop = sys.modules["langgraph_api.asyncio"].get_event_loop()
    except (KeyError, RuntimeError):
        raise httpx.ConnectError("the server that this code runs in has not started yet") from None
    return loop


def is_on_server_loop() -> bool:
    try:
        return asyncio.get_running_loop() is server_loop()
    except (RuntimeError, httpx.ConnectError):
        return False


class Exchange:
    """Gives `deliver` each message of the response, on the server's thread, and an empty one when the app returns."""

    def __init__(self, request: httpx.Request, deliver: Callable[[Message], object]) -> None:
        self._request, self._deliver, self._loop = request, deliver, server_loop()
        self._has_body, self._is_over = True, asyncio.Event()
        self._rights = rights_of(request)
        _running.add(self)
        # The caller's context has the user on whose behalf a graph runs, who would win over any other.
        context = copy_context() if self._rights is Rights.INHERITED else Context()
        self._future = context.run(asyncio.run_coroutine_threadsafe, self._serve(), self._loop)

    def hang_up(self) -> None:
        """The app sees what it would if a connection closed."""
        with suppress(RuntimeError):  # the server has stopped
            self._loop.call_soon_threadsafe(self._is_over.set)

    async def _serve(self) -> None:
        try:
            app = _refuse if self._rights is Rights.REFUSED else sys.modules["langgraph_api.server"].app
            await app(_scope(self._request, self._rights), self._receive, self._send)
        except Exception:  # it has answered 500, and leaves the logging to whatever called it
            logger.exception("The server failed on a request from inside it")
        finally:
            _running.discard(self)
            await self._send({})

    async def _receive(self) -> Message:
        if self._has_body:
            self._has_body = False
            return {"type": "http.request", "body": self._request.content}
        await self._is_over.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: Message) -> None:
        try:
            if not self._is_over.is_set():
                self._deliver(message)
        except RuntimeError:  # the caller's loop has closed
            self._is_over.set()


def checked(message: Message) -> Message:
    if not message:
        raise httpx.RemoteProtocolError("the server ended its answer early")
    return message


async def _refuse(scope: Message, receive: object, send: Callable[[Message], Awaitable[None]]) -> None:
    """Answers in the server's place. Its auth is not asked, since a handler that uses the client would call itself."""
    await send({"type": "http.response.start", "status": 401})
    await send({"type": "http.response.body", "body": json.dumps({"detail": NO_USER}).encode()})


def _scope(request: httpx.Request, rights: Rights) -> Message:
    # By this root the server knows a call from inside, and skips authentication. It also adds its own prefix then.
    url, root, prefix = request.url, "/noauth", ""
    if rights is Rights.AUTHENTICATED:
        root, prefix = "", getattr(sys.modules.get("langgraph_api.config"), "MOUNT_PREFIX", None) or ""
    return {
        "type": "http",
        "asgi": {"version": "3.0"},
        "http_version": "1.1",
        "method": request.method,
        "scheme": url.scheme,
        "path": prefix + url.path,
        "raw_path": prefix.encode() + url.raw_path.partition(b"?")[0],
        "query_string": url.query,
        "headers": [(name.lower(), value) for name, value in request.headers.raw],
        "server": (url.host, 80),
        "client": ("127.0.0.1", 0),
        "root_path": root,
    }
