"""Which events a subscription wants."""

from __future__ import annotations

from collections.abc import Sequence

from langgraph_client._core.codec import as_dict
from langgraph_client._core.events import Custom, Event, Namespace, channels_for
from langgraph_client._core.options import require_number
from langgraph_client.errors import InvalidInputError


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

    def matches(self, event: Event, below: Namespace) -> bool:
        """`below` is the scope that the prefixes and the depth count from."""
        name = as_dict(event.data.view()).get("name") if isinstance(event, Custom) else None
        if event.channel not in self._channels and not (name and f"custom:{name}" in self._channels):
            return False
        return any(self._is_under(prefix, event.namespace[len(below) :]) for prefix in self._prefixes)

    def _is_under(self, prefix: Sequence[str], namespace: Namespace) -> bool:
        depth = len(namespace) - len(prefix)
        if depth < 0 or (self._depth is not None and depth > self._depth):
            return False
        # A segment is `node:task id`, and the node's name alone matches any of its tasks.
        return all(want in (have, have.partition(":")[0]) for want, have in zip(prefix, namespace, strict=False))
