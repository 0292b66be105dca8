"""Where one thread stream's requests go, and with what."""

from __future__ import annotations

import httpx

from langgraph_client._async.http import Http
from langgraph_client._core.rest.requests import route
from langgraph_client._core.thread.effects import Call
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._core.timings import LEAST_PATIENCE


class Endpoint:
    def __init__(self, http: Http, options: StreamOptions) -> None:
        self.http, self.options = http, options

    def request(self, method: str, *path: str, json: object = None) -> httpx.Request:
        """To one of the thread's routes."""
        return self.build(Call(method, route("threads", self.options.thread_id, *path), json))

    def build(self, call: Call) -> httpx.Request:
        patience = self.options.idle_timeout and max(self.options.idle_timeout, LEAST_PATIENCE)
        headers = {**self.options.headers, **(call.headers or {})}
        return self.http.build(
            call.method, call.path, json=call.json, params=call.params, headers=headers, patience=patience
        )
