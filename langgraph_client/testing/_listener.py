"""Serves the routes on a real socket, from a thread of its own, with the faults in between."""

from __future__ import annotations

import asyncio
import socket
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from . import _protocol_routes, _run_routes, _search, _thread_routes
from ._faults import Faults
from ._http import Backend, reply, until_disconnected
from ._requests import Refusal

T = TypeVar("T")
_OPEN_TO_ALL = ("/ok", "/info")


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return reply({"detail": error.detail}, error.status_code)
    if isinstance(error, Refusal):
        return reply({"detail": error.detail}, error.status)
    return Response(status_code=400)  # nobody is left to read it


class Listener(uvicorn.Server):
    def __init__(
        self,
        backend: Backend,
        faults: Faults,
        *,
        auth: Callable[[Mapping[str, str]], str | None] | None,
        thread_protocol: bool,
        port: int,
    ) -> None:
        routes = [*_search.route, *_thread_routes.route, *_run_routes.route]
        routes += _protocol_routes.ROUTES if thread_protocol else ()
        handlers: Any = dict.fromkeys((Refusal, HTTPException, ClientDisconnect), _explain)
        self._routes = Starlette(routes=routes, exception_handlers=handlers)
        self._routes.state.backend = backend
        self._backend, self._faults, self._auth = backend, faults, auth
        super().__init__(
            uvicorn.Config(
                self._handle,
                interface="asgi3",
                ws="websockets-sansio",
                ws_ping_interval=None,
                ws_per_message_deflate=False,
                lifespan="off",
                proxy_headers=False,
                log_config=None,
                timeout_keep_alive=75,
            )
        )
        self._socket = socket.create_server(("127.0.0.1", port), backlog=self.config.backlog)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self._ready: Future[asyncio.AbstractEventLoop] = Future()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="FakeServer", daemon=True)

    def start(self) -> None:
        self._thread.start()
        self._ready.result()

    def stop(self) -> None:
        self._ready.result().call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def call(self, action: Callable[[Backend], T]) -> T:
        """Act on the server's memory, which only its own thread may touch."""

        async def act() -> T:
            return action(self._backend)

        return asyncio.run_coroutine_threadsafe(act(), self._ready.result()).result()

    def _run(self) -> None:
        with self._socket:
            try:
                asyncio.run(self.serve([self._socket]))
            except BaseException as error:
                if self._ready.done():
                    raise
                self._ready.set_exception(error)

    async def main_loop(self) -> None:
        self._ready.set_result(asyncio.get_running_loop())
        await self._stopping.wait()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Drop every connection, where uvicorn would wait for them. `asyncio.run` then cancels the runs."""
        for server in self.servers:
            server.close()
        await asyncio.sleep(0.01)  # a connection that was just accepted takes a few turns to register
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        if self.server_state.tasks:
            for thread in self._backend.threads.all_threads.values():
                for run in thread.unfinished:
                    thread.cancel(run, "interrupt")  # releases the commands that wait for it
            await asyncio.wait(self.server_state.tasks, timeout=1)

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := self._faults.refusal_for(scope["path"]):
            await reply({"detail": "Refused by the test."}, refusal.status, refusal.headers)(scope, receive, send)
            return
        scope["user"] = None
        if self._auth and scope["path"] not in _OPEN_TO_ALL:
            scope["user"] = self._auth(HTTPConnection(scope).headers)
            if not scope["user"]:
                await reply({"detail": "Unauthorized"}, 401 if scope["type"] == "http" else 403)(scope, receive, send)
                return
        broken = False

        async def send_or_break(message: Message) -> None:
            nonlocal broken
            if broken:
                return
            if not (fault := self._faults.break_for(message)):
                await send(message)
                return
            broken = True
            if fault.how == "cut" and "body" in message:
                await send({**message, "body": message["body"][: len(message["body"]) // 2]})
            for connection in list(self.server_state.connections):
                if connection.transport.get_extra_info("peername") == scope["client"]:
                    # Not reading is what leaves a WebSocket's pings unanswered.
                    (connection.transport.close if fault.how == "cut" else connection.transport.pause_reading)()

        await self._routes(scope, receive, send_or_break)
        if broken and scope["type"] == "http":
            await until_disconnected(receive)
