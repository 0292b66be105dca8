"""The thread protocol repeats each tool's result as a message. A run's own stream does not, so it is added here."""

from __future__ import annotations

from collections.abc import Iterator

from langgraph_client._core.codec import Json, as_dict, redump
from langgraph_client._core.events import Namespace


def mirror_of(namespace: Namespace, tool_event: Json) -> Iterator[tuple[Namespace, Json]]:
    """The `messages` events that follow a `tools` event."""
    call_id, output = tool_event.get("tool_call_id"), as_dict(tool_event.get("output"))
    if tool_event.get("event") != "tool-finished" or not (call_id and output):
        return
    content = output.get("content", "")
    text = content if isinstance(content, str) else redump(content)
    block = {"type": "text", "text": text if isinstance(text, str) else text.decode()}
    steps: list[Json] = [
        {
            "event": "message-start",
            "role": "tool",
            "id": output.get("id") or f"tool-{call_id}",
            "tool_call_id": call_id,
        },
        {"event": "content-block-start", "index": 0, "content": {"type": "text", "text": ""}},
        {"event": "content-block-delta", "index": 0, "content": block},
        {"event": "content-block-finish", "index": 0, "content": block},
        {"event": "message-finish", "metadata": {}},
    ]
    for step in steps:
        yield (*namespace, f"tools:{call_id}"), step
