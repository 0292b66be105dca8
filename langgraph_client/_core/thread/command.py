"""One `start`, `respond` or `resume`, from its place in the queue to the run that it starts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec import Struct

from langgraph_client._core.codec import Json
from langgraph_client._core.events import CHANNELS
from langgraph_client._core.outcome import PendingInterrupt
from langgraph_client._core.thread.effects import Job, Procedure
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.server.api import ThreadApi
from langgraph_client._core.thread.server.request import RunRequest
from langgraph_client._core.thread.server.settings import Settings
from langgraph_client._core.thread.tables import COMMAND, CommandPhase, Machine
from langgraph_client.errors import CommandOutcomeUnknownError, RunCancelledError


class Fork(Struct, frozen=True):
    """`settings` are those of the turn that it repeats."""

    checkpoint_id: str
    input: Json
    settings: Settings


class LateInput(Struct, frozen=True):
    """A fork that can be worked out only once the thread is at rest, and state keys to add to its input."""

    find: Callable[[ThreadApi], Procedure[Fork]]
    other_keys: Json


@dataclass(eq=False)
class Command:
    """What was asked for, and how far it has got.

    Attributes:
        discards: Pending interrupts are to be dropped.
        closes_tool_calls: Calls that never got a result are to get one before the input.
        overrides: Given if it goes on from the current run, whose settings it keeps but for these.
        late_input: Until it has been worked out, the request has no input.
        for_tools: The run whose client-side tools this answers.
        questions: The interrupts that it answers, by the ids that users see.
        attempts: Times that it has been sent.
        channels: Those that its run was started with.
        is_duplicate: Its idempotency key gave an earlier run.
        started: The run as readers see it, and the id of the server run that this command began.
    """

    request: RunRequest
    discards: bool = False
    closes_tool_calls: bool = False
    overrides: Settings | None = None
    late_input: LateInput | None = None
    for_tools: RunState | None = None
    questions: frozenset[str] = frozenset()
    attempts: int = field(default=0, init=False)
    channels: frozenset[str] = field(default=CHANNELS, init=False)
    is_duplicate: bool = field(default=False, init=False)
    started: tuple[RunState, str] | None = field(default=None, init=False)
    error: Exception | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self._machine = Machine(COMMAND, "command")
        self.job: Job[None] | None = None

    @property
    def phase(self) -> CommandPhase:
        return self._machine.phase

    @property
    def is_done(self) -> bool:
        return self._machine.phase in ("started", "failed")

    @property
    def is_in_doubt(self) -> bool:
        """Whether it may have started a run that is not known yet."""
        return not self.is_done or isinstance(self.error, CommandOutcomeUnknownError)

    def result(self) -> tuple[RunState, str]:
        if self.started is None:
            raise (self.error or AssertionError("The command is not done.")).with_traceback(None)
        return self.started

    def assign(self, job: Job[None]) -> None:
        """`job` sends the command, and is stopped once the command is done."""
        self.job = job

    def take_turn(self) -> None:
        self._machine.on("take_turn")

    def send(self, channels: frozenset[str]) -> None:
        self._machine.on("send")
        self.channels = channels
        self.attempts += 1

    def no_effect(self) -> None:
        self._on("no_effect", RunCancelledError("The command was cancelled before it took effect."))

    def fork_at(self, fork: Fork) -> None:
        other_keys = self.late_input.other_keys if self.late_input else {}
        self.late_input = None
        self.request.input = fork.input | other_keys
        self.request.settings = fork.settings.updated(self.request.settings)
        self.request.settings.configurable["checkpoint_id"] = fork.checkpoint_id

    def go_on_from(self, run: RunState, interrupts: list[PendingInterrupt]) -> None:
        """Continue `run`, for a command with no input. The server forgets a run's settings at a pause."""
        if self.overrides:
            self.request.settings = run.settings.carried().updated(self.overrides)
        self.request.question_tags = run.tags_of(interrupts)

    def start(self, run: RunState, run_id: str, *, is_duplicate: bool = False) -> None:
        self.is_duplicate = is_duplicate
        self.started = run, run_id
        self._on("start", None)

    def withdraw(self, reason: str) -> None:
        """Stop, if nothing has been sent. Otherwise, send nothing more."""
        self._on("withdraw", RunCancelledError(reason))

    def fail(self, error: Exception) -> None:
        self._on("fail", error)

    def _on(self, event: str, error_if_failed: Exception | None) -> None:
        self._machine.on(event)
        if self.phase == "failed":
            self.error = self.error or error_if_failed
        if self.is_done and self.job:
            self.job.stop()
            self.job = None
