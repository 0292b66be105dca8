"""The events of prepared runs, shaped as the real server sends them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

Json = dict[str, Any]
EPOCH_MS = 1_800_000_000_000

encode = msgspec.json.encode


def token(index: int) -> str:
    """What the reference server's `chat` graph says too."""
    return f"w{index} "


@dataclass(frozen=True)
class Tape:
    """One reply. `turn` counts the thread's earlier runs."""

    tokens: int
    turn: int

    @property
    def message_id(self) -> str:
        return f"lc_run--{self.turn:036}"

    @property
    def text(self) -> str:
        return "".join(map(token, range(self.tokens)))

    def state(self) -> Json:
        """It holds one turn, so that a later turn differs from the first only in what the client has kept."""
        return {"messages": [_QUESTION, self._answer()]}

    def frames(self) -> Iterator[tuple[int, str, Any]]:
        """The name and data of each frame of the run's stream, after the count of tokens before it."""
        yield 0, "metadata", {"attempt": 1}
        yield 0, "values", {"messages": [_QUESTION]}
        yield 0, "tasks", {"id": _TASK_ID, "name": "answer", "input": {"messages": [_QUESTION]}}
        for index in range(self.tokens):
            chunk = {"content": token(index), "id": self.message_id, **_CHUNK_FIELDS}
            yield index, "messages", [chunk | {"chunk_position": "last" if index == self.tokens - 1 else None}, _NODE]
        writes = {"messages": [self._answer()]}
        yield self.tokens, "updates", {"answer": writes}
        yield self.tokens, "tasks", {"id": _TASK_ID, "name": "answer", "result": writes, **_TASK_END}
        yield self.tokens, "values", self.state()

    def logged_at(self, frame: int) -> tuple[int, int]:
        """The two parts of a frame's id."""
        return EPOCH_MS, frame

    def _answer(self) -> Json:
        return {"type": "ai", "content": self.text, "id": self.message_id}


@dataclass(frozen=True)
class LongTape(Tape):
    """A run of many steps, each of which adds a message of 1 kB. No model streams them."""

    steps: int

    def state(self) -> Json:
        return {"messages": [_QUESTION, *(_note(step) | _STORED_FIELDS for step in range(self.steps))]}

    def logged_at(self, frame: int) -> tuple[int, int]:
        return EPOCH_MS + frame, 0

    def frames(self) -> Iterator[tuple[int, str, Any]]:
        messages: list[Json] = [_QUESTION]
        yield 0, "metadata", {"attempt": 1}
        yield 0, "values", {"messages": messages}
        for step in range(self.steps):
            message, task = _note(step) | _STORED_FIELDS, {"id": f"{step:036}", "name": "answer"}
            yield 0, "tasks", task | {"input": {"messages": messages}}
            yield 0, "messages", [message, _NODE | {"langgraph_checkpoint_ns": f"answer:{task['id']}"}]
            yield 0, "updates", {"answer": {"messages": [message]}}
            yield 0, "tasks", task | {"result": {"messages": [message]}, **_TASK_END}
            messages = [*messages, message]
            yield 0, "values", {"messages": messages}


def note_text(step: int) -> str:
    return f"{step} ".ljust(1000, "x")


def _note(step: int) -> Json:
    return {"type": "ai", "content": note_text(step), "id": f"lc_{step:036}"}


_QUESTION = {"type": "human", "content": "hi", "id": "fcb69919-73cf-5514-a663-063431caa746"}
_TASK_ID = "02cfecb9-485a-2c57-7091-b79644aa8841"
_TASK_END: Json = {"error": None, "interrupts": []}
_STORED_FIELDS: Json = {
    "name": None,
    "additional_kwargs": {},
    "response_metadata": {},
    "usage_metadata": None,
    "tool_calls": [],
    "invalid_tool_calls": [],
}
_CHUNK_FIELDS: Json = {"type": "AIMessageChunk", **_STORED_FIELDS, "tool_call_chunks": []}
_NODE = {"langgraph_step": 1, "langgraph_node": "answer", "langgraph_checkpoint_ns": f"answer:{_TASK_ID}"}
