"""The steps of an assistant message, and the text and reasoning that stream inside them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from .._content import Json


@dataclass(eq=False)
class Draft:
    """A message that this stream shows. `open` has `"text"` or `"reasoning"` until that part's end is sent."""

    id: str
    open: set[str] = field(default_factory=set)
    call_ids: list[str] = field(default_factory=list)
    attachments: list[Json] = field(default_factory=list)
    has_step: bool = False
    is_streaming: bool = True

    def owns(self, chunk: Json) -> bool:
        return chunk.get("id") == self.id or chunk.get("toolCallId") in self.call_ids or chunk in self.attachments


class Steps:
    """A step for each message. Those that stream side by side share one, since its end closes all that is open.

    Attributes:
        call_ids: The calls in the last step, which is the only one where a client looks for a call's input.
        chunks: Those of the last step, which `erase` needs.
    """

    def __init__(self, send: Callable[[Json], None]) -> None:
        self.call_ids: set[str] = set()
        self.chunks: list[Json] = []
        self._send = send
        self._drafts: list[Draft] = []
        self._is_open = False

    def write(self, draft: Draft, kind: str, text: str) -> None:
        if kind not in draft.open:
            self.enter(draft)
            self.close_parts(draft, "reasoning")
            draft.open.add(kind)
            self._send({"type": f"{kind}-start", "id": draft.id})
        self._send({"type": f"{kind}-delta", "id": draft.id, "delta": text})

    def close_parts(self, draft: Draft, *kinds: str, **fields: object) -> None:
        for kind in kinds or ("reasoning", "text"):
            if kind in draft.open:
                draft.open.remove(kind)
                self._send({"type": f"{kind}-end", "id": draft.id, **fields})

    def enter(self, draft: Draft) -> None:
        if draft.has_step:
            return
        if self._drafts and not any(other.is_streaming for other in self._drafts):
            self.leave()
        if not self._is_open:
            self._is_open, self.call_ids = True, set()
            self._send({"type": "start-step"})
            self.chunks = []
        draft.has_step = True
        self._drafts.append(draft)

    def leave(self) -> None:
        for draft in self._drafts:
            self.close_parts(draft)
        if self._is_open:
            self._send({"type": "finish-step"})
        self._is_open, self._drafts = False, []

    def erase(self, draft: Draft) -> bool:
        """Take a message out of the last step. Says whether it was there.

        The client can only empty a step, so the rest is sent again: a retry often begins before it is known for one.
        """
        if draft not in self._drafts:
            return False
        self._drafts.remove(draft)
        self.call_ids -= set(draft.call_ids)
        kept = [chunk for chunk in self.chunks if not (chunk.get("transient") or draft.owns(chunk))]
        self._send({"type": "reset-step"})
        self.chunks = []
        for chunk in kept:
            self._send(chunk)
        return True
