"""The REST routes of one thread, which tell the truth that its events only hint at."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import httpx
from msgspec import Struct

from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.outcome import author_of
from langgraph_client._core.rest.bodies import history_bound
from langgraph_client._core.rest.requests import route
from langgraph_client._core.rest.responses import route_is_missing
from langgraph_client._core.rest.retry import Backoff, logger
from langgraph_client._core.thread.effects import Call, Host, Procedure, sleep
from langgraph_client._core.thread.records import SUMMARY, is_oldest_first, is_unfinished, is_whole, time_of
from langgraph_client.errors import (
    APIError,
    BadRequestError,
    InternalServerError,
    NotFoundError,
    PermissionDeniedError,
    UnprocessableEntityError,
)

FIRST_PAGE, LONGEST_PAGE = 4, 100  # run records
HISTORY_PAGE = 10

_Verdict = Callable[[APIError], Procedure[bool]]


class Listing(Struct):
    """A thread's recent runs, newest first.

    Attributes:
        is_guessed: The user may not list runs, so these are only the ones that something else names.
        hides_a_run: For that reason, the thread is busy with a run that is not among them.
    """

    records: list[Json]
    is_guessed: bool = False
    hides_a_run: bool = False


class ThreadApi:
    def __init__(self, host: Host, thread_id: str) -> None:
        self._host, self._thread_id = host, thread_id
        self._path = route("threads", thread_id)

    def to(self, method: str, *path: str, **details: Any) -> Call:
        return Call(method, self._path + route(*path), **details)

    def request(self, method: str, *path: str) -> httpx.Request:
        """For an error that no response gave."""
        return self._host.request(self.to(method, *path))

    def call(self, call: Call, *, is_final: _Verdict | None = None) -> Procedure[Any]:
        """With retries, unless `is_final` finds that an error will not pass."""
        backoff, began = None, self._host.now()
        while True:
            try:
                return (yield call)
            except APIError as error:
                if not error.retryable or (is_final and (yield from is_final(error))):
                    raise  # from here, since a frame that was given the error would make a cycle with it
                backoff = backoff or Backoff(self._host.retry, f"{call.method} {call.path}")
                delay = self._host.retry_delay(backoff, error, began)
            yield sleep(delay)

    def runs(
        self, enough: Callable[[list[Json]], object], *, size: int = FIRST_PAGE, once: bool = False
    ) -> Procedure[list[Json]]:
        """Summaries of the runs, newest first, until there are `enough` or no more. None if there is no such thread."""
        records: list[Json] = []
        while True:
            page = yield from self._page(once, limit=size, offset=len(records), select=SUMMARY)
            if is_oldest_first(page):
                page = page if len(page) < size else (yield from self._page(once, limit=1_000_000))
                return sorted(page, key=lambda record: time_of(record, "created_at"))[::-1]
            records += page
            if len(page) < size or enough(records):
                return records
            size = min(5 * size, LONGEST_PAGE)

    def listing(
        self, enough: Callable[[list[Json]], object], leads: Iterable[str] | None, size: int = FIRST_PAGE
    ) -> Procedure[Listing]:
        """`runs`. A user who may not list them gets those of `leads`, and the one that last wrote the state.

        A filter in the server's auth refuses with an empty list. `leads` is `None` where no run is expected.
        """
        is_refused = False
        try:
            if (records := (yield from self.runs(enough, size=size))) or leads is None:
                return Listing(records)
        except PermissionDeniedError:
            logger.info("thread %s: its runs may not be listed, so they are asked for by id", self._thread_id)
            is_refused = True
        thread = yield from self.thread()
        state = yield from self.state()  # second, so that it shows any run that had ended by the first
        records = []
        for run_id in filter(None, dict.fromkeys([author_of(state), *(leads or ())])):
            if record := (yield from self.record(run_id)):
                records.append(record)
        records.sort(key=lambda record: -time_of(record, "created_at"))
        is_busy = as_dict(thread).get("status") == "busy"
        is_guessed = is_refused or is_busy or bool(records)
        return Listing(records, is_guessed, hides_a_run=is_busy and not any(map(is_unfinished, records)))

    def newest_record(self) -> Procedure[list[Json]]:
        """The whole record that heads the list, if there is one to be had at the first try."""
        try:
            return (yield from self._page(True, limit=1))
        except APIError:
            return []

    def record(self, run_id: str) -> Procedure[Json | None]:
        return self._get(self.to("GET", "runs", run_id))

    def whole(self, record: Json) -> Procedure[Json]:
        """A summary with the rest of its record, and still as of its own time."""
        return record if is_whole(record) else as_dict((yield from self.record(record["run_id"]))) | record

    def thread(self) -> Procedure[Json | None]:
        return self._get(self.to("GET"))

    def create_thread(self) -> Procedure[Any]:
        return self.call(Call("POST", "/threads", {"thread_id": self._thread_id, "if_exists": "do_nothing"}))

    def state(self) -> Procedure[Json | None]:
        """`None` if there is no such thread. May be empty if its last step left writes that the graph cannot apply."""
        latest: list[Json] = []

        def cannot_apply_writes(error: APIError) -> Procedure[bool]:
            """The JavaScript server says that with a bare 500. Its history leaves those writes out."""
            if isinstance(error, InternalServerError) and error.status_code == 500:
                with suppress(APIError):
                    if as_dict((yield self.to("GET"))).get("status") == "error":
                        latest.extend(dicts_in((yield self.to("POST", "history", json={"limit": 1}))))
            return bool(latest)

        try:
            return (yield from self._get(self.to("GET", "state", params={"subgraphs": True}), cannot_apply_writes))
        except (BadRequestError, UnprocessableEntityError):
            return {}
        except InternalServerError:
            if not latest:
                raise
            return latest[0]

    def state_at(self, checkpoint_id: str) -> Procedure[Json | None]:
        """`None` if the thread has no such checkpoint, for which the server makes up an empty state."""
        try:
            state = yield from self._get(self.to("GET", "state", checkpoint_id))
        except UnprocessableEntityError:
            return None
        return state if state and (state.get("metadata") or state.get("values") or state.get("next")) else None

    def history(self, **query: Any) -> Procedure[list[Json]]:
        try:
            return dicts_in((yield from self.call(self.to("POST", "history", json=query))))
        except BadRequestError:
            if not isinstance(before := query.get("before"), dict):
                raise
        # The JavaScript server takes only the checkpoint's id.
        return (yield from self.history(**query | {"before": before.get("checkpoint_id")}))

    def states_of(self, run_id: str) -> Procedure[list[Any]]:
        """The root states of a run so far, oldest first, from its checkpoints."""
        states: list[Any] = []
        query: Json = {"limit": HISTORY_PAGE}
        while page := (yield from self.history(**query)):
            for state in page:
                is_own = author_of(state) == run_id
                if is_own and as_dict(state.get("metadata")).get("source") == "input":
                    return states[::-1]  # that one holds the state from before the input
                if is_own or states:
                    states.append(state.get("values"))
                if states and not is_own:
                    return states[::-1]  # that one is where the run resumed
            if not states:
                break
            query["before"] = history_bound(page[-1]["checkpoint"])
        return states[::-1]

    def _page(self, once: bool, **query: Any) -> Procedure[list[Json]]:
        call = self.to("GET", "runs", params=query)
        try:
            return dicts_in((yield call) if once else (yield from self.call(call)))
        except NotFoundError as error:
            if route_is_missing(error):
                raise
            return []

    def _get(self, call: Call, is_final: _Verdict | None = None) -> Procedure[Json | None]:
        try:
            return as_dict((yield from self.call(call, is_final=is_final)))
        except NotFoundError:
            return None
