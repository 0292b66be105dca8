"""A WebSocket's handshake. It is an ordinary request, so it has the same auth, TLS settings and proxy as any other."""

from __future__ import annotations

import os
from base64 import b64encode
from dataclasses import replace
from hashlib import sha1
from typing import Any

import httpx

from langgraph_client._core.rest.credentials import AuthKeepingHeaders, sender_of
from langgraph_client._core.rest.responses import unexpected_content, with_advice
from langgraph_client.errors import APIStatusError, InvalidInputError

_NOT_FORWARDED = (
    "A proxy may not be forwarding WebSockets: let it pass the Upgrade header over HTTP/1.1, "
    'or use transport="sse" or "runs".'
)
_ANSWERS_TO_A_PLAIN_GET = (400, 404, 405, 426, 501)
_ACCEPT_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # from RFC 6455


def ask_for_upgrade(request: httpx.Request) -> None:
    headers = {
        "connection": "Upgrade",
        "upgrade": "websocket",
        "sec-websocket-version": "13",
        "sec-websocket-key": b64encode(os.urandom(16)).decode(),
    }
    request.headers.update(headers)
    request.extensions["upgrade"] = True
    sender = sender_of(request)
    if sender.auth:
        replace(sender, auth=AuthKeepingHeaders(sender.auth, headers.keys())).mark(request)


def upgraded_stream(request: httpx.Request, response: httpx.Response) -> Any:
    """httpcore's stream for the connection. Raises unless the server has made a WebSocket of it."""
    proof = sha1((request.headers["sec-websocket-key"] + _ACCEPT_SUFFIX).encode(), usedforsecurity=False).digest()
    if response.status_code != 101 or response.headers.get("sec-websocket-accept") != b64encode(proof).decode():
        raise with_advice(unexpected_content(response, "a WebSocket"), _NOT_FORWARDED)
    if response.is_closed or "network_stream" not in response.extensions:
        raise InvalidInputError(
            "This http_client cannot carry a WebSocket: its transport gives no network_stream, or a hook of its reads "
            'each response. Use transport="sse" or "runs".'
        )
    return response.extensions["network_stream"]


def advise_on_refusal(error: APIStatusError) -> None:
    if error.status_code in _ANSWERS_TO_A_PLAIN_GET:
        with_advice(error, _NOT_FORWARDED)
