"""Requests to the server that this process is, from any thread but the server's own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue

import httpx

from langgraph_client._host.exchange import Exchange, Message, checked, is_on_server_loop
from langgraph_client._sync.native.concurrency import on_cancel
from langgraph_client.errors import InvalidInputError


class InProcessTransport(httpx.BaseTransport):
    def __init__(self) -> None:
        self._answers: set[_Answer] = set()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.read()
        answer = _Answer(request, self._answers)
        try:
            head = answer.next_message()
        except BaseException:
            answer.close()
            raise
        return httpx.Response(head["status"], headers=head.get("headers"), stream=answer)

    def close(self) -> None:
        for answer in list(self._answers):
            answer.close()


class _Answer(httpx.SyncByteStream):
    def __init__(self, request: httpx.Request, unfinished: set[_Answer]) -> None:
        self._messages, self._unfinished = SimpleQueue[Message](), unfinished
        self._exchange = Exchange(request, self._messages.put)
        self._timeout = request.extensions.get("timeout", {}).get("read")
        unfinished.add(self)

    def next_message(self) -> Message:
        with on_cancel(self.close), suppress(Empty):
            return checked(self._messages.get(timeout=self._timeout))
        raise httpx.ReadTimeout("")

    def __iter__(self) -> Iterator[bytes]:
        has_more = True
        while has_more:
            message = self.next_message()
            has_more = message.get("more_body", False)
            yield bytes(message.get("body", b""))

    def close(self) -> None:
        self._unfinished.discard(self)
        self._exchange.hang_up()
        self._messages.put({})


def require_free_server() -> None:
    if is_on_server_loop():
        raise InvalidInputError(
            "The sync client would block the server's event loop, and so wait for ever. "
            "In an `async def` node or route, use get_client()."
        )
