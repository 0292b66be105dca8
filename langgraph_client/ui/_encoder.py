"""What the two protocols' encoders share: parts go in, server-sent events come out, and nothing here waits."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from typing import Any

import msgspec

from langgraph_client import Message
from langgraph_client.parts import Part, State, ToolEnd

from ._content import Json, content_in
from ._conversation import NO_RESULT, Call, Conversation, Result, RunView, Turn, turns_in
from ._disclosure import Disclosure, logger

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

    def __init__(self, disclosure: Disclosure) -> None:
        self.frames: list[bytes] = []
        self.has_ended = False
        self._disclosure = disclosure
        self._calls: dict[str, Call] = {}  # those of this turn that the browser has
        self._failed_calls: set[str] = set()
        self._has_begun = False
        self._values: Any = None  # the latest root state
        self._shown_state: Json | None = None

    def take(self) -> list[bytes]:
        frames, self.frames = self.frames, []
        return frames

    def open(self, run: RunView) -> None:
        self._run = run

    def feed(self, part: Part) -> None:
        if type(part) is State:
            if not part.namespace:
                self._take_state(part.values)
        else:
            self._has_begun = True
            self._take(part)

    def catch_up(self, values: Any) -> None:
        """Send what a stored state has that the browser lacks, where there are no events to read."""
        self._values, self._has_begun = values, True
        self._restate(turns_in(self._messages()))
        self._take_state(values)

    def amend(self, values: Any) -> None:
        """The stored form of the last state, unless a later run has changed it."""
        if [message.id for message in self._run.transcript_of(values)] == [message.id for message in self._messages()]:
            self._values = values

    def end(self, error: Exception | None = None) -> None:
        try:
            conversation = Conversation.after(self._run, self._messages())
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

    def _end_tool(self, part: ToolEnd) -> None:
        if part.status != "interrupted" and (call := self._calls.get(part.tool_call_id)) and call.result is None:
            self._settle(call, result_in(part))
            if part.status == "failed":
                self._failed_calls.add(call.id)

    def _reopen_if_failed(self, call: Call) -> bool:
        """A tool that starts after it has failed is being tried again."""
        if call.id not in self._failed_calls:
            return False
        self._failed_calls.remove(call.id)
        call.result = None
        return True

    def _settle(self, call: Call, result: Result) -> None:
        if call.result is None:
            call.result = result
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
    """Only a tool message's content, which the model sees too. Its artifact stays on the server."""
    output: Any = part.output
    content = output.get("content") if isinstance(output, dict) else output
    if part.status == "completed":
        return Result(content_in(content) if isinstance(content, str | list) else [])
    logger.warning("A tool call failed: %r", part.error)
    return Result(content_in(content if isinstance(content, str | list) else part.error or ""), is_error=True)
