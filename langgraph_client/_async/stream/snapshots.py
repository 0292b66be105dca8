"""The reader behind `snapshots`. Between two views it sleeps, and no token wakes it."""

from __future__ import annotations

from time import monotonic

from langgraph_client._async.stream.cursor import Reader, raise_if
from langgraph_client._async.stream.session import Session
from langgraph_client._core.chat.pause import approvals_of
from langgraph_client._core.jobs.snapshot import Snapshot, SnapshotFold
from langgraph_client._core.outcome import PendingInterrupt
from langgraph_client._core.thread.run import RunState


class SnapshotCursor(Reader[Snapshot]):
    def __init__(self, session: Session, run: RunState, every: float) -> None:
        self._session = session
        self._run = run
        self._every = every
        self._fold = SnapshotFold(run.projections)
        self._last = Snapshot()  # an empty view is no news
        self._due = 0.0
        self._has_ended = False
        self._error: Exception | None = None

    async def __anext__(self) -> Snapshot:
        monitor = self._session.monitor
        if self._has_ended:
            raise_if(self._error)
            raise StopAsyncIteration
        while (pause := self._due - monotonic()) > 0 and not await monitor.wait(self._is_over, pause):
            pass
        while True:
            await monitor.wait(self._has_news)
            with monitor:
                view = self._look()
            if self._has_ended or view != self._last:
                self._last = view
                self._due = monotonic() + self._every
                return view

    def _is_over(self) -> bool:
        return self._run.projections.scopes.root.sealed and self._run.has_ended

    def _has_news(self) -> bool:
        return self._fold.is_behind or self._is_over() or self._interrupts() != self._last.interrupts

    def _interrupts(self) -> list[PendingInterrupt]:
        return self._session.control.open_interrupts(self._run)

    def _look(self) -> Snapshot:
        run = self._run
        self._has_ended = self._is_over()
        self._error = run.projections.scopes.root.error
        interrupts = self._interrupts()
        approvals = approvals_of(run, interrupts) if interrupts else []
        return self._fold.view(run.status if self._has_ended else "running", interrupts, approvals)
