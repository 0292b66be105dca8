# Generated from langgraph_client/_async/stream/session.py by scripts/generate-sync. Do not edit.
"""The life of a thread stream: following each run to its end, and noticing the runs that others start."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from langgraph_client._core.codec import Json
from langgraph_client._core.events import CHANNELS
from langgraph_client._core.rest.responses import typed
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.thread.commands import Request, answers_of
from langgraph_client._core.thread.outcome import Outcome, is_unfinished, outcome_of
from langgraph_client._core.thread.run_state import RunState
from langgraph_client._core.thread.stream_options import StreamOptions
from langgraph_client._core.thread.thread_state import ThreadState
from langgraph_client._core.thread.tool_requests import calls_of_pause
from langgraph_client._core.wire.leg import Leg
from langgraph_client._sync.http import EventStream, Http
from langgraph_client._sync.native.concurrency import Monitor
from langgraph_client._sync.stream.client_tools import ClientTools
from langgraph_client._sync.stream.command import Command, Started
from langgraph_client._sync.stream.reader import LegReader, Source
from langgraph_client._sync.stream.stopping import cancel
from langgraph_client._sync.stream.tasks import Job, Tasks, closed_error
from langgraph_client._sync.stream.thread_api import ThreadApi
from langgraph_client._sync.stream.watcher import Watcher
from langgraph_client._sync.stream.wire import Wire
from langgraph_client.errors import LangGraphError, StreamClosedError, StreamGapError

CANCEL_ON_CLOSE = 5.0  # seconds that closing waits for the server to take a cancel


class Session:
    def __init__(self, http: Http, options: StreamOptions) -> None:
        self.options = options
        self.monitor = Monitor()
        self.thread = ThreadState(options)
        self.api = ThreadApi(http, options)
        self.tasks = Tasks(self.monitor, self.api.request("GET"))
        self.wire = Wire(self.api, self.thread, self.monitor, self.tasks)
        self.tools = ClientTools(options, self.monitor, self.tasks)
        self.phase: Literal["new", "opening", "open", "closing", "closed"] = "new"
        self.failure: LangGraphError | None = None
        """Why new runs are not being noticed."""
        self.last_command: Command | None = None
        """The user's latest."""
        self.gate: Job[Started] | None = None
        """That command's result, which a reader of the thread waits for."""
        self._commands: list[Command] = []
        self.command_count = 0
        self._followers: dict[RunState, Job[None]] = {}
        self._sources: dict[Leg, Source] = {}

    @property
    def commands(self) -> list[Command]:
        """Those not yet done. The first has the lock."""
        return [command for command in self._commands if not command.job.is_done]

    @property
    def is_at_rest(self) -> bool:
        """Nothing is under way, and nothing has been given up on."""
        run = self.thread.current
        if (run and run.is_busy) or (self.failure and (run or not self.failure.retryable)):
            return False
        return not self.commands

    def require_open(self) -> None:
        if self.phase in ("new", "opening"):
            raise StreamClosedError("The thread stream is not open. Use it as a context manager.")
        if self.phase != "open":
            raise closed_error()

    def open(self) -> None:
        self.phase = "opening"
        if not self.options.is_new_thread:
            self.tasks.start(self._load).result()
        with self.monitor:
            if self.phase != "opening":
                raise closed_error()
            self.tasks.start(Watcher(self).run)
            self.phase = "open"
            if self.thread.current is None or self.thread.current.leg.outcome:
                self.wire.connect()

    def submit(self, command: Command) -> None:
        with self.monitor:
            self.require_open()
            others = self.commands
            command.job = self.tasks.start(command.run)
            # A run's own answers cannot queue behind a command that is waiting for that run to end.
            self._commands = [command, *others] if command.for_tools else [*others, command]
            if not command.for_tools:
                self.last_command, self.gate = command, command.job
            self.command_count += 1
            self.failure = None

    def refuse(self, error: LangGraphError) -> None:
        """A command has failed before it could be submitted. Readers that were launched with it fail too."""
        with self.monitor:
            self.gate = Job(self.monitor)
            self.gate.fail(error)

    def refresh(self, may_adopt: Callable[[list[Json]], bool] = lambda _: True) -> list[Json]:
        """Ask for the recent runs. If the latest is news, it becomes the current run."""
        records = self.api.runs()
        if records and not self.thread.knows(records[0]["run_id"]) and may_adopt(records):
            outcome = self.outcome_from(records[0])
            # A run that answers part of a pause leaves the rest pending.
            state = self.api.state() if outcome is None and answers_of(records[0]) else None
            with self.monitor:
                if not self.thread.knows(records[0]["run_id"]) and may_adopt(records):
                    self.follow(self.thread.add_foreign(records, outcome, state), self.wire.live_connection)
        return records

    def outcome_from(self, record: Json) -> Outcome | None:
        return None if is_unfinished(record) else outcome_of(record, self.api.state_after(record["run_id"]))

    def follow(self, run: RunState, source: Source = None) -> None:
        """Read what is unread of `run`, in the background. The monitor is held."""
        if source:
            self._sources[run.leg] = source
        if run is self.thread.current and run.leg.outcome and not run.has_ended and not self._calls_for(run):
            run.show(run.leg.outcome)
        if self.phase in ("closing", "closed"):
            run.end(None, closed_error())
        elif run not in self._followers:
            self._followers[run] = self.tasks.start(lambda: self._follow(run))

    def widen(self, run: RunState, channels: frozenset[str]) -> None:
        """Have `run`, and the runs after it, include `channels`."""
        with self.monitor:
            self.thread.channels |= channels
            is_missing = any(not channels <= leg.channels for leg in run.legs) and not channels <= run.channels
            if is_missing:
                self.require_open()
            run.channels |= channels
            if is_missing and not run.is_lost:
                run.projections.unseal()
                self.follow(run)

    def end(self, run: RunState, outcome: Outcome | None, error: LangGraphError | None = None) -> None:
        """End a run from outside, wherever its follower is. The monitor is held."""
        if follower := self._followers.pop(run, None):
            follower.stop(closed_error())
        run.end(outcome, error)

    def close(self) -> None:
        with self.monitor:
            is_first = self.phase not in ("closing", "closed")
            stopping = cancel(self) if self.phase == "open" and self.options.cancels_on_close else None
            if is_first:
                self.phase = "closing"
                for run in list(self._followers):
                    self.end(run, None, closed_error())
                self.tools.drop()
        if is_first:
            self._release(stopping)
        self.monitor.wait(lambda: self.phase == "closed")

    def _release(self, stopping: Job[None] | None) -> None:
        try:
            if stopping and not (self.monitor.wait(lambda: stopping.is_done, CANCEL_ON_CLOSE) and not stopping.error):
                logger.warning("thread %s: the server could not be told to cancel the run", self.options.thread_id)
            self.tasks.close()
            for source in self._sources.values():
                if isinstance(source, EventStream):
                    source.close()
            self.wire.close()
        finally:
            with self.monitor:
                self.phase = "closed"

    def _load(self) -> None:
        if not self.refresh() and (state := self.api.state()):
            with self.monitor:
                if run := self.thread.add_copied(state):
                    self.follow(run)

    def _follow(self, run: RunState) -> None:
        try:
            while True:
                with self.monitor:
                    leg = next((leg for leg in run.legs if not (leg.is_read and run.channels <= leg.channels)), None)
                    calls = {} if leg or run.has_ended else self._calls_for(run)
                    run.is_held = not (leg or calls) and self._is_continued(run)
                    if not (leg or run.is_held or (calls and not run.is_stopping)):
                        self._followers.pop(run, None)
                        run.end(Outcome("cancelled") if calls else run.leg.outcome)
                        if run.failure and run is self.thread.current:
                            self.tools.drop()  # those that started early
                        return
                if leg:
                    self._read(run, leg)
                elif calls:
                    self._answer(run, calls)
                else:
                    self.monitor.wait(lambda: not (run.is_held and self._is_continued(run)))
        except Exception as error:
            self._give_up(run, typed(error, self.api.request("GET")))

    def _give_up(self, run: RunState, error: LangGraphError) -> None:
        with self.monitor:
            if self._followers.pop(run, None) is None:
                return
            if run.leg.outcome is None and not run.has_ended:
                run.status = "failed"
            run.end(run.leg.outcome, error)
            if run is not self.thread.current:
                return
            self.failure = error
        self.tools.stop()

    def _read(self, run: RunState, leg: Leg) -> None:
        is_latest = run is self.thread.current and leg is run.leg
        had_ended = leg.outcome is not None
        if leg is not run.legs[0] and not leg.is_read:
            with self.monitor:
                run.projections.pause()
        try:
            LegReader(self.api, self.wire, self.monitor, run, leg).read(
                self._sources.pop(leg, None), is_latest=is_latest
            )
        except StreamGapError as gap:
            if not had_ended:
                raise
            run.gap, leg.channels, leg.has_state = gap, CHANNELS, leg.has_state and leg.is_read
        with self.monitor:
            leg.is_read = True
            leg.outcome = leg.outcome and leg.outcome.in_view_of(list(leg.asked.values()))

    def _calls_for(self, run: RunState) -> dict[str, Json]:
        is_paused = run.leg.outcome and run.leg.outcome.status == "interrupted" and run is self.thread.current
        return calls_of_pause(run, self.options.tools) if is_paused else {}

    def _is_continued(self, run: RunState) -> bool:
        is_paused = run.pending and run.leg.outcome and run.leg.outcome.status == "interrupted" and not run.has_ended
        return bool(is_paused) and any(self.thread.continued_by(command.request) is run for command in self.commands)

    def _answer(self, run: RunState, calls: dict[str, Json]) -> None:
        request = Request(run.settings.carried(), answers=self.tools.answers(run, calls), continues=run.legs[0].id)
        with self.monitor:
            if run.is_stopping:
                return
            self.submit(command := Command(self, request, for_tools=run))
        command.job.result()
