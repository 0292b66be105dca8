"""What the two protocols' encoders share: parts go in, server-sent events come out, and nothing here waits."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from typing import Any

import msgspec

from langgraph_client import Message
from langgraph_client.parts import Part, State, ToolEnd

from ._content import Json
from ._conversation import NO_RESULT, Call, Conversation, Result, RunView, Turn, turns_in
from ._disclosure import Disclosure, logger
from ._tool_filter import FILTERED, ToolFilter, content_of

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
    """

    _run: RunView
    _tools: ToolFilter

    def __init__(self, disclosure: Disclosure) -> None:
        self.frames: list[bytes] = []
        self.has_ended = False
        self._disclosure = disclosure
        self._calls: dict[str, Call] = {}  # those of this turn that the browser has
        self._sent_results: dict[str, Result] = {}
        self._has_begun = False
        self._values: Any = None  # the latest root state
        self._shown_state: Json | None = None

    def take(self) -> list[bytes]:
        frames, self.frames = self.frames, []
        return frames

    def open(self, run: RunView) -> None:
        self._run, self._tools = run, ToolFilter(run.transcript_of)

    def feed(self, part: Part) -> None:
        for shown in self._tools.let_through(part) if type(part) in FILTERED else (part,):
            if type(shown) is not State:
                self._has_begun = True
                self._take(shown)
            elif not shown.namespace:
                self._take_state(shown.values)

    def catch_up(self, values: Any) -> None:
        """Send what a stored state has that the browser lacks, where there are no events to read."""
        self._values, self._has_begun = values, True
        self._restate(turns_in(self._messages()))
        self._take_state(values)

    def amend(self, values: Any) -> None:
        """The stored form of the last state, unless a later run has changed it."""
        if _outline(self._run.transcript_of(values)) == _outline(self._messages()):
            self._values = values

    def end(self, error: Exception | None = None) -> None:
        try:
            conversation = Conversation.after(self._run, self._messages())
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
        return self._run.transcript_of(self._values)

    def _send(self, event: Json) -> None:
        self.frames.append(b"data: %b\n\n" % dumps(event))

    def _take_state(self, values: Any) -> None:
        self._values = values
        if not self._has_begun:
            self._has_begun = True
            self._begin(turns_in(self._messages()))
        elif any(call.result is None for call in self._calls.values()):
            self._settle_from(turns_in(self._messages()))
        if self._disclosure.state_keys and (shown := self._disclosure.state(values)) != self._shown_state:
            self._shown_state = shown
            self._send_state(shown)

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
    return Result(content_of(part), is_error)


def _outline(messages: list[Message]) -> list[str | None]:
    return [message.id for message in messages if message.role != "tool"]
