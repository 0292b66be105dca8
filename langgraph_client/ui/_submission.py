"""The life of a POST: it waits for its turn, starts its run, and stays with the browser until one of the two ends."""

from __future__ import annotations

import asyncio
from contextlib import AsyncExitStack, suppress

from langgraph_client import Run
from langgraph_client.errors import ConflictError, LangGraphError

from ._ask import Ask, Refusal
from ._chat import Chat
from ._protocol import FrontEnd
from ._relay import Relay
from ._staleness import VERSION_HEADER, version_after
from ._stop import stop
from ._visit import Visit

_RETRY_DELAY = 0.2  # seconds, after the server has said that the thread is busy with a run that we cannot see
_MOST_RETRIES = 25


class Submission:
    """`lock` is the chat's. It orders this process's starts and stops, so that a quick Stop finds its run."""

    def __init__(self, ask: Ask, visit: Visit, front_end: FrontEnd, lock: asyncio.Lock, *, stops: bool) -> None:
        self._ask = ask
        self._visit = visit
        self._front_end = front_end
        self._lock = lock
        self._stops = stops

    async def carry_out(self, relay: Relay) -> None:
        """After each wait the request is judged afresh, since the chat has changed meanwhile."""
        retries = 0
        while True:
            async with AsyncExitStack() as stack:
                async with self._lock:
                    chat = await self._open(stack)
                    run = await self._start(chat, may_retry=retries < _MOST_RETRIES)
                if not isinstance(run, ConflictError):
                    return await self._show(relay, chat, run)
                retries = 0 if chat.live_run else retries + 1
                with relay.queueing():
                    if not await relay.unless_left(self._wait(chat)):
                        raise Refusal(400, "The request was closed before its turn came.")

    async def _open(self, stack: AsyncExitStack) -> Chat:
        """A new chat joins the user's list."""
        ask = self._ask
        chat = await stack.enter_async_context(self._visit.open(ask.chat_id))
        if chat.thread.current_run or not ask.said:
            return chat
        if ask.forces_tool:
            raise Refusal(400, "This agent cannot be made to call a tool, so it gives no suggestions.")
        await self._visit.files.check(ask.said.content)
        await stack.aclose()
        return await stack.enter_async_context(self._visit.open(ask.chat_id, lists=True, must_exist=False))

    async def _start(self, chat: Chat, *, may_retry: bool) -> Run | ConflictError | None:
        try:
            return await chat.run_for(self._ask)
        except ConflictError as error:
            if not may_retry:
                raise
            return error

    async def _wait(self, chat: Chat) -> None:
        if not (run := chat.live_run):
            await asyncio.sleep(_RETRY_DELAY)
            return
        try:
            await run.output
        except LangGraphError:
            await asyncio.sleep(0 if run.status == "cancelled" else _RETRY_DELAY)
        if run.status == "cancelled":  # the stop may be another worker's, and our run must not get ahead of its writes
            async with self._lock:
                with suppress(LangGraphError):
                    await stop(self._visit.client, run)

    async def _show(self, relay: Relay, chat: Chat, run: Run | None) -> None:
        if run is None and not self._front_end.can_restate:
            raise Refusal(409, "The chat is not waiting for that.")
        relay.encoder.decisions |= chat.decided
        if relay.encoder.needs_decisions_on(chat.calls):
            with suppress(LangGraphError):
                relay.encoder.decisions |= await chat.runs.decisions()
        if run is None:
            await self._catch_up(relay)
            return
        if self._ask.last_seen == chat.version:  # a page that was behind still is, until it is shown the rest
            relay.headers[VERSION_HEADER] = version_after(run)
            relay.encoder.is_page_current = True
        if not await relay.unless_left(relay.play(run, chat)) and self._stops:
            async with self._lock:
                await stop(self._visit.client, run)

    async def _catch_up(self, relay: Relay) -> None:
        """A page that only watches stops nothing by leaving."""
        async with self._visit.open(self._ask.chat_id) as chat:  # afresh, since a pause may have been dropped
            run = chat.live_run
            relay.encoder.recall(await chat.thread.history())
            await relay.unless_left(relay.play(run, chat, is_late=True) if run else relay.restate(chat))
