"""An event as the protocol's dict, made only when a reader asks for it. Each call gives a new one."""

from __future__ import annotations

from typing import Any

from langgraph_client._core import events
from langgraph_client._core.codec import Json, as_dict, copy_of, loads, without_none
from langgraph_client._core.events import Event, Stamp
from langgraph_client._core.snapshots import Snapshot

_DELTA_TYPES = {"text": "text-delta", "reasoning": "reasoning-delta", "args": "tool-call-delta"}


def rendered(event: Event) -> Json:
    origin = event.origin
    if not isinstance(origin, Stamp):
        return {"params": {}} | as_dict(origin.copy() if isinstance(origin, Snapshot) else loads(origin))
    data = event.data.copy() if isinstance(event, events.Payload) else copy_of(_data(event))
    params = {"namespace": list(event.namespace), "timestamp": origin.time, "data": data}
    if isinstance(event, events.MessageEvent):
        params |= without_none(node=event.node, message_id=event.message_id)
    return envelope(origin, _method(event), params)


def envelope(stamp: Stamp, method: str, params: Json) -> Json:
    event_id = f"{stamp.run_id}:{stamp.seq}"
    return {"type": "event", "event_id": event_id, "seq": stamp.seq, "method": method, "params": params}


def _method(event: Event) -> str:
    if isinstance(event, events.Unknown):
        return event.method
    return "input.requested" if isinstance(event, events.InterruptRaised) else event.channel


def _data(event: Event) -> Any:
    match event:
        case events.BlockDelta():
            delta = {"type": _DELTA_TYPES[event.field], event.field: event.piece}
            return {"event": "content-block-delta", "index": event.index, "delta": delta}
        case events.MessageStarted():
            return without_none(event="message-start", role=event.role, id=event.message_id)
        case events.BlockStarted():
            return {"event": "content-block-start", "index": event.index, "content": event.block}
        case events.BlockFinished():
            return {"event": "content-block-finish", "index": event.index, "content": event.block}
        case events.MessageFinished():
            return without_none(event="message-finish", usage=event.usage, metadata=event.metadata or None)
        case events.ToolStarted():
            return {
                "event": "tool-started",
                "tool_call_id": event.call_id,
                "tool_name": event.name,
                "input": event.input,
            }
        case events.ToolOutput():
            return {"event": "tool-output-delta", "tool_call_id": event.call_id, "delta": event.delta}
        case events.ToolFinished():
            return {"event": "tool-finished", "tool_call_id": event.call_id, "output": event.output}
        case events.ToolFailed():
            return {"event": "tool-error", "tool_call_id": event.call_id, "message": event.reason}
        case events.InterruptRaised():
            return {"interrupt_id": event.interrupt_id, "payload": event.value}
        case events.Lifecycle():
            cause = event.tool_call_id and {"type": "toolCall", "tool_call_id": event.tool_call_id}
            names = {"graph_name": event.graph_name, "trigger_call_id": event.task_id}
            return without_none(event=event.status, **names, cause=cause, error=event.error)
    raise TypeError(f"A {type(event).__name__} has no form but the one that it came in.")
