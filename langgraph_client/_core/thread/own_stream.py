"""Reads one server run from its own stream, joining it again as often as it takes to get each frame once."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from langgraph_client._core.events import CHANNELS, Event, InterruptRaised, Lifecycle, State
from langgraph_client._core.rest.retry import Backoff, growing
from langgraph_client._core.states import same_state
from langgraph_client._core.thread.connections import RunConnection
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure, Wait, sleep
from langgraph_client._core.thread.endings import ask_outcome
from langgraph_client._core.thread.outcome import Outcome, author_of
from langgraph_client._core.thread.run_state import RunState
from langgraph_client._core.thread.server_run import ServerRun
from langgraph_client._core.timings import DOUBT_DELAYS, HEARTBEAT
from langgraph_client._core.wire.frame_cursor import FrameCursor
from langgraph_client._core.wire.run_decoder import RunDecoder
from langgraph_client._core.wire.sse import Frame
from langgraph_client.errors import APIConnectionError, APIError, NotFoundError, StreamGapError

EMPTY_REPLAYS = 2  # in a row, before a finished run's events count as gone
STALE_REPLAYS = 3  # in a row, before a run that its stored state does not vouch for counts as read


class OwnStreamReader:
    def __init__(self, ctx: Context, run: RunState, server_run: ServerRun, was_away: bool) -> None:
        self._host, self._api, self._run, self._was_away = ctx.host, ctx.api, run, was_away
        self._server_run, self._intake = server_run, server_run.intake
        self._decoder = RunDecoder(server_run.id, ctx.options.assistant_id, run.projections.last_seq)
        self._cursor = FrameCursor()
        self._may_have_expired = server_run.phase == "rereading" or (server_run.outcome and not self._intake.has_begun)
        self._empty_replays = self._stale_replays = 0
        self._counts = (0, 0)  # the cursor's, when the connection began
        self._stored_states: list[Any] | None = None  # in place of a start that was missed and is not replayed
        self._heard_at, self._progressed = ctx.host.now(), False

    def read(self, connection: RunConnection | None) -> Procedure[None]:
        """`connection` is the response that created the run, if there is one to read first."""
        server_run = self._server_run
        if server_run.outcome and not (server_run.resumable or connection):
            raise StreamGapError("The run has ended, and was not started with stream_resumable.")
        self._intake.rewind(CHANNELS)
        self._take([self._decoder.root("running")])
        try:
            yield from self._read_to_end(connection or self._join())
        except NotFoundError as error:
            raise StreamGapError(f"The server has forgotten run {server_run.id}.") from error
        if server_run.outcome:
            yield from self._finish(server_run.outcome)

    def _read_to_end(self, connection: RunConnection) -> Procedure[None]:
        backoff, began = Backoff(self._host.retry, f"the stream of run {self._server_run.id}"), self._host.now()
        doubt_delays = growing(*DOUBT_DELAYS)
        while True:
            try:
                yield from self._read_connection(connection)
            except APIError as error:
                delay = self._retry_delay(backoff, error, began)
            else:
                verdict = None if self._cursor.in_doubt else (yield from self._judge_end())
                if verdict == "whole":
                    return
                if verdict == "cut":
                    request = self._api.request("GET", "runs", self._server_run.id, "stream")
                    early = APIConnectionError(message="The run's stream ended early.", request=request)
                    delay = self._retry_delay(backoff, early, began)
                else:
                    delay = 0 if verdict else next(doubt_delays)
            yield sleep(delay)
            self._run.stats.reconnects += 1
            self._was_away, self._counts = True, (self._cursor.taken, self._cursor.seen)
            connection = self._join()

    def _join(self) -> RunConnection:
        headers = {"last-event-id": after} if (after := self._cursor.rejoin()) else None
        return RunConnection(self._host, self._api.to("GET", "runs", self._server_run.id, "stream", headers=headers))

    def _read_connection(self, connection: RunConnection) -> Procedure[None]:
        job, cursor = connection.job, self._cursor
        try:
            cursor.note_date((yield from connection.opened()).get("date"))
            self._heard_at = self._host.now()
            if not (self._server_run.resumable or self._decoder.has_started):
                yield Wait(lambda: connection.backlog or job.is_done)
                if connection.backlog and connection.backlog[0][0] != b"metadata":
                    yield from self._take_stored_states()
            connection.attach(self._take_frames)
            yield Wait(lambda: job.is_done or cursor.in_doubt)
            if job.error and not cursor.in_doubt:
                raise job.error
        finally:
            job.stop()

    def _retry_delay(self, backoff: Backoff, error: APIError, began: float) -> float:
        if not self._server_run.resumable and self._progressed and error.retryable:
            raise StreamGapError("The connection broke, and the run was not started with stream_resumable.") from error
        progressed, self._progressed = self._progressed, False
        return self._host.retry_delay(backoff, error, began, progressed=progressed)

    def _take_frames(self, frames: list[Frame]) -> None:
        if self._server_run.resumable:
            frames = self._cursor.admit(frames)
        # A heartbeat, after a silence, shows a healthy connection to a quiet run.
        heard_before, self._heard_at = self._heard_at, self._host.now()
        self._progressed = self._progressed or bool(frames) or self._heard_at - heard_before > HEARTBEAT / 2
        events = (event for frame in frames for event in self._decoder.decode(frame))
        self._take(events if self._stored_states is None else filter(self._adds_to_stored, events))

    def _take_stored_states(self) -> Procedure[None]:
        if self._stored_states is None:
            self._stored_states = yield from self._api.states_of(self._server_run.id)
            self._take([self._decoder.state(state) for state in self._stored_states])

    def _adds_to_stored(self, event: Event) -> bool:
        """Half of a message would be a silent loss, so only whole states count."""
        if isinstance(event, State) and not event.namespace:
            return not any(same_state(event.data.view(), state) for state in self._stored_states or ())
        return isinstance(event, InterruptRaised) or (isinstance(event, Lifecycle) and not event.namespace)

    def _take(self, events: Iterable[Event]) -> None:
        for event in events:
            self._intake.take(event)

    def _finish(self, outcome: Outcome) -> Procedure[None]:
        server_run, intake = self._server_run, self._intake
        if not server_run.on_protocol and outcome.status in ("completed", "interrupted"):
            if not intake.has_state:  # its creator did not ask for `values`
                yield from self._take_stored_states()
            stored = outcome.state and outcome.state.get("values")
            if outcome.state and not server_run.resumable and not same_state(intake.streamed_state, stored):
                self._take([self._decoder.state(stored)])
        status = "interrupted" if outcome.status == "cancelled" else outcome.status
        self._take([self._decoder.root(status, outcome.error if status == "failed" else None)])

    def _judge_end(self) -> Procedure[str]:
        """A proxy can end a stream as cleanly as the server does. It was "whole" or "cut", or it is "unclear"."""
        server_run, intake, cursor, steps = self._server_run, self._intake, self._cursor, self._decoder.steps
        had_ended = server_run.outcome is not None
        yield from ask_outcome(self._api, server_run, was_away=self._was_away)
        if (outcome := server_run.outcome) is None:
            return "cut"
        never_ran = outcome.status == "cancelled" and not cursor.seen and author_of(outcome.state) != server_run.id
        is_accounted_for = intake.matches(outcome, steps.private_keys) and not steps.is_mid_step and cursor.seen
        if is_accounted_for or never_ran or outcome.is_erased or self._decoder.has_ended or not server_run.resumable:
            return "whole"
        if not had_ended or cursor.taken > self._counts[0]:
            self._stale_replays = 0
        elif cursor.seen > self._counts[1]:  # a replay, after the end, that had nothing new
            if intake.lacks_messages_of(outcome) or (outcome.status == "completed" and steps.is_mid_step):
                return "cut"
            self._stale_replays += 1
        elif not self._may_have_expired:
            return "cut"
        else:
            self._empty_replays += 1
            if self._empty_replays >= EMPTY_REPLAYS:
                raise StreamGapError("The server no longer has this run's events.")
        return "whole" if self._stale_replays >= STALE_REPLAYS else "unclear"
