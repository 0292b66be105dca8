"""The arguments of an ASGI app, checked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langgraph_client import LangGraphClient
from langgraph_client._core.options import require_choice
from langgraph_client.errors import InvalidInputError

from ._content import File


@dataclass(frozen=True, kw_only=True)
class Settings:
    client: LangGraphClient
    assistant_id: str
    user: Callable[[Any], Any]
    transport: Any
    options: Callable[[Any], Any] | None
    max_request_bytes: int
    reply_nodes: Sequence[str] | None
    accept_file: Callable[[File], Any] | None
    on_disconnect: str
    writable_state_keys: tuple[str, ...]

    def __post_init__(self) -> None:
        if not isinstance(self.client, LangGraphClient):
            raise InvalidInputError("An ASGI app needs the async client, from `get_client`.")
        if not callable(self.user):
            raise InvalidInputError("user must be a function that takes a request and gives the caller's id.")
        if not (self.options is None or callable(self.options)):
            raise InvalidInputError("options must be a function that takes a request and gives a dict.")
        if not (self.accept_file is None or callable(self.accept_file)):
            raise InvalidInputError("accept_file must be a function that takes a file and gives a bool.")
        if not (isinstance(self.max_request_bytes, int) and self.max_request_bytes > 0):
            raise InvalidInputError("max_request_bytes must be a whole number above 0.")
        if "messages" in self.writable_state_keys:
            raise InvalidInputError("writable_state_keys cannot have 'messages': a browser could forge the history.")
        require_choice("on_disconnect", self.on_disconnect, ("stop", "continue"))
        self.client.threads.stream(**self.for_stream)  # it checks them

    @property
    def for_stream(self) -> dict[str, Any]:
        return {"assistant_id": self.assistant_id, "transport": self.transport, "reply_nodes": self.reply_nodes}
