# Generated from langgraph_client/_async/stream/watcher.py by scripts/generate-sync. Do not edit.
"""Between runs, looks out for one that someone else starts."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from langgraph_client._core.rest.retry import growing
from langgraph_client._sync.stream.connection import Connection
from langgraph_client.errors import LangGraphError

if TYPE_CHECKING:
    from langgraph_client._sync.stream.session import Session

POLL_DELAYS = (0.5, 3.0)  # when there is no connection to show a new run


class Watcher:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._command_count = 0
        self._owes_a_look = False  # the last one failed, and a connection shows each new run only once

    def run(self) -> None:
        session = self._session
        while True:
            session.monitor.wait(lambda: session.is_at_rest)
            self._command_count, delays = session.command_count, growing(*POLL_DELAYS)
            while self._is_undisturbed():
                failure = None
                try:
                    if self._await_reason_to_look(next(delays)):
                        self._owes_a_look = True
                        session.refresh(lambda _: self._is_undisturbed())
                        self._owes_a_look = False
                except LangGraphError as error:
                    failure = None if error.retryable and session.thread.current else error
                with session.monitor:
                    if self._is_undisturbed():
                        session.failure = failure

    def _is_undisturbed(self) -> bool:
        """After a command, a new run in the server's list may be that command's own."""
        return self._session.is_at_rest and self._session.command_count == self._command_count

    def _await_reason_to_look(self, poll_delay: float) -> bool:
        session = self._session
        connection = session.wire.connection
        if connection and not (connection.error or self._owes_a_look):
            return self._await_stranger(connection)
        error = connection and connection.error
        if error and not (error.retryable or session.wire.falls_back_on(error) or session.thread.current):
            raise error
        # The next command reconnects. Until then, polling is cheaper than replaying the thread.
        return not session.monitor.wait(lambda: not self._is_undisturbed(), poll_delay)

    def _await_stranger(self, connection: Connection) -> bool:
        session, demux = self._session, connection.demux

        def is_news() -> bool:
            return bool(
                demux.stranger and not demux.stranger.is_checked and not session.thread.knows(demux.stranger.id)
            )

        with suppress(LangGraphError):
            connection.wait(lambda: is_news() or not self._is_undisturbed())
        with session.monitor:
            if not (demux.stranger and is_news() and self._is_undisturbed()):
                return False
            demux.stranger.is_checked = True
            return True
