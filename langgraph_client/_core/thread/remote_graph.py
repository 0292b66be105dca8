"""Answers that come through LangGraph's `RemoteGraph`.

Its v3 stream unwraps `Command(resume=answer)` and calls `run.start(input=answer)`, counting on the server to take
input on a paused thread as the answer. We refuse that, so that a new message never approves anything. Nothing in the
call sets `RemoteGraph` apart, so it is known by the module that calls. If that module moves, the refusal is back.
"""

from __future__ import annotations

from types import FrameType

from langgraph_client._core.codec import as_dict
from langgraph_client._core.thread.control import Control

_ADAPTER = "langgraph.pregel._remote_run_stream"


def answers_meant_by(caller: FrameType, input: object, control: Control) -> dict[str | None, object]:
    """By interrupt id, where `None` means the only one. Empty if `input` is what it seems: new input."""
    run = control.thread.current
    if caller.f_globals.get("__name__") != _ADAPTER or input is None or not (run and run.status == "interrupted"):
        return {}
    pending = {interrupt["interrupt_id"] for interrupt in control.open_interrupts(run)}
    state = as_dict(run.latest.outcome and run.latest.outcome.state)
    keys = as_dict(input).keys()
    if not pending or keys & {control.options.messages_key, *as_dict(state.get("values"))}:
        return {}
    return dict(as_dict(input).items()) if keys & pending else {None: input}
