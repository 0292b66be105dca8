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
from ._disclosure import Disclosure, OnError
from ._frames import frames_of
from ._protocol import FrontEnd

if TYPE_CHECKING:
    from starlette.requests import Request

    from ._app import ChatApp

__all__ = ["ag_ui_app", "ag_ui_events", "ai_sdk_app", "ai_sdk_chunks"]

_UserId: TypeAlias = str | int | UUID | None
_User: TypeAlias = "Callable[[Request], _UserId | Awaitable[_UserId]]"
_Options: TypeAlias = "Callable[[Request], Mapping[str, Any] | Awaitable[Mapping[str, Any]]]"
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
    """
    disclosure = Disclosure(state_keys, on_error)
    front_end = AiSdk(disclosure, sdk_version)
    settings = client, assistant_id, user, transport, options, max_request_bytes, reply_nodes
    return _chat_app(front_end, disclosure, *settings)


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
) -> ChatApp:
    """An ASGI app that speaks AG-UI 1.0, for CopilotKit and assistant-ui. The arguments are those of `ai_sdk_app`."""
    disclosure = Disclosure(state_keys, on_error)
    settings = client, assistant_id, user, transport, options, max_request_bytes, reply_nodes
    return _chat_app(AgUi(disclosure), disclosure, *settings)


def _chat_app(front_end: FrontEnd, disclosure: Disclosure, *settings: Any) -> ChatApp:
    try:
        from ._app import ChatApp, Settings
    except ModuleNotFoundError as error:
        raise ImportError(f"The ASGI apps need {error.name}: pip install 'langgraph-client[ui]'") from error
    return ChatApp(Settings(*settings), front_end, disclosure)


@overload
def ai_sdk_chunks(
    run: Run, *, state_keys: Iterable[str] = (), on_error: OnError | None = None, sdk_version: Literal[6, 7] = 6
) -> AsyncIterator[str]: ...
@overload
def ai_sdk_chunks(
    run: SyncRun, *, state_keys: Iterable[str] = (), on_error: OnError | None = None, sdk_version: Literal[6, 7] = 6
) -> Iterator[str]: ...
def ai_sdk_chunks(
    run: Run | SyncRun,
    *,
    state_keys: Iterable[str] = (),
    on_error: OnError | None = None,
    sdk_version: Literal[6, 7] = 6,
) -> AsyncIterator[str] | Iterator[str]:
    """The body of `ai_sdk_app`'s response for a run, as server-sent events. It is async if the run is."""
    return frames_of(run, AiSdkEncoder(Disclosure(state_keys, on_error), sdk_version))


@overload
def ag_ui_events(
    run: Run,
    *,
    thread_id: str | None = None,
    run_id: str | None = None,
    state_keys: Iterable[str] = (),
    on_error: OnError | None = None,
) -> AsyncIterator[str]: ...
@overload
def ag_ui_events(
    run: SyncRun,
    *,
    thread_id: str | None = None,
    run_id: str | None = None,
    state_keys: Iterable[str] = (),
    on_error: OnError | None = None,
) -> Iterator[str]: ...
def ag_ui_events(
    run: Run | SyncRun,
    *,
    thread_id: str | None = None,
    run_id: str | None = None,
    state_keys: Iterable[str] = (),
    on_error: OnError | None = None,
) -> AsyncIterator[str] | Iterator[str]:
    """The body of `ag_ui_app`'s response for a run, as server-sent events. It is async if the run is.

    `thread_id` and `run_id` are those that the browser sent. They default to the run's own.
    """
    return frames_of(run, AgUiEncoder(Disclosure(state_keys, on_error), thread_id, run_id))
