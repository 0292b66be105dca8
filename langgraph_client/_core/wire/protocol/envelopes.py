"""A run that the thread protocol started has envelopes on its own stream, but without the server's finishing touches.

They are added here, so that the run has the same events on either connection.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from langgraph_client._core.codec import Json, as_dict, text_of, without_none
from langgraph_client._core.events import BlockDelta, Event, Namespace, ToolFinished
from langgraph_client._core.rendering import envelope
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.states import as_on_thread_protocol
from langgraph_client._core.wire.checks import namespace_from, required
from langgraph_client._core.wire.payloads import interrupts_in, transformer_event, without_interrupts
from langgraph_client._core.wire.protocol.decoder import event_from, token_in
from langgraph_client._core.wire.protocol.subgraphs import SubgraphTracker
from langgraph_client._core.wire.stamps import Stamps


class EnvelopeDecoder:
    def __init__(self, stamps: Stamps) -> None:
        self._stamps = stamps
        self._subgraphs = SubgraphTracker(stamps)

    def token_in(self, payload: bytes) -> BlockDelta | None:
        token = token_in(payload) if payload.startswith(b"{") else None
        return token and replace(token, origin=self._stamps.next())

    def decode(self, method: str, params: Snapshot) -> Iterator[Event]:
        for event in self._events(method, params):
            yield from self._subgraphs.before(event)
            yield event

    def _events(self, method: str, given: Snapshot) -> Iterator[Event]:
        params = required(given.view(), dict, "params")
        data = given.field("data")
        namespace = namespace_from(params.get("namespace"))
        fields = as_dict(params.get("data"))
        self._stamps.note_time(params.get("timestamp"))
        if method == "lifecycle":
            namespace = namespace_from(fields.get("namespace")) or namespace
            if not namespace:
                return
        elif method in ("values", "updates"):
            yield from interrupts_in(self._stamps, namespace, params.get("interrupts") or fields.get("__interrupt__"))
            data = without_interrupts(data).finished_by(as_on_thread_protocol)
        elif method.startswith("custom:"):
            data = transformer_event(method, data)
            method = "custom"
        if event := self._event(namespace, method, data, params.get("node")):
            yield event
        if isinstance(event, ToolFinished):
            for step in _result_as_message(event.call_id, as_dict(event.output)):
                if echo := self._event((*namespace, f"tools:{event.call_id}"), "messages", Snapshot(step), None):
                    yield echo

    def _event(self, namespace: Namespace, method: str, data: Snapshot, node: Any) -> Event | None:
        stamp = self._stamps.next()
        params = {"namespace": list(namespace), "timestamp": stamp.time, **without_none(node=node)}
        bare = envelope(stamp, method, params)
        whole = Snapshot(bare, lambda bare: bare | {"params": params | {"data": data.copy()}})
        return event_from((whole, self._stamps.claim(), namespace), method, params, data)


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
