"""Reading `messages` without `values`, which repeats the whole conversation at every step.

The thread protocol tells some things only through its states: the replies that no model streamed, whose token is
whose, and that a reply was taken back. The first are in the stored state. For the rest, `values` is fetched after all.
"""

from __future__ import annotations

import re
from typing import Any

from langgraph_client._core.codec import as_dict
from langgraph_client._core.outcome import author_of
from langgraph_client._core.thread.api import ThreadApi
from langgraph_client._core.thread.effects import Call, Procedure
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.server_run import ServerRun
from langgraph_client.errors import APIError, LangGraphError, StreamGapError

NARROWS_SOUNDLY = (0, 16)  # the narrow joins of 0.7 lack the updates and the custom events of subgraphs


def fill_in(api: ThreadApi, run: RunState, server_run: ServerRun) -> Procedure[None]:
    """Once a server run has been read."""
    intake, outcome, fold = server_run.intake, server_run.outcome, run.projections.messages
    lost = run.projections.lost_channels
    have_expired = "values" in lost
    is_without_states = "messages" in intake.channels - lost and (have_expired or "values" not in intake.channels)
    if not (is_without_states and server_run.phase == "read" and outcome) or outcome.is_erased:
        return
    last = as_dict(outcome.state).get("values")
    if have_expired and intake.has_state and not fold.lacks_replies_of(last):
        return  # only some have, and the fold has had the rest
    if have_expired:
        try:
            states = yield from api.states_of(server_run.id)
        except APIError as error:
            run.lose_events(StreamGapError(f"The run's states have expired, and its history cannot be read: {error}"))
        else:
            if states:
                fold.take_ends(states[0], states[-1])
    elif not (outcome.status == "completed" and outcome.state and fold.ends_as(last)):
        run.channels |= {"values"}
    elif fold.lacks_replies_of(last):
        if (first := (yield from _first_state(api, server_run.id))) is None:
            run.channels |= {"values"}
        else:
            fold.take_ends(first, last)


def narrows_soundly() -> Procedure[bool]:
    """Whether the server can be trusted to leave only the states out of a run's own stream."""
    try:
        info = as_dict((yield Call("GET", "/info")))
    except LangGraphError:
        return False
    version = re.match(r"(\d{1,9})\.(\d{1,9})", str(info.get("version")))
    return bool(version and tuple(map(int, version.groups())) >= NARROWS_SOUNDLY)


def _first_state(api: ThreadApi, run_id: str) -> Procedure[Any]:
    """That of a run with input, once the input is in it. `None` if the server cannot give just that one."""
    try:
        for before in (yield from api.history(limit=1, metadata={"run_id": run_id, "source": "input"})):
            marks = as_dict(before.get("metadata"))
            if marks.get("source") == "input" and isinstance(step := marks.get("step"), int):
                for state in (yield from api.history(limit=1, metadata={"run_id": run_id, "step": step + 1})):
                    if author_of(state) == run_id and state["metadata"].get("step") == step + 1:
                        return state.get("values")
    except APIError:
        pass
    return None
