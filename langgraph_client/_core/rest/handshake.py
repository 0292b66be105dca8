"""A WebSocket's handshake: a request's settings as the websockets library takes them, and what a refusal means."""

from __future__ import annotations

import ssl
from typing import Any

import httpx

from langgraph_client._core.rest.responses import status_error, unexpected_content, with_advice
from langgraph_client.errors import LangGraphError

NOT_FORWARDED = 'A proxy may not be forwarding WebSockets: let it pass the Upgrade header, or use transport="runs".'

_SET_BY_THE_HANDSHAKE = ("host", "connection", "accept-encoding", "content-length", "user-agent")
_ANSWERS_TO_A_PLAIN_GET = (400, 404, 405, 426, 501)


def handshake_options(request: httpx.Request, tls: ssl.SSLContext, proxy: str | None) -> dict[str, Any]:
    is_secure = request.url.scheme == "https"
    return {
        "uri": str(request.url.copy_with(scheme="wss" if is_secure else "ws")),
        "additional_headers": [item for item in request.headers.multi_items() if item[0] not in _SET_BY_THE_HANDSHAKE],
        "user_agent_header": request.headers.get("user-agent"),
        "ssl": tls if is_secure else None,
        "proxy": proxy,
        "compression": None,
        "ping_interval": None,
        "open_timeout": request.extensions["timeout"]["read"],  # no other thread can end a connect or a TLS handshake
    }


def handshake_error(response: httpx.Response, content: bytes | None, request: httpx.Request) -> LangGraphError:
    """The error for an answer other than 101."""
    if response.is_success:
        return with_advice(unexpected_content(response, "a WebSocket"), NOT_FORWARDED)
    error = status_error(response, content, request)
    return with_advice(error, NOT_FORWARDED) if response.status_code in _ANSWERS_TO_A_PLAIN_GET else error
