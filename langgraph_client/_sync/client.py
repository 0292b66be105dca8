# Generated from langgraph_client/_async/client.py by scripts/generate-sync. Do not edit.
"""The client, and how to get one."""

from __future__ import annotations

from collections.abc import Mapping
from types import EllipsisType
from typing import Self, Unpack
from uuid import UUID

import httpx

from langgraph_client._core.chat.user_input import Content
from langgraph_client._core.codec import as_dict
from langgraph_client._core.jobs.handlers import OnApproval, OnInterrupt
from langgraph_client._core.jobs.result import Result
from langgraph_client._core.options import RetryPolicy, require_number, require_type
from langgraph_client._core.rest.api_keys import key_from_environment
from langgraph_client._core.rest.client_options import ClientOptions, Timeout, wrong_class
from langgraph_client._core.rest.requests import server_url
from langgraph_client._host.detection import IN_PROCESS_URL, is_own_server_meant
from langgraph_client._sync.bodies import MAX_REPLY_BYTES
from langgraph_client._sync.http import Http
from langgraph_client._sync.jobs.ask import ask
from langgraph_client._sync.jobs.chats import SyncChats
from langgraph_client._sync.jobs.delegate import delegate
from langgraph_client._sync.jobs.turn import TurnOptions
from langgraph_client._sync.native.concurrency import run_to_end
from langgraph_client._sync.resources.assistants import SyncAssistantsClient
from langgraph_client._sync.resources.base import Headers, Params
from langgraph_client._sync.resources.crons import SyncCronClient
from langgraph_client._sync.resources.custom_routes import SyncHttpClient
from langgraph_client._sync.resources.runs import SyncRunsClient
from langgraph_client._sync.resources.store import SyncStoreClient
from langgraph_client._sync.resources.threads import SyncThreadsClient
from langgraph_client._sync.server import Server
from langgraph_client.errors import APIConnectionError, InternalServerError
from langgraph_client.schema import ServerInfo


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

    def ask(
        self,
        assistant_id: str,
        content: Content | None = None,
        *,
        thread_id: str | UUID | None = None,
        on_approval: OnApproval | None = None,
        on_interrupt: OnInterrupt | None = None,
        timeout: float | None = None,
        **options: Unpack[TurnOptions],
    ) -> Result:
        """Run one whole turn, through its pauses. A failed run raises. A caller that is cancelled cancels the run.

        Args:
            assistant_id: An assistant's id, or a graph's name.
            content: As `send` takes it. For a graph that is no chat, give only `input=`.
            thread_id: Without one, the turn gets a thread of its own, which is deleted unless it is left paused.
            on_approval: Gives the `Decision` on an `Approval`. Without it, an approval leaves the turn paused.
            on_interrupt: Gives the answer to any other interrupt. Either handler may be async.
            timeout: Seconds for the whole turn. After them the run is cancelled, and `TimeoutError` is raised.
            **options: Those of `send`. Also `tools`, `before_tool`, `after_tool`, `reply_nodes`, `messages_key`,
                `headers`, `transport`, `idle_timeout` and `limits`, as `threads.stream` takes them.
        """
        return ask(self._http, assistant_id, content, thread_id, on_approval, on_interrupt, timeout, options)

    def delegate(
        self,
        assistant_id: str,
        content: Content | None = None,
        *,
        key: str,
        timeout: float | None = None,
        **options: Unpack[TurnOptions],
    ) -> Result:
        """`ask`, for a node or a tool of a LangGraph graph. The remote agent's questions pause the calling graph.

        However often the node is run again, the content is sent once, and each answer reaches its own question once.

        Args:
            assistant_id: The remote assistant's id, or its graph's name.
            content: As for `ask`.
            key: With the calling thread, it names the remote thread, which is kept. Each delegation of one node or
                tool call needs its own, such as the call's id.
            timeout: Seconds until the remote agent's next pause, or its end.
            **options: Those of `ask`, but for `idempotency_key`.
        """
        return delegate(self._http, assistant_id, content, key, timeout, options)

    def chats(self, user: str) -> SyncChats:
        """The conversations of the user with this id. It sends nothing."""
        return SyncChats(self._http, user)

    def with_options(
        self,
        *,
        headers: Mapping[str, str] | None = None,
        api_key: str | EllipsisType | None = ...,
        auth: httpx.Auth | EllipsisType | None = ...,
        timeout: Timeout = None,
        retry: RetryPolicy | None = None,
        cookie_scope: str | None = None,
    ) -> Self:
        """A client for one user or one call, on this one's connections. What is not given stays as it is here.

        It is cheap to make, and needs no closing. Closing it closes only the thread streams that it opened.

        Given any credential, it inherits none of this client's. A credential is `api_key`, `auth`, or a header whose
        name has auth, key, token, secret, cookie, password, session or jwt in it.

        Args:
            headers: Added to this client's. No `auth` overwrites them.
            api_key: `None` sends no key.
            auth: `None` applies none.
            timeout: As httpx takes it.
            retry: How failed requests and broken streams are tried again.
            cookie_scope: A name, such as a user's id, that keeps cookies apart where the headers are the same.
        """
        options = self._http.options.derived(headers, api_key, auth, timeout, retry, cookie_scope)
        return type(self)(self._http.derive(options))

    def ok(self, *, check_db: bool = False, headers: Headers = None, params: Params = None) -> bool:
        """Whether the server is up, and with `check_db` its database too. It is asked once, with no retry."""
        request = self.http._build("GET", "/ok", headers, params, check_db=int(check_db))
        try:
            return as_dict(self._http.call_once(request)).get("ok") is True
        except (APIConnectionError, InternalServerError):
            return False

    def info(self, *, headers: Headers = None, params: Params = None) -> ServerInfo:
        """The server's version and features."""
        info: ServerInfo = self.http.get("/info", headers=headers, params=params)
        return info

    def close(self) -> None:
        """Close the open thread streams, and the connections. An `http_client` that was passed in stays open."""
        run_to_end(self._http.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._http.server.url.copy_with(query=None)}>"


