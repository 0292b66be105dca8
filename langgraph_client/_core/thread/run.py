"""A run as the user sees it, and the runs on the server that it is made of."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from langgraph_client._core.codec import Json, as_dict, copy_of
from langgraph_client._core.events import Namespace
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.folds.scopes import SubgraphStatus
from langgraph_client._core.outcome import Outcome, PendingInterrupt, RunStatus, author_of, outcome_of
from langgraph_client._core.states import with_stored_details
from langgraph_client._core.thread.effects import Job, closed_error
from langgraph_client._core.thread.server.connections import RunConnection, ThreadConnection
from langgraph_client._core.thread.server.records import input_of, is_on_protocol
from langgraph_client._core.thread.server.request import channels_of
from langgraph_client._core.thread.server.settings import Settings
from langgraph_client._core.thread.tables import RUN, SERVER_RUN, Machine, RunPhase, ServerRunPhase
from langgraph_client._core.wire.intake import Intake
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


class ServerRun:
    """One run on the server: what is known of it, and how much of it has been read.

    Attributes:
        intake: Takes its events, each once, into the projections.
        is_own: This stream started it.
        on_protocol: Its events are the thread protocol's, whose states have trimmed messages.
        state_before: The thread's state when this stream started it, as far as the stream knew.
        was_away: A connection has been down while it ran.
    """

    def __init__(
        self, run_id: str, projections: Projections, *, is_own: bool = False, state_before: Any = None
    ) -> None:
        self.id = run_id
        self.intake = Intake(run_id, projections)
        self.is_own = is_own
        self.on_protocol = False
        self.state_before = state_before
        self.was_away = False
        self._output_keys: frozenset[str] | None = None
        self._connections: tuple[RunConnection | None, ThreadConnection | None] = None, None
        self._outcome: Outcome | None = None
        self._machine = Machine(SERVER_RUN, f"server run {run_id}")

    @classmethod
    def recorded(cls, chain: list[Json], outcome: Outcome | None, projections: Projections) -> list[ServerRun]:
        """The server runs of someone else's run, from their records. `outcome` is that of the last."""
        server_runs = []
        for record in chain:
            server_run = cls(record["run_id"], projections)
            server_run.on_protocol = is_on_protocol(record)
            server_run.intake.expect(input_of(record), channels_of(record))
            server_run.learn(outcome if record is chain[-1] else outcome_of(record, None))
            server_runs.append(server_run)
        return server_runs

    @property
    def phase(self) -> ServerRunPhase:
        return self._machine.phase

    @property
    def outcome(self) -> Outcome | None:
        return self._outcome

    @property
    def has_succeeded(self) -> bool:
        """Whether it has completed or paused, so that all it streamed is stored."""
        return self._outcome is not None and self._outcome.status in ("completed", "interrupted")

    @property
    def stored(self) -> Json | None:
        """The thread's state as this run left it. `None` if a later run or an edit has changed it."""
        state = self._outcome.state if self._outcome else None
        is_edited = as_dict(as_dict(state).get("metadata")).get("source") == "update" or author_of(state) is None
        return state if state and not is_edited else None

    @property
    def state_view(self) -> Any:
        """The run's last state, which must not be changed. Until the run has been read, this is the stored state."""
        last = self.intake.last_states.get(())
        if last and (self.phase == "read" or not (self._outcome and self._outcome.state)):
            return last.view()
        return as_dict(self._outcome and self._outcome.state).get("values")

    @property
    def state(self) -> Any:
        last = self.intake.last_states.get(())
        state = last.copy() if last and self.phase == "read" else copy_of(self.state_view)
        stored = as_dict(self._outcome and self._outcome.state).get("values")
        if self._output_keys and isinstance(state, dict):
            state = {key: state[key] for key in state if key in self._output_keys}
        return with_stored_details(state, stored) if self.on_protocol else state

    def learn(self, outcome: Outcome | None) -> None:
        """Note how the run ended. Its reader and a cancel can both find out, and the first to do so is believed."""
        if outcome and self.phase == "unfinished":
            self._machine.on("finish")
            self._outcome = outcome

    def note_protocol(self) -> None:
        self.on_protocol = True

    def note_outage(self) -> None:
        self.was_away = True

    def show_only(self, output_keys: frozenset[str] | None) -> None:
        self._output_keys = output_keys

    def read_all(self) -> None:
        self._machine.on("read_all")
        self._outcome = self._outcome and self._outcome.in_view_of(list(self.intake.asked.values()))

    def give_connections(self, response: RunConnection | None, connection: ThreadConnection | None) -> None:
        """The response that created it, and the thread's connection if that was live by then."""
        self._connections = response, connection

    def take_connections(self) -> tuple[RunConnection | None, ThreadConnection | None]:
        connections = self._connections
        self._connections = None, None
        return connections


