"""Serve an agent to a browser, over the Vercel AI SDK's UI message stream or over AG-UI.

The two ASGI apps need the `ui` extra. `ai_sdk_chunks` and `ag_ui_events` do not.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload
from uuid import UUID

from langgraph_client import LangGraphClient, Run, SyncRun

from ._ag_ui import AgUi
from ._ag_ui.encoder import AgUiEncoder
from ._ai_sdk import AiSdk
from ._ai_sdk.encoder import AiSdkEncoder
from ._content import File
from ._disclosure import Disclosure, OnError, names_in
from ._frames import frames_of
from ._settings import Settings

if TYPE_CHECKING:
    from starlette.requests import Request

    from ._app import ChatApp

__all__ = ["File", "ag_ui_app", "ag_ui_events", "ai_sdk_app", "ai_sdk_chunks"]

_UserId: TypeAlias = str | int | UUID | None
_User: TypeAlias = "Callable[[Request], _UserId | Awaitable[_UserId]]"
_Options: TypeAlias = "Callable[[Request], Mapping[str, Any] | Awaitable[Mapping[str, Any]]]"
_AcceptFile: TypeAlias = Callable[[File], bool | Awaitable[bool]]
_Transport: TypeAlias = Literal["auto", "sse", "websocket", "runs"]
_MAX_REQUEST_BYTES = 16 * 2**20


def ai_sdk_app(
    client: LangGraphClient,
    assistant_id: str,
    *,
    user: _User,
    transport: _Transport = "runs",
    options: _Options | None = None,
    state_keys: Iterable[str] = (),
    on_error: OnError | None = None,
    max_request_bytes: int = _MAX_REQUEST_BYTES,
    sdk_version: Literal[6, 7] = 6,
    reply_nodes: Sequence[str] | None = None,
    accept_file: _AcceptFile | None = None,
    on_disconnect: Literal["stop", "continue"] = "continue",
    writable_state_keys: Iterable[str] = (),
    artifacts: Iterable[str] = (),
) -> ChatApp:
    """An ASGI app for the AI SDK's `useChat`. Its `add_to(app, path)` puts it in a Starlette or FastAPI app.

    Args:
        client: The async client.
        assistant_id: The assistant that answers.
        user: Gives the caller's id, or `None` for a 401. It may be async.
        transport: As for `threads.stream`.
        options: Gives any of `headers`, `api_key` and `auth`, as for `with_options`, and of `config`, `context` and
            `metadata` for a run. It may be async.
        state_keys: The keys of the graph's state that the browser gets.
        on_error: Gives the text that the browser gets for an error, or `None` for the fixed sentence.
        max_request_bytes: A larger body is a 413.
        sdk_version: The oldest major version of `ai` that the pages use. Only 7 can erase a withdrawn reply.
        reply_nodes: As for `threads.stream`. No other node's model calls reach the browser.
        accept_file: Decides on each `File` before anything is stored. It may be async. By default a URL is refused.
        on_disconnect: Whether a run stops when the request that started it is aborted.
        writable_state_keys: The keys of a request's `state` that reach the graph with a message.
        artifacts: The tools whose artifacts the browser gets.
    """
    disclosure = Disclosure(state_keys, on_error, artifacts)
    front_end = AiSdk(disclosure, sdk_version)
    app = _app_class()
    settings = Settings(
        client=client,
        assistant_id=assistant_id,
        user=user,
        transport=transport,
        options=options,
        max_request_bytes=max_request_bytes,
        reply_nodes=reply_nodes,
        accept_file=accept_file,
        on_disconnect=on_disconnect,
        writable_state_keys=names_in("writable_state_keys", writable_state_keys),
    )
    return app(settings, front_end, disclosure)


def ag_ui_app(
    client: LangGraphClient,
    assistant_id: str,
    *,
    user: _User,
    transport: _Transport = "runs",
    options: _Options | None = None,
    state_keys: Iterable[str] = (),
    on_error: OnError | None = None,
    max_request_bytes: int = _MAX_REQUEST_BYTES,
    reply_nodes: Sequence[str] | None = None,
    accept_file: _AcceptFile | None = None,
    on_disconnect: Literal["stop", "continue"] = "stop",
    writable_state_keys: Iterable[str] = (),
    artifacts: Iterable[str] = (),
) -> ChatApp:
    """An ASGI app that speaks AG-UI 1.0, for CopilotKit and assistant-ui. The arguments are those of `ai_sdk_app`."""
    disclosure = Disclosure(state_keys, on_error, artifacts)
    app = _app_class()
    settings = Settings(
        client=client,
        assistant_id=assistant_id,
        user=user,
        transport=transport,
        options=options,
        max_request_bytes=max_request_bytes,
        reply_nodes=reply_nodes,
        accept_file=accept_file,
        on_disconnect=on_disconnect,
        writable_state_keys=names_in("writable_state_keys", writable_state_keys),
    )
    return app(settings, AgUi(disclosure), disclosure)


def _app_class() -> type[ChatApp]:
    try:
        from ._app import ChatApp
    except ModuleNotFoundError as error:
        raise ImportError(f"The ASGI apps need {error.name}: pip install 'langgraph-client[ui]'") from error
    return ChatApp


@overload
def ai_sdk_chunks(
    run: Run,
    *,
    state_keys: Iterable[str] = (),
    on_error: OnError | None = None,
    sdk_version: Literal[6, 7] = 6,
    artifacts: Iterable[str] = (),
) -> AsyncIterator[str]: ...
@overload
def ai_sdk_chunks(
    run: SyncRun,
    *,
    state_keys: Iterable[str] = (),
    on_error: OnError | None = None,
    sdk_version: Literal[6, 7] = 6,
    artifacts: Iterable[str] = (),
) -> Iterator[str]: ...
def ai_sdk_chunks(
    run: Run | SyncRun,
    *,
    state_keys: Iterable[str] = (),
    on_error: OnError | None = None,
    sdk_version: Literal[6, 7] = 6,
    artifacts: Iterable[str] = (),
) -> AsyncIterator[str] | Iterator[str]:
    """The body of `ai_sdk_app`'s response for a run, as server-sent events. It is async if the run is."""
    return frames_of(run, AiSdkEncoder(Disclosure(state_keys, on_error, artifacts), sdk_version))


@overload
def ag_ui_events(
    run: Run,
    *,
    thread_id: str | None = None,
    run_id: str | None = None,
    state_keys: Iterable[str] = (),
    on_error: OnError | None = None,
    artifacts: Iterable[str] = (),
) -> AsyncIterator[str]: ...
@overload
def ag_ui_events(
    run: SyncRun,
    *,
    thread_id: str | None = None,
    run_id: str | None = None,
    state_keys: Iterable[str] = (),
    on_error: OnError | None = None,
    artifacts: Iterable[str] = (),
) -> Iterator[str]: ...
def ag_ui_events(
    run: Run | SyncRun,
    *,
    thread_id: str | None = None,
    run_id: str | None = None,
    state_keys: Iterable[str] = (),
    on_error: OnError | None = None,
    artifacts: Iterable[str] = (),
) -> AsyncIterator[str] | Iterator[str]:
    """The body of `ag_ui_app`'s response for a run, as server-sent events. It is async if the run is.

    `thread_id` and `run_id` are those that the browser sent. They default to the run's own.
    """
    return frames_of(run, AgUiEncoder(Disclosure(state_keys, on_error, artifacts), thread_id, run_id))
