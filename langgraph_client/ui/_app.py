"""The routes, which are the same for both protocols: who is asking, for which thread, and what an error becomes."""

from __future__ import annotations

import inspect
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Message, Receive, Scope, Send

from langgraph_client import LangGraphClient, errors, thread_id_for

from ._ask import Refusal
from ._chat import Chat
from ._conversation import Conversation
from ._disclosure import Disclosure
from ._encoder import dumps
from ._protocol import FrontEnd
from ._relay import PRIVATE, Relay, response_to

RUN_OPTIONS = ("config", "context", "metadata")
CLIENT_OPTIONS = ("headers", "api_key", "auth")
OPTIONS = (*CLIENT_OPTIONS, *RUN_OPTIONS)
Endpoint = Callable[[Request], Awaitable[Response]]


@dataclass(frozen=True)
class Settings:
    client: LangGraphClient
    assistant_id: str
    user: Callable[[Request], Any]
    transport: Any
    options: Callable[[Request], Any] | None
    max_request_bytes: int
    reply_nodes: Sequence[str] | None

    def __post_init__(self) -> None:
        if not isinstance(self.client, LangGraphClient):
            raise errors.InvalidInputError("An ASGI app needs the async client, from `get_client`.")
        if not callable(self.user):
            raise errors.InvalidInputError("user must be a function that takes a request and gives the caller's id.")
        if not (self.options is None or callable(self.options)):
            raise errors.InvalidInputError("options must be a function that takes a request and gives a dict.")
        if not (isinstance(self.max_request_bytes, int) and self.max_request_bytes > 0):
            raise errors.InvalidInputError("max_request_bytes must be a whole number above 0.")
        self.client.threads.stream(**self.for_stream)  # it checks them

    @property
    def for_stream(self) -> dict[str, Any]:
        return {"assistant_id": self.assistant_id, "transport": self.transport, "reply_nodes": self.reply_nodes}


