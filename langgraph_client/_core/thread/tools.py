"""Runs the tools that an agent asks of the client, each call at most once."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

from langgraph_client._core.codec import Json, as_dict, plain
from langgraph_client._core.folds.message import MessageRecord
from langgraph_client._core.options import ClientTool
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.thread.effects import Host, Invoke, Procedure, Wait, sleep
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.server.claims import Claim, Claims
from langgraph_client._core.thread.tool_requests import CallsSoFar
from langgraph_client._core.timings import CLAIM_LEASE, QUIET, TOOL_CLEAN_UP
from langgraph_client.errors import NotFoundError, PermissionDeniedError, ToolInterruptedError

NOTES_KEY = "langgraph_client_tool_calls"
"""In a thread's metadata: the client-side calls that were begun last, and by whom."""
_MOST_NOTES = 32


class _Execution:
    def __init__(self, host: Host, options: StreamOptions, call: Json, earlier: list[_Execution]) -> None:
        self.call = call
        self.is_barrier = not options.tools[call["name"]].parallel
        self.steps_begun = 0  # its `before_tool`, and then the tool
        self._options = options
        self.job = host.spawn(self._run(earlier), TOOL_CLEAN_UP)

    def answer(self) -> Procedure[Any]:
        yield Wait(lambda: self.job.is_done)
        return _unknown("it was stopped") if self.job.error else self.job.value

    def _run(self, earlier: list[_Execution]) -> Procedure[Any]:
        options = self._options
        try:
            if options.before_tool:
                yield self._turn_after(earlier)
                yield self._call(options.before_tool, deepcopy(self.call))
        except Exception as error:
            return _error(f"The call was refused: {str(error) or type(error).__name__}")
        yield self._turn_after(earlier)
        try:
            function = options.tools[self.call["name"]].function
            result = yield self._call(function, **deepcopy(self.call["args"]))
            answer = plain(result, "The tool's result")
        except Exception as error:
            result = answer = _error(f"{type(error).__name__}: {error}")
        try:
            if options.after_tool:
                yield self._call(options.after_tool, deepcopy(self.call), result)
        except Exception as error:  # the tool has had its effect, so its result still stands
            logger.warning("after_tool raised %s", type(error).__name__)
        return answer

    def _turn_after(self, earlier: list[_Execution]) -> Wait:
        """Each step starts after the same step of the calls before, or at a barrier, after their end."""
        return Wait(lambda: all(map(self._may_follow, earlier)))

    def _may_follow(self, other: _Execution) -> bool:
        return other.job.is_done or (other.steps_begun > self.steps_begun and not (self.is_barrier or other.is_barrier))

    def _call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Invoke:
        return Invoke(partial(function, *args, **kwargs), inspect.iscoroutinefunction(function), self._begin)

    def _begin(self) -> None:
        self.steps_begun += 1


