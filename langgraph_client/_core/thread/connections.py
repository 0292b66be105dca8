"""The two kinds of connection that carry events. Each folds them as they come, and never waits for a reader."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from langgraph_client._core.rest.responses import connection_error
from langgraph_client._core.thread.effects import Call, Deliver, Host, Listen, Procedure, Stream, Wait
from langgraph_client._core.timings import HEARTBEAT, QUIET
from langgraph_client._core.wire.protocol.demux import Demux
from langgraph_client._core.wire.runs.silence import Silence
from langgraph_client._core.wire.sse import Frame
from langgraph_client.errors import LangGraphError

_OnAnswer = Callable[[LangGraphError | None], None]


class ThreadConnection:
    """To a thread's events. `call` names it in errors, and `on_answer` hears once how the server took it."""

    def __init__(self, host: Host, demux: Demux, call: Call, idle_timeout: float | None, on_answer: _OnAnswer) -> None:
        self.demux = demux
        self.is_open = self.made_progress = False
        self.silence = Silence(host.now)
        self.retry_at: float | None = None
        self.heard_at = self._event_at = self._opened_at = host.now()
        self._host, self._call, self._idle_timeout = host, call, idle_timeout or math.inf
        self._job = host.spawn(self._listen(on_answer))  # kept here, its owner and this would be a cycle

    @property
    def error(self) -> Exception | None:
        return self._job.error

    @property
    def is_live(self) -> bool:
        """Whether a run that starts now will be sent whole. The server misses what happens during its replay."""
        return self.is_open and not self.error and (self.demux.is_live or self._host.now() - self._event_at > QUIET)

    def drop(self, cause: Exception | None = None) -> None:
        if not self.error:
            self._job.stop(self._failure(cause or ConnectionError("it was replaced")))

    def wait(
        self, condition: Callable[[], object], *, quiet: float = math.inf, timeout: float = math.inf
    ) -> Procedure[bool]:
        """Wait for `condition`, for `quiet` seconds with no event, or for `timeout`. Raises if the connection fails."""
        began, job = self._host.now(), self._job
        while not condition():
            if job.error:
                raise job.error
            now, silent_at = self._host.now(), self.heard_at + self._idle_timeout
            give_up_at = min(began + timeout, max(began, self._event_at) + quiet)
            if now >= silent_at:
                self.drop(TimeoutError(f"nothing came for idle_timeout={self._idle_timeout} s"))
            elif now >= give_up_at:
                return False
            else:
                yield Wait(lambda: job.is_done or condition(), min(silent_at, give_up_at, now + 3600) - now)
        return True

    def _listen(self, on_answer: _OnAnswer) -> Procedure[None]:
        try:
            yield Listen(sorted(self.demux.channels), partial(self._deliver, on_answer))
        except LangGraphError as error:
            if not self.is_open:
                on_answer(error)
            raise
        finally:
            self.silence.lose(self._host.now())  # its reader may be waiting for an answer, and notice much later
        raise self._failure(ConnectionError("the server ended the stream"))

    def _deliver(self, on_answer: _OnAnswer, events: Sequence[bytes | str]) -> None:
        self.heard_at = now = self._host.now()
        if not self.is_open:
            self.is_open, self._event_at, self._opened_at = True, now, now
            on_answer(None)
        elif now - self._event_at > QUIET:
            self.demux.is_live = True
            self.made_progress |= now - self._event_at > HEARTBEAT / 2  # a healthy connection to a quiet run
        if events:
            self._event_at = now
            self.silence.begin(now)
            self.demux.feed(events, now - self._opened_at)
        else:
            self.silence.hear(now)

    def _failure(self, cause: Exception) -> LangGraphError:
        return connection_error(cause, self._host.request(self._call))


class RunConnection:
    """To one run's own stream. Its frames wait in `backlog` until a reader is attached."""

    def __init__(self, host: Host, call: Call) -> None:
        self.headers: Mapping[str, str] | None = None
        self.backlog: list[Frame] = []
        self.ended_at = math.inf
        self._take: Deliver = self.backlog.extend
        self.job = host.spawn(self._stream(call, host.now))

    def opened(self) -> Procedure[Mapping[str, str]]:
        """The response's headers."""
        yield Wait(lambda: self.headers is not None or self.job.is_done)
        if self.headers is None:
            raise self.job.error or AssertionError("The stream ended before it was opened.")
        return self.headers

    def attach(self, take: Deliver) -> None:
        backlog, self.backlog, self._take = self.backlog, [], take
        if backlog:
            take(backlog)

    def _stream(self, call: Call, clock: Callable[[], float]) -> Procedure[None]:
        try:
            yield Stream(call, self._on_open, self._deliver)
        finally:
            self.ended_at = clock()

    def _on_open(self, headers: Mapping[str, str]) -> None:
        self.headers = headers

    def _deliver(self, frames: list[Frame]) -> bool | None:
        return self._take(frames)
