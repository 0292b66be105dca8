"""A bad network, between the routes and the socket."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from starlette.types import Message


@dataclass
class Break:
    how: Literal["cut", "stall"]
    events_left: int


@dataclass
class Refuse:
    status: int
    path: str
    headers: dict[str, str]
    times_left: int


@dataclass
class Faults:
    """Those still to come. The test's thread only appends, and the server's does the rest."""

    breaks: deque[Break] = field(default_factory=deque)
    refusals: list[Refuse] = field(default_factory=list)

    def refusal_for(self, path: str) -> Refuse | None:
        for refusal in self.refusals:
            if refusal.times_left and refusal.path in path:
                refusal.times_left -= 1
                return refusal
        return None

    def break_for(self, message: Message) -> Break | None:
        is_event = message.get("body", b"").startswith(b"event:") or message.get("text", "").startswith(
            '{"type":"event"'
        )
        if not (self.breaks and is_event):
            return None
        self.breaks[0].events_left -= 1
        return self.breaks.popleft() if self.breaks[0].events_left < 0 else None
