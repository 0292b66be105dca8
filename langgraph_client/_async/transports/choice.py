"""The transport that a stream's options ask for."""

from __future__ import annotations

from langgraph_client._async.transports.base import AsyncTransport
from langgraph_client._async.transports.endpoint import Endpoint
from langgraph_client._async.transports.sse import SseTransport
from langgraph_client._core.rest.credentials import sender_of
from langgraph_client._core.thread.options import TransportContext
from langgraph_client.errors import InvalidInputError


def transport_for(endpoint: Endpoint) -> AsyncTransport:
    choice = endpoint.options.transport
    if choice == "websocket":
        from langgraph_client._async.transports.websocket import WebSocketTransport

        return WebSocketTransport(endpoint)
    if isinstance(choice, str):
        return SseTransport(endpoint)
    request = endpoint.request("GET")
    headers = {name: value for name, value in request.headers.items() if name != "host"}
    context = TransportContext(str(request.url), headers, sender_of(request).auth, endpoint.options.limits)
    custom: AsyncTransport = choice(context)
    if not hasattr(custom, "listen"):
        raise InvalidInputError(f"The transport's factory gave a {type(custom).__name__}, which is no transport.")
    return custom
