# Generated from langgraph_client/_async/transports/websocket.py by scripts/generate-sync. Do not edit.
"""A thread's events, over a WebSocket. httpx holds the connection, and websockets only makes and parses the frames."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import httpcore
import httpx
from websockets.frames import Frame, Opcode
from websockets.protocol import Protocol, Side, State

from langgraph_client._core.codec import as_dict, dumps, loads
from langgraph_client._core.options import exceeded
from langgraph_client._core.rest.handshake import advise_on_refusal, ask_for_upgrade, upgraded_stream
from langgraph_client._core.rest.responses import connection_error, refusal
from langgraph_client._core.rest.run_replies import stream_error
from langgraph_client._core.timings import HEARTBEAT
from langgraph_client._sync.bodies import close_response
from langgraph_client._sync.native.network import cancellable
from langgraph_client._sync.transports.base import EventSink
from langgraph_client._sync.transports.sse import SseTransport
from langgraph_client.errors import APIStatusError, LangGraphError

_LOOKS_LIKE_AN_EVENT = re.compile(rb'\{\s*"type":\s*"event"').match
_SILENT = logging.Logger("langgraph_client.websocket", logging.CRITICAL)  # at debug level websockets logs each message
_NETWORK_ERRORS = (httpcore.NetworkError, httpcore.TimeoutException, OSError)
_READ_SIZE = 1 << 16


class WebSocketTransport(SseTransport):
    def listen(self, channels: Sequence[str], sink: EventSink) -> None:
        if self._endpoint.http.server.is_this_process:  # there is no socket to upgrade
            return super().listen(channels, sink)
        request = self._endpoint.request("GET", "stream", "events")
        ask_for_upgrade(request)
        try:
            response, release = self._endpoint.http.open(request)
        except APIStatusError as error:
            advise_on_refusal(error)
            raise
        try:
            stream = upgraded_stream(request, response)
            with cancellable(stream):
                self._converse(stream, channels, sink, request)
        except _NETWORK_ERRORS as error:
            raise connection_error(error, request) from error
        finally:
            close_response(response, release)  # a closing handshake would wait for a server that may be stalled

    def _converse(self, stream: Any, channels: Sequence[str], sink: EventSink, request: httpx.Request) -> None:
        options = self._endpoint.options
        # The server sends no heartbeat here, so a silence is met with a ping, and the pong is the sign of life.
        ping_after = min(HEARTBEAT, (options.idle_timeout or 3 * HEARTBEAT) / 3)
        protocol = Protocol(Side.CLIENT, max_size=options.limits.max_event_bytes, logger=_SILENT)
        protocol.send_text(dumps({"id": 1, "method": "subscription.subscribe", "params": {"channels": channels}}))
        message = bytearray()
        while protocol.state is State.OPEN and not protocol.parser_exc:
            with suppress(httpcore.WriteError):  # the server may have closed, and said why in a frame that is unread
                stream.write(b"".join(protocol.data_to_send()), request.extensions["timeout"]["write"])
            for frame in _next_frames(stream, protocol, ping_after):
                if frame.opcode is Opcode.PONG:
                    sink.deliver(())
                elif frame.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
                    message += frame.data
                    if frame.fin:
                        sink.deliver([_checked(bytes(message), request)])
                        message.clear()
        raise self._why_closed(protocol, request)

    def _why_closed(self, protocol: Protocol, request: httpx.Request) -> LangGraphError:
        received = protocol.close_rcvd
        if protocol.close_sent and protocol.close_sent.code == 1009 and not received:
            return exceeded("max_event_bytes", self._endpoint.options.limits.max_event_bytes)
        if received and 4400 <= received.code < 4600:
            status = received.code - 4000  # the route exists, or the handshake would have failed
            return refusal(status, received.reason or ("Thread not found" if status == 404 else "Refused"), request)
        return connection_error(EOFError(f"the WebSocket was closed: {received or protocol.parser_exc}"), request)


def _next_frames(stream: Any, protocol: Protocol, ping_after: float) -> list[Frame]:
    try:
        data = stream.read(_READ_SIZE, ping_after)
    except httpcore.ReadTimeout:
        protocol.send_ping(b"")
        return []
    if data:
        protocol.receive_data(data)
    else:
        protocol.receive_eof()
    return [event for event in protocol.events_received() if isinstance(event, Frame)]


def _checked(message: bytes, request: httpx.Request) -> bytes:
    if not _LOOKS_LIKE_AN_EVENT(message) and (fields := as_dict(loads(message))).get("type") == "error":
        raise stream_error("error", fields, request)
    return message
