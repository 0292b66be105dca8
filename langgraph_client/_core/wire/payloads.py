"""The events whose data the graph shapes. Every wire has them."""

from __future__ import annotations

from collections.abc import Iterator

from langgraph_client._core.codec import as_dict, dicts_in
from langgraph_client._core.events import PAYLOADS, Head, InterruptRaised, Namespace, Payload, Unknown
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.wire.stamps import Stamps


def payload_from(head: Head, channel: str, data: Snapshot) -> Payload:
    kind = PAYLOADS.get(channel)
    return kind(*head, data) if kind else Unknown(*head, data, channel)


def transformer_event(channel: str, data: Snapshot) -> Snapshot:
    """What a transformer sent on `custom:<name>`, as a custom event with that name."""
    return Snapshot({"name": channel.removeprefix("custom:"), "payload": data.view()})


def interrupts_in(stamps: Stamps, namespace: Namespace, interrupts: object) -> Iterator[InterruptRaised]:
    for interrupt in dicts_in(interrupts):
        yield InterruptRaised(*stamps.head(namespace), str(interrupt.get("id")), interrupt.get("value"))


def without_interrupts(data: Snapshot) -> Snapshot:
    fields = as_dict(data.view())
    if "__interrupt__" not in fields:
        return data
    return Snapshot({key: value for key, value in fields.items() if key != "__interrupt__"})
