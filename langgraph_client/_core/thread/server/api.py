"""The REST routes of one thread, which tell the truth that its events only hint at."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import httpx
from msgspec import Struct

from langgraph_client._core.codec import Json, as_dict, dicts_in, without_none
from langgraph_client._core.events import Namespace
from langgraph_client._core.outcome import author_of, tasks_in
from langgraph_client._core.rest.bodies import history_bound
from langgraph_client._core.rest.requests import route
from langgraph_client._core.rest.responses import route_is_missing
from langgraph_client._core.rest.retry import Backoff, logger
from langgraph_client._core.thread.effects import Call, Host, Procedure, sleep
from langgraph_client._core.thread.server.records import (
    SUMMARY,
    find,
    is_oldest_first,
    is_unfinished,
    is_whole,
    normalised,
    time_of,
)
from langgraph_client._core.thread.server.traits import ServerTraits
from langgraph_client.errors import (
    APIError,
    APIStatusError,
    BadRequestError,
    InternalServerError,
    NotFoundError,
    PermissionDeniedError,
    ProtocolError,
    UnprocessableEntityError,
)

FIRST_PAGE = 4  # run records
LONGEST_PAGE = 100
_ALL = 1_000_000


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
    def __init__(self, host: Host, thread_id: str, traits: ServerTraits) -> None:
        self.thread_id = thread_id
        self._host = host
        self._traits = traits
        self._path = route("threads", thread_id)

    def to(self, method: str, *path: str, **details: Any) -> Call:
        return Call(method, self._path + route(*path), **details)

    def request(self, method: str, *path: str) -> httpx.Request:
        """A request to attach to an error that no response gave."""
        return self._host.request(self.to(method, *path))

    def call(self, call: Call, *, retries_500: bool = True) -> Procedure[Any]:
        """Send, with retries. A 500 can also mean "unsupported", so a caller that has another way turns those off."""
        backoff = Backoff(self._host.retry, f"{call.method} {call.path}")
        began = self._host.now()
        while True:
            try:
                return (yield call)
            except APIError as error:
                if not error.retryable or (_is_500(error) and not retries_500):
                    raise
                delay = self._host.retry_delay(backoff, error, began)
            yield sleep(delay)

    def get(self, call: Call, *, retries_500: bool = True) -> Procedure[Json | None]:
        """A JSON object, or `None` for a 404."""
        try:
            return as_dict((yield from self.call(call, retries_500=retries_500)))
        except NotFoundError:
            return None

    def runs(
        self, enough: Callable[[list[Json]], object], *, size: int = FIRST_PAGE, once: bool = False
    ) -> Procedure[list[Json]]:
        """Summaries of the runs, newest first, until there are `enough` or no more. Empty if there is no thread."""
        records: list[Json] = []
        while True:
            page = yield from self._page(once, limit=size, offset=len(records), select=SUMMARY)
            ignores_offset = bool(page and records) and page[0]["run_id"] == records[0]["run_id"]
            if ignores_offset or is_oldest_first(page):
                page = page if len(page) < size else (yield from self._page(once, limit=_ALL))
                return (
                    sorted(page, key=lambda record: time_of(record, "created_at"))[::-1] if not ignores_offset else page
                )
            records += [record for record in page if not find(record["run_id"], records[-size:])]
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
            logger.info("thread %s: its runs may not be listed, so they are asked for by id", self.thread_id)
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

    def record(self, run_id: str) -> Procedure[Json | None]:
        record = yield from self.get(self.to("GET", "runs", run_id))
        return record and normalised(record)

    def whole(self, record: Json) -> Procedure[Json]:
        """A summary with the rest of its record, and still as of its own time."""
        return record if is_whole(record) else as_dict((yield from self.record(record["run_id"]))) | record

    def thread(self) -> Procedure[Json | None]:
        return self.get(self.to("GET"))

    def create_thread(self) -> Procedure[Any]:
        return self.call(Call("POST", "/threads", {"thread_id": self.thread_id, "if_exists": "do_nothing"}))

    def state(self) -> Procedure[Json | None]:
        """The thread's state, or `None` with no thread. It is empty if the server cannot apply the last writes."""
        try:
            state = yield from self.get(self.to("GET", "state", params={"subgraphs": True}), retries_500=False)
        except (BadRequestError, UnprocessableEntityError):
            return {}
        except InternalServerError as error:
            if not _is_500(error):
                raise
        else:
            return (yield from self._with_repeated_questions(state))
        return (yield from self._state_despite_500())

    def checkpoint(self, namespace: Namespace, checkpoint_id: str) -> Procedure[Json | None]:
        """One checkpoint, or `None` if the thread lacks it. The server then makes up an empty state."""
        address = {"checkpoint": {"checkpoint_ns": "|".join(namespace), "checkpoint_id": checkpoint_id}}
        call = (
            self.to("POST", "state", "checkpoint", json=address)
            if namespace
            else self.to("GET", "state", checkpoint_id)
        )
        try:
            state = yield from self.get(call)
        except UnprocessableEntityError:
            return None
        return state if state and (state.get("metadata") or state.get("values") or state.get("next")) else None

    def history(self, namespace: Namespace = (), *, before: str | None = None, **query: Any) -> Procedure[list[Json]]:
        """A page of one graph's checkpoints, newest first."""
        if namespace:
            query["checkpoint"] = {"checkpoint_ns": "|".join(namespace)}
        try:
            return (yield from self._history(query | without_none(before=history_bound(before))))
        except (BadRequestError, NotFoundError):
            if before:  # the JavaScript server takes only the checkpoint's id
                return (yield from self._history(query | {"before": before}))
            if not namespace:
                raise
        return []  # there is no such subgraph

    def find_checkpoint(
        self, namespace: Namespace, select: list[str] | None = None, **metadata: object
    ) -> Procedure[Json | None]:
        """The newest with this metadata. `None` also if the server fails on the filter, ignores it, or refuses."""
        try:
            page = yield from self.history(namespace, limit=1, metadata=metadata, **without_none(select=select))
        except APIStatusError as error:
            if error.retryable and not _is_500(error):
                raise
            return None
        return next((found for found in page if metadata.items() <= as_dict(found.get("metadata")).items()), None)

    def output_keys(self, run_id: str) -> Procedure[frozenset[str] | None]:
        """The keys of the output schema of a run's graph, or `None` if the server does not say."""
        yield from self._traits.load_info()
        if self._traits.is_javascript:  # it would run the TypeScript compiler, which can take minutes
            return None
        with suppress(APIStatusError, ProtocolError):
            assistant_id = str(as_dict((yield from self.record(run_id))).get("assistant_id"))
            schemas = yield from self.get(Call("GET", route("assistants", assistant_id, "schemas")), retries_500=False)
            return frozenset(as_dict(as_dict(as_dict(schemas).get("output_schema")).get("properties"))) or None
        return None

    def _history(self, query: Json) -> Procedure[list[Json]]:
        call = self.to("POST", "history", json=query)
        try:
            return dicts_in((yield from self.call(call, retries_500=False)))
        except InternalServerError as error:
            if "metadata" in query or not _is_500(error):
                raise
        return dicts_in((yield from self.call(call, retries_500=False)))  # once more, in case it was a passing fault

    def _state_despite_500(self) -> Procedure[Json | None]:
        """A server fails on the state of a subgraph that is a `RemoteGraph`, and on some writes of a last step."""
        has_failed = as_dict((yield from self.thread())).get("status") == "error"
        with suppress(InternalServerError):
            if not has_failed:
                state = yield from self.get(self.to("GET", "state"), retries_500=False)
                return (yield from self._with_repeated_questions(state))
        with suppress(InternalServerError):
            return next(iter((yield from self.history(limit=1))), {})  # the history leaves those writes out
        return (
            {}
            if has_failed
            else (yield from self._with_repeated_questions((yield from self.get(self.to("GET", "state")))))
        )

    def _with_repeated_questions(self, state: Json | None) -> Procedure[Json | None]:
        """Older LangGraph gives a task that asks again an empty result, as it does one that has finished.

        The thread's own record lists only the interrupts that are pending. If it lists none, the question stands.
        """
        unclear = [task for task, _ in tasks_in(state) if task.get("interrupts") and task.get("result") in ({}, [])]
        if unclear:
            listed = as_dict(as_dict((yield from self.thread())).get("interrupts")).values()
            pending = {interrupt.get("id") for interrupts in listed for interrupt in dicts_in(interrupts)}
            for task in unclear:
                if not pending or any(interrupt.get("id") in pending for interrupt in dicts_in(task["interrupts"])):
                    task["result"] = None
        return state

    def _page(self, once: bool, **query: Any) -> Procedure[list[Json]]:
        call = self.to("GET", "runs", params=query)
        try:
            page = dicts_in((yield call) if once else (yield from self.call(call)))
        except NotFoundError as error:
            if route_is_missing(error):
                raise
            return []
        if page:
            self._traits.keeps_run_options = "metadata" in page[0]
        return list(map(normalised, page))


def _is_500(error: APIError) -> bool:
    return isinstance(error, APIStatusError) and error.status_code == 500
