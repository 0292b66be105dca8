"""The thread stream, as users hold it."""

from __future__ import annotations

from collections.abc import Mapping
from time import monotonic
from typing import Any, Self

from langgraph_client._async.http import Http
from langgraph_client._async.native.concurrency import let_others_start, run_to_end
from langgraph_client._async.stream.cursor import raise_if, wait_or_time_out
from langgraph_client._async.stream.run import RunCommands, RunView
from langgraph_client._async.stream.session import Session
from langgraph_client._core.folds.message import Message
from langgraph_client._core.folds.scopes import Scope
from langgraph_client._core.rest.requests import route
from langgraph_client._core.thread.run_state import RunState, Stats
from langgraph_client._core.thread.stream_options import StreamOptions
from langgraph_client.errors import NoRunError, StreamClosedError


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
        session.require_open()
        http, options = session.api.http, session.options
        path, query = route("assistants", options.assistant_id, "graph"), {"xray": xray, **(params or {})}
        request = http.build("GET", path, params=query, headers={**options.headers, **(headers or {})})
        tree: dict[str, Any] = await session.tasks.start(lambda: http.call(request)).result()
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
        self.run = RunCommands(self._session)
        self.agent = Agent(self._session)
        self._http = http

    @property
    def stats(self) -> Stats:
        """Those of the current run, or of a later command that started none."""
        return self._session.thread.stats

    async def transcript(self) -> list[Message]:
        """The stored conversation, the same whichever wire or provider stored it. Empty if there is no thread yet."""
        session = self._session
        session.require_open()
        return self.transcript_of((await session.tasks.start(session.api.state).result() or {}).get("values"))

    async def close(self) -> None:
        """Release every reader and free the connection. What had finished stays readable."""
        await run_to_end(self._close)

    async def __aenter__(self) -> Self:
        await self._http.admit()
        if self._session.phase != "new":
            raise StreamClosedError("A thread stream can be opened only once. Call `threads.stream` for another.")
        self._http.attach(self)
        try:
            await self._session.open()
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
        session, began = self._session, monotonic()
        passed = session.gate if session.gate and session.gate.is_done else None
        await let_others_start()
        if session.gate is passed and session.thread.current is None:
            await self._await_first_run(passed, timeout)
        run, gate = session.thread.current, session.gate
        if gate and gate is not passed:
            left = timeout and max(0.0, timeout - (monotonic() - began))
            await wait_or_time_out(session.monitor, lambda: gate.is_done, left)
            raise_if(gate.error)
            run = gate.value[0]
        if run is None:
            session.require_open()
            raise session.failure or NoRunError("The thread has no run.")
        return run, run.projections.scopes.root

    async def _await_first_run(self, passed: object, timeout: float | None) -> None:
        session, limit = self._session, self._session.options.run_start_timeout

        def has_news() -> object:
            return session.thread.current or session.gate is not passed or session.phase != "open" or session.failure

        if timeout is not None and (limit is None or timeout < limit):
            await wait_or_time_out(session.monitor, has_news, timeout)
        elif not await session.monitor.wait(has_news, limit):
            raise NoRunError(f"No run began on this thread within run_start_timeout={limit} s.")

    async def _close(self) -> None:
        await self._session.aclose()
        self._http.detach(self)