class RunState:
    """A run as the user sees it. Its `status` and its `failure` come from one ending, so they cannot disagree.

    Attributes:
        channels: Those that its stream had asked for when it began.
        answered: The ids of the interrupts that it answers.
        unanswered: The rest of the pause that it answers in part.
        question_tags: On older LangGraph, a node's second question has the id of its first, so an old answer would fit
            it. Users therefore see a question whose id has been answered before as `id:tag`. These are the tags by id.
        subagent_states: Stored states of the subagents that await approval, by their task, if no events show them.
        follower: The job that is reading it.
        unread_before: Earlier answers to the same pause that nobody has read. The thread's readers get them first.
        wanted: Which of `"values"`, `"tools"` and `"subgraphs"` readers have asked for. None of them is rebuilt
            in full until then, since that may download many states.
        skipped: Which of them are incomplete for that reason.
    """

    def __init__(
        self,
        server_runs: list[ServerRun],
        settings: Settings,
        stats: Stats,
        channels: frozenset[str],
        assistant_id: str | None = None,
    ) -> None:
        self.id = server_runs[0].id
        self.server_runs = server_runs
        self.projections: Projections = server_runs[0].intake.projections
        self.settings = settings
        self.stats = stats
        self.channels = channels
        self.assistant_id = assistant_id
        self.answered: tuple[str, ...] = ()
        self.unanswered: dict[str, PendingInterrupt] = {}
        self.question_tags: dict[str, str] = {}
        self.subagent_states: dict[Namespace, list[Any]] = {}
        self.follower: Job[None] | None = None
        self.unread_before: list[RunState] = []
        self.wanted: frozenset[str] = frozenset()
        self.skipped: frozenset[str] = frozenset()
        self.has_readers = False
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
    def is_unread(self) -> bool:
        """Whether the run was over when the thread was opened, and no reader has got to its end."""
        return self.phase == "replaying"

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
            return self.as_shown((self.unanswered | asked).values())
        # An answer that the server refused, as `strict_resume` does, fails its run and leaves the pause as it was.
        is_refused = self._ending and self.status == "failed" and self.answered and self._ending.has_refused_answer
        if self.status != "interrupted" and not is_refused:
            return []
        # Only the events know the namespace of a graph that a tool invoked.
        # Their question may be an earlier one with the same id.
        return self.as_shown(
            {**item, "namespace": asked.get(item["interrupt_id"], item)["namespace"]} for item in self.pending
        )

    @property
    def pending(self) -> list[PendingInterrupt]:
        """The interrupts that the server is waiting on, now that its latest run has ended."""
        outcome = self._ending if self.status == "interrupted" else self.latest.outcome
        return outcome.interrupts if outcome else []

    @property
    def is_overdue(self) -> bool:
        """Whether a reader wants something that a catch-up has skipped."""
        return not self.wanted.isdisjoint(self.skipped)

    def as_shown(self, interrupts: Iterable[PendingInterrupt]) -> list[PendingInterrupt]:
        """The interrupts, with the ids that users see."""
        return [{**item, "interrupt_id": self.shown_id(item["interrupt_id"])} for item in interrupts]

    def shown_id(self, interrupt_id: str) -> str:
        tag = self.question_tags.get(interrupt_id)
        return f"{interrupt_id}:{tag}" if tag else interrupt_id

    def tags_of(self, interrupts: list[PendingInterrupt]) -> dict[str, str]:
        ids = {item["interrupt_id"] for item in interrupts}
        return {interrupt_id: tag for interrupt_id, tag in self.question_tags.items() if interrupt_id in ids}

    def last_states(self) -> dict[Namespace, Any]:
        scopes = self.projections.scopes.under(())
        children = {scope.namespace: scope.states[-1].view() for scope in scopes if scope.states}
        said: dict[Namespace, list[Json]] = {}  # in place of the states, where none were streamed
        for record in self.projections.messages.records:
            said.setdefault(record.namespace, []).extend(filter(None, [record.stored]))
        return said | children | {(): self.latest.state_view}

    def last_state(self) -> Any:
        latest = self.latest
        if () not in latest.intake.last_states and not (latest.outcome and latest.outcome.state is not None):
            raise self.projections.gap or StreamGapError("The server no longer has the run's last state.")
        return latest.state

    def note_answers(self, answered: Iterable[str], paused_on: list[PendingInterrupt], tags: dict[str, str]) -> None:
        self.answered = tuple(answered)
        rest = {item["interrupt_id"]: item for item in paused_on if item["interrupt_id"] not in self.answered}
        self.unanswered = rest if self.answered else {}
        self.question_tags = tags

    def want(self, wanted: frozenset[str]) -> None:
        self.wanted |= wanted

    def skip(self, name: str) -> None:
        self.skipped |= {name}

    def take_overdue(self) -> frozenset[str]:
        overdue = self.wanted & self.skipped
        self.skipped -= overdue
        return overdue

    def note_reconnect(self) -> None:
        self.stats.reconnects += 1
        self.projections.ledger.note_resumed()

    def was_over(self) -> None:
        self._machine.on("was_over")
        self._ending = self.latest.outcome

    def call_tools(self) -> None:
        self._machine.on("call_tools")

    def hold(self) -> None:
        self._machine.on("hold")

    def carry_on(self, *server_runs: ServerRun) -> None:
        self._machine.on("carry_on")
        self.server_runs += server_runs

    def take_answer(self, server_run: ServerRun, settings: Settings, *, is_users: bool) -> None:
        """Carry on with a server run of this stream's. A user's answer gives the run its id, and a tool's does not."""
        self.carry_on(server_run)
        self.settings = settings
        self.id = server_run.id if is_users else self.id

    def inherit_readers(self, earlier: RunState) -> None:
        """`earlier` answered another part of the same pause."""
        if not (earlier.has_readers or earlier.failure):
            self.unread_before = [*earlier.unread_before, earlier]

    def follow_with(self, job: Job[None]) -> None:
        self.follower = job

    def stop(self) -> None:
        self._machine.on("stop")

    def stop_failed(self) -> None:
        if self.phase == "stopping":
            self._machine.on("stop_failed")

    def end(self, outcome: Outcome | None) -> None:
        # Without the stored state, only its events can show that a run which was over had paused.
        if self.phase != "ended" and not (self._ending and self._ending.state):
            self._ending = outcome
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
            response, connection = server_run.take_connections()  # if it ends before it is read
            if response:
                response.job.stop()
            if connection:
                connection.demux.detach()
        for_readers = error or (None if self.status == "cancelled" else self._error)
        self.projections.seal(_OPEN_CHILDREN_BECOME.get(self.status, "interrupted"), for_readers)

    def _failure_of(self, outcome: Outcome) -> Exception | None:
        if outcome.status == "failed":
            streamed = self.latest.intake.error
            reason = (None if streamed == _MASKED else streamed) or outcome.error or streamed
            return RunFailedError(f"The run failed: {reason or 'the server gave no reason'}", run_id=self.latest.id)
        return RunCancelledError("The run was cancelled.") if outcome.status == "cancelled" else None
