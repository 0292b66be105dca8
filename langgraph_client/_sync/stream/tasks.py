# Generated from langgraph_client/_async/stream/tasks.py by scripts/generate-sync. Do not edit.
"""The background work of one thread stream. No caller does I/O itself, so a close can release them all."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

import httpx

from langgraph_client._core.rest.responses import typed
from langgraph_client._sync.native.concurrency import Monitor, Task
from langgraph_client.errors import LangGraphError, StreamClosedError

T = TypeVar("T")

CLEAN_UP_TIME = 0.5  # seconds that closing waits for a cancelled task


class Job(Generic[T]):
    """A task with a result. Its fields change under the monitor."""

    task: Task
    value: T

    def __init__(self, monitor: Monitor) -> None:
        self.is_done = False
        self.error: LangGraphError | None = None
        self._monitor = monitor

    def finish(self, value: T) -> None:
        with self._monitor:
            if not self.is_done:
                self.value, self.is_done = value, True

    def fail(self, error: LangGraphError) -> None:
        with self._monitor:
            if not self.is_done:
                self.error, self.is_done = error, True

    def stop(self, error: LangGraphError) -> None:
        self.fail(error)
        self.task.cancel()

    def result(self) -> T:
        self._monitor.wait(lambda: self.is_done)
        if self.error:
            raise self.error
        return self.value


class Tasks:
    def __init__(self, monitor: Monitor, request: httpx.Request) -> None:
        self._monitor = monitor
        self._request = request  # for errors that come with none
        self._jobs: dict[Task, tuple[Callable[[LangGraphError], None], float]] = {}
        self._is_closed = False

    def start(self, work: Callable[[], T], clean_up_time: float = CLEAN_UP_TIME) -> Job[T]:
        job: Job[T] = Job(self._monitor)

        def run() -> None:
            try:
                job.finish(work())
            except Exception as error:  # whatever it is, someone may be waiting
                job.fail(typed(error, self._request))

        with self._monitor:
            if self._is_closed:
                raise closed_error()
            job.task = Task(run, self._forget)
            self._jobs[job.task] = job.stop, clean_up_time
        return job

    def close(self) -> None:
        with self._monitor:
            self._is_closed = True
            jobs = dict(self._jobs)
            for stop, _ in jobs.values():
                stop(closed_error())
        for task, (_, clean_up_time) in jobs.items():
            task.join(clean_up_time)

    def _forget(self, task: Task) -> None:
        with self._monitor:
            stop, _ = self._jobs.pop(task)
            stop(closed_error())  # it is done already, unless something other than us cancelled it


def closed_error() -> StreamClosedError:
    return StreamClosedError("The thread stream is closed.")