def get_sync_client(
    *,
    url: str | None = None,
    api_key: str | EllipsisType | None = ...,
    headers: Mapping[str, str] | None = None,
    timeout: Timeout = None,
    auth: httpx.Auth | None = None,
    http_client: httpx.Client | None = None,
    retry: RetryPolicy = RetryPolicy(),  # noqa: B008 (it is frozen)
    max_reply_bytes: int = MAX_REPLY_BYTES,
    as_server: bool = False,
) -> SyncLangGraphClient:
    """Make a client. Nothing is sent until it is used.

    Args:
        url: The server, with its base path if it has one. By default, `LANGGRAPH_API_URL`, or the server that
            this code runs in.
        api_key: Sent as `x-api-key`. By default `LANGGRAPH_API_KEY`. Failing that, `LANGSMITH_API_KEY` or
            `LANGCHAIN_API_KEY`, but only for LangSmith's hosts and this machine. `None` sends no key.
        headers: Sent with every request.
        timeout: As httpx takes it. By default 5 seconds to connect and 300 to read or write.
        auth: Applied afresh to every request, reconnect and WebSocket handshake.
        http_client: Your own httpx client, for its TLS, proxy or transport settings. It is never closed.
        retry: How failed requests and broken streams are tried again.
        max_reply_bytes: The largest answer to a request that is read, 256 MiB by default.
        as_server: Inside a server, act as the server itself, which sees every user's data. It gives no rights over
            the network.
    """
    if http_client is not None and not isinstance(http_client, httpx.Client):
        raise wrong_class("http_client", http_client, f"httpx.{httpx.Client.__name__}")
    require_number("max_reply_bytes", max_reply_bytes, above=0)
    require_type("as_server", as_server, bool)
    if http_client:
        url = url or str(http_client.base_url)
        if timeout is None and http_client.timeout != httpx.Timeout(5):  # httpx's default is too short for a run
            timeout = http_client.timeout
    is_this_process = not url and not http_client and is_own_server_meant()
    address = IN_PROCESS_URL if is_this_process else server_url(url)
    if not auth and address.userinfo:
        auth = httpx.BasicAuth(address.username, address.password)
    server = Server(address, http_client, max_reply_bytes, is_this_process=is_this_process)
    advice = ""
    if api_key is ... and not is_this_process:  # a server's own key must not sign in a route's anonymous call
        api_key, advice = key_from_environment(address, has_proxy=server.proxy is not None)
    options = ClientOptions(as_server=as_server, refusal_advice=advice).changed(headers, api_key, auth, timeout, retry)
    return SyncLangGraphClient(Http(server, options))
