"""What the two protocols' encoders share: parts go in, server-sent events come out, and nothing here waits."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from typing import Any

import msgspec

from langgraph_client import Message
from langgraph_client._core.chat.history import with_subgraphs
from langgraph_client._core.codec import as_dict
from langgraph_client.parts import (
    Gap,
    MessageEnd,
    MessageStart,
    Part,
    RunEnd,
    State,
    SubgraphEnd,
    SubgraphStart,
    ToolEnd,
)

from ._calls import RunView, final_values, messages_since
from ._content import Json
from ._conversation import NO_RESULT, Call, Conversation, Result, Turn, apply_edits, turns_in
from ._disclosure import Disclosure, logger
from ._tool_filter import FILTERED, ToolFilter, content_of

_EDGES = frozenset({MessageStart, SubgraphStart, SubgraphEnd})
_encode = msgspec.json.Encoder().encode


def dumps(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:  # a model can split an emoji between two tokens, and UTF-8 has no form for a half
        return json.dumps(value).encode()


class Encoder(ABC):
    """Call `open`, `feed` each part, and then `end`. `fail` ends the stream at any point.

    Attributes:
        frames: Those not yet taken.
        decisions: What people decided about calls, as far as this stream needs to know.
        prompt_id: That of the user's message that the run answers, if the request had one.
        is_page_current: The browser has seen all that came before the run.
    """

    _run: RunView
    _tools: ToolFilter

    def __init__(self, disclosure: Disclosure) -> None:
        self.frames: list[bytes] = []
        self.has_ended = False
        self.decisions: dict[str, Json] = {}
        self.prompt_id: str | None = None
        self.is_page_current = False
        self._disclosure = disclosure
        self._calls: dict[str, Call] = {}  # those of this turn that the browser has
        self._sent_results: dict[str, Result] = {}
        self._has_begun = False
        self._values: Any = None  # the latest root state
        self._shown_state: Json | None = None
        self._internal: set[str] = set()  # the ids of model calls that no browser is to see
        self._restated: dict[str | None, str] = {}  # see `start_from`: each reply's text, by its id
        self._unmarked: set[str] | None = None  # see `hide`
        self._agents: dict[tuple[str, ...], Any] = {}  # the latest state of each unfinished subgraph that is a node

    def take(self) -> list[bytes]:
        frames, self.frames = self.frames, []
        return frames

    def open(self, run: RunView) -> None:
        self._run = run
        self._tools = ToolFilter(run, self.decisions)

    def hide(self, stored: list[Message]) -> None:
        """The thread protocol's states do not mark what middleware wrote in the user's role. The stored one does."""
        self._unmarked = {message.id for message in stored if message.role == "system" and message.id}

    def recall(self, history: list[Message]) -> None:  # noqa: B027 (only a protocol with snapshots needs it)
        """The whole conversation, for a browser that has not said what it holds."""

    def needs_decisions_on(self, calls: list[Call]) -> bool:
        """Whether the stream might restate one of these stored calls, without knowing if its arguments were edited."""
        return False

    def start_from(self, values: Any) -> None:
        """Show a late reader all that the run has stored. The parts, which replay it, then add only the rest."""
        self._take_state(values)
        self._restated = {message.id: message.text for message in self._messages() if message.id}

    def feed(self, part: Part) -> None:
        if type(part) is Gap:  # the core rebuilds what was lost, and that follows
            return
        if type(part) in _EDGES:
            self._note_edge(part)
        for shown in self._tools.let_through(part) if type(part) in FILTERED else (part,):
            if type(shown) is not State:
                self._has_begun |= type(shown) is not RunEnd
                if not ((self._internal or self._restated) and self._skips(shown)):
                    self._take(shown)
            elif not shown.namespace:
                self._take_state(shown.values)
            elif tuple(shown.namespace) in self._agents:
                self._agents[tuple(shown.namespace)] = shown.values
            else:
                self._take_subagents_state(shown)

    def catch_up(self, values: Any) -> None:
        """Send what a stored state has that the browser lacks, where there are no events to read."""
        self._values, self._has_begun = values, True
        self._restate(self._turns())
        self._take_state(values)

    def end(self, error: Exception | None = None) -> None:
        try:
            if not self._has_begun:  # it was stopped before its first state, and the page may await an answer's effect
                self._begin([])
            elif self._run.status in ("completed", "interrupted"):  # a streamed state may lack details, such as usage
                self._values = final_values(self._run) or self._values
            conversation = Conversation.after(self._run, self._last_messages(), self.decisions)
            self._settle_from(conversation.turns)
            for call in conversation.latest_calls.values():  # a step that did not end has streamed no state
                if call.result is None and (shown := self._calls.get(call.id)) and shown.result:
                    call.result = self._sent_results.get(call.id)
            for call in self._calls.values() if not conversation.is_open else ():
                self._settle(call, NO_RESULT)
            failure = self._disclosure.failure(error) if error and not self._was_stopped else None
            self._finish(conversation, failure)
        except Exception as own_error:
            self._fail(self._disclosure.failure(own_error))
        self.has_ended = True

    def fail(self, text: str) -> None:
        if not self.has_ended:
            self._fail(text)
            self.has_ended = True

    @property
    def _was_stopped(self) -> bool:
        return self._run.status == "cancelled"

    def _messages(self) -> list[Message]:
        hidden = self._unmarked or ()
        return [message for message in self._run.transcript_of(self._values) if message.id not in hidden]

    def _turns(self) -> list[Turn]:
        turns = turns_in(self._messages())
        apply_edits(turns, self.decisions)
        return turns

    def _last_messages(self) -> list[Message]:
        """With what paused subgraphs have said, as a reloaded page has it."""
        messages = self._messages()
        for values in self._agents.values() if self._run.interrupts else ():
            own = self._run.transcript_of(values)
            unsure = {message.id for message in own if message.role == "user" and self._unmarked is not None}
            messages += [said for said in with_subgraphs(messages, own)[len(messages) :] if said.id not in unsure]
        return messages

    def _skips(self, part: Part) -> bool:
        """Once a replay has reached the form in which a reply was restated, what follows is news, such as a rewrite."""
        message_id = getattr(part, "message_id", None)
        if isinstance(part, MessageEnd) and self._restated.get(message_id) == part.message.text:
            del self._restated[message_id]
            return True
        return message_id in self._internal or message_id in self._restated

    def _note_edge(self, part: Part) -> None:
        path = tuple(part.namespace)
        match part:
            case MessageStart(message_id, is_internal=True):
                self._internal.add(message_id)
            case MessageStart(message_id):
                self._internal.discard(message_id)
            case SubgraphStart(is_run_by_tool=False) if len(path) == 1 or path[:-1] in self._agents:
                self._agents[path] = None
            case SubgraphEnd(status="completed" | "failed"):
                self._agents.pop(path, None)

    def _send(self, event: Json) -> None:
        self.frames.append(b"data: %b\n\n" % dumps(event))

    def _take_state(self, values: Any) -> None:
        if not self._has_begun and self._predates_prompt(values):
            return
        self._values = values
        if not self._has_begun:
            self._has_begun = True
            self._begin(self._turns())
        elif open_ids := [call.id for call in self._calls.values() if call.result is None]:
            self._settle_from(turns_in(messages_since(self._run, values, open_ids)))
        if self._disclosure.state_keys and (shown := self._disclosure.state(values)) != self._shown_state:
            self._shown_state = shown
            self._send_state(shown)

    def _take_subagents_state(self, state: State) -> None:  # noqa: B027 (only a protocol with subagents needs it)
        """It has the result of a call that was rejected, for which no tool runs."""

    def _predates_prompt(self, values: Any) -> bool:
        """A run that is stopped at once has only the state from before it, which would hide its message."""
        if not (self.prompt_id and self._was_stopped):
            return False
        return all(message.id != self.prompt_id for message in self._run.transcript_of(values))

    def _settle_from(self, turns: list[Turn]) -> None:
        """A call that was rejected, or that middleware answered, has a result though no tool ran."""
        for stored in turns[-1].calls.values() if turns else ():
            if stored.result and (call := self._calls.get(stored.id)):
                self._settle(call, stored.result)

    def _settle(self, call: Call, result: Result) -> None:
        if call.result is None:
            call.result = self._sent_results[call.id] = result
            self._send_result(call, result)

    @abstractmethod
    def _begin(self, turns: list[Turn]) -> None:
        """The run starts from these."""

    @abstractmethod
    def _restate(self, turns: list[Turn]) -> None: ...

    @abstractmethod
    def _take(self, part: Part) -> None:
        """Any part but a state."""

    @abstractmethod
    def _send_result(self, call: Call, result: Result) -> None: ...

    @abstractmethod
    def _send_state(self, values: Json) -> None: ...

    @abstractmethod
    def _finish(self, conversation: Conversation, failure: str | None) -> None: ...

    @abstractmethod
    def _fail(self, text: str) -> None: ...


def result_in(part: ToolEnd) -> Result:
    if is_error := part.status == "failed":
        logger.warning("A tool call failed: %r", part.error)
    return Result(content_of(part), is_error, as_dict(part.output).get("artifact"))
