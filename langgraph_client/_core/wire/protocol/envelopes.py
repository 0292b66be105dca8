"""A run that the thread protocol started has envelopes on its own stream, but without the server's finishing touches.

They are added here, so that the run has the same events on either connection.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from langgraph_client._core.codec import Json, as_dict, dicts_in, text_of, without_none
from langgraph_client._core.events import Event, InterruptRaised, Namespace, ToolFinished
from langgraph_client._core.rendering import envelope
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.states import as_on_thread_protocol
from langgraph_client._core.wire.checks import namespace_from, required
from langgraph_client._core.wire.protocol.decoder import event_from
from langgraph_client._core.wire.stamps import Stamps


def decode_envelope(stamps: Stamps, method: str, given: Snapshot) -> Iterator[Event]:
    params = required(given.view(), dict, "params")
    data = given.field("data")
    namespace = namespace_from(params.get("namespace"))
    fields = as_dict(params.get("data"))
    if isinstance(timestamp := params.get("timestamp"), int) and timestamp.bit_length() < 63:
        stamps.time = timestamp
    if method == "lifecycle":
        namespace = namespace_from(fields.get("namespace")) or namespace
        if not namespace:
            return
    elif method in ("values", "updates"):
        yield from interrupts_in(stamps, namespace, params.get("interrupts") or fields.get("__interrupt__"))
        data = without_interrupts(data).finished_by(as_on_thread_protocol)
    elif method.startswith("custom:"):
        method, data = "custom", Snapshot({"name": method.removeprefix("custom:"), "payload": data.view()})
    if event := _event(stamps, namespace, method, data, params.get("node")):
        yield event
    if isinstance(event, ToolFinished):
        for step in _result_as_message(event.call_id, as_dict(event.output)):
            if echo := _event(stamps, (*namespace, f"tools:{event.call_id}"), "messages", Snapshot(step), None):
                yield echo


def interrupts_in(stamps: Stamps, namespace: Namespace, interrupts: object) -> Iterator[Event]:
    for interrupt in dicts_in(interrupts):
        yield InterruptRaised(*stamps.head(namespace), str(interrupt.get("id")), interrupt.get("value"))


def without_interrupts(data: Snapshot) -> Snapshot:
    fields = as_dict(data.view())
    if "__interrupt__" not in fields:
        return data
    return Snapshot({key: value for key, value in fields.items() if key != "__interrupt__"})


def _event(stamps: Stamps, namespace: Namespace, method: str, data: Snapshot, node: Any) -> Event | None:
    stamp = stamps.next()
    size = stamps.claim()
    params = {"namespace": list(namespace), "timestamp": stamp.time, **without_none(node=node)}
    whole = Snapshot(envelope(stamp, method, params), lambda bare: bare | {"params": params | {"data": data.copy()}})
    return event_from((whole, size, namespace), method, params, data)


def _result_as_message(call_id: str, output: Json) -> list[Json]:
    """The thread protocol repeats each tool's result as a message."""
    if not output:
        return []
    content = output.get("content", "")
    block = {"type": "text", "text": content if isinstance(content, str) else text_of(content)}
    message_id = str(output.get("id") or f"tool-{call_id}")
    return [
        {"event": "message-start", "role": "tool", "id": message_id, "tool_call_id": call_id},
        {"event": "content-block-start", "index": 0, "content": {"type": "text", "text": ""}},
        {"event": "content-block-delta", "index": 0, "content": block},
        {"event": "content-block-finish", "index": 0, "content": block},
        {"event": "message-finish", "metadata": {}},
    ]
