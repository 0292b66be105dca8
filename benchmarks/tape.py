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
    """One reply. `first_seq` follows on from the thread's earlier runs. `state_bytes` pads the last state."""

    tokens: int
    state_bytes: int
    first_seq: int

    @property
    def next_seq(self) -> int:
        return self.first_seq + self.tokens + 8

    @property
    def message_id(self) -> str:
        return f"lc_run--{self.first_seq:036}"

    @property
    def text(self) -> str:
        return "".join(map(token, range(self.tokens)))

    def state(self) -> Json:
        """It holds one turn, so that a later turn differs from the first only in what the client has kept."""
        documents = [{"id": index, "text": "x" * 980} for index in range(self.state_bytes // 1000)]
        return {"messages": [_QUESTION, self._answer()], "documents": documents}

    def lifecycle(self, run_id: str, status: str) -> Json:
        seq = self.first_seq if status == "running" else self.next_seq - 1
        event = _event(seq, "lifecycle", {"event": status, "graph_name": "chat"})
        return event | {"event_id": f"synth:{run_id}:lc||{status}"}

    def events(self) -> Iterator[tuple[int, Json]]:
        """The thread protocol's events between the two of `lifecycle`, each with the count of tokens before it."""
        for seq, (position, method, data) in enumerate(self._steps(), self.first_seq + 1):
            yield position, _event(seq, method, data)

    def frames(self) -> Iterator[tuple[int, str, Any]]:
        """The same run on a run's own stream."""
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

    def _steps(self) -> Iterator[tuple[int, str, Json]]:
        yield 0, "values", {"messages": [_QUESTION]}
        yield 0, "messages", {"event": "message-start", "role": "ai", "id": self.message_id}
        yield 0, "messages", {"event": "content-block-start", "index": 0, "content": {"type": "text", "text": ""}}
        for index in range(self.tokens):
            delta = {"type": "text-delta", "text": token(index)}
            yield index, "messages", {"event": "content-block-delta", "index": 0, "delta": delta}
        whole = {"type": "text", "text": self.text}
        yield self.tokens, "messages", {"event": "content-block-finish", "index": 0, "content": whole}
        yield self.tokens, "messages", {"event": "message-finish"}
        yield self.tokens, "values", self.state()


@dataclass(frozen=True)
class LongTape(Tape):
    """A run of many steps, each of which adds a message of 1 kB. No model streams them."""

    steps: int

    @property
    def next_seq(self) -> int:
        return self.first_seq + 2 * self.steps + 3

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

    def _steps(self) -> Iterator[tuple[int, str, Json]]:
        messages: list[Json] = [_QUESTION]
        yield 0, "values", {"messages": messages}
        for step in range(self.steps):
            messages = [*messages, _note(step)]
            yield 0, "updates", {"answer": {"messages": messages[-1:]}}
            yield 0, "values", {"messages": messages}


def note_text(step: int) -> str:
    return f"{step} ".ljust(1000, "x")


def _note(step: int) -> Json:
    return {"type": "ai", "content": note_text(step), "id": f"lc_{step:036}"}


def _event(seq: int, method: str, data: Json) -> Json:
    params = {"namespace": [], "timestamp": EPOCH_MS + seq, "data": data}
    return {"type": "event", "event_id": f"{EPOCH_MS + seq}-0", "seq": seq, "method": method, "params": params}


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
