"""The thread stream, as users hold it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from time import monotonic
from typing import Any, Self, TypeVar

from langgraph_client._async.http import Http
from langgraph_client._async.native.concurrency import run_to_end
from langgraph_client._async.stream.conversation import ChatCommands
from langgraph_client._async.stream.cursor import Chain, Reader, Selection, all_of, wait_or_time_out
from langgraph_client._async.stream.run import Run, RunView
from langgraph_client._async.stream.session import Session
from langgraph_client._async.stream.turns import Runs
from langgraph_client._core.chat.history import history
from langgraph_client._core.chat.pause import load_subagents
from langgraph_client._core.chat.subagent_history import subagent_history
from langgraph_client._core.chat.transcript import stored_values
from langgraph_client._core.event_filter import EventFilter
from langgraph_client._core.folds.message import Message
from langgraph_client._core.folds.parts import Part, RunEnd
from langgraph_client._core.folds.scopes import Scope
from langgraph_client._core.options import require_type
from langgraph_client._core.rest.requests import route
from langgraph_client._core.thread.effects import Call
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._core.thread.run import RunState, Stats
from langgraph_client.errors import NoRunError, StreamClosedError

T = TypeVar("T")


class Agent:
    """`thread.agent`: the assistant that the stream runs."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def get_tree(
        self,
        *,
        xray: int | bool = False,
        headers: Mapping[str, str] | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """The graph's `nodes` and `edges`. `xray` includes those of subgraphs, to that depth if it is a number."""
        session = self._session
        path, query = route("assistants", session.options.assistant_id, "graph"), {"xray": xray, **(params or {})}
        tree: dict[str, Any] = await session.perform(session.control.api.call(Call("GET", path, None, query, headers)))
        return tree


class AsyncThreadStream(RunView):
    """One thread. Its state and projections are those of its current run: the latest, whoever started it.

    A reader binds to a run when it is first awaited, after waiting for any command in flight.

    Attributes:
        run: The commands.
        agent: The assistant.
    """

    def __init__(self, http: Http, options: StreamOptions) -> None:
        self._session = Session(http, options)
        self.run = ChatCommands(self._session)
        self.agent = Agent(self._session)
        self._http = http

    @property
    def stats(self) -> Stats:
        """The stats of the current run, or of a later command that started none."""
        return self._session.thread.stats

    @property
    def current_run(self) -> Run | None:
        """The run that last acted on the thread, whoever started it."""
        run = self._session.thread.current
        return Run(self._session, run, run.id) if run else None

    @property
    def runs(self) -> Reader[Run]:
        """The current run and each later one, whoever starts it, until the stream is closed."""
        return Runs(self._session)

    async def transcript(self) -> list[Message]:
        """The stored conversation, the same whichever wire or provider stored it. Empty if there is no thread yet."""
        session = self._session
        return self.transcript_of(await session.perform(stored_values(session.control.api)))

    async def history(self, *, tool_call_id: str | None = None) -> list[Message]:
        """The conversation as its user saw it, on the current branch.

        Unlike `transcript`, it has the turns that were summarised or trimmed away and what a paused subgraph has said,
        and it has no system messages, nor any that middleware wrote in the user's role.

        Args:
            tool_call_id: Give the conversation of the subagent that this call started. Empty if it started none.
        """
        session = self._session
        api = session.control.api
        key = session.options.messages_key
        if tool_call_id is None:
            return await session.perform(history(api, key))
        require_type("tool_call_id", tool_call_id, str)
        return await session.perform(subagent_history(api, key, tool_call_id))

    async def close(self) -> None:
        """Release every reader and free the connection. What had finished stays readable."""
        await run_to_end(self._close)

    async def __aenter__(self) -> Self:
        await self._http.admit()
        with self._session.monitor:
            opening = self._session.control.open()
        self._http.attach(self)
        try:
            await self._session.result(opening)
            if self.interrupts:
                await self._session.perform(load_subagents(self._session.control))
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.thread_id} of {self.assistant_id!r} {self.status}>"

    @property
    def _state(self) -> RunState | None:
        return self._session.thread.current

    async def _bind(self, timeout: float | None = None) -> tuple[RunState, Scope]:
        session = self._session
        thread = session.thread
        began = monotonic()
        passed = thread.last_command if thread.last_command and thread.last_command.is_done else None
        await session.monitor.wait_for_announced()
        if thread.last_command is passed and thread.current is None:
            await self._await_first_run(passed, timeout)
        run, command = thread.current, thread.last_command
        if command and command is not passed:
            left = timeout and max(0.0, timeout - (monotonic() - began))
            await wait_or_time_out(session.monitor, lambda: command.is_done, left)
            run, _ = command.result()
        if run is None:
            thread.require_open()
            raise thread.failure or NoRunError("The thread has no run.")
        session.read(run)
        return run, run.projections.scopes.root

    async def _await_first_run(self, passed: object, timeout: float | None) -> None:
        monitor, thread, limit = self._session.monitor, self._session.thread, self._session.options.run_start_timeout

        def has_news() -> object:
            return thread.current or thread.last_command is not passed or thread.phase != "open" or thread.failure

        if timeout is not None and (limit is None or timeout < limit):
            await wait_or_time_out(monitor, has_news, timeout)
        elif not await monitor.wait(has_news, limit):
            raise NoRunError(f"No run began on this thread within run_start_timeout={limit} s.")

    async def _select(self, labels: Mapping[str, str | None]) -> Selection[Any]:
        return await self._with_unread(lambda run: run._select(labels))

    async def _select_events(self, event_filter: EventFilter | None) -> Selection[dict[str, Any]]:
        return await self._with_unread(lambda run: run._select_events(event_filter))

    async def _select_text(self) -> Selection[str]:
        return await self._with_unread(lambda run: run._select_text())

    async def _select_parts(self) -> Selection[Part]:
        run, _ = await self._bind()
        *earlier, last = [await Run(self._session, each, each.id)._select_parts() for each in (*run.unread_before, run)]
        bodies = [(parts, lambda part: () if isinstance(part, RunEnd) else (part,)) for parts, _ in earlier]
        return all_of(Chain([*bodies, last])) if earlier else last

    async def _with_unread(self, select: Callable[[Run], Awaitable[Selection[T]]]) -> Selection[T]:
        """Put unread earlier answers first, so that a reader misses nothing when a pause is answered in parts."""
        run, _ = await self._bind()
        selections = [await select(Run(self._session, each, each.id)) for each in (*run.unread_before, run)]
        return all_of(Chain(selections)) if run.unread_before else selections[0]

    async def _close(self) -> None:
        with suppress(StreamClosedError):  # in a forked child, which has nothing of it to close
            await self._session.aclose()
        self._http.detach(self)
