"""A reader of a thread's runs, one after another."""

from __future__ import annotations

from langgraph_client._async.stream.cursor import Reader, raise_if
from langgraph_client._async.stream.run import Run
from langgraph_client._async.stream.session import Session
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.state import Turn
from langgraph_client.errors import StreamClosedError


class Runs(Reader[Run]):
    def __init__(self, session: Session) -> None:
        self._session, thread = session, session.thread
        with session.monitor:
            self._turn = Turn(None, thread.last_turn) if thread.last_turn.run else thread.last_turn

    async def __anext__(self) -> Run:
        session, thread, turn = self._session, self._session.thread, self._turn
        await session.monitor.wait(lambda: turn.next or thread.phase != "open" or thread.failure)
        if turn.next is None and thread.phase in ("closing", "closed"):
            raise StopAsyncIteration
        if turn.next is None:
            thread.require_open()
            raise_if(thread.failure)
            return await anext(self)
        try:
            run = turn.next.run
            run = run if isinstance(run, RunState) else await session.perform(session.control.run_of(turn.next))
        except StreamClosedError:
            raise StopAsyncIteration from None
        self._turn = turn.next
        return Run(session, run, run.id)
