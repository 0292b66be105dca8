# Generated from langgraph_client/_async/stream/turns.py by scripts/generate-sync. Do not edit.
"""A reader of a thread's runs, one after another."""

from __future__ import annotations

from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.state import Turn
from langgraph_client._sync.stream.cursor import Reader, raise_if
from langgraph_client._sync.stream.run import SyncRun
from langgraph_client._sync.stream.session import Session
from langgraph_client.errors import StreamClosedError


class Runs(Reader[SyncRun]):
    def __init__(self, session: Session) -> None:
        self._session, thread = session, session.thread
        with session.monitor:
            self._turn = Turn(None, thread.last_turn) if thread.last_turn.run else thread.last_turn

    def __next__(self) -> SyncRun:
        session, thread, turn = self._session, self._session.thread, self._turn
        session.monitor.wait(lambda: turn.next or thread.phase != "open" or thread.failure)
        if turn.next is None and thread.phase in ("closing", "closed"):
            raise StopIteration
        if turn.next is None:
            thread.require_open()
            raise_if(thread.failure)
            return next(self)
        try:
            run = turn.next.run
            run = run if isinstance(run, RunState) else session.perform(session.control.run_of(turn.next))
        except StreamClosedError:
            raise StopIteration from None
        self._turn = turn.next
        return SyncRun(session, run, run.id)
