"""One run on the server."""

from __future__ import annotations

from typing import Any

from langgraph_client._core.codec import as_dict, copy_of
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.outcome import Outcome
from langgraph_client._core.states import as_on_thread_protocol, with_stored_details
from langgraph_client._core.thread.connections import RunConnection, ThreadConnection
from langgraph_client._core.thread.tables import SERVER_RUN, Machine, ServerRunPhase
from langgraph_client._core.wire.intake import Intake
from langgraph_client._core.wire.narrowing import Narrowing

Source = ThreadConnection | RunConnection | None
"""What is known to carry a run from its start."""


class ServerRun:
    """What is known of it, and how much of it has been read.

    Attributes:
        intake: Takes its events, each once, into the projections.
        on_protocol: A command of the thread protocol started it. Only then does the thread's connection carry it.
        is_first: The thread has no earlier run.
        resumable: The server replays its events.
        narrowing: Where the reading of its own stream stands, if that may leave the states out.
    """

    def __init__(
        self,
        run_id: str,
        projections: Projections,
        *,
        on_protocol: bool,
        is_first: bool = False,
        resumable: bool = True,
    ) -> None:
        self.id, self.on_protocol, self.is_first, self.resumable = run_id, on_protocol, is_first, resumable
        self.intake = Intake(run_id, projections)
        self.source: Source = None
        self.narrowing: Narrowing | None = None
        self._had_last_state = False  # when the rereading began
        self._outcome: Outcome | None = None
        self._machine = Machine(SERVER_RUN, f"server run {run_id}")

    @property
    def phase(self) -> ServerRunPhase:
        return self._machine.phase

    @property
    def outcome(self) -> Outcome | None:
        return self._outcome

    @property
    def is_unread(self) -> bool:
        return self.phase in ("unfinished", "finished", "rereading")

    @property
    def has_streamed_its_state(self) -> bool:
        return self._had_last_state if self.phase == "rereading" else self.intake.has_state and self.phase == "read"

    @property
    def state(self) -> Any:
        """The last state that was streamed, or else the stored one."""
        stored = as_dict(self._outcome and self._outcome.state).get("values")
        if self.has_streamed_its_state:
            state = self.intake.copy_of_state()
        else:
            state = copy_of(as_on_thread_protocol(stored) if self.on_protocol else stored)
        return with_stored_details(state, stored) if self.on_protocol else state

    @property
    def state_view(self) -> Any:
        """The same without a copy, and so only to be read."""
        return self.intake.streamed_state if self.has_streamed_its_state else self.state

    def learn(self, outcome: Outcome | None) -> None:
        """Its reader and a cancel can both find out how it ended. The first to do so is believed."""
        if outcome and self.phase == "unfinished":
            self._machine.on("finish")
            self._outcome = outcome

    def read_all(self) -> None:
        self._machine.on("read_all")
        self._outcome = self._outcome and self._outcome.in_view_of(list(self.intake.asked.values()))

    def lose_events(self) -> None:
        self._machine.on("lose_events")

    def widen(self) -> None:
        if self.phase == "read":
            self._had_last_state = self.intake.has_state
            self._machine.on("widen")

    def drop_source(self) -> None:
        """For a run that ends before it is read."""
        if isinstance(self.source, RunConnection):
            self.source.job.stop()
        self.source = None
