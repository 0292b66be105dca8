"""Runs the tools that an agent asks of the client, each call at most once."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

from langgraph_client._async.native.concurrency import Monitor, call_user_function
from langgraph_client._async.stream.tasks import Tasks
from langgraph_client._core.codec import Json, plain
from langgraph_client._core.folds.message import MessageRecord
from langgraph_client._core.options import ClientTool
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.thread.run_state import RunState
from langgraph_client._core.thread.stream_options import StreamOptions
from langgraph_client._core.thread.tool_requests import calls_so_far
from langgraph_client.errors import ToolInterruptedError

TOOL_CLEAN_UP_TIME = 10.0  # for a cancelled async tool's `finally` blocks


class _Execution:
    def __init__(
        self, options: StreamOptions, monitor: Monitor, tasks: Tasks, call: Json, earlier: list[_Execution]
    ) -> None:
        self.call = call
        self.is_barrier = not options.tools[call["name"]].parallel
        self.steps_begun = 0  # its `before_tool`, and then the tool
        self._options, self._monitor = options, monitor
        self.job = tasks.start(lambda: self._run(earlier), TOOL_CLEAN_UP_TIME)

    async def answer(self) -> Any:
        await self._monitor.wait(lambda: self.job.is_done)
        return _unknown("it was stopped") if self.job.error else self.job.value

    async def _run(self, earlier: list[_Execution]) -> Any:
        options = self._options
        try:
            if options.before_tool:
                await self._await_turn(earlier)
                await self._call(options.before_tool, deepcopy(self.call))
        except Exception as error:
            return _error(f"The call was refused: {str(error) or type(error).__name__}")
        await self._await_turn(earlier)
        try:
            function = options.tools[self.call["name"]].function
            result = await self._call(function, **deepcopy(self.call["args"]))
            answer = plain(result, "The tool's result")
        except Exception as error:
            result = answer = _error(f"{type(error).__name__}: {error}")
        try:
            if options.after_tool:
                await self._call(options.after_tool, deepcopy(self.call), result)
        except Exception as error:  # the tool has had its effect, so its result still stands
            logger.warning("after_tool raised %s", type(error).__name__)
        return answer

    async def _await_turn(self, earlier: list[_Execution]) -> None:
        """Each step starts after the same step of the calls before, or at a barrier, after their end."""
        await self._monitor.wait(lambda: all(map(self._may_follow, earlier)))

    def _may_follow(self, other: _Execution) -> bool:
        return other.job.is_done or (other.steps_begun > self.steps_begun and not (self.is_barrier or other.is_barrier))

    async def _call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return await call_user_function(
            partial(function, *args, **kwargs), inspect.iscoroutinefunction(function), self._begin
        )

    def _begin(self) -> None:
        with self._monitor:
            self.steps_begun += 1


class ClientTools:
    def __init__(self, options: StreamOptions, monitor: Monitor, tasks: Tasks) -> None:
        self._options, self._monitor, self._tasks = options, monitor, tasks
        self._running: list[_Execution] = []
        self._asked: dict[tuple[str, str], _Execution | str] = {}  # by interrupt and call; a string is why not
        self._early: list[tuple[MessageRecord, _Execution]] = []  # started before the server asked
        self._considered: set[tuple[MessageRecord, str]] = set()  # calls that are not to be started early again

    async def answers(self, run: RunState, calls: dict[str, Json]) -> dict[str, Any]:
        """Run the calls of one pause, given by interrupt id, and give each interrupt's answer."""
        with self._monitor:
            written = run.projections.messages.records
            self._considered |= {(message, call["id"]) for message in written for call in calls.values()}
            keys = {(interrupt_id, call["id"]): call for interrupt_id, call in calls.items()}
            self._asked = asked = {key: self._asked.get(key) or self._claim(call) for key, call in keys.items()}
        answers = {}
        for (interrupt_id, call_id), execution in asked.items():
            answers[interrupt_id] = {
                call_id: _unknown(execution) if isinstance(execution, str) else await execution.answer()
            }
        return answers

    def watch(self, run: RunState, *, is_new_turn: bool) -> None:
        """Start eager tools as the model writes their calls. Only for a run of our own: a replay asks for nothing."""
        if is_new_turn:
            self._early.clear()
            self._considered.clear()
        if any(tool.eager for tool in self._options.tools.values()):
            self._tasks.start(lambda: self._watch(run))

    def drop(self) -> None:
        """Stop what is running, and what is waiting for its turn."""
        with self._monitor:
            for execution in reversed(self._running):
                execution.job.stop(ToolInterruptedError("The run was cancelled."))

    async def stop(self) -> None:
        """`drop`, and wait for the tools to clean up."""
        self.drop()
        for execution in list(self._running):
            await execution.job.task.join(TOOL_CLEAN_UP_TIME)

    async def _watch(self, run: RunState) -> None:
        records, first, seen = run.projections.messages.records, 0, 0

        def chunks() -> int:
            return sum(len(message.call_chunks) for message in records[first:])

        while await self._monitor.wait(lambda: run.has_ended or run.is_stopping or chunks() > seen):  # noqa: B023
            with self._monitor:
                if run.has_ended or run.is_stopping:
                    return
                self._start_early(records[first:])
                while first < len(records) and records[first].status != "streaming":
                    first += 1
                seen = chunks()

    def _start_early(self, messages: list[MessageRecord]) -> None:
        for message in messages:
            waiting: list[ClientTool] = []  # the tools of this message's earlier calls that have not started
            for call in calls_so_far(message) if message.status in ("streaming", "completed") else ():
                tool = self._options.tools.get(call["name"])
                if tool is None or (message, call["id"]) in self._considered:
                    continue
                is_blocked = waiting and not all(other.parallel for other in [*waiting, tool])
                if tool.eager and call["args"] is not None and not is_blocked and self._is_untried(message, call):
                    self._considered.add((message, call["id"]))
                    self._early.append((message, self._start(call)))
                else:
                    waiting.append(tool)

    def _is_untried(self, message: MessageRecord, call: Json) -> bool:
        """A retried message may repeat a call that its abandoned attempt has started."""
        tried = (early.call["id"] for earlier, early in self._early if earlier.namespace == message.namespace)
        return bool(call["id"]) and call["id"] not in tried

    def _claim(self, call: Json) -> _Execution | str:
        same_id = [early for early in self._early if early[1].call["id"] == call["id"]]
        if not same_id:
            return self._start(call)
        message, execution = early = max(same_id, key=lambda early: early[1].call == call)
        self._early.remove(early)
        if execution.call != call:
            return "it had already been started with other arguments"
        return execution if message.status == "completed" else "it was started for a message that was abandoned"

    def _start(self, call: Json) -> _Execution:
        self._running = [execution for execution in self._running if not execution.job.is_done]
        self._running.append(_Execution(self._options, self._monitor, self._tasks, call, list(self._running)))
        return self._running[-1]


def _error(text: str) -> Json:
    return {"error": text.encode(errors="replace").decode()}


def _unknown(reason: str) -> Json:
    return _error(f"The result of this call is unknown: {reason}, and it is not run twice.")
