"""What the ASGI app needs of a front-end protocol."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from ._ask import Ask
from ._content import Json
from ._conversation import Conversation
from ._encoder import Encoder


class FrontEnd(Protocol):
    """One protocol, set up with what it may disclose."""

    @property
    def headers(self) -> Mapping[str, str]:
        """Those of a stream."""

    @property
    def can_restate(self) -> bool:
        """Whether a stream can bring a browser up to date, whatever that holds."""

    def read(self, body: bytes) -> tuple[Ask, Encoder]:
        """What a POST asks for, and an encoder that goes on from what that browser holds."""

    def replay(self, chat_id: str) -> Encoder:
        """An encoder for a browser that has reloaded."""

    def messages(self, conversation: Conversation) -> list[Json]: ...
