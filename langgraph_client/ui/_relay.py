"""Writes an encoder's frames to one browser.

The run is read in a task of its own, which never waits for the browser. Whatever it has encoded by the time the writer
wakes goes out in one write.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from langgraph_client import Run
from langgraph_client.errors import LangGraphError

from ._ask import Refusal
from ._calls import RunView
from ._chat import Chat
from ._encoder import Encoder

TICK = 5.0  # seconds. A silent tick sends a heartbeat, so no silence is longer than two.
STALLED_TICKS = 12  # a browser that takes nothing for this long is dropped

PRIVATE = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
UNBUFFERED = {"cache-control": "no-cache, no-store, no-transform", "x-accel-buffering": "no"}


def response_to(refusal: Refusal) -> Response:
    return PlainTextResponse(refusal.text, refusal.status, {**PRIVATE, **refusal.headers})


class Relay(Response):
    """`work` finds or starts a run, and plays it. If it raises first, `explain` gives the response."""

    media_type = "text/event-stream"

    def __init__(
        self,
        work: Callable[[Relay], Awaitable[None]],
        encoder: Encoder,
        explain: Callable[[Exception], Refusal],
        headers: Mapping[str, str],
    ) -> None:
        self.status_code, self.background = 200, None
        self.init_headers({**PRIVATE, **UNBUFFERED, **headers})
        self.encoder = encoder
        self._work = work
        self._explain = explain
        self._has_left = asyncio.Event()
        self._news = asyncio.Event()
        self._refusal: Refusal | None = None
        self._is_playing = False
        self._quiet_ticks = 0

    @contextmanager
    def queueing(self) -> Iterator[None]:
        """A status can tell of a failure only before the first byte. But a proxy will not wait out a long queue."""
        timer = asyncio.get_running_loop().call_later(2 * TICK, self._news.set)
        try:
            yield
        finally:
            timer.cancel()

    async def unless_left(self, work: Coroutine[None, None, None]) -> bool:
        """Do `work` for as long as the browser stays, and say whether it was finished.

        All else goes on without the browser: a page that reloads just after Send must still find its message.
        """
        working = asyncio.create_task(work)
        leaving = asyncio.create_task(self._has_left.wait())
        try:
            done, _ = await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            await _end([working, leaving])
        if working in done:
            working.result()
        return working in done and (self.encoder.has_ended or not self._has_left.is_set())

    async def play(self, run: Run, chat: Chat, *, is_late: bool = False) -> None:
        encoder, news = self.encoder, self._news
        if chat.has_trimmed_states:
            encoder.hide(await chat.thread.transcript())
        progress = await chat.progress_of(run) if is_late else None
        self._open(run)
        if progress:
            encoder.start_from(progress)
        failure = None
        try:
            async for part in run.parts:
                encoder.feed(part)
                news.set()
        except LangGraphError as error:
            failure = error
        encoder.end(failure)
        news.set()

    async def restate(self, chat: Chat) -> None:
        """Show a chat that is at rest. An error would hide the interrupts that a refused answer has left open."""
        values = await chat.stored_state()
        failure = None if chat.thread.interrupts else await chat.failure()
        self._open(chat.thread)
        self.encoder.catch_up(values)
        self.encoder.end(failure)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reader = asyncio.create_task(self._read())
        listener = asyncio.create_task(self._listen(receive))
        tasks = [reader, listener]
        try:
            await self._news.wait()
            if self._refusal:
                return await response_to(self._refusal)(scope, receive, send)
            tasks += map(asyncio.create_task, [self._write(send), self._beat()])
            await asyncio.wait(set(tasks) - {reader}, return_when=asyncio.FIRST_COMPLETED)
            if self._has_left.is_set():
                await reader  # it may have a run to stop
        finally:
            await _end(tasks)

    async def _listen(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._has_left.set()

    def _open(self, run: RunView) -> None:
        self._is_playing = True
        self.encoder.open(run)
        self._news.set()

    async def _read(self) -> None:
        try:
            await self._work(self)
        except Exception as error:
            refusal = self._explain(error)
            self._refusal = None if self._is_playing else refusal
            self.encoder.fail(refusal.text)
        self._news.set()

    async def _write(self, send: Send) -> None:
        try:
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
            await self._write_frames(send)
        except OSError:  # how some servers tell of a browser that has left
            self._has_left.set()

    async def _write_frames(self, send: Send) -> None:
        encoder, news, has_more = self.encoder, self._news, True
        while has_more:
            await news.wait()
            news.clear()
            has_more = not encoder.has_ended
            if body := b"".join(encoder.take()):
                await send({"type": "http.response.body", "body": body, "more_body": has_more})
                self._quiet_ticks = 0

    async def _beat(self) -> None:
        """Returns if the browser has stopped reading."""
        while self._quiet_ticks < STALLED_TICKS:
            await asyncio.sleep(TICK)
            self._quiet_ticks += 1
            if self._quiet_ticks > 1 and not self.encoder.has_ended:
                self.encoder.frames.append(b": heartbeat\n\n")
                self._news.set()


async def _end(tasks: list[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
