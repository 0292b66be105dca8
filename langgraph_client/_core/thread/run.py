"""A run as the user sees it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from langgraph_client._core.events import Namespace
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.folds.scopes import SubgraphStatus
from langgraph_client._core.outcome import Outcome, PendingInterrupt, RunStatus
from langgraph_client._core.thread.effects import Job, closed_error
from langgraph_client._core.thread.server_run import ServerRun
from langgraph_client._core.thread.settings import Settings
from langgraph_client._core.thread.tables import RUN, Machine, RunPhase
from langgraph_client.errors import RunCancelledError, RunFailedError, StreamGapError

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
    """Its `status`, and what its `output` raises, both come from one ending, so they cannot disagree.

    Attributes:
        answered: The ids of the interrupts that it answers.
        unanswered: The rest of the pause that it answers in part.
        gap: Its events are gone, though the stored state still tells how it ended.
        subagent_states: Stored states of the subagents that await approval, by their task, if no events show them.
        follower: What is reading it.
        displaced: The run that is current again if this one is cancelled before it begins, or is rolled back.
        unread_before: Earlier answers to the same pause that nobody has read. The thread's readers get them first.
    """

    def __init__(
        self, server_runs: list[ServerRun], settings: Settings, stats: Stats, channels: frozenset[str]
    ) -> None:
        self.id = server_runs[0].id
        self.server_runs = server_runs
        self.projections: Projections = server_runs[0].intake.projections
        self.settings, self.stats, self.channels = settings, stats, channels
        self.projections.promised_channels = channels
        self.assistant_id: str | None = None
        self.answered: tuple[str, ...] = ()
        self.unanswered: dict[str, PendingInterrupt] = {}
        self.gap: StreamGapError | None = None
        self.subagent_states: dict[Namespace, list[Any]] = {}
        self.follower: Job[None] | None = None
        self.displaced: RunState | None = None
        self.unread_before: list[RunState] = []
        self.has_readers = self.is_copy = False
        self._ending: Outcome | None = None
        self._error: Exception | None = None  # why it has no ending
        self._machine = Machine(RUN, f"run {self.id}")

    @property
    def phase(self) -> RunPhase:
        return self._machine.phase

    @property
    def is_busy(self) -> bool:
        return self._machine.phase in ("live", "in_tools", "stopping")

    @property
    def has_ended(self) -> bool:
        return self._machine.phase in ("ended", "lost", "detached")

    @property
    def is_followed(self) -> bool:
        return self.follower is not None and not self.follower.is_done

    @property
    def is_unresolved(self) -> bool:
        """We stopped following it, so the server may know better how it ended."""
        return self.phase == "lost" or (self.has_ended and self.latest.outcome is None)

    @property
    def latest(self) -> ServerRun:
        return self.server_runs[-1]

    @property
    def status(self) -> RunStatus:
        return self._ending.status if self._ending else "failed" if self.phase == "lost" else "running"

    @property
    def failure(self) -> Exception | None:
        """What `output` raises, once it has ended."""
        return self._error

    @property
    def next(self) -> list[str]:
        return self._ending.next if self._ending else []

    @property
    def interrupts(self) -> list[PendingInterrupt]:
        asked = self.latest.intake.asked
        if self.status == "running":
            return list((self.unanswered | asked).values())
        # Only the events know the namespace of a graph that a tool invoked.
        return [asked.get(item["interrupt_id"], item) for item in self.pending] if self.status == "interrupted" else []

    @property
    def pending(self) -> list[PendingInterrupt]:
        """The interrupts that the server is waiting on, now that its latest run has ended."""
        outcome = self._ending if self.status == "interrupted" else self.latest.outcome
        return outcome.interrupts if outcome else []

    def last_states(self) -> dict[Namespace, Any]:
        scopes = self.projections.scopes.under(())
        children = {scope.namespace: scope.states[-1].view() for scope in scopes if scope.states}
        return children | {(): self.latest.state}

    def last_state(self) -> Any:
        latest = self.latest
        if not (latest.has_streamed_its_state or (latest.outcome and latest.outcome.state is not None)):
            raise self.gap or StreamGapError("The run's last state was not streamed, and a later run has replaced it.")
        return latest.state

    def knows_about(self, channels: frozenset[str]) -> bool:
        """Whether it is known if `channels` can be read from the run's start. They may have been asked for late."""
        projections = self.projections
        if channels <= projections.promised_channels or channels & projections.lost_channels:
            return True
        return projections.scopes.root.sealed or all(
            channels <= part.intake.joined_channels for part in self.server_runs
        )

    def lose_events(self, gap: StreamGapError) -> None:
        self.gap = gap
        self.projections.seal("interrupted", gap)

    def was_over(self) -> None:
        self._machine.on("was_over")
        self._ending = self.latest.outcome

    def call_tools(self) -> None:
        self._machine.on("call_tools")

    def hold(self) -> None:
        self._machine.on("hold")

    def carry_on(self, server_run: ServerRun) -> None:
        self._machine.on("carry_on")
        self.server_runs.append(server_run)

    def stop(self) -> None:
        self._machine.on("stop")

    def stop_failed(self) -> None:
        if self.phase == "stopping":
            self._machine.on("stop_failed")

    def end(self, outcome: Outcome | None) -> None:
        # Without the stored state, only its events can show that a run which was over had paused.
        if self.phase != "ended" and not (self._ending and self._ending.state):
            self._ending = outcome
        if outcome and outcome.state:
            self.projections.messages.take_stored(outcome.state.get("values"))
        self._finish("end", None)

    def give_up(self, error: Exception) -> None:
        self._finish("give_up", error)

    def close(self) -> None:
        self._finish("close", closed_error())

    def restate(self, outcome: Outcome) -> None:
        """Catch up with the stored state, which anyone can edit during a pause."""
        if self.status == "interrupted" and outcome.status in ("interrupted", "completed"):
            self._ending = outcome

    def _finish(self, event: str, error: Exception | None) -> None:
        """End the follower and every open handle. `error` is why the events could not be read."""
        had_ended = self.has_ended
        self._machine.on(event)
        if not had_ended:
            self._error = self._failure_of(self._ending) if self._ending else error
        if self.follower:
            self.follower.stop()
        for server_run in self.server_runs:
            server_run.drop_source()
        for_readers = error or self.gap or (None if self.status == "cancelled" else self._error)
        self.projections.seal(_OPEN_CHILDREN_BECOME.get(self.status, "interrupted"), for_readers)

    def _failure_of(self, outcome: Outcome) -> Exception | None:
        if outcome.status == "failed":
            streamed = self.latest.intake.error
            reason = (None if streamed == _MASKED else streamed) or outcome.error or streamed
            return RunFailedError(f"The run failed: {reason or 'the server gave no reason'}", run_id=self.latest.id)
        return RunCancelledError("The run was cancelled.") if outcome.status == "cancelled" else None
