"""Encodes a run's steps as the frames of its stream. How the run was started decides which of two forms they take."""

from __future__ import annotations

import time
from collections.abc import Iterator
from itertools import count
from typing import Any

from ._engine import Step, on_the_wire
from ._messages import Json


def milliseconds() -> int:
    return time.time_ns() // 1_000_000


def _with_interrupt_update(step: Step) -> Iterator[Step]:
    if step.interrupts:
        yield Step("updates", step.namespace, {"__interrupt__": on_the_wire(step.interrupts)})
    yield step


class PlainFrames:
    """For a run from the run routes: the stream modes that its creator asked for."""

    def __init__(self, kwargs: Json, metadata: Json) -> None:
        self._modes = {"chunk" if mode == "messages-tuple" else mode for mode in kwargs["stream_mode"]}
        self._modes &= {"values", "updates", "chunk", "tasks", "custom"}
        self._subgraphs = kwargs["subgraphs"]
        self._metadata = metadata

    def __call__(self, happened: Step) -> Iterator[tuple[str, Any]]:
        for step in _with_interrupt_update(happened):
            if step.kind not in self._modes or (step.namespace and not self._subgraphs):
                continue
            mode, data = step.kind, step.data
            if mode == "chunk":
                origin = {
                    "langgraph_node": step.task.rpartition(":")[0],
                    "langgraph_checkpoint_ns": "|".join((*step.namespace, step.task)),
                    **step.tags,
                    **({"ls_model_name": step.model} if step.model else {}),
                }
                mode, data = "messages", [data, {**self._metadata, **origin}]
            elif step.interrupts:
                data = {**(data if isinstance(data, dict) else {}), "__interrupt__": on_the_wire(step.interrupts)}
            yield "|".join((mode, *step.namespace)), data


class EnvelopeFrames:
    """For a run from a command: protocol events, numbered, that the thread protocol has yet to tidy."""

    def __init__(self, *, has_transformers: bool) -> None:
        self._left_out = {"chunk", "tasks"} if has_transformers else {"chunk", "tasks", "updates", "custom"}
        self._seq = count(1)

    def __call__(self, happened: Step) -> Iterator[tuple[str, Any]]:
        for step in _with_interrupt_update(happened):
            if step.kind == "chunk" and step.data["type"] == "ai":
                next(self._seq)  # a message that no model streamed takes a number, and is not sent
            if step.kind in self._left_out:
                continue
            namespace = () if step.kind == "lifecycle" else step.namespace
            params = {"namespace": list(namespace), "timestamp": milliseconds(), "data": step.data}
            if step.kind == "values":
                params["interrupts"] = on_the_wire(step.interrupts)
            envelope = {"type": "event", "method": step.kind, "params": params, "seq": next(self._seq)}
            yield "|".join((step.kind, *namespace)), envelope