class ClientTools:
    """Any number of streams may have a thread open with the same tools. The one that holds the claim runs them.

    Before it begins a call, it notes that in the thread's metadata. If it then dies or is closed, the next holder
    finds the note, and tells the agent that the call's result is unknown.
    """

    def __init__(self, host: Host, options: StreamOptions, claims: Claims) -> None:
        self._host = host
        self._options = options
        self._claims = claims
        self._claim: Claim | None = None
        self._notes: list[str] = []  # the calls that this stream has begun lately
        self._is_noting = False
        self._running: list[_Execution] = []
        self._asked: dict[tuple[str, str], _Execution | str] = {}  # by interrupt and call; a string is why not
        self._early: list[tuple[MessageRecord, _Execution]] = []  # started before the server asked
        self._considered: set[tuple[MessageRecord, str]] = set()  # calls that are not to be started early again

    def claim(self) -> Claim:
        if self._claim is None or self._claim.error or self._claim.job.error:
            self._claim = self._claims.take("tools")
        return self._claim

    def release(self) -> None:
        """Give up the claim, unless calls that were started early still await their pause."""
        if self._claim and not (self._early or self._is_noting):
            self._claim.release()
            self._claim = None

    def answers(self, run: RunState, calls: dict[str, Json]) -> Procedure[dict[str, Any]]:
        """Run the calls of one pause, given by interrupt id, and give each interrupt's answer."""
        written = run.projections.messages.records
        self._considered |= {(message, call["id"]) for message in written for call in calls.values()}
        begun = yield from self._note([f"{interrupt_id}/{call['id']}" for interrupt_id, call in calls.items()])
        asked = {}
        for interrupt_id, call in calls.items():
            key = interrupt_id, call["id"]
            is_begun = not begun.isdisjoint({f"{interrupt_id}/{call['id']}", f"{run.latest.id}/{call['id']}"})
            asked[key] = self._asked.get(key) or ("another client began it" if is_begun else self._execution_of(call))
        self._asked = asked
        answers = {}
        for (interrupt_id, call_id), execution in asked.items():
            answers[interrupt_id] = {
                call_id: _unknown(execution) if isinstance(execution, str) else (yield from execution.answer())
            }
        return answers

    def watch(self, run: RunState, *, is_new_turn: bool) -> None:
        """Start eager tools as the model writes their calls. Only for a run of our own: a replay asks for nothing."""
        if is_new_turn:
            self._early.clear()
            self._considered.clear()
        if any(tool.eager for tool in self._options.tools.values()):
            self._host.spawn(self._watch(run))

    def drop(self) -> None:
        """Stop what is running, and what is waiting for its turn."""
        for execution in reversed(self._running):
            execution.job.stop(ToolInterruptedError("The run was cancelled."))

    def stop(self) -> Procedure[None]:
        """`drop`, and wait for the tools to clean up."""
        self.drop()
        jobs = [execution.job for execution in self._running]
        yield Wait(lambda: all(job.has_exited for job in jobs), TOOL_CLEAN_UP)

    def _note(self, calls: list[str]) -> Procedure[set[str]]:
        """Note that these calls are about to begin. Gives the calls that other clients have noted."""
        api = self._claims.api
        yield Wait(lambda: not self._is_noting)
        self._is_noting = True
        try:
            is_held = yield from self.claim().settled()
            theirs = _notes_in((yield from api.thread())) - set(self._notes)
            self._notes = [*self._notes[-_MOST_NOTES:], *(call for call in calls if call not in theirs)]
            note = {"holder": self._claims.holder, "calls": [*theirs.intersection(calls), *self._notes]}
            try:
                yield from api.call(api.to("PATCH", json={"metadata": {NOTES_KEY: note}}))
            except (PermissionDeniedError, NotFoundError):  # a dead holder's claim is then the only trace
                return set(calls) if self.claim().is_inherited else theirs
            return theirs if is_held else theirs | (yield from self._yield_to_rival(calls, theirs))
        finally:
            self._is_noting = False

    def _yield_to_rival(self, calls: list[str], theirs: set[str]) -> Procedure[set[str]]:
        """With no claim, the client whose note was written last runs the calls. The others give it time to answer."""
        yield sleep(QUIET / 2)
        note = as_dict(as_dict(as_dict((yield from self._claims.api.thread())).get("metadata")).get(NOTES_KEY))
        lost = set(calls) if note.get("holder") != self._claims.holder else set()
        if lost or not theirs.isdisjoint(calls):
            yield sleep(CLAIM_LEASE)
        return lost

    def _watch(self, run: RunState) -> Procedure[None]:
        records = run.projections.messages.records
        writers: dict[MessageRecord, CallsSoFar] = {}
        count = 0

        def has_news() -> bool:
            is_new = len(records) > count or any(writer.is_behind for writer in writers.values())
            return run.has_ended or (is_new and run.phase != "stopping")

        try:
            while (yield Wait(has_news)) and not run.has_ended:
                writers |= {message: CallsSoFar(message) for message in records[count:]}
                count = len(records)
                for message, writer in list(writers.items()):
                    if message.sealed:
                        del writers[message]
                    yield from self._start_early(run, message, writer.advance())
        finally:
            self._early.clear()
            self.release()

    def _start_early(self, run: RunState, message: MessageRecord, calls: list[Json]) -> Procedure[None]:
        waiting: list[ClientTool] = []  # the tools of this message's earlier calls that have not started
        for call in calls if message.status in ("streaming", "completed") else ():
            tool = self._options.tools.get(call["name"])
            if tool is None or (message, call["id"]) in self._considered:
                continue
            is_blocked = waiting and not all(other.parallel for other in [*waiting, tool])
            if not tool.eager or call["args"] is None or is_blocked or not self._is_untried(message, call):
                waiting.append(tool)
                continue
            yield from self._note([f"{run.latest.id}/{call['id']}"])
            if (message, call["id"]) not in self._considered and run.phase == "live":
                self._considered.add((message, call["id"]))
                self._early.append((message, self._start(call)))

    def _is_untried(self, message: MessageRecord, call: Json) -> bool:
        """A retried message may repeat a call that its abandoned attempt has started."""
        tried = (early.call["id"] for earlier, early in self._early if earlier.namespace == message.namespace)
        return bool(call["id"]) and call["id"] not in tried

    def _execution_of(self, call: Json) -> _Execution | str:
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
        self._running.append(_Execution(self._host, self._options, call, list(self._running)))
        return self._running[-1]


def _notes_in(thread: Json | None) -> set[str]:
    return set(map(str, as_dict(as_dict(as_dict(thread).get("metadata")).get(NOTES_KEY)).get("calls") or ()))


def _error(text: str) -> Json:
    return {"error": text.encode(errors="replace").decode()}


def _unknown(reason: str) -> Json:
    return _error(f"The result of this call is unknown: {reason}, and it is not run twice.")
