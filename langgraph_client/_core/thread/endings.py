"""How a server run ended, and whether the events that were read account for the state that it stored."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.outcome import Outcome, author_of, outcome_of
from langgraph_client._core.states import is_same
from langgraph_client._core.thread.context import Context
from langgraph_client._core.thread.effects import Procedure
from langgraph_client._core.thread.run import RunState, ServerRun
from langgraph_client._core.thread.server.api import ThreadApi
from langgraph_client._core.thread.server.records import find, is_unfinished
from langgraph_client.errors import PermissionDeniedError, StreamGapError


def ask_outcome(api: ThreadApi, server_run: ServerRun, *, once: bool = False) -> Procedure[bool]:
    """Ask the server how the run ended, unless that is known. Says whether it has ended."""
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


def matches_stored(ctx: Context, run: RunState, server_run: ServerRun) -> Procedure[bool]:
    """Whether the events of a server run that has ended account for the state that it stored."""
    intake = server_run.intake
    fold = run.projections.messages
    if server_run.outcome and server_run.outcome.status in ("failed", "cancelled"):
        return True  # a step that was cut short stores writes that it never streamed
    if server_run.stored is None:
        return False
    stored = server_run.stored.get("values")
    if not intake.has_streamed_state:
        yield from learn_output_keys(ctx, run, server_run, stored)
        return fold.accounts_for(stored, server_run.state_before)
    if not is_same(intake.last_states[()].view(), visible(ctx, run, server_run, stored)):
        yield from learn_output_keys(ctx, run, server_run, stored)
    return has_last_state(ctx, run, server_run)


def has_last_state(ctx: Context, run: RunState, server_run: ServerRun) -> bool:
    last = server_run.intake.last_states.get(())
    stored = as_dict(server_run.stored).get("values")
    is_last = last is not None and is_same(last.view(), visible(ctx, run, server_run, stored))
    return is_last and not run.projections.messages.disagrees_with(stored)


def visible(ctx: Context, run: RunState, server_run: ServerRun, values: Any) -> Any:
    """A stored state as the root graph streams it: without the keys that its output schema hides."""
    if not isinstance(values, dict):
        return values
    intake = server_run.intake
    streamed = as_dict(intake.last_states[()].view()) if intake.has_streamed_state else {}
    shown = ctx.traits.output_keys.get(run.assistant_id or ctx.options.assistant_id) or values.keys()
    return {key: values[key] for key in values if key in streamed or (key in shown and key not in intake.private_keys)}


def learn_output_keys(ctx: Context, run: RunState, server_run: ServerRun, values: Any) -> Procedure[None]:
    """Fetch the graph's output schema, but only if a stored state has a key that may be private."""
    intake = server_run.intake
    shown = as_dict(intake.last_states[()].view()) if intake.has_streamed_state else [ctx.options.messages_key]
    unexplained = as_dict(values).keys() - {*shown, *intake.private_keys}
    if unexplained:
        yield from output_keys_of(ctx, run, server_run)


def output_keys_of(ctx: Context, run: RunState, server_run: ServerRun) -> Procedure[frozenset[str] | None]:
    assistant = run.assistant_id or ctx.options.assistant_id
    if assistant not in ctx.traits.output_keys:
        ctx.traits.output_keys[assistant] = yield from ctx.api.output_keys(server_run.id)
    return ctx.traits.output_keys[assistant]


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
