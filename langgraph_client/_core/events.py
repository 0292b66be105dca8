"""Protocol events, their channels, and filters over them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from langgraph_client._core.codec import Json, as_dict, loads
from langgraph_client._core.options import require_number
from langgraph_client.errors import InvalidInputError

Namespace: TypeAlias = tuple[str, ...]
Stored: TypeAlias = Json | bytes | str
"""An event as a run keeps it. A token stays as the JSON it came in, at a fifth of the size of its dicts."""

CHANNELS = frozenset({"values", "updates", "messages", "tools", "custom", "lifecycle", "input", "tasks", "checkpoints"})
# `lifecycle` and `input` say how a run ends. `custom` cannot be added later, because it is not all replayed.
_ALWAYS = frozenset({"lifecycle", "input", "custom"})


def restore(event: Stored) -> Json:
    return event if isinstance(event, dict) else as_dict(loads(event))


def channel_of(event: Json) -> str:
    method = str(event.get("method"))
    return "input" if method == "input.requested" else method


def namespace_of(event: Json) -> Namespace:
    return tuple(as_dict(event.get("params")).get("namespace") or ())


def channels_for(names: Iterable[str]) -> frozenset[str]:
    """What to ask the server for, so that the channels `names` can be read."""
    if isinstance(names, str):
        raise InvalidInputError(f"Channels come in a list: [{names!r}].")
    channels = {"custom" if str(name).startswith("custom:") else name for name in names}
    if unknown := channels - CHANNELS:
        raise InvalidInputError(
            f"Unknown channel {unknown.pop()!r}. Use {', '.join(sorted(CHANNELS))} or custom:<name>."
        )
    if channels & {"messages", "tools"}:
        channels.add("values")  # some messages and tool results reach only the state
    return _ALWAYS | channels


class EventFilter:
    """A subscription, matched here and not by the server, so that all of them share one connection."""

    def __init__(self, channels: Sequence[str], namespaces: Sequence[Sequence[str]] | None, depth: int | None) -> None:
        if any(isinstance(prefix, str) for prefix in namespaces or ()):
            raise InvalidInputError("Each namespace is a list of segments: namespaces=[['child']].")
        if depth is not None:
            require_number("depth", depth)
        self.needs = channels_for(channels)
        self._channels = set(channels)
        self._prefixes = namespaces or [()]
        self._depth = depth

    def matches(self, event: Json, below: Namespace) -> bool:
        """`below` is the scope that the prefixes and the depth count from."""
        channel = channel_of(event)
        name = as_dict(event["params"].get("data")).get("name") if channel == "custom" else None
        if channel not in self._channels and not (name and f"custom:{name}" in self._channels):
            return False
        namespace = namespace_of(event)[len(below) :]
        return any(self._is_under(prefix, namespace) for prefix in self._prefixes)

    def _is_under(self, prefix: Sequence[str], namespace: Namespace) -> bool:
        depth = len(namespace) - len(prefix)
        if depth < 0 or (self._depth is not None and depth > self._depth):
            return False
        # A segment is `node:task id`, and the node's name alone matches any of its tasks.
        return all(want in (have, have.partition(":")[0]) for want, have in zip(prefix, namespace, strict=False))
