# Generated from langgraph_client/_async/stream/driver.py by scripts/generate-sync. Do not edit.
"""Carries out the effects of the control plane's procedures. It decides nothing."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from typing import Any, TypeVar

from langgraph_client._core.rest.responses import typed
from langgraph_client._core.thread.effects import (
    Call,
    Effect,
    Invoke,
    Job,
    Listen,
    Procedure,
    Stream,
    Wait,
    closed_error,
)
from langgraph_client._core.timings import CLEAN_UP
from langgraph_client._sync.native.concurrency import Monitor, Task, call_user_function, on_cancel
from langgraph_client._sync.transports.choice import transport_for
from langgraph_client._sync.transports.endpoint import Endpoint

T = TypeVar("T")


class Driver:
    """A `Host` with a task for each job. Procedures and callbacks run only with the monitor held."""

    now, date = staticmethod(time.monotonic), staticmethod(time.time)

    def __init__(self, endpoint: Endpoint, monitor: Monitor) -> None:
        self.retry, self.retry_delay, self.request = endpoint.http.retry, endpoint.http.retry_delay, endpoint.build
        self._endpoint, self._monitor = endpoint, monitor
        self._transport = transport_for(endpoint)
        self._jobs: dict[Task, Job[Any]] = {}
        self._is_closed = False

    def spawn(self, procedure: Procedure[T], clean_up_time: float = CLEAN_UP) -> Job[T]:
        job = Job(procedure, clean_up_time)
        with self._monitor:
            if self._is_closed:
                raise closed_error()
            task = Task(lambda: self._drive(job), self._forget)
            self._jobs[task], job.interrupt = job, task.cancel
        return job

    def close(self) -> None:
        with self._monitor:
            self._is_closed = True
            jobs = dict(self._jobs)
            for job in jobs.values():
                job.stop()
        for task, job in jobs.items():
            task.join(job.clean_up_time)
        self._transport.close()

    def _drive(self, job: Job[Any]) -> None:
        with self._monitor:
            effect = job.advance()
        while effect:
            try:
                result, failure = self._perform(effect, job), None
            except Exception as error:
                result, failure = None, error
            with self._monitor:
                effect = job.advance(result, failure)
            del result, failure  # a reply may be large, and the next effect long

    def _perform(self, effect: Effect, job: Job[Any]) -> object:
        match effect:
            case Wait(condition, timeout):
                return self._monitor.wait(condition, timeout)
            case Call(on_accepted=on_accepted):
                notify = self._locked(job, lambda _: on_accepted()) if on_accepted else None
                return self._endpoint.http.call_once(self.request(effect), notify)
            case Stream():
                return self._stream(effect, job)
            case Invoke(function, is_async, on_start):
                announce = self._locked(job, lambda _: on_start())
                return call_user_function(function, is_async, lambda: announce(None))
            case Listen():
                return self._listen(effect, job)

    def _stream(self, effect: Stream, job: Job[Any]) -> object:
        request, options = self.request(effect.call), self._endpoint.options
        effect.call.json = None  # the request has it as bytes, and is held for as long as the run streams
        stream = self._endpoint.http.open_events(request, options.idle_timeout, options.limits.max_event_bytes)
        with closing(stream):
            self._locked(job, effect.on_open)(stream.response.headers)
            stream.read_all(self._locked(job, effect.deliver))
        return None

    def _listen(self, effect: Listen, job: Job[Any]) -> object:
        try:
            self._transport.listen(effect.channels, _Sink(self._locked(job, effect.deliver)))
        except Exception as error:
            raise typed(error, self._endpoint.request("POST", "stream", "events"))  # noqa: B904 (it keeps the cause)
        return None

    def _locked(self, job: Job[Any], callback: Callable[[T], None]) -> Callable[[T], None]:
        """Run a callback under the lock. Its exception ends the job, and is not taken for a failed connection."""

        def call(argument: T) -> None:
            with self._monitor:
                try:
                    if not job.is_done:
                        callback(argument)
                except Exception as error:
                    job.stop(error)

        return call

    def _forget(self, task: Task) -> None:
        with self._monitor:
            job = self._jobs.pop(task)
            job.stop()  # it is done already, unless something other than us cancelled it
            job.has_exited, job.interrupt = True, lambda: None


class _Sink:
    def __init__(self, deliver: Callable[[Sequence[bytes | str]], None]) -> None:
        self.deliver: Callable[..., None] = deliver

    def on_abort(self, unblock: Callable[[], object]) -> AbstractContextManager[None]:
        return on_cancel(unblock)
