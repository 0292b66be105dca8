"""How the control plane gets things done without doing any I/O.

Its procedures are generators. Each yields what it needs, and a driver sends the result back in, or throws the failure.
What lies between two yields is atomic, on asyncio and on threads alike.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from inspect import GEN_RUNNING, getgeneratorstate
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import httpx
from msgspec import Struct

from langgraph_client._core.options import RetryPolicy
from langgraph_client._core.rest.retry import Backoff
from langgraph_client._core.timings import CLEAN_UP
from langgraph_client._core.wire.sse import Frame
from langgraph_client.errors import LangGraphError, StreamClosedError

T = TypeVar("T")


class Wait(Struct):
    """Wait until `condition` holds, or for `timeout` seconds. Gives whether the condition holds."""

    condition: Callable[[], object]
    timeout: float | None = None


class Call(Struct):
    """One HTTP request, sent once. Gives its JSON. `on_accepted` hears of a good status before the body is read."""

    method: str
    path: str
    json: object = None
    params: Mapping[str, Any] | None = None
    headers: Mapping[str, str] | None = None
    on_accepted: Callable[[], None] | None = None


class Listen(Struct):
    """The thread's events, from the transport, until the connection ends. An empty batch is a sign of life."""

    channels: Sequence[str]
    deliver: Callable[[Sequence[bytes | str]], None]


class Stream(Struct):
    """A request that is answered with server-sent events, until the response ends. It uses `call` up."""

    call: Call
    on_open: Callable[[Mapping[str, str]], None]
    deliver: Callable[[list[Frame]], None]


class Invoke(Struct):
    """A function of the user's, sync or async. Gives its result."""

    function: Callable[[], Any]
    is_async: bool
    on_start: Callable[[], None]


Effect: TypeAlias = Wait | Call | Listen | Stream | Invoke
Procedure: TypeAlias = Generator[Effect, Any, T]


class Job(Generic[T]):
    """A procedure that runs in the background.

    Attributes:
        is_done: It has its `value` or its `error`.
        has_exited: Its last effect has been undone too, such as a socket closed or a tool's `finally` run.
        interrupt: Set by the driver, to break off the effect that is under way.
    """

    value: T

    def __init__(self, procedure: Procedure[T], clean_up_time: float = CLEAN_UP) -> None:
        self.is_done = self.has_exited = False
        self.error: Exception | None = None
        self.clean_up_time = clean_up_time
        self.interrupt: Callable[[], None] = lambda: None
        self._procedure = procedure

    def advance(self, result: object = None, failure: Exception | None = None) -> Effect | None:
        """For the driver: hand in the outcome of the last effect, and get the next, or `None` at the end."""
        try:
            if not self.is_done:
                effect = self._procedure.throw(failure) if failure else self._procedure.send(result)
                if not self.is_done:
                    return effect
                self._procedure.close()  # it has stopped itself
        except StopIteration as end:
            self.value = end.value
            self.is_done = True
        except Exception as error:  # whatever it is, someone may be waiting
            self.error = self.error or error
            self.is_done = True
        return None

    def stop(self, error: Exception | None = None) -> None:
        """End the procedure where it is. Its `finally` blocks run now."""
        if not self.is_done:
            self.error = error or closed_error()
            self.is_done = True
            if getgeneratorstate(self._procedure) != GEN_RUNNING:
                self._procedure.close()
                self.interrupt()

    def result(self) -> Procedure[T]:
        yield Wait(lambda: self.is_done)
        if self.error:
            raise self.error
        return self.value


class Host(Protocol):
    """What a driver offers besides effects. None of it blocks."""

    @property
    def retry(self) -> RetryPolicy: ...

    def now(self) -> float:
        """Seconds on a clock that never goes back."""

    def date(self) -> float:
        """Seconds since the epoch."""

    def spawn(self, procedure: Procedure[T], clean_up_time: float = CLEAN_UP) -> Job[T]:
        """Run it in the background, from the next chance on. Raises `StreamClosedError` once the driver is closed."""

    def request(self, call: Call) -> httpx.Request:
        """The request that `call` would be, for an error to carry."""

    def retry_delay(self, backoff: Backoff, error: LangGraphError, began: float, *, progressed: bool = False) -> float:
        """`backoff.delay`, in view of what the client knows of the server."""


def sleep(seconds: float) -> Wait:
    return Wait(lambda: False, seconds)


def changes(read: Callable[[], object]) -> Callable[[], bool]:
    """A condition that holds once `read` gives something else than it does now."""
    before = read()
    return lambda: read() != before


def at_once(procedure: Procedure[T]) -> Job[T]:
    """Run a procedure that needs no effect, and so no task or thread."""
    job = Job(procedure)
    if job.advance():
        raise AssertionError("A procedure that was to end at once did not. This is a bug in the client.")
    return job


def alongside(host: Host, procedure: Procedure[T], *others: Procedure[Any] | None) -> Procedure[tuple[T, list[Any]]]:
    """The results of independent procedures, in the time of the slowest. One that is `None` gives `None`."""
    jobs = [host.spawn(other) if other else None for other in others]
    try:
        own = yield from procedure
        results = []
        for job in jobs:
            results.append((yield from job.result()) if job else None)
        return own, results
    finally:
        for job in filter(None, jobs):
            job.stop()


def closed_error() -> StreamClosedError:
    return StreamClosedError("The thread stream is closed.")
