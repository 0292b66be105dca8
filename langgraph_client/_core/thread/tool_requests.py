"""Finding the calls that an agent wants the client to run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from typing import Any

from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.folds.message import MessageRecord
from langgraph_client._core.outcome import PendingInterrupt
from langgraph_client._core.provider_blocks import parse_arguments
from langgraph_client._core.states import messages_in
from langgraph_client._core.thread.run import RunState


def call_in(interrupt: PendingInterrupt, registered: Container[str]) -> Json | None:
    """The `{"id", "name", "args"}` that an interrupt asks for, if it names a registered tool."""
    value = as_dict(interrupt["value"])
    call = as_dict(value.get("tool_call") or value.get("toolCall"))
    name = call.get("name")
    call_id = call.get("id")
    if (
        value.get("type") != "tool"
        or not isinstance(name, str)
        or not isinstance(call_id, str)
        or name not in registered
    ):
        return None
    return {"id": call_id, "name": name, "args": {} if call.get("args") is None else call["args"]}


def calls_of_pause(run: RunState, registered: Container[str]) -> dict[str, Json]:
    """The client-side calls that a pause asks for, by interrupt id, in the order of the model's message."""
    calls = {pending["interrupt_id"]: call for pending in run.pending if (call := call_in(pending, registered))}
    if len(calls) < 2:
        return calls
    written: list[Any] = [
        call.get("id")
        for _, _, message in messages_in(run.latest.state_view)
        for call in dicts_in(message.get("tool_calls"))
    ]
    written += [
        chunk["id"]
        for message in run.projections.messages.records
        for chunk in sorted(message.call_chunks, key=lambda chunk: chunk["index"])
    ]
    rank = {call_id: position for position, call_id in enumerate(written)}
    return dict(sorted(calls.items(), key=lambda item: rank.get(item[1]["id"], len(written))))


class CallsSoFar:
    """The calls that a message has begun. `args` is `None` until they are complete."""

    def __init__(self, message: MessageRecord) -> None:
        self._chunks = message.call_chunks
        self._position = 0
        self._calls: dict[int, Json] = {}
        self._pieces: dict[int, list[str]] = {}
        self._depths: Counter[int] = Counter()

    @property
    def is_behind(self) -> bool:
        return self._position < len(self._chunks)

    def advance(self) -> list[Json]:
        for chunk in self._chunks[self._position :]:
            index = chunk["index"]
            self._pieces.setdefault(index, []).append(chunk["args"])
            self._depths[index] += chunk["args"].count("{") - chunk["args"].count("}")
            # Parsing after every chunk would cost the square of a long argument. Braces in strings only delay a call.
            may_be_whole = self._depths[index] <= 0 and chunk["args"].rstrip().endswith("}")
            known = None if chunk["args"].strip() else self._calls.get(index, {}).get("args")
            arguments = parse_arguments("".join(self._pieces[index])) if may_be_whole else known
            self._calls[index] = {"id": chunk["id"], "name": chunk["name"], "args": arguments}
        self._position = len(self._chunks)
        return [call for _, call in sorted(self._calls.items())]
