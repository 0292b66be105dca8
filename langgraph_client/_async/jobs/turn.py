"""One turn on a thread stream, from opening it to leaving nothing behind. `ask` and `delegate` differ in its middle."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any, Literal
from uuid import UUID, uuid4

from langgraph_client._async.http import Http
from langgraph_client._async.native.concurrency import run_to_end
from langgraph_client._async.native.turns import call_blocking, time_limit
from langgraph_client._async.resources.threads import ThreadsClient
from langgraph_client._async.stream.conversation import StartOptions
from langgraph_client._async.stream.run import Run
from langgraph_client._core.chat.user_input import Content, checked_content, has_paths
from langgraph_client._core.folds.message import add_usage
from langgraph_client._core.jobs.result import Result, turn_in
from langgraph_client._core.jobs.tool_uses import ToolUses
from langgraph_client._core.jobs.turns import cancel_own, runs_after
from langgraph_client._core.options import ClientTool, Limits, require_number
from langgraph_client._core.rest.retry import logger
from langgraph_client.errors import InvalidInputError, LangGraphError, NotFoundError, StreamClosedError

_CHANNELS = ("messages",)  # for the usage of model calls that no state keeps
_CLEAN_UP_TIME = 10  # seconds
_DELETE_ATTEMPTS = 3  # a caller whose server is down must not wait for a second whole round of retries


class _StreamOptions(StartOptions, total=False):
    headers: Mapping[str, str] | None
    transport: Literal["auto", "sse", "websocket", "runs"] | Callable[..., Any]
    idle_timeout: float | None
    limits: Limits
    tools: Iterable[ClientTool | Callable[..., Any]]
    before_tool: Callable[[dict[str, Any]], object] | None
    after_tool: Callable[[dict[str, Any], Any], object] | None
    messages_key: str
    reply_nodes: Sequence[str] | None


class TurnOptions(_StreamOptions, total=False):
    """The keywords of `send`, and those of `threads.stream` that bear on one turn."""

    message_id: str | None


_START_KEYS = StartOptions.__annotations__.keys()
_STREAM_KEYS = _StreamOptions.__annotations__.keys() - _START_KEYS


class Turn:
    """Making one checks its arguments, and sends nothing.

    Attributes:
        runs: Those of the turn so far.
    """

    def __init__(
        self, http: Http, assistant_id: str, thread_id: str | UUID | None, timeout: float | None, options: TurnOptions
    ) -> None:
        given: dict[str, Any] = dict(options)
        if unknown := given.keys() - TurnOptions.__annotations__.keys():
            raise InvalidInputError(f"There is no option {min(unknown)!r}.")
        if timeout is not None:
            require_number("timeout", timeout, above=0)
        for_stream = {name: given[name] for name in _STREAM_KEYS & given.keys()}
        threads = ThreadsClient(http)
        self.thread = threads.stream(thread_id, assistant_id=assistant_id, channels=_CHANNELS, **for_stream)
        self.runs: list[Run] = []
        self._session = self.thread._session
        self._http = http
        self._has_own_thread = thread_id is None
        self._timeout = timeout
        self._start_options = {name: given[name] for name in _START_KEYS & given.keys()}
        self._message_id: str | None = given.get("message_id")
        self._adopted: Run | None = None
        self._outcome: Literal["completed", "interrupted"] | None = None
        self._phase: Literal["open", "closing", "closed"] = "open"

    async def carry_out(self, steps: Callable[[], Awaitable[None]]) -> Result:
        """`steps` starts the turn and sees it through its pauses. If they do not finish, the run is cancelled."""
        self._http.attach(self)  # closing the client must not leave the run or the thread behind either
        try:
            async with time_limit(self._timeout, f"The turn took longer than timeout={self._timeout} s.", self.close):
                await self.thread.__aenter__()
                await steps()
                result = await self._result()
            self._outcome = result.status
            return result
        finally:
            await self.close()

    async def close(self) -> None:
        """The first caller cleans up, and any other waits for that."""
        await run_to_end(self._close)

    async def start(self, content: Content | None) -> None:
        """If an idempotency key gives an earlier turn, that is taken up where it is now."""
        if content is None:
            run = await self.thread.run.start(**self._start_options)
        else:
            if has_paths(content):
                content = await call_blocking(checked_content, content)
            if self._message_id is None and not self._has_own_thread:
                self._message_id = str(uuid4())  # to find where the turn begins in the conversation
            run = await self.thread.run.send(content, message_id=self._message_id, **self._start_options)
        self.runs.append(run)
        self.thread.subscribe(
            ["tools"]
        )  # for the runs after a pause: no message has the arguments that a person edited
        if run.is_duplicate:
            later = await self._session.perform(runs_after(self._session.control, run._state))
            self.runs += [Run(self._session, state, state.id) for state in later]

    def adopt(self) -> None:
        """The latest run is this turn's to cancel, though an earlier attempt started it."""
        self._adopted = self.runs[-1]

    async def _result(self) -> Result:
        last = self.runs[-1]
        output = await last.output
        calls = ToolUses()
        text = ""
        for run in self.runs:
            with suppress(*(() if run is last else (LangGraphError,))):  # an earlier run may have failed
                async for call in run.all_tool_calls:
                    calls.add(call._record)
                text = await run.text.get() or text
        conversation = last.transcript_of(output)
        return Result(
            status="interrupted" if last.interrupted else "completed",
            text=text,
            messages=conversation if self._has_own_thread else turn_in(conversation, self._message_id),
            tool_calls=calls.as_list(),
            usage=reduce(add_usage, [run.usage for run in self.runs]),
            usage_by_model=reduce(add_usage, [run.usage_by_model for run in self.runs]),
            output=output,
            approvals=last.approvals,
            interrupts=last.interrupts,
            thread_id=None if self._has_own_thread and not last.interrupted else self.thread.thread_id,
        )

    async def _close(self) -> None:
        monitor = self._session.monitor
        with monitor:
            is_first = self._phase == "open"
            self._phase = "closing" if is_first else self._phase
        if not is_first:
            await monitor.wait(lambda: self._phase == "closed")
            return
        try:
            await self._clean_up()
        finally:
            self._http.detach(self)
            with monitor:
                self._phase = "closed"

    async def _clean_up(self) -> None:
        try:
            if self._outcome is None:
                async with time_limit(_CLEAN_UP_TIME, "the server did not answer", self.thread.close):
                    await self._cancel()
        except StreamClosedError:
            pass  # it was never opened
        except (LangGraphError, TimeoutError) as error:
            logger.warning("thread %s: its run could not be cancelled (%s)", self.thread.thread_id, error)
        finally:
            await self.thread.close()
        may_exist = self._session.thread.command_count > 0
        if self._has_own_thread and may_exist and self._outcome != "interrupted":
            await self._delete_thread()

    async def _cancel(self) -> None:
        with self._session.monitor:
            job = cancel_own(self._session.control)
        if job:
            await self._session.result(job)
        elif self._adopted:
            await self._adopted.cancel()

    async def _delete_thread(self) -> None:
        http = self._http
        thread_id = self.thread.thread_id
        retry = replace(http.retry, max_attempts=min(http.retry.max_attempts, _DELETE_ATTEMPTS))
        brief = http.derive(http.options.derived(None, ..., ..., _CLEAN_UP_TIME, retry, None))
        try:
            with suppress(NotFoundError):
                await ThreadsClient(brief).delete(thread_id, headers=self._session.options.headers)
        except LangGraphError as error:
            logger.warning("thread %s was made for one turn, and could not be deleted (%s)", thread_id, error)
