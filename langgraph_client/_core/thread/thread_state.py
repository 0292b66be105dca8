"""What a thread stream knows of its thread: the runs that it has seen, and which one is current."""

from __future__ import annotations

from collections import deque

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import CHANNELS
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.thread.commands import Request, answers_of, chain_of, is_on_protocol
from langgraph_client._core.thread.outcome import Outcome, PendingInterrupt, author_of, outcome_of, pending_in
from langgraph_client._core.thread.run_state import RunState, Stats
from langgraph_client._core.thread.settings import Settings
from langgraph_client._core.thread.stream_options import StreamOptions
from langgraph_client._core.wire.leg import Leg
from langgraph_client.errors import StreamGapError


class ThreadState:
    def __init__(self, options: StreamOptions) -> None:
        self.current: RunState | None = None
        self.channels = options.channels
        self.stats = Stats()
        self.run_count = 0  # at least
        self._max_bytes = options.limits.max_buffer_bytes
        self._known_ids: deque[str] = deque(maxlen=64)

    @property
    def latest_id(self) -> str | None:
        return self._known_ids[-1] if self._known_ids else None

    def knows(self, run_id: str) -> bool:
        return run_id in self._known_ids

    def note_runs(self, newest_first: list[str]) -> None:
        for run_id in reversed(newest_first):
            if not self.knows(run_id):
                self._known_ids.append(run_id)
                self.run_count += 1

    def renew_stats(self) -> None:
        """The first run also counts what it took to connect."""
        if self.current or self.stats.command_attempts:
            self.stats = Stats()

    def continued_by(self, request: Request) -> RunState | None:
        """The current run, if it answers part of a pause and `request` answers more of it."""
        run = self.current
        return run if run and request.answers and request.answers.keys() <= run.unanswered.keys() else None

    def add_own(self, run_id: str, request: Request, *, on_protocol: bool, into: RunState | None) -> RunState:
        """The run that `request` started. It carries `into` on, if that is still open."""
        self.note_runs([run_id])
        previous, is_first = self.current, self.run_count == 1
        unanswered = _unanswered(previous.pending if previous else [], request.answers)
        if into and not into.has_ended:
            into.legs.append(Leg(run_id, into.projections, on_protocol=on_protocol))
            into.settings, into.unanswered, into.is_held = request.settings, unanswered, False
            return into
        paused_at = previous.last_states() if previous and request.input is None else None
        repeats = into if into and not into.has_readers and not into.failure else None
        projections = Projections(self._max_bytes, None if repeats else paused_at)
        run = RunState(
            Leg(run_id, projections, on_protocol=on_protocol, is_first=is_first),
            request.settings,
            self.stats,
            self.channels,
        )
        if repeats:
            run.repeat(repeats)
        run.unanswered, self.current = unanswered, run
        return run

    def add_foreign(self, records: list[Json], outcome: Outcome | None, state: Json | None) -> RunState:
        """The newest of `records`, which someone else started. `state` is from while it runs."""
        unread = [record for record in chain_of(records[0], records) if not self.knows(record["run_id"])]
        self.note_runs([record["run_id"] for record in records])
        self.renew_stats()
        run = self.describe(unread, outcome, self.stats)
        run.leg.is_first = self.run_count == 1
        run.unanswered, self.current = _unanswered(pending_in(state or {}), answers_of(records[0])), run
        return run

    def add_copied(self, state: Json) -> RunState | None:
        """A copied thread has a state, but no runs and no events."""
        outcome = outcome_of({"status": "success"}, state)
        if not (author_of(state) or outcome.interrupts):
            return None
        run = self.current = self.describe([{"run_id": author_of(state) or ""}], outcome, self.stats)
        run.gap = StreamGapError("This thread is a copy, and the server has none of its events.")
        run.is_copy = run.leg.is_read = True
        run.leg.channels = CHANNELS
        return run

    def describe(self, chain: list[Json], outcome: Outcome | None, stats: Stats) -> RunState:
        """A run from the records of its legs. `outcome` is that of the last."""
        projections, legs = Projections(self._max_bytes), []
        for record in chain:
            legs.append(leg := Leg(record["run_id"], projections, on_protocol=is_on_protocol(record)))
            leg.outcome = outcome if record is chain[-1] else outcome_of(record, None)
            leg.resumable = as_dict(record.get("kwargs")).get("resumable") is not False
        run = RunState(legs[0], Settings.recorded(chain[-1]), stats, self.channels)
        run.legs, run.assistant_id = legs, chain[-1].get("assistant_id")
        return run


def _unanswered(paused_on: list[PendingInterrupt], answers: Json) -> dict[str, PendingInterrupt]:
    pending = {interrupt["interrupt_id"]: interrupt for interrupt in paused_on}
    if not answers.keys() & pending.keys():
        return {}
    return {interrupt_id: interrupt for interrupt_id, interrupt in pending.items() if interrupt_id not in answers}
