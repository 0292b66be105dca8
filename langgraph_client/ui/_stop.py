"""Stopping a run without losing what the user has written or read."""

from __future__ import annotations

from contextlib import suppress

from langgraph_client import LangGraphClient, Run
from langgraph_client._core.codec import as_dict
from langgraph_client._core.outcome import author_of
from langgraph_client.errors import ConflictError, NotFoundError

from ._content import content_in


async def stop(client: LangGraphClient, run: Run) -> None:
    """It is safe to do twice, and for a run that someone else has cancelled."""
    try:
        if not await run.cancel(keep_partial=True) and run.status == "cancelled":
            with suppress(NotFoundError):  # the chat has been deleted
                await _keep_message(client, run)
    except ConflictError:
        if run.status != "cancelled":
            raise
        # Otherwise a waiting message has begun its run, and its request has done all this first.


async def _keep_message(client: LangGraphClient, run: Run) -> None:
    """A run stores its input only with its first step, and a quick stop comes before that."""
    state = as_dict(await client.threads.get_state(run.thread_id))
    if author_of(state) == run.id and state["metadata"].get("source") != "input":
        return
    given = as_dict(as_dict(await client.runs.get(run.thread_id, run.id)).get("kwargs"))
    sent = run.transcript_of(given.get("input"))
    if not (sent and sent[-1].role == "user"):
        return
    stored = (message for message in run.transcript_of(state.get("values")) if message.id == sent[-1].id)
    if all(content_in(message.content) != content_in(sent[-1].content) for message in stored):
        fork = as_dict(as_dict(given.get("config")).get("configurable")).get("checkpoint_id")
        await client.threads.update_state(run.thread_id, given["input"], as_node="__start__", checkpoint_id=fork)
