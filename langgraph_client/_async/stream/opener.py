"""`client.threads.stream`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal
from uuid import UUID

from langgraph_client._async.http import Http
from langgraph_client._async.stream.thread import AsyncThreadStream
from langgraph_client._async.transports.base import AsyncTransport
from langgraph_client._core.events import CHANNELS, channels_for
from langgraph_client._core.options import (
    ClientTool,
    Limits,
    require_choice,
    require_number,
    require_type,
)
from langgraph_client._core.rest.requests import checked_headers
from langgraph_client._core.thread.options import (
    StreamOptions,
    TransportContext,
    reply_nodes_from,
    thread_id_from,
    tools_by_name,
)
from langgraph_client._core.timings import IDLE_TIMEOUT
from langgraph_client.errors import InvalidInputError


class StreamOpener:
    def __init__(self, http: Http) -> None:
        self._http = http

    def stream(
        self,
        thread_id: str | UUID | None = None,
        *,
        assistant_id: str,
        headers: Mapping[str, str] | None = None,
        run_start_timeout: float | None = 60,
        transport: Literal["auto", "sse", "websocket", "runs"] | Callable[[TransportContext], AsyncTransport] = "auto",
        channels: Sequence[str] | None = None,
        idle_timeout: float | None = IDLE_TIMEOUT,
        on_close: Literal["detach", "cancel"] = "detach",
        limits: Limits = Limits(),  # noqa: B008 (it is frozen)
        tools: Iterable[ClientTool | Callable[..., Any]] = (),
        before_tool: Callable[[dict[str, Any]], object] | None = None,
        after_tool: Callable[[dict[str, Any], Any], object] | None = None,
        messages_key: str = "messages",
        must_exist: bool = False,
        reply_nodes: Sequence[str] | None = None,
    ) -> AsyncThreadStream:
        """A thread stream, to be used as a context manager.

        Args:
            thread_id: Without one, a new thread.
            assistant_id: An assistant's id, or a graph's name.
            headers: Sent with each of the stream's requests.
            run_start_timeout: Seconds that a reader waits on a thread with no run. `None` is forever.
            transport: `"auto"` is run streams. `"sse"` and `"websocket"` read the thread protocol.
            channels: Runs stream only these. What a reader needs beyond them is rebuilt from the stored state.
            idle_timeout: Seconds of silence after which a connection is replaced. Servers beat every 5.
            on_close: `"cancel"` cancels an unfinished run when the stream is closed.
            limits: How much the server may make the client hold.
            tools: Functions that the agent can have this process run.
            before_tool: Called with each such call first. It refuses the call by raising.
            after_tool: Called with each call that ran, and its result.
            messages_key: The state key that holds the conversation.
            must_exist: Entering raises `NotFoundError` if there is no such thread.
            reply_nodes: Only these nodes, and the subgraphs that they run, write replies.
        """
        if not callable(transport):
            require_choice("transport", transport, ("auto", "sse", "websocket", "runs"))
        require_choice("on_close", on_close, ("detach", "cancel"))
        if not assistant_id:
            raise InvalidInputError("assistant_id must name an assistant or a graph.")
        if run_start_timeout is not None:
            require_number("run_start_timeout", run_start_timeout)
        if idle_timeout is not None:
            require_number("idle_timeout", idle_timeout, above=0)
        require_type("messages_key", messages_key, str)
        require_type("limits", limits, Limits)
        require_type("tools", tools, Iterable)
        for name, hook in (("before_tool", before_tool), ("after_tool", after_tool)):
            if hook is not None:
                require_type(name, hook, Callable)
        registered = tools_by_name(tools)
        narrowed = CHANNELS if channels is None else channels_for(channels)
        options = StreamOptions(
            thread_id=thread_id_from(thread_id),
            is_new_thread=thread_id is None,
            assistant_id=str(assistant_id),
            headers=checked_headers(headers),
            run_start_timeout=run_start_timeout,
            transport=transport,
            channels=narrowed | channels_for(["messages", "values"]) if registered else narrowed,
            idle_timeout=idle_timeout,
            cancels_on_close=on_close == "cancel",
            limits=limits,
            tools=registered,
            before_tool=before_tool,
            after_tool=after_tool,
            messages_key=messages_key,
            must_exist=must_exist,
            reply_nodes=reply_nodes_from(reply_nodes),
        )
        return AsyncThreadStream(self._http, options)
