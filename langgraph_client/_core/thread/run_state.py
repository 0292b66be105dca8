"""A run as a user sees it. It is `running` until `end`, the one place that gives it another status."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from langgraph_client._core.events import Namespace
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.folds.scopes import SubgraphStatus
from langgraph_client._core.thread.outcome import Outcome, PendingInterrupt, RunStatus
from langgraph_client._core.thread.settings import Settings
from langgraph_client._core.wire.leg import Leg
from langgraph_client.errors import LangGraphError, RunCancelledError, RunFailedError, StreamGapError

_MASKED = "An internal error occurred"  # how the server streams most exceptions; the stored task has their text
_OPEN_CHILDREN_BECOME: dict[RunStatus, SubgraphStatus] = {"completed": "completed", "failed": "failed"}


@dataclass
class Stats:
    """What it took to get a run through.

    Attributes:
        reconnects: Event connections that were tried in place of an earlier one.
        command_attempts: Times that a command was sent.
    """

    reconnects: int = 0
    command_attempts: int = 0


class RunState:
    def __init__(self, leg: Leg, settings: Settings, stats: Stats, channels: frozenset[str]) -> None:
        self.id = leg.id
        self.legs = [leg]
        self.projections: Projections = leg.projections
        self.settings, self.stats, self.channels = settings, stats, channels
        self.assistant_id: str | None = None
        self.status: RunStatus = "running"
        self.next: list[str] = []
        self.unanswered: dict[str, PendingInterrupt] = {}
        """Those of the pause that this run answers in part."""
        self.gap: StreamGapError | None = None
        """The events are gone, though the stored state still tells how the run ended."""
        self.failure: LangGraphError | None = None
        self.has_ended = False
        self.has_readers = False
        self.is_copy = False
        self.is_held = False
        """Paused, but kept open for an answer that is queued."""
        self.is_stopping = False
        self._paused_on: list[PendingInterrupt] = []

    @property
    def leg(self) -> Leg:
        return self.legs[-1]

    @property
    def interrupts(self) -> list[PendingInterrupt]:
        asked = self.leg.asked
        if self.status == "running":
            return list((self.unanswered | asked).values())
        # Only the events know the namespace of a graph that a tool invoked.
        return [asked.get(interrupt["interrupt_id"], interrupt) for interrupt in self._paused_on]

    @property
    def pending(self) -> list[PendingInterrupt]:
        """The interrupts that the server is waiting on, now that the last leg has ended."""
        return self.leg.outcome.interrupts if self.leg.outcome else []

    @property
    def is_busy(self) -> bool:
        return self.status == "running" and not self.is_held and not self.has_ended

    @property
    def is_lost(self) -> bool:
        """The client has stopped following it without learning how it ended."""
        return self.has_ended and self.leg.outcome is None

    def show(self, outcome: Outcome) -> None:
        """Say how the run ended, while its events are still to be read."""
        self.status, self.next = outcome.status, outcome.next
        self._paused_on = outcome.interrupts if outcome.status == "interrupted" else []

    def restate(self, outcome: Outcome) -> None:
        """Catch up with the stored state: it can be edited during a pause, and a lost run ends unseen."""
        if self.status == "interrupted" or (self.is_lost and self.status == "failed"):
            self.show(outcome)
            self.leg.outcome = replace(self.leg.outcome, interrupts=outcome.interrupts) if self.leg.outcome else outcome

    def end(self, outcome: Outcome | None, error: LangGraphError | None = None) -> None:
        """End every open handle. With no `outcome`, `error` says why it is unknown. Safe to repeat."""
        if not self.has_ended:
            # A run that had ended before it was opened has its output, even if its events cannot be read.
            shown = self.leg.outcome if self.status != "running" else None
            self.has_ended = True
            if outcome:
                self.show(outcome)
            self.failure = self._failure_for(shown) if shown else error or self._failure_for(outcome)
        quiet = isinstance(self.failure, RunCancelledError)
        error = error or self.gap or (None if quiet else self.failure)
        self.projections.seal(_OPEN_CHILDREN_BECOME.get(self.status, "interrupted"), error)

    def last_states(self) -> dict[Namespace, Any]:
        children = {
            scope.namespace: scope.states[-1].view() for scope in self.projections.scopes.under(()) if scope.states
        }
        return children | {(): self.leg.state}

    def last_state(self) -> Any:
        leg = self.leg
        if not (leg.has_state and leg.is_read) and (leg.outcome is None or leg.outcome.state is None):
            raise self.gap or StreamGapError("The run's last state was not streamed, and a later run has replaced it.")
        return leg.state

    def repeat(self, earlier: RunState) -> None:
        """Begin with the events of a finished run that answered part of the same pause."""
        stand_in = Leg(earlier.id, self.projections, on_protocol=False)
        stand_in.rewind(earlier.channels)
        for event in earlier.projections.events:
            stand_in.take(event)
        self.projections.pause()

    def _failure_for(self, outcome: Outcome | None) -> LangGraphError | None:
        if outcome and outcome.status == "failed":
            streamed = None if self.leg.error == _MASKED and outcome.error else self.leg.error
            reason = streamed or outcome.error or "the server gave no reason"
            return RunFailedError(f"The run failed: {reason}", run_id=self.leg.id)
        if outcome and outcome.status == "cancelled":
            return RunCancelledError("The run was cancelled.")
        return None
