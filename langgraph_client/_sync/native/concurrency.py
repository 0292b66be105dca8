"""Waits and tasks on threads. A task is cancelled by waking whatever it is blocked on."""

from __future__ import annotations

import contextvars
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from langgraph_client.errors import StreamClosedError

__all__ = ["Monitor", "Task", "announced", "call_user_function", "on_cancel", "run_to_end", "sleep"]

F = TypeVar("F")

_current = threading.local()


class Cancelled(BaseException):
    """Unwinds a cancelled task."""


@contextmanager
def on_cancel(unblock: Callable[[], object]) -> Iterator[None]:
    """Around a blocking call: if this thread is a task and is cancelled, `unblock` is called and the block raises."""
    task: Task | None = getattr(_current, "task", None)
    if task is None:
        yield
        return
    task.unblockers.append(unblock)
    try:
        if not task.cancelled:
            yield
    except Exception:
        if not task.cancelled:
            raise
    finally:
        task.unblockers.remove(unblock)
    if task.cancelled:
        raise Cancelled


class _Latch:
    """An event for one wait. A reader makes one for each token, and `threading.Event` costs several times as much."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lock.acquire()

    def set(self) -> None:
        if self._lock.locked():  # in a burst it is set many times before its thread gets to run
            with suppress(RuntimeError):  # another thread was quicker
                self._lock.release()

    def wait(self, timeout: float | None) -> None:
        with on_cancel(self.set):
            self._lock.acquire(timeout=-1 if timeout is None else min(max(timeout, 0), threading.TIMEOUT_MAX))


def sleep(seconds: float) -> None:
    _Latch().wait(seconds)


class Monitor:
    """Guards shared state. Change it inside `with monitor:`, and wait for a change with `wait`."""

    def __init__(self) -> None:
        self._lock, self._process = threading.RLock(), os.getpid()
        self._waiters: dict[_Latch, Callable[[], object]] = {}

    def acquire(self) -> None:
        if not self._lock.acquire(blocking=False):
            self._require_own_process()
            self._lock.acquire()

    def release(self, *_: object) -> None:
        try:
            for waiter, condition in self._waiters.items():
                if condition():
                    waiter.set()
        finally:
            self._lock.release()

    __enter__, __exit__ = acquire, release

    def wait_for_announced(self) -> None:
        """A blocking command begins when it is called."""

    def wait(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Wait until `condition` has held, or for `timeout` seconds. Says whether it holds now."""
        self.acquire()  # with no `release`, since nothing changes
        try:
            if condition():
                return True
            self._require_own_process()
            waiter = _Latch()
            self._waiters[waiter] = condition
        finally:
            self._lock.release()
        try:
            waiter.wait(timeout)
        finally:
            with self._lock:
                del self._waiters[waiter]
        with self._lock:
            return bool(condition())

    wait_for_news = wait  # another thread may have brought some since the caller looked

    def _require_own_process(self) -> None:
        """Before blocking. The threads that would release it stayed in the parent."""
        if self._process != os.getpid():
            raise StreamClosedError("This thread stream was opened before a fork. Open it again in this process.")


class Task:
    """Work in the background. It reports through a monitor, so it has no result."""

    def __init__(self, work: Callable[[], None], on_done: Callable[[Task], None]) -> None:
        self.cancelled = False
        self.unblockers: list[Callable[[], object]] = []
        self._thread = _start_thread(lambda: self._run(work, on_done))

    def _run(self, work: Callable[[], None], on_done: Callable[[Task], None]) -> None:
        _current.task = self
        try:
            with suppress(Cancelled):
                work()
        finally:
            _current.task = None
            on_done(self)

    def cancel(self) -> None:
        if not self.cancelled:  # a second cancel would break into its clean-up
            self.cancelled = True
            for unblock in list(self.unblockers):
                unblock()

    def join(self, patience: float) -> None:
        """Wait for a cancelled task to clean up. One that is stuck in a name lookup or a connect is left to end."""
        if self._thread is not threading.current_thread():
            self._thread.join(patience)


def _start_thread(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=contextvars.copy_context().run, args=[work], name="langgraph-client", daemon=True)
    thread.start()
    return thread


def run_to_end(work: Callable[[], None]) -> None:
    work()


def announced(command: F) -> F:
    return command


def call_user_function(function: Callable[[], Any], is_async: bool, on_start: Callable[[], None]) -> Any:
    """A blocking function gets a thread of its own, so that a cancelled task can leave it behind."""
    done = threading.Event()
    results: list[Any] = []
    failures: list[Exception] = []

    def call() -> None:
        try:
            results.append(function())
        except BaseException as error:
            failures.append(error if isinstance(error, Exception) else RuntimeError(repr(error)))
        done.set()

    with on_cancel(done.set):
        thread = _start_thread(call)
        on_start()
        done.wait()
    thread.join()
    if failures:
        raise failures[0]
    return _await(results[0]) if inspect.isawaitable(results[0]) else results[0]


def _await(awaitable: Awaitable[Any]) -> Any:
    import asyncio

    async def main() -> Any:
        task, loop = asyncio.ensure_future(awaitable), asyncio.get_running_loop()
        with on_cancel(lambda: loop.call_soon_threadsafe(task.cancel)):
            await asyncio.wait([task])
        if task.cancelled():
            raise RuntimeError("something that it awaited was cancelled")
        return task.result()

    return asyncio.run(main())