class ChatApp:
    """An ASGI app that serves one assistant over one protocol."""

    def __init__(self, settings: Settings, front_end: FrontEnd, disclosure: Disclosure) -> None:
        self._settings, self._front_end, self._disclosure = settings, front_end, disclosure
        self._router = Router(self._routes("", "/"), redirect_slashes=False)

    def add_to(self, app: Starlette | Router, path: str) -> None:
        """Serve at `path` of a Starlette or FastAPI app. Unlike a mount, this answers `path` with no redirect."""
        if not path.startswith("/"):
            raise errors.InvalidInputError(f"path must start with a slash, not {path!r}.")
        path = path.rstrip("/")
        for route in self._routes(path, *filter(None, [path, f"{path}/"])):
            app.add_route(route.path, route.endpoint, list(route.methods or ()), include_in_schema=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    def _routes(self, prefix: str, *roots: str) -> list[Route]:
        chat = prefix + "/{chat_id:path}"
        return [
            *(Route(root, self._guarded(self._submit), methods=["POST"]) for root in roots),
            Route(f"{chat}/stream", self._guarded(self._stream), methods=["GET"]),
            Route(f"{chat}/messages", self._guarded(self._messages), methods=["GET"]),
            Route(f"{chat}/stop", self._guarded(self._stop), methods=["POST"]),
        ]

    def _guarded(self, route: Callable[[Request, str], Awaitable[Response]]) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            try:
                request = _bounded(request, self._settings.max_request_bytes)
                return await route(request, await self._user_of(request))
            except Exception as error:
                return response_to(self._explain(error))

        return endpoint

    async def _submit(self, request: Request, user: str) -> Response:
        _require_json_from_browsers(request)
        ask, encoder = self._front_end.read(await request.body())
        options = await self._options_of(request)

        async def work(relay: Relay) -> None:
            async with self._open(user, ask.chat_id, options) as chat:
                with relay.queueing() if chat.live_run else nullcontext():
                    run = await chat.run_for(ask)
                if run is None and not self._front_end.can_restate:
                    raise Refusal(409, "The chat is not waiting for that.")
                if run := run or chat.live_run:
                    await relay.play(run, chat)
                    return
            async with self._open(user, ask.chat_id, options) as chat:  # afresh, since a pause may have been dropped
                encoder.recall(await chat.thread.history())
                relay.restate(chat.thread, await chat.stored_state())

        return Relay(work, encoder, self._explain, self._front_end.headers)

    async def _stream(self, request: Request, user: str) -> Response:
        chat_id, options = request.path_params["chat_id"], await self._options_of(request)
        decisions: dict[str, Any] = {}
        encoder = self._front_end.replay(chat_id, decisions)

        async def work(relay: Relay) -> None:
            async with self._open(user, chat_id, options) as chat:
                if not (run := chat.live_run):
                    raise Refusal(204, "")
                if self._front_end.shows_decisions:
                    decisions.update(await chat.decisions())
                if self._front_end.can_restate:
                    encoder.recall(await chat.thread.history())
                await relay.play(run, chat)

        return Relay(work, encoder, self._explain, self._front_end.headers)

    async def _messages(self, request: Request, user: str) -> Response:
        async with self._open(user, request.path_params["chat_id"], await self._options_of(request)) as chat:
            messages = await chat.thread.history()
            conversation = Conversation.after(chat.thread, messages)
            if self._front_end.shows_decisions and any(turn.calls for turn in conversation.turns):
                conversation.decisions = await chat.decisions()
        return Response(dumps(self._front_end.messages(conversation)), headers=PRIVATE, media_type="application/json")

    async def _stop(self, request: Request, user: str) -> Response:
        if request.headers.get("sec-fetch-site") == "cross-site":  # a stop has no body, so our own pages name no type
            _require_json_from_browsers(request)
        async with self._open(user, request.path_params["chat_id"], await self._options_of(request)) as chat:
            await chat.thread.run.cancel(keep_partial=True)
        return Response(status_code=204)

    @asynccontextmanager
    async def _open(self, user: str, chat_id: str, options: Mapping[str, Any]) -> AsyncIterator[Chat]:
        settings = self._settings
        client = settings.client.with_options(**_client_options(options), cookie_scope=user)
        run_options = {name: options.get(name) for name in RUN_OPTIONS}
        async with client.threads.stream(thread_id_for(user, chat_id), **settings.for_stream) as thread:
            yield Chat(client, thread, run_options, has_trimmed_states=settings.transport not in ("auto", "runs"))

    async def _user_of(self, request: Request) -> str:
        user = await _call(self._settings.user, request)
        if user is None or user is False or user == "":
            raise Refusal(401, "Sign in to chat.")
        if user is True or not isinstance(user, str | int | UUID):  # any other's text may be the same for all users
            raise errors.InvalidInputError(f"user must give an id or None, not a {type(user).__name__}.")
        return str(user)

    async def _options_of(self, request: Request) -> Mapping[str, Any]:
        options = (self._settings.options and await _call(self._settings.options, request)) or {}
        if not isinstance(options, Mapping) or options.keys() - OPTIONS:
            raise errors.InvalidInputError(f"options must give a dict with no keys but {', '.join(OPTIONS)}.")
        return options

    def _explain(self, error: Exception) -> Refusal:
        match error:
            case Refusal():
                return error
            case HTTPException():  # from `user` or `options`
                return Refusal(error.status_code, str(error.detail), error.headers)
            case ClientDisconnect():
                return Refusal(400, "The request was cut short.")
            case errors.InterruptError():
                return Refusal(409, "The request does not fit what the chat is waiting for.")
        wait = error.retry_after if isinstance(error, errors.APIStatusError) else None
        headers = {} if wait is None else {"retry-after": str(math.ceil(wait))}
        return Refusal(_status_for(error), self._disclosure.failure(error), headers)


def _client_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments for `with_options`, which takes a key only as `api_key`."""
    given = {name: options[name] for name in CLIENT_OPTIONS if name in options}
    if isinstance(given.get("headers"), Mapping):
        headers = {str(name).lower(): value for name, value in given["headers"].items()}
        if "x-api-key" in headers:
            given["api_key"] = headers.pop("x-api-key")
        given["headers"] = headers
    return given


def _status_for(error: Exception) -> int:
    """The agent server's other statuses, such as a 401 for our key, are no fault of the browser's."""
    if isinstance(error, errors.APIStatusError) and error.status_code in (403, 409, 413, 429, 503, 504):
        return error.status_code
    if isinstance(error, errors.APITimeoutError):
        return 504
    return 502 if isinstance(error, errors.LangGraphError) and not isinstance(error, errors.InvalidInputError) else 500


async def _call(function: Callable[[Request], Any], request: Request) -> Any:
    """A sync function may block, on a database say, so it gets a thread."""
    result = function(request) if inspect.iscoroutinefunction(function) else await run_in_threadpool(function, request)
    return await result if inspect.isawaitable(result) else result


def _bounded(request: Request, limit: int) -> Request:
    """The same request, which refuses to read past `limit`, whoever reads it."""
    too_large = Refusal(413, f"The request is larger than {limit} bytes.")
    declared, size = request.headers.get("content-length", ""), 0
    if declared.isdecimal() and float(declared) > limit:
        raise too_large

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise too_large
        return message

    return Request(request.scope, receive)


def _require_json_from_browsers(request: Request) -> None:
    """Another site can post any other type with the user's cookies, and no preflight."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if "origin" in request.headers and media_type != "application/json":
        raise Refusal(415, "Content-Type must be application/json.")
