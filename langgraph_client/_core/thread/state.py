"""What a thread stream knows of its thread: the runs that it has seen, which one is current, and what is queued."""

from __future__ import annotations

from collections.abc import Collection
from itertools import takewhile
from typing import Any

from msgspec import Struct

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import Namespace
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.outcome import Outcome, PendingInterrupt, author_of, outcome_of, pending_in
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.effects import Job, closed_error
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._core.thread.records import answers_of, had_input, is_on_protocol
from langgraph_client._core.thread.request import RunRequest
from langgraph_client._core.thread.run import RunState, Stats
from langgraph_client._core.thread.server_run import ServerRun
from langgraph_client._core.thread.settings import Settings
from langgraph_client._core.thread.tables import STREAM, Machine, StreamPhase
from langgraph_client.errors import StreamClosedError, StreamGapError

RUNS_REMEMBERED = 64


class Turn(Struct, eq=False):
    """A link in the chain of the thread's runs. Only its readers keep an old link alive.

    Attributes:
        run: `None` before the first. Just its records, if it came and went between two looks.
    """

    run: RunState | list[Json] | None
    next: Turn | None = None


class ThreadState:
    """The state that the procedures of one stream share.

    Attributes:
        version: Grows whenever a look that is under way becomes out of date.
        run_count: How many runs the thread has, at least.
        last_command: The user's latest, which a reader of the thread waits for.
        cancels: Those under way. The next command waits for them, since they may still write to the thread.
        failure: Why new runs are not being noticed.
        owes_a_look: There may be news that no connection will show again.
    """

    def __init__(self, options: StreamOptions) -> None:
        self.current: RunState | None = None
        self.last_turn = Turn(None)
        self.channels = options.channels
        self.stats = Stats()
        self.version = self.run_count = self.command_count = 0
        self.last_command: Command | None = None
        self.cancels: list[Job[None]] = []
        self.followed: list[RunState] = []
        self.failure: Exception | None = None
        self.owes_a_look = False
        self._options = options
        self._commands: list[Command] = []
        self._known_ids: list[str] = []
        self._machine = Machine(STREAM, f"thread {options.thread_id}")

    @property
    def phase(self) -> StreamPhase:
        return self._machine.phase

    def on(self, event: str) -> None:
        self._machine.on(event)

    def require_open(self) -> None:
        if self.phase in ("new", "opening"):
            raise StreamClosedError("The thread stream is not open. Use it as a context manager.")
        if self.phase != "open":
            raise closed_error()

    @property
    def commands(self) -> list[Command]:
        """Those not yet done. It is the turn of the first."""
        self._commands = [command for command in self._commands if not command.is_done]
        return self._commands

    def is_at_rest(self) -> bool:
        """Nothing is under way, and nothing has been given up on."""
        run, failure = self.current, self.failure
        if (run and run.is_busy) or (failure and (run or not getattr(failure, "retryable", False))):
            return False
        return not self.commands and all(job.is_done for job in self.cancels)

    def enqueue(self, command: Command) -> None:
        # A run's own answers cannot queue behind a command that is waiting for that run to end.
        self._commands = [command, *self.commands] if command.for_tools else [*self.commands, command]
        self.last_command = self.last_command if command.for_tools else command
        self.command_count += 1
        self.failure = None

    def carried_on_by(self, command: Command) -> RunState | None:
        """The run that `command` is part of: it answers its tools, or more of the pause that it answers in part."""
        run, answers = self.current, command.request.answers
        return command.for_tools or (run if run and answers and answers.keys() <= run.unanswered.keys() else None)

    @property
    def latest_id(self) -> str | None:
        return self._known_ids[-1] if self._known_ids else None

    def knows(self, run_id: str) -> bool:
        return run_id in self._known_ids

    def news_in(self, newest_first: list[Json]) -> list[Json]:
        """The runs after the last one that we know."""
        return list(takewhile(lambda record: not self.knows(record["run_id"]), newest_first))

    def note_runs(self, newest_first: list[str]) -> None:
        self.version += 1
        for run_id in reversed(newest_first):
            if not self.knows(run_id):
                self._known_ids = [*self._known_ids, run_id][-RUNS_REMEMBERED:]
                self.run_count += 1

    def renew_stats(self) -> None:
        """The first run also counts what it took to connect."""
        if self.current or self.stats.command_attempts:
            self.stats = Stats()

    def add_own(self, run_id: str, command: Command, *, on_protocol: bool) -> RunState:
        """The run that `command` started, which may carry on the current one."""
        self.note_runs([run_id])
        previous, earlier, request = self.current, self.carried_on_by(command), command.request
        asked = previous.pending if previous else []
        if earlier and earlier.phase in ("in_tools", "held", "stopping"):
            run = earlier
            unanswered = _unanswered(run.pending, request.answers)
            run.carry_on(ServerRun(run_id, run.projections, on_protocol=on_protocol))
            run.id = run.id if command.for_tools else run_id
        else:
            run, unanswered = self._begin(run_id, request, on_protocol), _unanswered(asked, request.answers)
            if earlier and not (earlier.has_readers or earlier.failure):
                run.unread_before = [*earlier.unread_before, earlier]
            self._show(run)
        for interrupt in asked:
            run.projections.tools.take_answer(interrupt["value"], request.answers.get(interrupt["interrupt_id"]))
        run.settings, run.answered, run.unanswered = request.settings, tuple(request.answers), unanswered
        return run

    def add_foreign(
        self, chain: list[Json], outcome: Outcome | None, state: Json | None, missed: list[list[Json]]
    ) -> RunState:
        """A run that someone else started, after those `missed`. `state` is from while it runs."""
        self.renew_stats()
        run, previous = self.describe(chain, outcome, self.stats), self.current
        run.latest.is_first = self.run_count == 1
        run.unanswered = _unanswered(pending_in(state or {}), run.answered)
        if previous and not outcome and (run.answered or (previous.status == "interrupted" and had_input(chain[-1]))):
            run.displaced = previous
        if previous and previous.latest.id == run.latest.id:
            self.current = run  # the same turn, as the server knows it
        else:
            for records in missed:
                self._add_turn(records)
            self._show(run)
        return run

    def add_copied(self, state: Json) -> RunState:
        """A copied thread has a state, but no runs and no events."""
        outcome = outcome_of({"status": "success"}, state)
        run = self.describe([{"run_id": author_of(state) or ""}], outcome, self.stats)
        run.gap, run.is_copy = StreamGapError("This thread is a copy, and the server has none of its events."), True
        run.latest.lose_events()
        self._show(run)
        return run

    def describe(self, chain: list[Json], outcome: Outcome | None, stats: Stats) -> RunState:
        """A run from the records of its server runs. `outcome` is that of the last."""
        projections, server_runs = self._new_projections(None), []
        for record in chain:
            resumable = as_dict(record.get("kwargs")).get("resumable") is not False
            server_run = ServerRun(
                record["run_id"], projections, on_protocol=is_on_protocol(record), resumable=resumable
            )
            server_run.learn(outcome if record is chain[-1] else outcome_of(record, None))
            server_runs.append(server_run)
        run = RunState(server_runs, Settings.recorded(chain[-1]), stats, self.channels)
        run.assistant_id, run.answered = chain[-1].get("assistant_id"), tuple(answers_of(chain[-1]))
        return run

    def settle(self, run: RunState) -> None:
        """Once `run` has ended: if it never began, or was taken back, it has not replaced the run before it."""
        earlier, run.displaced, outcome = run.displaced, None, run.latest.outcome
        if not (earlier and outcome and run is self.current):
            return
        if outcome.is_erased:  # a rollback can leave some of its writes, so the next look takes the thread anew
            while self.knows(earlier.latest.id):
                self._known_ids.pop()
            self.owes_a_look = True
        if outcome.is_erased or (run.pending and not run.answered and author_of(outcome.state) != run.latest.id):
            self.current = earlier
            self.version += 1

    def _begin(self, run_id: str, request: RunRequest, on_protocol: bool) -> RunState:
        projections = self._new_projections(
            self.current.last_states() if self.current and request.input is None else None
        )
        server_run = ServerRun(run_id, projections, on_protocol=on_protocol, is_first=self.run_count == 1)
        return RunState([server_run], request.settings, self.stats, self.channels)

    def _new_projections(self, paused_at: dict[Namespace, Any] | None) -> Projections:
        return Projections(self._options.limits.max_buffer_bytes, paused_at, self._options.messages_key)

    def _show(self, run: RunState) -> None:
        self.current = run
        self._add_turn(run)

    def _add_turn(self, run: RunState | list[Json]) -> None:
        self.last_turn.next = turn = Turn(run)
        self.last_turn = turn


def _unanswered(paused_on: list[PendingInterrupt], answered: Collection[str]) -> dict[str, PendingInterrupt]:
    rest = {item["interrupt_id"]: item for item in paused_on if item["interrupt_id"] not in answered}
    return rest if len(rest) < len(paused_on) else {}
