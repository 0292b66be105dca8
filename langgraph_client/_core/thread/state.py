"""What a thread stream knows of its thread: the runs that it has seen, which one is current, and what is queued."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

from msgspec import Struct

from langgraph_client._core.codec import Json
from langgraph_client._core.events import Namespace
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.outcome import Outcome, author_of, outcome_of, pending_in
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.effects import Job, closed_error
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._core.thread.run import RunState, ServerRun, Stats
from langgraph_client._core.thread.server.records import answers_of, had_input, question_tags_of
from langgraph_client._core.thread.server.settings import Settings
from langgraph_client._core.thread.tables import STREAM, Machine, StreamPhase
from langgraph_client.errors import StreamClosedError

RUNS_REMEMBERED = 64


class Turn(Struct, eq=False):
    """A link in the chain of the thread's runs. Only its readers keep an old link alive.

    Attributes:
        run: `None` before the first. Just its records, if it came and went between two looks.
    """

    run: RunState | list[Json] | None
    next: Turn | None = None


class ThreadState:
    """The state that the procedures of one stream share. Only its own methods change it.

    Attributes:
        channels: Those that the next run is started with: the stream's, and any that readers have subscribed to.
        copied: The run that stands for the state of a copied thread, which has no runs.
        version: Grows whenever a refresh that is under way becomes out of date.
        last_command: The user's latest, which a reader of the thread waits for.
        failure: Why new runs are not being noticed.
        needs_refresh: There may be news that no connection will show again.
    """

    def __init__(self, options: StreamOptions) -> None:
        self.current: RunState | None = None
        self.copied: RunState | None = None
        self.last_turn = Turn(None)
        self.channels = options.channels
        self.stats = Stats()
        self.version = 0
        self.command_count = 0
        self.last_command: Command | None = None
        self.followed: list[RunState] = []
        self.failure: Exception | None = None
        self.needs_refresh = False
        self._options = options
        self._commands: list[Command] = []
        self._cancels: list[Job[bool]] = []
        self._known_ids: list[str] = []
        self._displaced: dict[RunState, RunState] = {}  # by the run that replaced it, which may yet be undone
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
        """The commands that are not done yet. The first one has the turn."""
        self._commands = [command for command in self._commands if not command.is_done]
        return self._commands

    @property
    def is_cancelling(self) -> bool:
        return not all(job.is_done for job in self._cancels)

    def is_at_rest(self) -> bool:
        """Nothing is under way, and nothing has been given up on."""
        run = self.current
        if (run and run.is_busy) or (self.failure and (run or not getattr(self.failure, "retryable", False))):
            return False
        return not (self.commands or self.is_cancelling)

    def subscribe(self, channels: frozenset[str]) -> None:
        if not channels <= self.channels:  # `|` always makes a new set, of 700 bytes
            self.channels |= channels

    def invalidate(self) -> None:
        self.needs_refresh = True

    def note_refreshed(self, newest_first: list[str], *, is_complete: bool, has_changed: bool) -> None:
        self.needs_refresh = not is_complete
        if newest_first or has_changed:
            self._note_runs(newest_first)

    def note_refresh_error(self, error: Exception | None) -> None:
        """A passing failure matters only to readers that wait for the thread's first run."""
        self.failure = None if getattr(error, "retryable", False) and self.current else error

    def note_followed(self, run: RunState) -> None:
        self.followed = [*(other for other in self.followed if other.is_followed), run]

    def note_cancel(self, job: Job[bool]) -> None:
        self._cancels = [*(other for other in self._cancels if not other.is_done), job]

    def note_refused(self, command: Command) -> None:
        """A command failed before it was queued. Readers launched with it fail too, unless another is in flight."""
        if not self.commands:
            self.last_command = command

    def note_sending(self, command: Command) -> None:
        earlier = self.carried_on_by(command)
        if not command.attempts and not (earlier and not earlier.has_ended):
            self.stats = Stats()
        self.stats.command_attempts += 1
        self.version += 1

    def enqueue(self, command: Command) -> None:
        # A run's own answers cannot queue behind a command that is waiting for that run to end.
        self._commands = [command, *self.commands] if command.for_tools else [*self.commands, command]
        self.last_command = self.last_command if command.for_tools else command
        self.command_count += 1
        self.failure = None

    def carried_on_by(self, command: Command) -> RunState | None:
        """The run that `command` is part of: it answers its tools, or more of the pause that it answers in part."""
        run = self.current
        answers = command.request.answers
        return command.for_tools or (run if run and answers and answers.keys() <= run.unanswered.keys() else None)

    @property
    def latest_id(self) -> str | None:
        return self._known_ids[-1] if self._known_ids else None

    def knows(self, run_id: str) -> bool:
        return run_id in self._known_ids

    def news_in(self, newest_first: list[Json]) -> list[Json]:
        """The runs after the last one that we know."""
        return list(takewhile(lambda record: not self.knows(record["run_id"]), newest_first))

    def add_own(self, run_id: str, command: Command) -> RunState:
        """The run that `command` started, which may carry on the current one."""
        self._note_runs([run_id])
        request = command.request
        previous = self.current
        earlier = self.carried_on_by(command)
        asked = previous.pending if previous else []
        before = previous.latest.state_view if previous and not request.checkpoint_id else None
        if earlier and earlier.phase in ("in_tools", "held", "stopping"):
            run = earlier
            server_run = ServerRun(run_id, run.projections, is_own=True, state_before=before)
            run.take_answer(server_run, request.settings, is_users=not command.for_tools)
        else:
            projections = self._new_projections(previous.last_states() if previous and request.input is None else None)
            server_run = ServerRun(run_id, projections, is_own=True, state_before=before)
            run = RunState([server_run], request.settings, self.stats, command.channels)
            if earlier:
                run.inherit_readers(earlier)
            self._show(run)
        run.latest.intake.expect(request.input, command.channels)
        for interrupt in asked:
            run.projections.tools.take_answer(interrupt["value"], request.answers.get(interrupt["interrupt_id"]))
        run.note_answers(request.answers, asked, request.tags_after)
        return run

    def add_foreign(
        self, chain: list[Json], outcome: Outcome | None, state: Json | None, missed: list[list[Json]]
    ) -> RunState:
        """A run that someone else started, after those `missed`. With no outcome, `state` is from while it runs."""
        self.stats = Stats()
        run = self.describe(chain, outcome, state, self.stats)
        previous = self.current
        if previous and not outcome and (run.answered or (previous.status == "interrupted" and had_input(chain[-1]))):
            self._displaced[run] = previous
        if previous and previous.latest.id == run.latest.id:
            self.current = run  # the same turn, as the server knows it
        else:
            for records in missed:
                self._add_turn(records)
            self._show(run)
        return run

    def carry_on_foreign(self, run: RunState, chain: list[Json], outcome: Outcome | None, state: Json | None) -> None:
        """Another client has answered the tools of `run`."""
        run.carry_on(*ServerRun.recorded(chain, outcome, run.projections))
        run.note_answers(answers_of(chain[-1]), pending_in(state or {}), question_tags_of(chain[-1], state))

    def add_copied(self, state: Json) -> RunState:
        """A copied thread has a state, but no runs and no events."""
        outcome = outcome_of({"status": "success"}, state)
        run = self.describe([{"run_id": author_of(state) or ""}], outcome, state, self.stats)
        self.copied = run
        self._show(run)
        return run

    def describe(self, chain: list[Json], outcome: Outcome | None, state: Json | None, stats: Stats) -> RunState:
        """A run from the records of its server runs. `outcome` is that of the last."""
        record = chain[-1]
        server_runs = ServerRun.recorded(chain, outcome, self._new_projections(None))
        run = RunState(server_runs, Settings.recorded(record), stats, self.channels, record.get("assistant_id"))
        run.note_answers(answers_of(record, state), pending_in(state or {}), question_tags_of(record, state))
        return run

    def settle(self, run: RunState, error: Exception | None) -> None:
        """Note that `run` has ended. If it never began, or was rolled back, the run before it is current again."""
        earlier = self._displaced.pop(run, None)
        outcome = run.latest.outcome
        if run is not self.current:
            return
        self.failure = error or self.failure
        self.needs_refresh |= run.is_unresolved  # the server may yet refuse a cancel
        if not (earlier and outcome):
            return
        if outcome.is_erased:  # a rollback can leave some of its writes, so the next refresh takes the thread anew
            while self.knows(earlier.latest.id):
                self._known_ids.pop()
            self.needs_refresh = True
        if outcome.is_erased or (run.pending and not run.answered and author_of(outcome.state) != run.latest.id):
            self.current = earlier
            self.version += 1

    def _note_runs(self, newest_first: list[str]) -> None:
        self.version += 1
        for run_id in reversed(newest_first):
            if not self.knows(run_id):
                self._known_ids = [*self._known_ids, run_id][-RUNS_REMEMBERED:]

    def _new_projections(self, paused_at: dict[Namespace, Any] | None) -> Projections:
        options = self._options
        return Projections(options.limits.max_buffer_bytes, paused_at, options.messages_key, options.reply_nodes)

    def _show(self, run: RunState) -> None:
        self.current = run
        self._add_turn(run)

    def _add_turn(self, run: RunState | list[Json]) -> None:
        self.last_turn.next = turn = Turn(run)
        self.last_turn = turn
