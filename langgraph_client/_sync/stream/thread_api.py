# Generated from langgraph_client/_async/stream/thread_api.py by scripts/generate-sync. Do not edit.
"""The REST routes of one thread, which tell the truth that its events only hint at."""

from __future__ import annotations

import re
from typing import Any

import httpx

from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.rest.bodies import history_bound
from langgraph_client._core.rest.requests import route
from langgraph_client._core.rest.responses import route_is_missing
from langgraph_client._core.thread.commands import Request, chain_of, require_metadata
from langgraph_client._core.thread.outcome import Outcome, author_of, is_unfinished, outcome_of
from langgraph_client._core.thread.stream_options import StreamOptions
from langgraph_client._core.wire.leg import Leg
from langgraph_client._sync.http import EventStream, Http
from langgraph_client.errors import (
    BadRequestError,
    ConflictError,
    NotFoundError,
    StreamGapError,
    UnprocessableEntityError,
)

RECENT = 10  # run records to a page
HISTORY_PAGE = 10
LEAST_PATIENCE = 3.0  # seconds to wait for a reply, however short `idle_timeout` is
COMMAND_PATIENCE = 10.0  # the server can hold a command for 5 s


class ThreadApi:
    def __init__(self, http: Http, options: StreamOptions) -> None:
        self.http, self.options = http, options

    def request(self, method: str, *path: str, json: object = None, params: Json | None = None) -> httpx.Request:
        url = route("threads", self.options.thread_id, *path)
        least = COMMAND_PATIENCE if path == ("commands",) else LEAST_PATIENCE
        patience = self.options.idle_timeout and max(self.options.idle_timeout, least)
        return self.http.build(method, url, json=json, params=params, headers=self.options.headers, patience=patience)

    def runs(self, limit: int = RECENT, offset: int = 0, *, once: bool = False) -> list[Json]:
        """Run records, newest first. None if there is no such thread."""
        request = self.request("GET", "runs", params={"limit": limit, "offset": offset})
        try:
            return dicts_in(self.http.call_once(request) if once else self.http.call(request))
        except NotFoundError as error:
            if route_is_missing(error):
                raise
            return []

    def find(self, request: Request) -> list[Json]:
        """The run that a request started, however long ago, and those that carried it on."""
        records: list[Json] = []
        while page := self.runs(100, len(records)):
            require_metadata(page)
            records += [{key: record.get(key) for key in ("run_id", "metadata")} for record in page]
            if len(page) < 100:
                break
        found = request.find_in(records)
        return [self.record(record["run_id"]) or record for record in (chain_of(found, records) if found else ())]

    def record(self, run_id: str) -> Json | None:
        return self._get(self.request("GET", "runs", run_id))

    def state(self) -> Json | None:
        """`None` if there is no such thread. Empty if its last step left writes that the graph cannot apply."""
        try:
            return self._get(self.request("GET", "state", params={"subgraphs": True}))
        except (BadRequestError, UnprocessableEntityError):
            return {}

    def lists_interrupts(self) -> bool:
        """The thread's record, which commands go by, can keep an interrupt whose answer was cancelled halfway."""
        return any(as_dict(as_dict(self._get(self.request("GET"))).get("interrupts")).values())

    def states_of(self, run_id: str) -> list[Any]:
        """The root states of a run so far, oldest first, from its checkpoints."""
        states: list[Any] = []
        query: Json = {"limit": HISTORY_PAGE}
        while page := self._history(**query):
            for state in page:
                is_own = author_of(state) == run_id
                if is_own and as_dict(state.get("metadata")).get("source") == "input":
                    return states[::-1]  # that one holds the state from before the input
                if is_own or states:
                    states.append(state.get("values"))
                if states and not is_own:
                    return states[::-1]  # that one is where the run resumed
            if not states or len(page) < HISTORY_PAGE:
                break
            query["before"] = history_bound(page[-1]["checkpoint"])
        return states[::-1]

    def outcome(self, leg: Leg, *, was_away: bool, once: bool = False) -> Outcome | None:
        """How a run ended, or `None` if it has not. `was_away`: the connection has been down while it ran."""
        record: Json | None = {"status": "success"}  # `completed` is sent after the record is stored
        if leg.hint != "completed":
            records = self.runs(once=once)
            record = next((record for record in records if record.get("run_id") == leg.id), None)
            if record is None and len(records) == RECENT:
                record = self.record(leg.id)
            if record is None:
                was_replaced = any(other.get("multitask_strategy") == "rollback" for other in records)
                if not was_replaced and (was_away or self.state() is None):
                    raise StreamGapError(f"The server has forgotten run {leg.id}.")
                return Outcome("cancelled", is_erased=True)
        if record is None or is_unfinished(record):
            return None
        return outcome_of(record, self.state_after(leg.id), list(leg.asked.values()))

    def state_after(self, run_id: str) -> Json | None:
        """The stored state, unless a later run has written it."""
        state = self.state()
        if author_of(state) in (run_id, None):
            return state or None
        newest_first = [record.get("run_id") for record in self.runs()]
        later = newest_first[: newest_first.index(run_id)] if run_id in newest_first else newest_first
        return None if author_of(state) in later else state

    def create_run(self, body: Json) -> tuple[str | None, EventStream]:
        """Start a run, and give its id and its stream. Unlike a join, this stream cannot miss or repeat a frame."""
        request = self.request("POST", "runs", "stream", json=body)
        stream = self.http.open_events(request, self.options.idle_timeout, self.options.limits.max_event_bytes)
        headers = stream.response.headers
        found = re.search(r"/runs/([\w-]+)", headers.get("content-location") or headers.get("location") or "")
        return found and found[1], stream

    def cancel(self, run_id: str, action: str = "interrupt") -> bool:
        """Says whether the run was still there to be cancelled."""
        try:
            self.http.call(self.request("POST", "runs", run_id, "cancel", params={"action": action}), idempotent=True)
        except (NotFoundError, ConflictError):
            return False
        return True

    def _history(self, **query: Any) -> list[Json]:
        return dicts_in(self.http.call(self.request("POST", "history", json=query), idempotent=True))

    def _get(self, request: httpx.Request) -> Json | None:
        try:
            return as_dict(self.http.call(request))
        except NotFoundError:
            return None
