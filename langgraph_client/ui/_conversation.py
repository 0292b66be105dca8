"""A stored conversation as a chat shows it: turns, each call beside its result, and what the agent waits for."""

from __future__ import annotations

import json
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from langgraph_client import Approval, Message, PendingInterrupt
from langgraph_client._core.repairs import NOT_RUN_RESULT, UNKNOWN_RESULT

from ._ask import digest
from ._calls import RunView, all_distinct, distinct, stored_id
from ._content import Content, Json, content_in


@dataclass(frozen=True)
class Result:
    content: Content
    is_error: bool = False
    artifact: Any = None


NO_RESULT = Result([UNKNOWN_RESULT], is_error=True)  # as the next turn will store it
NOT_RUN = Result([NOT_RUN_RESULT], is_error=True)


@dataclass
class Call:
    id: str
    name: str
    args: Any
    result: Result | None = None
    message_id: str = ""

    @property
    def key(self) -> str:
        """Unlike its id, which some models use again, this names one call in a thread."""
        return f"{self.message_id}:{self.id}"

    def decision_in(self, decisions: dict[str, Json]) -> Json | None:
        """A subgraph's message was not yet stored when its call was decided."""
        return decisions.get(self.key) or decisions.get(f":{self.id}")

    @property
    def fingerprint(self) -> str:
        return digest(self.name, json.dumps(self.args, sort_keys=True))

    def args_after(self, decisions: dict[str, Json]) -> Any:
        """Those that ran. The conversation keeps the model's, even if a person has edited them."""
        decision = self.decision_in(decisions) or {}
        return decision["args"] if "args" in decision and decision["edits"] == self.fingerprint else self.args


@dataclass
class Reply:
    id: str
    message: Message
    calls: list[Call]


@dataclass
class Turn:
    """A user's message, and the replies that follow it. An agent that speaks first has a turn with no `prompt`."""

    id: str
    prompt: Message | None
    replies: list[Reply] = field(default_factory=list)

    @property
    def calls(self) -> dict[str, Call]:
        """By id. Some models use an id again, and then it names the latest."""
        return {call.id: call for reply in self.replies for call in reply.calls}


def reply_of(message_id: str, message: Message) -> Reply:
    message = distinct(message)
    calls = [
        Call(call["id"], call["name"], call["args"], None, message_id) for call in message.tool_calls if call["id"]
    ]
    return Reply(message_id, message, calls)


def turns_in(messages: Iterable[Message]) -> list[Turn]:
    """System messages are left out. They include what middleware wrote in the user's role."""
    turns: list[Turn] = []
    calls: dict[str | None, Call] = {}
    for position, message in enumerate(all_distinct(messages)):
        message_id = message.id or f"message-{position}"
        if message.role == "user":
            turns.append(Turn(message_id, message))
        elif message.role == "assistant":
            turns = turns or [Turn(message_id, None)]
            turns[-1].replies.append(reply := reply_of(message_id, message))
            calls.update((call.id, call) for call in reply.calls)
        elif message.role == "tool" and (call := calls.get(message.tool_call_id)):
            call.result = Result(content_in(message.content), message.is_error, message.artifact)
    return turns


@dataclass
class Pause:
    """What a run that has ended waits for.

    Attributes:
        tools: The calls that the browser is to run.
        tool_interrupts: For each of those that a tool asked for with an interrupt, that interrupt's id.
        questions: The interrupts that are neither.
    """

    approvals: list[Approval] = field(default_factory=list)
    tools: list[Call] = field(default_factory=list)
    tool_interrupts: dict[str, str] = field(default_factory=dict)
    questions: list[PendingInterrupt] = field(default_factory=list)

    @property
    def open_ids(self) -> set[str]:
        return {approval.id for approval in self.approvals} | {asked["interrupt_id"] for asked in self.questions}

    def calls(self) -> Iterator[Call]:
        """Those that await the browser. One that a subgraph made is not in the stored conversation."""
        for approval in self.approvals:
            yield Call(call_id_of(approval), approval.name, approval.args)
        yield from self.tools


def call_id_of(approval: Approval) -> str:
    return approval.tool_call_id or approval.id


def pause_of(run: RunView, turns: list[Turn]) -> Pause:
    if run.status == "completed" and turns and turns[-1].replies:
        return Pause(tools=[call for call in turns[-1].replies[-1].calls if call.result is None])
    if not (run.interrupted or (run.status == "failed" and run.interrupts)):  # the graph may have refused an answer
        return Pause()
    pause = Pause(_matched(run.approvals, turns[-1].calls if turns else {}))
    for interrupt in run.interrupts:
        if call := _call_in(interrupt["value"]):
            pause.tools.append(call)
            pause.tool_interrupts[call.id] = interrupt["interrupt_id"]
        elif all(approval.interrupt_id != interrupt["interrupt_id"] for approval in pause.approvals):
            pause.questions.append(interrupt)
    return pause


