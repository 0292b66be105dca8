"""A thread stream's control plane, and its callers' waits. No caller does I/O, so a close releases them all."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from langgraph_client._async.http import Http
from langgraph_client._async.native.concurrency import Monitor
from langgraph_client._async.stream.driver import Driver
from langgraph_client._async.transports.endpoint import Endpoint
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.control import Control
from langgraph_client._core.thread.effects import Job, Procedure
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.tracing.run_span import traced

T = TypeVar("T")


class Session:
    """Use `control` and `thread` only with the monitor held."""

    def __init__(self, http: Http, options: StreamOptions) -> None:
        self.options, self.monitor, self._url = options, Monitor(), http.server.url
        self._driver = Driver(Endpoint(http, options), self.monitor)
        self.control = Control(self._driver, options, http.traits)
        self.thread = self.control.thread

    async def perform(self, procedure: Procedure[T]) -> T:
        with self.monitor:
            self.thread.require_open()
            job = self._driver.spawn(procedure)
        return await self.result(job)

    async def result(self, job: Job[T]) -> T:
        await self.monitor.wait(lambda: job.is_done)
        if job.error:
            raise job.error
        return job.value

    async def carry_out(self, submit: Callable[[Control], Command]) -> Command:
        with self.monitor:
            command = traced(submit, self.control, self._url)
        try:
            await self.monitor.wait(lambda: command.is_done)
        except BaseException:
            with self.monitor:
                command.withdraw("The command's caller gave up before it was sent.")
            raise
        command.result()
        return command

    async def cancel(self, only: RunState | None, keep_partial: bool) -> bool:
        with self.monitor:
            job = self.control.cancel(only, keep_partial=keep_partial)
        return await self.result(job)

    def read(self, run: RunState, wanted: frozenset[str] = frozenset()) -> None:
        with self.monitor:
            self.control.read(run, wanted)

    async def aclose(self) -> None:
        with self.monitor:
            job = None if self.thread.phase in ("closing", "closed") else self.control.close()
        if job:
            try:
                await self.monitor.wait(lambda: job.is_done)
                await self._driver.aclose()
            finally:
                with self.monitor:
                    self.thread.on("released")
        await self.monitor.wait(lambda: self.thread.phase == "closed")
