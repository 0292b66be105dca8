"""Asking the server how a run ended."""

from __future__ import annotations

from contextlib import suppress

from langgraph_client._core.codec import Json
from langgraph_client._core.outcome import Outcome, author_of, outcome_of
from langgraph_client._core.thread.effects import Procedure
from langgraph_client._core.thread.run import ServerRun
from langgraph_client._core.thread.server.api import ThreadApi
from langgraph_client._core.thread.server.records import find, is_unfinished
from langgraph_client.errors import PermissionDeniedError, StreamGapError


def ask_outcome(api: ThreadApi, server_run: ServerRun, *, once: bool = False) -> Procedure[bool]:
    """Says whether the run has ended, and tells it how."""
    if server_run.outcome is None:
        server_run.learn((yield from _outcome(api, server_run, once)))
    return server_run.outcome is not None


def state_after(api: ThreadApi, run_id: str) -> Procedure[Json | None]:
    """The stored state, unless a later run has written it."""
    state = yield from api.state()
    author = author_of(state)
    if author in (run_id, None):
        return state or None
    listing = yield from api.listing(lambda records: find(run_id, records), leads=[run_id])
    newest_first = [record.get("run_id") for record in listing.records]
    later = newest_first[: newest_first.index(run_id)] if run_id in newest_first else newest_first
    return None if author in later else state


def _outcome(api: ThreadApi, server_run: ServerRun, once: bool) -> Procedure[Outcome | None]:
    run_id = server_run.id
    intake = server_run.intake
    record: Json | None = {"status": "success"}  # `completed` is sent after the record is stored
    if intake.hint != "completed":
        records: list[Json] = []
        with suppress(PermissionDeniedError):
            records = yield from api.runs(lambda records: find(run_id, records), once=once)
        record = find(run_id, records) or (yield from api.record(run_id))
        if record is None:
            was_replaced = any(other.get("multitask_strategy") == "rollback" for other in records)
            if not was_replaced and (server_run.was_away or (yield from api.state()) is None):
                raise StreamGapError(f"The server has forgotten run {run_id}.")
            return Outcome("cancelled", is_erased=True)
    if record is None or is_unfinished(record):
        return None
    return outcome_of(record, (yield from state_after(api, run_id)), list(intake.asked.values()))