def _matched(approvals: list[Approval], calls: dict[str, Call]) -> list[Approval]:
    """Give each approval a card of its own, which shows the arguments that it would run.

    A call's id does not settle that: twins share one, and a subagent may use the same as its parent.
    """
    matched: list[Approval] = []
    for approval in approvals:
        taken = {other.tool_call_id for other in matched}
        namesakes = [call for call in calls.values() if stored_id(call.id) == approval.tool_call_id]
        ids = [call.id for call in namesakes if _shows(call, approval)] if namesakes else [approval.tool_call_id]
        matched.append(replace(approval, tool_call_id=next((each for each in ids if each not in taken), None)))
    return matched


def _shows(call: Call, approval: Approval) -> bool:
    """A tool that asks by itself fills in its defaults."""
    return call.name == approval.name and isinstance(call.args, dict) and call.args.items() <= approval.args.items()


def _pass_on_results(calls: list[Call], waiting: set[str]) -> None:
    """Results are paired with twins in order, which is wrong while an earlier twin still awaits its approval."""
    for call in calls:
        if call.id in waiting and call.result:
            twins = (twin for twin in calls if stored_id(twin.id) == stored_id(call.id) and twin.id not in waiting)
            if heir := next((twin for twin in twins if twin.result is None), None):
                heir.result = call.result
                call.result = None


def apply_edits(turns: list[Turn], decisions: dict[str, Json], waiting: Container[str] = ()) -> None:
    """A call that is `waiting` again had its edit refused."""
    for turn in turns if decisions else ():
        for call in (call for reply in turn.replies for call in reply.calls):
            if not (turn is turns[-1] and call.id in waiting):
                call.args = call.args_after(decisions)


def _call_in(value: Any) -> Call | None:
    match value:
        case {"type": "tool", "tool_call": dict(call)} | {"type": "tool", "toolCall": dict(call)}:
            if isinstance(call.get("id"), str) and isinstance(call.get("name"), str):
                return Call(call["id"], call["name"], call.get("args") or {})
    return None


@dataclass
class Conversation:
    """All that a page needs to draw a chat.

    Attributes:
        is_open: The last turn's run is going or paused, so its calls may yet get results.
        decisions: What a person decided about each call, by its key.
        failure: Why the last turn failed, if it did.
        parent_call_id: It is the work of this call's subagent.
    """

    turns: list[Turn]
    pause: Pause = field(default_factory=Pause)
    is_open: bool = True
    decisions: dict[str, Json] = field(default_factory=dict)
    failure: Exception | None = None
    parent_call_id: str | None = None

    @classmethod
    def after(cls, run: RunView, messages: Iterable[Message], decisions: dict[str, Json] | None = None) -> Conversation:
        turns = turns_in(messages)
        pause = pause_of(run, turns)
        waiting = set(map(call_id_of, pause.approvals))
        _pass_on_results(list(turns[-1].calls.values()) if turns else [], waiting)
        apply_edits(turns, decisions or {}, waiting)
        is_open = bool(pause.tools or pause.approvals) or run.status in ("running", "interrupted")
        return cls(turns, pause, is_open, decisions or {})

    def take_on(self, decisions: dict[str, Json]) -> None:
        """A subagent's decisions are known only by their calls' ids, which may recur. So each must fit its result."""
        for call in (call for turn in self.turns for reply in turn.replies for call in reply.calls):
            decision = call.decision_in(decisions)
            if decision and call.result and (decision["approved"] or call.result.is_error):
                self.decisions[call.key] = decision
        apply_edits(self.turns, self.decisions)

    def result_of(self, call: Call, turn: Turn) -> Result | None:
        return call.result or (None if self.is_open and turn is self.turns[-1] else NO_RESULT)

    @property
    def latest_calls(self) -> dict[str, Call]:
        return self.turns[-1].calls if self.turns else {}

    def decided_calls(self) -> list[Call]:
        """Those whose arguments a person may have edited."""
        waiting = [self.latest_calls.get(call_id_of(approval)) for approval in self.pause.approvals]
        return [call for turn in self.turns for reply in turn.replies for call in reply.calls if call not in waiting]

    def unstored_calls(self) -> list[Call]:
        return [call for call in self.pause.calls() if call.id not in self.latest_calls]
