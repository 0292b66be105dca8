# Generated from langgraph_client/_async/client.py by scripts/generate-sync. Do not edit.
"""The client, and how to get one."""

from __future__ import annotations

from collections.abc import Mapping
from types import EllipsisType
from typing import Self, TypeAlias

import httpx

from langgraph_client._core.options import RetryPolicy
from langgraph_client._core.rest.requests import checked_headers, key_from_environment, server_url
from langgraph_client._sync.http import DEFAULT_TIMEOUT, Http
from langgraph_client._sync.native.concurrency import run_to_end
from langgraph_client._sync.resources.assistants import SyncAssistantsClient
from langgraph_client._sync.resources.crons import SyncCronClient
from langgraph_client._sync.resources.custom_routes import SyncHttpClient
from langgraph_client._sync.resources.runs import SyncRunsClient
from langgraph_client._sync.resources.store import SyncStoreClient
from langgraph_client._sync.resources.threads import SyncThreadsClient
from langgraph_client.errors import InvalidInputError

_Seconds: TypeAlias = float | None
_Timeout: TypeAlias = (
    httpx.Timeout | _Seconds | tuple[_Seconds, _Seconds] | tuple[_Seconds, _Seconds, _Seconds, _Seconds]
)


class SyncLangGraphClient:
    """A connection to one server. Make it with `get_sync_client`, share it, and close it when done."""

    def __init__(self, client: Http | httpx.Client) -> None:
        self._http: Http = (
            client if isinstance(client, Http) else get_sync_client(http_client=client, api_key=None)._http
        )
        self.assistants = SyncAssistantsClient(self._http)
        self.threads = SyncThreadsClient(self._http)
        self.runs = SyncRunsClient(self._http)
        self.crons = SyncCronClient(self._http)
        self.store = SyncStoreClient(self._http)
        self.http = SyncHttpClient(self._http)

    def close(self) -> None:
        """Close the open thread streams, and the connections. An `http_client` that was passed in stays open."""
        run_to_end(self._close)

    def _close(self) -> None:
        self.threads._close_streams()
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._http.url.copy_with(query=None)}>"


def get_sync_client(
    *,
    url: str | None = None,
    api_key: str | EllipsisType | None = ...,
    headers: Mapping[str, str] | None = None,
    timeout: _Timeout = None,
    auth: httpx.Auth | None = None,
    http_client: httpx.Client | None = None,
    retry: RetryPolicy = RetryPolicy(),  # noqa: B008 (it is frozen)
) -> SyncLangGraphClient:
    """Make a client. Nothing is sent until it is used.

    Args:
        url: The server, with its base path if it has one. By default, `LANGGRAPH_API_URL`.
        api_key: Sent as `x-api-key`. By default the first of `LANGGRAPH_API_KEY`, `LANGSMITH_API_KEY` and
            `LANGCHAIN_API_KEY` that is set. `None` sends no key.
        headers: Sent with every request.
        timeout: As httpx takes it. By default 5 seconds to connect and 300 to read or write.
        auth: Applied afresh to every request, reconnect and WebSocket handshake.
        http_client: Your own httpx client, for its TLS, proxy or transport settings. It is never closed.
        retry: How failed requests and broken streams are tried again.
    """
    if http_client is not None and not isinstance(http_client, httpx.Client):
        raise InvalidInputError("http_client must be an httpx.Client.")
    all_headers = {"user-agent": "langgraph-client", **checked_headers(headers)}
    if "x-api-key" in all_headers:
        raise InvalidInputError("Pass the key as api_key=..., not in headers.")
    if key := key_from_environment() if api_key is ... else api_key:
        all_headers |= checked_headers({"x-api-key": key})
    if timeout is None:
        has_own = http_client and http_client.timeout != httpx.Timeout(5)  # httpx's default is too short for a run
        timeout = http_client.timeout if http_client and has_own else DEFAULT_TIMEOUT
    url = url or (str(http_client.base_url) if http_client else None)
    return SyncLangGraphClient(Http(server_url(url), all_headers, httpx.Timeout(timeout), auth, http_client, retry))  # type: ignore[arg-type]
