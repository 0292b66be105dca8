"""One user's access to their chats, for the length of a request."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, Self
from uuid import UUID

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from langgraph_client import thread_id_for
from langgraph_client.errors import InvalidInputError, NotFoundError, PermissionDeniedError

from ._ask import Refusal
from ._chat import Chat
from ._files import FileGate, is_inline
from ._settings import Settings

RUN_OPTIONS = ("config", "context", "metadata")
CLIENT_OPTIONS = ("headers", "api_key", "auth")
OPTIONS = (*CLIENT_OPTIONS, *RUN_OPTIONS)


class Visit:
    def __init__(self, settings: Settings, user: str, options: Mapping[str, Any]) -> None:
        self.user = user
        self.client = settings.client.with_options(**_client_options(options), cookie_scope=user)
        self.files = FileGate(partial(_call, settings.accept_file or is_inline))
        self._settings = settings
        self._run_options = {name: options.get(name) for name in RUN_OPTIONS}

    @classmethod
    async def of(cls, settings: Settings, request: Request, user: str) -> Self:
        options = (settings.options and await _call(settings.options, request)) or {}
        if not isinstance(options, Mapping) or options.keys() - OPTIONS:
            raise InvalidInputError(f"options must give a dict with no keys but {', '.join(OPTIONS)}.")
        return cls(settings, user, options)

    @asynccontextmanager
    async def open(self, chat_id: str, *, lists: bool = False, must_exist: bool = True) -> AsyncIterator[Chat]:
        """`lists`: enter the chat in the user's list. Unless it `must_exist`, that creates its thread."""
        options = self._settings.for_stream
        async with AsyncExitStack() as stack:
            thread = None
            if lists:
                # A chat works without its place in the list, which needs more rights and a printable id.
                with suppress(NotFoundError, PermissionDeniedError, InvalidInputError):
                    listed = self.client.chats(self.user).stream(chat_id, must_exist=must_exist, **options)
                    thread = await stack.enter_async_context(listed)
            if thread is None:
                plain = self.client.threads.stream(thread_id_for(self.user, chat_id), **options)
                thread = await stack.enter_async_context(plain)
            yield Chat(self.client, thread, self._settings, self._run_options, self.files)


async def user_of(settings: Settings, request: Request) -> str:
    user = await _call(settings.user, request)
    if user is None or user is False or user == "":
        raise Refusal(401, "Sign in to chat.")
    if user is True or not isinstance(user, str | int | UUID):  # any other's text may be the same for all users
        raise InvalidInputError(f"user must give an id or None, not a {type(user).__name__}.")
    return str(user)


def _client_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments for `with_options`, which takes a key only as `api_key`."""
    given = {name: options[name] for name in CLIENT_OPTIONS if name in options}
    if isinstance(given.get("headers"), Mapping):
        headers = {str(name).lower(): value for name, value in given["headers"].items()}
        if "x-api-key" in headers:
            given["api_key"] = headers.pop("x-api-key")
        given["headers"] = headers
    return given


async def _call(function: Callable[[Any], Any], given: object) -> Any:
    """A sync function may block, on a database say, so it gets a thread."""
    result = function(given) if inspect.iscoroutinefunction(function) else await run_in_threadpool(function, given)
    return await result if inspect.isawaitable(result) else result
