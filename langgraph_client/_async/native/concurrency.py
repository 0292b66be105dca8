"""Waits and tasks on asyncio."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import threading
from asyncio import sleep
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from functools import partial, update_wrapper
from inspect import CORO_CREATED, getcoroutinestate
from typing import Any, TypeVar, cast
from weakref import WeakSet

from langgraph_client._core.timings import QUIET

__all__ = ["Monitor", "Task", "announced", "call_user_function", "on_cancel", "run_to_end", "sleep"]

_NAME = "langgraph-client"

F = TypeVar("F")


def on_cancel(unblock: Callable[[], object]) -> AbstractContextManager[None]:
    """Cancelling a task ends its awaits, so nothing needs unblocking."""
    return nullcontext()


class Monitor:
    """Guards shared state. Change it inside `with monitor:`, and wait for a change with `wait`."""

    def __init__(self) -> None:
        self._waiters: dict[asyncio.Future[None], Callable[[], object]] = {}
        self._announced: WeakSet[Coroutine[Any, Any, Any]] = WeakSet()

    def acquire(self) -> None:
        pass

    def release(self, _kind: object = None, _error: object = None, _traceback: object = None) -> None:
        # Testing the conditions here is far cheaper than waking each task to test its own.
        for waiter, condition in self._waiters.items():
            if condition() and not waiter.done():
                waiter.set_result(None)

    __enter__, __exit__ = acquire, release

    async def wait(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Wait until `condition` has held, or for `timeout` seconds. Says whether it holds now."""
        if condition():
            return True
        loop = asyncio.get_running_loop()
        waiter = loop.create_future()
        timer = None if timeout is None else loop.call_later(timeout, _wake, waiter)
        self._waiters[waiter] = condition
        try:
            await waiter
        finally:
            del self._waiters[waiter]
            if timer:
                timer.cancel()
        return bool(condition())

    async def wait_for_news(self, condition: Callable[[], object]) -> None:
        """As `wait` at less cost, for a caller that has just seen `condition` not to hold, and will look again."""
        waiter: asyncio.Future[None] = asyncio.Future()
        self._waiters[waiter] = condition
        try:
            await waiter
        finally:
            del self._waiters[waiter]

    async def wait_for_announced(self) -> None:
        """Wait until each command that has been called has begun, as in `gather(read(), thread.run.send(...))`."""
        await sleep(0)  # a task that was launched with this one may be about to call one
        await self.wait(lambda: all(getcoroutinestate(call) != CORO_CREATED for call in self._announced), QUIET)

    def announce(self, call: Coroutine[Any, Any, Any]) -> None:
        self._announced.add(call)


def announced(command: F) -> F:
    """For a method of `thread.run`. Calling it tells the thread's readers that a run is coming."""
    return cast(F, _Announced(command))


class _Announced:
    """Unlike a wrapper, this leaves the method a coroutine function to `inspect` and to mocks."""

    def __init__(self, command: Any) -> None:
        self._command = command

    def __get__(self, commands: object, _: object = None) -> Any:
        return (
            self._command
            if commands is None
            else update_wrapper(_Call(self._command, commands), self._command.__get__(commands))
        )


class _Call(partial[Any]):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        call = super().__call__(*args, **kwargs)
        self.args[0]._session.monitor.announce(call)
        return call


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


class Task:
    """Work in the background. It reports through a monitor, so it has no result."""

    def __init__(self, work: Callable[[], Coroutine[Any, Any, None]], on_done: Callable[[Task], None]) -> None:
        self._task, self._on_done = asyncio.create_task(work(), name=_NAME), on_done
        self._task.add_done_callback(self._report)

    def _report(self, _: object) -> None:
        self._on_done(self)

    def cancel(self) -> None:
        if not self._task.cancelling():  # a second cancel would break into its clean-up
            self._task.cancel()

    async def join(self, patience: float) -> None:
        """Wait for a cancelled task to clean up. One that swallowed the cancel is cancelled again."""
        for _ in range(2):
            await asyncio.wait([self._task], timeout=patience)
            if not self._task.cancel():
                return


async def run_to_end(work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Finish `work` even if the caller is cancelled, which an anyio scope does again at every await."""
    task = asyncio.create_task(work(), name=_NAME)
    if _is_our_task():  # a tool that closes its own stream must let the close cancel it
        return await asyncio.shield(task)
    cancels: list[BaseException] = []  # a name for the error would make a cycle with it, and keep the whole stream
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancels[:] = [error]
    task.result()
    if cancels:
        raise cancels.pop()
    return None


def _is_our_task() -> bool:
    task = asyncio.current_task()
    return task is not None and task.get_name() == _NAME


async def call_user_function(function: Callable[[], Any], is_async: bool, on_start: Callable[[], None]) -> Any:
    try:
        if is_async:
            on_start()
        result = function() if is_async else await _in_thread(function, on_start)
        return await result if inspect.isawaitable(result) else result
    except asyncio.CancelledError as error:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        raise RuntimeError("something that it awaited was cancelled") from error


async def _in_thread(function: Callable[[], Any], on_start: Callable[[], None]) -> Any:
    """A daemon thread of its own: a pool would cap parallel tools, and hold up the interpreter's exit."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def call() -> None:
        try:
            future.set_result(function())
        except BaseException as error:  # a future can carry neither StopIteration nor SystemExit
            usable = isinstance(error, Exception) and not isinstance(error, StopIteration)
            future.set_exception(error if usable else RuntimeError(repr(error)))

    threading.Thread(target=contextvars.copy_context().run, args=[call], name=_NAME, daemon=True).start()
    on_start()
    return await asyncio.wrap_future(future)
