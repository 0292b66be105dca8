"""A message's tool calls while their JSON arguments are still arriving."""

from __future__ import annotations

from contextlib import suppress

from langgraph_client._core.codec import as_dict
from langgraph_client._core.folds.message import ToolCall, ToolCallChunk

# Each parse reads the arguments from their start. Waiting until they have grown by this share keeps the sum linear.
_GROWTH = 1 / 128


class _PartialCall:
    def __init__(self, chunk: ToolCallChunk) -> None:
        self.call = ToolCall(type="tool_call", id=chunk["id"] or "", name=chunk["name"] or "", args={})
        self.json = bytearray()
        self.parsed_length = 0

    def parse(self) -> None:
        from jiter import from_json

        if self.parsed_length < len(self.json):
            self.parsed_length = len(self.json)
            with suppress(ValueError):  # a model can write what is no JSON; the last good reading stands
                args = as_dict(from_json(bytes(self.json), partial_mode="trailing-strings"))
                self.call = {**self.call, "args": args}


class PartialCalls:
    """Each method gives the calls so far, or `None` if there is nothing new to show."""

    def __init__(self) -> None:
        self._calls: dict[int, _PartialCall] = {}
        self._shown: list[ToolCall] = []

    def add(self, chunk: ToolCallChunk) -> list[ToolCall] | None:
        call = self._calls.get(chunk["index"]) or self._calls.setdefault(chunk["index"], _PartialCall(chunk))
        call.json += chunk["args"].encode(errors="replace")
        return self.so_far() if len(call.json) >= call.parsed_length * (1 + _GROWTH) else None

    def so_far(self) -> list[ToolCall] | None:
        for call in self._calls.values():
            call.parse()
        return self.if_new([self._calls[index].call for index in sorted(self._calls)])

    def if_new(self, calls: list[ToolCall]) -> list[ToolCall] | None:
        if calls == self._shown:
            return None
        self._shown = calls
        return list(calls)
