# Generated from langgraph_client/_async/jobs/chats.py by scripts/generate-sync. Do not edit.
"""`client.chats`: one user's conversations."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, Self, TypedDict, Unpack

from langgraph_client._core.chat.thread_ids import thread_id_for
from langgraph_client._core.chat.transcript import transcript_of
from langgraph_client._core.codec import Json, as_dict, plain
from langgraph_client._core.jobs.chat_list import (
    OPENING_KEY,
    TITLE_KEY,
    USER_KEY,
    Chat,
    chat_in,
    marks_for,
    opening_of,
    require_text,
)
from langgraph_client._core.options import ClientTool, Limits, require_number, require_type
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.thread.command import LateInput
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._sync.http import Http
from langgraph_client._sync.native.concurrency import announced
from langgraph_client._sync.resources.runs import SyncRunsClient
from langgraph_client._sync.resources.threads import SyncThreadsClient
from langgraph_client._sync.stream.conversation import SyncChatCommands
from langgraph_client._sync.stream.run import SyncRun
from langgraph_client._sync.stream.session import Session
from langgraph_client._sync.stream.thread import ThreadStream
from langgraph_client.errors import APIError, ConflictError, NotFoundError, UnprocessableEntityError
from langgraph_client.schema import Thread, ThreadSelectField

_LISTED: list[ThreadSelectField] = ["thread_id", "metadata", "updated_at", "status"]
_MOST_RUNS = 100


class _OpenOptions(TypedDict, total=False):
    headers: Mapping[str, str] | None
    run_start_timeout: float | None
    transport: Literal["auto", "sse", "websocket", "runs"] | Callable[..., Any]
    channels: Sequence[str] | None
    idle_timeout: float | None
    on_close: Literal["detach", "cancel"]
    limits: Limits
    tools: Iterable[ClientTool | Callable[..., Any]]
    before_tool: Callable[[dict[str, Any]], object] | None
    after_tool: Callable[[dict[str, Any], Any], object] | None
    messages_key: str
    must_exist: bool
    reply_nodes: Sequence[str] | None


class SyncChats:
    """`client.chats(user)`. Each chat is the thread `thread_id_for(user, chat_id)`."""

    def __init__(self, http: Http, user: str) -> None:
        require_text("user", user)
        self._http = http
        self._threads = SyncThreadsClient(http)
        self._user = user

    def stream(self, chat_id: str, *, assistant_id: str, **options: Unpack[_OpenOptions]) -> ThreadStream:
        """The chat's thread stream. Opening it enters the chat in the list. The options are `threads.stream`'s."""
        marks = marks_for(self._user, chat_id)
        plain_stream = self._threads.stream(thread_id_for(self._user, chat_id), assistant_id=assistant_id, **options)
        return ListedStream(self._http, plain_stream._session.options, marks)

    def list(self, limit: int = 20, offset: int = 0) -> builtins.list[Chat]:
        """One page of the chats, the latest first. It is one request, which downloads no conversation."""
        for name, value in (("limit", limit), ("offset", offset)):
            require_type(name, value, int)
        require_number("limit", limit, above=0)
        require_number("offset", offset)
        page = {"limit": limit, "offset": offset, "sort_by": "updated_at", "sort_order": "desc"}
        threads = _search(self._http, metadata={USER_KEY: self._user}, **page)
        return [chat for thread in threads if (chat := chat_in(thread, self._user))]

    def rename(self, chat_id: str, title: str) -> None:
        """Give a chat its title. Raises `NotFoundError` if the user has no such chat."""
        require_text("title", title)
        metadata = marks_for(self._user, chat_id) | {TITLE_KEY: title}
        self._threads.update(thread_id_for(self._user, chat_id), metadata=metadata, return_minimal=True)

    def delete(self, chat_id: str) -> None:
        """Stop the chat's runs, and delete it. It does nothing if the user has no such chat."""
        require_text("chat_id", chat_id)
        thread_id = thread_id_for(self._user, chat_id)
        with suppress(NotFoundError):
            self._stop_runs(thread_id, "pending")  # first, or one would begin when the running one stops
            self._stop_runs(thread_id, "running")
            self._threads.delete(thread_id)

    def _stop_runs(self, thread_id: str, status: Literal["pending", "running"]) -> None:
        runs = SyncRunsClient(self._http)
        for run in runs.list(thread_id, status=status, limit=_MOST_RUNS, select=["run_id", "status"]):
            if run["status"] == status:  # not every server filters
                with suppress(NotFoundError, ConflictError):  # it has ended meanwhile
                    runs.cancel(thread_id, run["run_id"], wait=True)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._user!r}>"


def _search(http: Http, **query: Any) -> list[Thread]:
    """Without the threads' conversations. Aegra refuses `select`, and sends none anyway."""
    threads = SyncThreadsClient(http)
    if http.traits.has_thread_select:
        try:
            return threads.search(**query, select=_LISTED)
        except UnprocessableEntityError as error:
            if "select" not in str(error.body):
                raise
            http.traits.has_thread_select = False
    return threads.search(**query)


class _Entry:
    """One chat's place in the list."""

    def __init__(self, http: Http, options: StreamOptions, marks: Json) -> None:
        self._http = http
        self._threads = SyncThreadsClient(http)
        self._options = options
        self._marks = marks
        self._has_opening = False

    def make(self, stream: ThreadStream) -> None:
        """A chat that is listed already costs one small request."""
        thread_id = self._options.thread_id
        headers = self._options.headers
        found = _search(self._http, metadata=self._marks, headers=headers)
        thread = next((thread for thread in found if thread["thread_id"] == thread_id), None)
        thread = thread or self._threads.create(
            thread_id=thread_id, metadata=self._marks, if_exists="do_nothing", headers=headers
        )
        metadata = as_dict(thread["metadata"])
        opening = metadata.get(OPENING_KEY) or ""
        if not opening and stream.current_run:
            opening = opening_of(stream.history())
        self._has_opening = bool(opening)
        if not self._metadata(opening).items() <= metadata.items():
            self._write(opening)

    def note_input(self, input: object) -> None:
        if self._has_opening or isinstance(input, LateInput):
            return
        if opening := opening_of(transcript_of(plain(input, "input"), self._options.messages_key)):
            self._has_opening = True
            try:
                self._write(opening)
            except APIError as error:  # the run has started, and the next opening of the chat writes the title
                logger.warning("thread %s: its title could not be stored (%s)", self._options.thread_id, error)

    def _metadata(self, opening: str) -> Json:
        return self._marks | ({OPENING_KEY: opening} if opening else {})

    def _write(self, opening: str) -> None:
        metadata = self._metadata(opening)
        self._threads.update(
            self._options.thread_id, metadata=metadata, return_minimal=True, headers=self._options.headers
        )


class ListedCommands(SyncChatCommands):
    """The first message also gives the chat its title."""

    def __init__(self, session: Session, entry: _Entry) -> None:
        super().__init__(session)
        self._entry = entry

    @announced
    def start(self, **options: Any) -> SyncRun:
        run = super().start(**options)
        self._entry.note_input(options.get("input"))
        return run


class ListedStream(ThreadStream):
    """The thread stream of a chat."""

    def __init__(self, http: Http, options: StreamOptions, marks: Json) -> None:
        super().__init__(http, options)
        self._entry = _Entry(http, options, marks)
        self.run = ListedCommands(self._session, self._entry)

    def __enter__(self) -> Self:
        super().__enter__()  # first, so that `must_exist` creates nothing
        try:
            self._entry.make(self)
        except BaseException:
            self.close()
            raise
        return self
