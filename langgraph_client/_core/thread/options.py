"""The arguments of `threads.stream`, checked before anything is sent."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID, uuid4

import httpx

from langgraph_client._core.options import ClientTool, Limits
from langgraph_client.errors import InvalidInputError


@dataclass(frozen=True)
class TransportContext:
    """What a transport's factory is told.

    Attributes:
        url: The thread's URL. Its events are at `{url}/stream/events`.
        headers: To send with each request. They include the API key.
        auth: The client's `auth`.
        limits: The stream's limits. Refusing an event over `max_event_bytes` is the transport's job.
    """

    url: str
    headers: Mapping[str, str] = field(repr=False)
    auth: httpx.Auth | None = field(repr=False)
    limits: Limits


@dataclass(frozen=True)
class StreamOptions:
    thread_id: str
    is_new_thread: bool
    assistant_id: str
    headers: dict[str, str] = field(repr=False)
    run_start_timeout: float | None
    transport: Any
    channels: frozenset[str]
    idle_timeout: float | None
    cancels_on_close: bool
    limits: Limits
    tools: dict[str, ClientTool]
    before_tool: Callable[..., Any] | None
    after_tool: Callable[..., Any] | None
    messages_key: str = "messages"
    must_exist: bool = False
    reply_nodes: frozenset[str] | None = None

    @property
    def uses_protocol(self) -> bool:
        return self.transport not in ("auto", "runs")


def thread_id_from(given: object) -> str:
    if given is None:
        return str(uuid4())
    try:
        return str(UUID(str(given)))
    except ValueError:
        raise InvalidInputError(f"thread_id must be a UUID, not {given!r}.") from None


def reply_nodes_from(given: object) -> frozenset[str] | None:
    if given is None:
        return None
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
    if not names or not all(isinstance(name, str) for name in names):
        raise InvalidInputError(f"reply_nodes must be a list of one or more node names, not {given!r}.")
    return frozenset(names)


def tools_by_name(given: Iterable[ClientTool | Callable[..., Any]]) -> dict[str, ClientTool]:
    tools: dict[str, ClientTool] = {}
    for item in given:
        tool = item if isinstance(item, ClientTool) else ClientTool(item)
        if tools.setdefault(str(tool.name), tool) is not tool:
            raise InvalidInputError(f"Two tools are named {tool.name!r}.")
    return tools
