# Generated from langgraph_client/_async/users_client.py by scripts/generate-sync. Do not edit.
"""Makes a user's `http_client` safe in a new process or event loop, where the connections in its pool do not work.

A forked child that used its parent's connection would read its parent's replies. httpx has no call that empties a pool,
but it closes a connection on which a request fails. So probes are sent, and each is failed before its first byte.
"""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any

import httpx

from langgraph_client._sync.native.local import current_loop
from langgraph_client.errors import InvalidInputError

_MOST_PROBES = 1000  # only an HTTP/2 connection outlives a failed request


class _ProbeError(Exception):
    """Stops a probe, at the step that it names."""


class Home:
    """The process and the loop that the connections of a user's client belong to."""

    def __init__(self, client: httpx.Client, url: httpx.URL) -> None:
        self._client = client
        self._url = url
        self._process = os.getpid()
        self._loop: object = None

    def note_answer(self, response: httpx.Response) -> None:
        if "network_stream" in response.extensions:  # a mock has no connections
            self._loop = current_loop()

    def move_here(self) -> None:
        if self._process != os.getpid() or self._loop not in (None, current_loop()):
            self._drop_idle_connections()
            self._process = os.getpid()
            self._loop = None

    def _drop_idle_connections(self) -> None:
        for _ in range(_MOST_PROBES):
            with suppress(RuntimeError):  # closing a closed loop's connection raises, but the pool lets go of it
                if not self._finds_connection():
                    return
        raise InvalidInputError(
            "This client's http_client keeps a connection of another process or event loop, as HTTP/2 does. "
            "Make both clients in each process or loop, or leave http_client out."
        )

    def _finds_connection(self) -> bool:
        try:
            self._client.send(httpx.Request("HEAD", self._url, extensions={"trace": _fail}), auth=None)
        except _ProbeError as stopped:
            return not str(stopped).startswith("connection.connect_")
        return False


def _fail(step: str, details: dict[str, Any]) -> None:
    if step.startswith("connection.connect_") or step.endswith(".send_request_headers.started"):
        raise _ProbeError(step)
