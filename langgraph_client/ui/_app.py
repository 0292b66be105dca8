"""The routes, which are the same for both protocols, and what an error becomes."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from weakref import WeakValueDictionary

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from langgraph_client import errors

from ._ask import Refusal, decode, malformed
from ._disclosure import Disclosure
from ._encoder import dumps
from ._guards import bounded, may_be_cross_site, require_json_from_browsers
from ._protocol import FrontEnd
from ._relay import PRIVATE, Relay, response_to
from ._settings import Settings
from ._staleness import VERSION_HEADER, stored_version
from ._stop import stop
from ._submission import Submission
from ._visit import Visit, user_of

Endpoint = Callable[[Request], Awaitable[Response]]

_LONGEST_START = 5  # seconds that a stop waits for a run that this process is starting
_MOST_CHATS = 1000
_LONGEST_TITLE = 500


class Renaming(msgspec.Struct):
    title: str


class ChatApp:
    """An ASGI app that serves one assistant over one protocol."""

    def __init__(self, settings: Settings, front_end: FrontEnd, disclosure: Disclosure) -> None:
        self._settings = settings
        self._front_end = front_end
        self._disclosure = disclosure
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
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
            *(Route(root, self._guarded(self._list), methods=["GET"]) for root in roots),
            Route(f"{chat}/stream", self._guarded(self._stream), methods=["GET"]),
            Route(f"{chat}/messages", self._guarded(self._messages), methods=["GET"]),
            Route(f"{chat}/stop", self._guarded(self._stop), methods=["POST"]),
            Route(chat, self._guarded(self._rename), methods=["PATCH"]),
            Route(chat, self._guarded(self._delete), methods=["DELETE"]),
        ]

    def _guarded(self, route: Callable[[Request, str], Awaitable[Response]]) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            try:
                request = bounded(request, self._settings.max_request_bytes)
                return await route(request, await user_of(self._settings, request))
            except Exception as error:
                return response_to(self._explain(error))

        return endpoint

    async def _submit(self, request: Request, user: str) -> Response:
        require_json_from_browsers(request)
        ask, encoder = self._front_end.read(await request.body())
        encoder.prompt_id = ask.said.id if ask.said else None
        visit = await Visit.of(self._settings, request, user)
        stops = self._settings.on_disconnect == "stop"
        submission = Submission(ask, visit, self._front_end, self._lock_of(user, ask.chat_id), stops=stops)
        return Relay(submission.carry_out, encoder, self._explain, self._front_end.headers)

    async def _stream(self, request: Request, user: str) -> Response:
        chat_id = request.path_params["chat_id"]
        visit = await Visit.of(self._settings, request, user)
        encoder = self._front_end.replay(chat_id)

        async def work(relay: Relay) -> None:
            async with visit.open(chat_id) as chat:
                if not (run := chat.live_run):
                    raise Refusal(204, "")
                encoder.decisions |= await chat.runs.decisions()
                if self._front_end.can_restate:
                    encoder.recall(await chat.thread.history())
                await relay.unless_left(relay.play(run, chat, is_late=True))

        return Relay(work, encoder, self._explain, self._front_end.headers)

    async def _messages(self, request: Request, user: str) -> Response:
        visit = await Visit.of(self._settings, request, user)
        call_id = request.query_params.get("toolCallId")
        async with visit.open(request.path_params["chat_id"], lists=call_id is None) as chat:
            if call_id is not None:
                return _json(self._front_end.messages(await chat.work_of(call_id)))
            version = stored_version(chat.thread)  # read first, so that it is never ahead of the messages
            messages = self._front_end.messages(await chat.conversation())
            if messages and self._disclosure.state_keys:
                messages[-1].setdefault("metadata", {})["state"] = self._disclosure.state(await chat.stored_state())
        return _json(messages, {VERSION_HEADER: version})

    async def _stop(self, request: Request, user: str) -> Response:
        if may_be_cross_site(request):  # a stop has no body, so our own pages name no type
            require_json_from_browsers(request)
        chat_id = request.path_params["chat_id"]
        visit = await Visit.of(self._settings, request, user)
        async with AsyncExitStack() as stack:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_START):
                    await stack.enter_async_context(self._lock_of(user, chat_id))
            chat = await stack.enter_async_context(visit.open(chat_id))
            if run := chat.live_run:
                await stop(visit.client, run)
        return Response(status_code=204)

    async def _list(self, request: Request, user: str) -> Response:
        limit = _number_in(request, "limit", 20, range(1, _MOST_CHATS + 1))
        offset = _number_in(request, "offset", 0, range(2**31))
        visit = await Visit.of(self._settings, request, user)
        chats = await visit.client.chats(user).list(limit, offset)
        return _json([{"id": c.id, "title": c.title, "updatedAt": c.updated_at, "status": c.status} for c in chats])

    async def _rename(self, request: Request, user: str) -> Response:
        chat_id = _printable(request.path_params["chat_id"], "the chat's id")
        title = _printable(decode(await request.body(), Renaming).title, "`$.title`")
        if len(title) > _LONGEST_TITLE:
            raise malformed(f"Expected at most {_LONGEST_TITLE} characters - at `$.title`")
        visit = await Visit.of(self._settings, request, user)
        try:
            await visit.client.chats(user).rename(chat_id, title)
        except errors.NotFoundError:
            raise Refusal(404, "There is no such chat.") from None
        return Response(status_code=204)

    async def _delete(self, request: Request, user: str) -> Response:
        chat_id = _printable(request.path_params["chat_id"], "the chat's id")
        visit = await Visit.of(self._settings, request, user)
        await visit.client.chats(user).delete(chat_id)
        return Response(status_code=204)

    def _lock_of(self, user: str, chat_id: str) -> asyncio.Lock:
        return self._locks.setdefault((user, chat_id), asyncio.Lock())

    def _explain(self, error: Exception) -> Refusal:
        match error:
            case Refusal():
                return error
            case HTTPException():  # from `user`, `options` or `accept_file`
                return Refusal(error.status_code, str(error.detail), error.headers)
            case ClientDisconnect():
                return Refusal(400, "The request was cut short.")
            case errors.InterruptError():
                return Refusal(409, "The request does not fit what the chat is waiting for.")
        wait = error.retry_after if isinstance(error, errors.APIStatusError) else None
        headers = {} if wait is None else {"retry-after": str(math.ceil(wait))}
        return Refusal(_status_for(error), self._disclosure.failure(error), headers)


def _json(value: object, headers: dict[str, str] | None = None) -> Response:
    return Response(dumps(value), headers=PRIVATE | (headers or {}), media_type="application/json")


def _number_in(request: Request, name: str, default: int, allowed: range) -> int:
    text = request.query_params.get(name, str(default))
    if not (text.isdecimal() and len(text) < 12 and int(text) in allowed):
        raise malformed(f"Expected a whole number from {allowed[0]} to {allowed[-1]} - at `{name}`")
    return int(text)


def _printable(text: str, place: str) -> str:
    if not text.strip() or "\0" in text:
        raise malformed(f"Expected some text, with no NUL - at {place}")
    return text


def _status_for(error: Exception) -> int:
    """The agent server's other statuses, such as a 401 for our key, are no fault of the browser's."""
    if isinstance(error, errors.APIStatusError) and error.status_code in (403, 409, 413, 429, 503, 504):
        return error.status_code
    if isinstance(error, errors.APITimeoutError):
        return 504
    return 502 if isinstance(error, errors.LangGraphError) and not isinstance(error, errors.InvalidInputError) else 500
