"""Reads one server run from its own stream, joining it again as often as it takes to get each frame once."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal, TypeAlias

from langgraph_client._core.codec import as_dict
from langgraph_client._core.outcome import Outcome, author_of
from langgraph_client._core.rest.retry import Backoff, growing, logger
from langgraph_client._core.states import same_state
from langgraph_client._core.thread.connections import RunConnection
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure, Wait, sleep
from langgraph_client._core.thread.endings import ask_outcome
from langgraph_client._core.thread.records import time_of
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.server_run import ServerRun
from langgraph_client._core.thread.without_states import narrows_soundly
from langgraph_client._core.times import creation_ms
from langgraph_client._core.timings import DOUBT_DELAYS, HEARTBEAT, LEAST_EVENTS_KEPT, QUIET
from langgraph_client._core.wire.js.frames import opens_numbered_stream
from langgraph_client._core.wire.narrowing import NARROW_CHANNELS, NARROW_MODES, Narrowing
from langgraph_client._core.wire.protocol.handover import GONE
from langgraph_client._core.wire.runs.feed import FrameFeed
from langgraph_client._core.wire.runs.silence import Silence
from langgraph_client._core.wire.seam import Seam
from langgraph_client._core.wire.sse import Frame
from langgraph_client.errors import (
    APIConnectionError,
    APIError,
    APITimeoutError,
    NotFoundError,
    PermissionDeniedError,
    StreamGapError,
)

EMPTY_REPLAYS = 2  # in a row, before a finished run's events count as gone
STALE_REPLAYS = 3  # in a row, before a run that its stored state does not vouch for counts as read
_NOT_RESUMABLE = "The connection broke, and the run was not started with stream_resumable."

_Ending: TypeAlias = Literal["whole", "cut", "unclear"]
"""How a connection ended: with the run, before it, or so that only another join can tell."""


class OwnStreamReader:
    """`silence` and `was_away` are what became of reading the run from the thread's connection."""

    def __init__(
        self, ctx: Context, run: RunState, server_run: ServerRun, silence: Silence | None, was_away: bool
    ) -> None:
        self._host, self._api, self._run, self._was_away = ctx.host, ctx.api, run, was_away
        self._server_run, self._intake = server_run, server_run.intake
        self._may_have_expired = server_run.phase == "rereading" or (server_run.outcome and not self._intake.has_begun)
        self._feed = (
            server_run.narrowing.feed
            if server_run.narrowing
            else FrameFeed(
                self._intake,
                ctx.options.assistant_id,
                ctx.options.limits,
                ctx.host.now,
                ctx.host.date,
                resumable=server_run.resumable,
                silence=silence,
            )
        )
        self._cursor, self._decoder = self._feed.cursor, self._feed.decoder
        self._empty_replays = self._stale_replays = 0
        self._counts = self._cursor.taken, self._cursor.seen  # the cursor's, when the connection began
        self._heard_at, self._progressed = ctx.host.now(), False

    def read(self, connection: RunConnection | None) -> Procedure[None]:
        """`connection` is the response that created the run, if there is one to read first."""
        server_run = self._server_run
        if server_run.outcome and not (server_run.resumable or connection):
            raise StreamGapError("The run has ended, and was not started with stream_resumable.")
        if connection and self._run.channels <= NARROW_CHANNELS:
            server_run.narrowing = Narrowing(self._feed, self._intake)
        try:
            yield from self._read_to_end(connection or self._join())
        except NotFoundError as error:
            raise StreamGapError(f"The server has forgotten run {server_run.id}.") from error
        if not self._intake.is_joined:  # nothing was replayed
            self._intake.join(None, is_start=False)
        elif server_run.narrowing and server_run.narrowing.phase == "catching_up":
            self._intake.rejoin_wide(NARROW_CHANNELS, is_whole=False)
        if server_run.outcome:
            yield from self._finish(server_run.outcome)
        if not self._is_narrow:
            server_run.narrowing = None  # it holds the decoder, with the text of the last states

    def _read_to_end(self, connection: RunConnection) -> Procedure[None]:
        backoff, began = Backoff(self._host.retry, f"the stream of run {self._server_run.id}"), self._host.now()
        doubt_delays = growing(*DOUBT_DELAYS)
        while True:
            try:
                yield from self._read_connection(connection)
            except APIError as error:
                self._was_away = True  # unlike a stream that ends: a rollback ends it before it erases the run
                if self._cursor.is_only_silent(error) or (yield from self._is_only_queued(connection, error)):
                    backoff.reset()
                    delay, self._progressed = 0.0, False
                else:
                    delay = self._retry_delay(backoff, error, began)
            else:
                ending = None if self._cursor.in_doubt else (yield from self._judge_end())
                if ending == "whole":
                    return
                delay = self._retry_delay(backoff, self._early_end(), began) if ending == "cut" else 0
                delay = delay if ending else next(doubt_delays)
            yield sleep(delay)
            self._run.stats.reconnects += 1
            self._counts = self._cursor.taken, self._cursor.seen
            connection = self._join()

    def _join(self) -> RunConnection:
        server_run, self._feed.failure = self._server_run, None
        if server_run.narrowing and self._lacks_channels():
            server_run.narrowing.widen()
        headers = {"last-event-id": self._cursor.rejoin()}
        # After the end, the last state shows that nothing is missing.
        params = {"stream_mode": NARROW_MODES} if self._is_narrow and not server_run.outcome else None
        call = self._api.to("GET", "runs", server_run.id, "stream", headers=headers, params=params)
        return RunConnection(self._host, call)

    @property
    def _is_narrow(self) -> bool:
        return self._server_run.narrowing is not None and self._server_run.narrowing.phase == "narrow"

    def _lacks_channels(self) -> bool:
        return self._is_narrow and not self._run.channels <= NARROW_CHANNELS

    def _read_connection(self, connection: RunConnection) -> Procedure[None]:
        job, cursor, feed, narrowing = connection.job, self._cursor, self._feed, self._server_run.narrowing

        def needs_attention() -> object:  # asked after most reads
            is_over = job.is_done or cursor.in_doubt or cursor.is_broken
            is_to_change = narrowing and (narrowing.phase == "long" or self._lacks_channels())
            return is_over or is_to_change or feed.started_at or (feed.seam and feed.seam.is_ripe)

        try:
            cursor.note_open((yield from connection.opened()).get("date"))
            self._heard_at = self._host.now()
            if not (self._server_run.resumable or self._decoder.has_started):
                yield Wait(lambda: connection.backlog or job.is_done)
                if connection.backlog and opens_numbered_stream(connection.backlog[0]):
                    self._server_run.resumable = feed.is_resumable = True  # that server replays every run
                elif connection.backlog and connection.backlog[0][0] != b"metadata":
                    yield from self._take_stored_states()
            connection.attach(self._take_frames)
            while True:
                yield Wait(needs_attention)
                if feed.started_at:
                    yield from self._require_first_attempt(feed.started_at)
                    feed.started_at = None
                elif feed.seam and feed.seam.is_ripe:
                    yield from self._examine(feed.seam)
                elif job.is_done or cursor.in_doubt or cursor.is_broken:
                    break
                elif narrowing and narrowing.phase == "long" and (yield from narrows_soundly()):
                    narrowing.allow()
                elif narrowing:
                    narrowing.widen()
            if job.error and not (cursor.in_doubt or cursor.is_broken):
                raise job.error
        finally:
            cursor.leave(connection.ended_at, cleanly=job.is_done and not (job.error or cursor.is_broken))
            job.stop()

    def _take_frames(self, frames: list[Frame]) -> bool:
        narrowing = self._server_run.narrowing
        # From a model at work, each read is one token.
        if len(frames) == 1 and not narrowing and self._feed.take_token(frames[0]):
            self._progressed = True
            return True
        has_news = (narrowing or self._feed).take(frames)
        if not self._progressed:  # a heartbeat, after a silence, shows a healthy connection to a quiet run
            heard_before, self._heard_at = self._heard_at, self._host.now()
            self._progressed = has_news or self._heard_at - heard_before > HEARTBEAT / 2
        return False

    def _require_first_attempt(self, started_at: int) -> Procedure[None]:
        """A server that has lost its events has lost its count of attempts too. The run's first checkpoint is kept."""
        run_id = self._server_run.id
        if started_at - (creation_ms(run_id) or started_at) < 1000 * LEAST_EVENTS_KEPT:
            return
        with suppress(PermissionDeniedError):
            for state in (yield from self._api.history(limit=1, metadata={"run_id": run_id, "source": "input"})):
                if author_of(state) == run_id and 0 < time_of(state, "created_at") < started_at / 1000 - QUIET:
                    raise StreamGapError("The server has begun the run again, and no longer has its first events.")

    def _examine(self, seam: Seam) -> Procedure[None]:
        if not seam.events_add_up():
            raise StreamGapError(GONE)
        try:
            if seam.skips_a_state((yield from self._api.states_of(self._server_run.id))):
                raise StreamGapError(GONE)
        except PermissionDeniedError as error:
            raise StreamGapError("Events may have expired, and the thread's history may not be read.") from error
        logger.info("run %s: its replay did not reach back, but its checkpoints show no gap", self._server_run.id)
        self._feed.close_seam()

    def _is_only_queued(self, connection: RunConnection, error: APIError) -> Procedure[bool]:
        """With no heartbeat, a run that no worker has picked up has nothing to show that its stream is sound."""
        if not isinstance(error, APITimeoutError) or connection.headers is None or self._decoder.has_started:
            return False
        try:
            return as_dict((yield self._api.to("GET", "runs", self._server_run.id))).get("status") == "pending"
        except APIError:
            return False

    def _early_end(self) -> APIConnectionError:
        message = "The server failed to read the run." if self._feed.failure else "The run's stream ended early."
        return APIConnectionError(message=message, request=self._api.request("GET", "runs", self._intake.id, "stream"))

    def _retry_delay(self, backoff: Backoff, error: APIError, began: float) -> float:
        if not self._server_run.resumable and self._progressed and error.retryable:
            raise StreamGapError(_NOT_RESUMABLE) from error
        progressed, self._progressed = self._progressed, False
        return self._host.retry_delay(backoff, error, began, progressed=progressed)

    def _take_stored_states(self) -> Procedure[None]:
        if not self._feed.has_stored_states:
            self._feed.take_stored((yield from self._api.states_of(self._server_run.id)))

    def _finish(self, outcome: Outcome) -> Procedure[None]:
        server_run, intake, feed = self._server_run, self._intake, self._feed
        if not server_run.on_protocol and outcome.status in ("completed", "interrupted"):
            if "values" in intake.joined_channels and not intake.has_state:  # its creator did not ask for `values`
                yield from self._take_stored_states()
            stored = outcome.state and outcome.state.get("values")
            if outcome.state and not server_run.resumable and not same_state(intake.streamed_state, stored):
                feed.pass_on([self._decoder.state(stored)])
        if feed.failure and outcome.status == "failed":
            feed.pass_on(self._decoder.decode(feed.failure))
        status = "interrupted" if outcome.status == "cancelled" else outcome.status
        feed.pass_on([self._decoder.root(status, outcome.error if status == "failed" else None)])

    def _judge_end(self) -> Procedure[_Ending]:
        """A proxy can end a stream as cleanly as the server does."""
        server_run, cursor = self._server_run, self._cursor
        had_ended, has_news = server_run.outcome is not None, cursor.taken > self._counts[0]
        yield from ask_outcome(self._api, server_run, was_away=self._was_away)
        if (outcome := server_run.outcome) is None:
            if cursor.gap and cursor.is_adrift:
                raise StreamGapError(GONE)
            return "cut"
        if outcome.is_erased:
            return "whole"
        if server_run.narrowing and self._is_narrow and outcome.status != "completed":
            server_run.narrowing.widen()  # only the states and the tasks tell what became of its last step
            return "unclear"
        if self._feed.failure:  # it is the run's own if the run failed, and nothing more is to be had
            is_own = outcome.status in ("failed", "cancelled") and not (has_news and server_run.resumable)
            return "whole" if is_own else "cut"
        if not server_run.resumable:
            return "whole"
        if self._feed.seam:
            if not (had_ended and not has_news):
                return "unclear"
            yield from self._examine(self._feed.seam)
        if not (self._intake.has_begun or self._decoder.has_started):
            if outcome.status in ("failed", "cancelled") and author_of(outcome.state) != server_run.id:
                return "whole"  # it never ran
            return self._judge_empty_replay(outcome) if had_ended else "unclear"
        looks_whole = cursor.seen and not cursor.expects_end and self._accounts_for(outcome)
        if not cursor.is_adrift and (self._decoder.has_ended or looks_whole):
            return "whole"
        if not had_ended or has_news:
            self._stale_replays = 0
            return "unclear"
        if cursor.is_adrift:
            return self._judge_empty_replay(outcome)
        # A replay, after the end, had nothing new.
        if self._intake.lacks_messages_of(outcome) or (
            outcome.status == "completed" and self._decoder.steps.is_mid_step
        ):
            return "cut"
        self._stale_replays += 1
        return "whole" if self._stale_replays >= STALE_REPLAYS or cursor.seen == self._counts[1] else "unclear"

    def _judge_empty_replay(self, outcome: Outcome) -> _Ending:
        """The run has ended, and the server sends none of it."""
        is_explained = self._cursor.gap or self._decoder.has_ended
        if not (is_explained or self._may_have_expired or self._cursor.silence.age > LEAST_EVENTS_KEPT):
            return "cut"
        self._empty_replays += 1
        if not is_explained and self._empty_replays < EMPTY_REPLAYS:
            return "unclear"
        if self._server_run.phase == "rereading" or (self._intake.has_begun and self._accounts_for(outcome)):
            return "whole"
        raise StreamGapError("The server no longer has this run's events.")

    def _accounts_for(self, outcome: Outcome) -> bool:
        steps, intake, narrowing = self._decoder.steps, self._intake, self._server_run.narrowing
        if narrowing and narrowing.phase in ("narrow", "catching_up"):
            stored = as_dict(outcome.state).get("values")
            return self._is_narrow and intake.has_state and same_state(intake.streamed_state, stored)
        return intake.matches(outcome, steps.private_keys) and not steps.is_mid_step
