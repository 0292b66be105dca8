"""From the thread protocol's envelopes to events. A server's dialect belongs in the function for its channel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from langgraph_client._core import events
from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import BlockDelta, DeltaField, Event, Head, Namespace
from langgraph_client._core.snapshots import Snapshot, SnapshotParser
from langgraph_client._core.wire.checks import MalformedError, namespace_from, optional, required
from langgraph_client._core.wire.payloads import payload_from
from langgraph_client.errors import ProtocolError

_TOKEN_OVERHEAD = 240  # bytes: the event, its text's and its envelope's headers, and its places in lists
_WORTH_SHARING = 512  # bytes of an envelope. A smaller one is kept as text, which is a fifth the size of its dicts.


class _Delta(Struct, gc=False):
    text: str = ""
    reasoning: str = ""
    args: str = ""


class _Step(Struct, gc=False):
    event: Literal["content-block-delta"]
    delta: _Delta
    index: int = 0


class _Params(Struct, gc=False):
    data: _Step
    namespace: Namespace = ()
    node: str | None = None


class _Token(Struct, gc=False):
    """Nearly every event is one of these, so they are tried first, and no dict is built for them."""

    method: Literal["messages"]
    params: _Params


_decode_token = msgspec.json.Decoder(_Token).decode


class ProtocolDecoder:
    """Decodes one run. It keeps the states that it has seen, so that later ones can share their items."""

    def __init__(self) -> None:
        self._parser = SnapshotParser(envelopes=2)  # the event, and its `params`

    def decode(self, text: bytes | str) -> Event | None:
        """Gives `None` for a text that is no event, such as the reply to a subscription."""
        return token_in(text) or self._decode_other(text)

    def _decode_other(self, text: bytes | str) -> Event | None:
        envelope, size = self._parser.parse(text)
        fields = envelope.view()
        if not isinstance(fields, dict):
            raise ProtocolError(f"The server sent a JSON {type(fields).__name__} where an event belongs.")
        if "method" not in fields:
            return None
        method = str(fields["method"])
        try:
            params = required(fields.get("params", {}), dict, "params")
            head = text if len(text) < _WORTH_SHARING else envelope, size, namespace_from(params.get("namespace"))
            return event_from(head, method, params, envelope.field("params").field("data"))
        except MalformedError as error:
            raise error.of(method) from None


def token_in(text: bytes | str) -> BlockDelta | None:
    try:
        params = _decode_token(text).params
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    step = params.data
    size = len(text) + _TOKEN_OVERHEAD
    delta = step.delta
    if delta.text:
        return BlockDelta(text, size, params.namespace, None, params.node, step.index, "text", delta.text)
    field: DeltaField = "reasoning" if delta.reasoning else "args"
    piece = delta.reasoning or delta.args
    return BlockDelta(text, size, params.namespace, None, params.node, step.index, field, piece) if piece else None


def event_from(head: Head, method: str, params: Json, data: Snapshot) -> Event | None:
    if decode := _DECODERS.get(method):
        return decode(head, params, as_dict(data.view()))
    return payload_from(head, method, data)


def _message_event(head: Head, params: Json, data: Json) -> Event:
    kind = data.get("event")
    node = optional(params.get("node"), str, "node")
    if kind == "message-start":
        metadata = as_dict(data.get("metadata"))
        message_id = optional(data.get("id") or data.get("message_id"), str, "id")
        node = node or optional(metadata.get("langgraph_node"), str, "node")
        return events.MessageStarted(*head, message_id, node, str(data.get("role") or "ai"), metadata)
    if kind == "message-finish":
        usage = optional(data.get("usage") or None, dict, "usage")
        return events.MessageFinished(*head, None, node, usage, as_dict(data.get("metadata")), {})
    index = optional(data.get("index"), int, "index") or 0
    block = as_dict(data.get("delta") or data.get("content"))  # a tool's result has its delta in `content`
    if kind == "content-block-start":
        return events.BlockStarted(*head, None, node, index, block)
    if kind == "content-block-finish":
        return events.BlockFinished(*head, None, node, index, block)
    if kind == "content-block-delta":
        for field in get_args(DeltaField):
            if piece := block.get(field):
                return BlockDelta(*head, None, node, index, field, required(piece, str, field))
    return events.MessageEvent(*head, None, node)


def _tool_event(head: Head, _: Json, data: Json) -> Event:
    call_id = str(data.get("tool_call_id"))
    match data.get("event"):
        case "tool-started":
            return events.ToolStarted(*head, call_id, str(data.get("tool_name") or ""), data.get("input"))
        case "tool-output-delta":
            return events.ToolOutput(*head, call_id, data.get("delta"))
        case "tool-finished":
            return events.ToolFinished(*head, call_id, data.get("output"))
        case "tool-error":
            return events.ToolFailed(*head, call_id, str(data.get("message")))
    return events.ToolEvent(*head, call_id)


def _lifecycle(head: Head, _: Json, data: Json) -> Event:
    return events.Lifecycle(
        *head,
        status=str(data.get("event")),
        error=str(data["error"]) if data.get("error") else None,
        graph_name=optional(data.get("graph_name"), str, "graph_name"),
        task_id=optional(data.get("trigger_call_id"), str, "trigger_call_id"),
        tool_call_id=optional(as_dict(data.get("cause")).get("tool_call_id"), str, "tool_call_id"),
    )


def _interrupt(head: Head, _: Json, data: Json) -> Event | None:
    if "payload" not in data and "value" not in data:
        return None  # the server takes the items of a state that is a list for interrupts
    if "interrupt_id" not in data:
        raise MalformedError("it has no interrupt_id")
    return events.InterruptRaised(*head, str(data["interrupt_id"]), data.get("payload", data.get("value")))


_DECODERS: dict[str, Callable[[Head, Json, Json], Event | None]] = {
    "messages": _message_event,
    "tools": _tool_event,
    "lifecycle": _lifecycle,
    "input.requested": _interrupt,
}
