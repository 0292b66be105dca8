"""Tells a replay's old events from its new ones.

Neither `seq` nor `event_id` can: both shift between connections on a thread that has had a rollback or a transformer
channel. An event's own timestamp stays, so events are counted by that.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import Namespace, Stored, namespace_of, restore
from langgraph_client.errors import StreamGapError


class Overlap:
    def __init__(self, taken: Iterable[Stored]) -> None:
        self._mirrors: set[Namespace] = set()
        self._expected = Counter(self._signature(restore(event)) for event in taken)
        # A replay may have lost its head. It has no gap if it starts at an event that was taken.
        self._unproven = {method for method, _, timestamp, _ in self._expected if timestamp} - {
            "custom",
            "lifecycle",
            "input.requested",
        }

    def is_new(self, event: Json) -> bool:
        signature = self._signature(event)
        is_old = self._expected[signature] > 0
        if signature[0] in self._unproven and signature[2]:
            if not is_old:
                raise StreamGapError("The server no longer has the events that came while the connection was down.")
            self._unproven.clear()
        if is_old:
            self._expected[signature] -= 1
        return not is_old

    def _signature(self, event: Json) -> tuple[str, Namespace, object, str | None]:
        method, namespace, params = event["method"], namespace_of(event), event["params"]
        data = as_dict(params.get("data"))
        if (
            method == "messages"
            and data.get("role") == "tool"
            and namespace[-1:] == (f"tools:{data.get('tool_call_id')}",)
        ):
            self._mirrors.add(namespace)  # the server makes these up from `tools` events, each time with a new time
        timestamp = None if namespace in self._mirrors else params.get("timestamp")
        return method, namespace, timestamp, str(data.get("name")) if method == "custom" else None
