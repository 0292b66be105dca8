"""Going back to just before a user's message, to edit it or to have it answered again.

Each checkpoint holds the whole conversation, so reading a long thread's history costs the square of its length. But a
branch's checkpoints are numbered by `step`, and the server can look one up by that. A search over the steps finds where
the message came in after reading a handful.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langgraph_client._core.chat.branch import BEFORE_FIRST_STEP, Branch, Checkpoint
from langgraph_client._core.chat.transcript import is_summary, role_of
from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.outcome import author_of
from langgraph_client._core.thread.command import Fork
from langgraph_client._core.thread.effects import Procedure
from langgraph_client._core.thread.server.api import ThreadApi
from langgraph_client._core.thread.server.settings import Settings
from langgraph_client.errors import InternalServerError, InvalidInputError, PermissionDeniedError

_ESTIMATES = 4  # looks that go by the count of messages; if the turns are too uneven for that, later ones bisect
_LONGEST_GAP = 32  # steps with no checkpoint, which a run with `durability="exit"` leaves


def check_options(options: Mapping[str, Any]) -> None:
    if options.get("checkpoint_id") is not None:
        raise InvalidInputError("edit and regenerate find their own checkpoint, so they take no checkpoint_id.")
    if options.get("multitask_strategy") == "rollback":
        raise InvalidInputError("A rollback could erase the very turn to go back to. Use 'interrupt' to stop a run.")


def to_edit(api: ThreadApi, key: str, message_id: str, content: Any) -> Procedure[Fork]:
    head = yield from _last_with(api, key, message_id)
    role = role_of(head.messages[head.keys.index(message_id)])
    if role != "user":
        raise InvalidInputError(f"Only a user's message can be edited, and {message_id!r} has the role {role!r}.")
    return (yield from _fork(api, key, head, message_id, {"content": content}))


def to_regenerate(api: ThreadApi, key: str, message_id: str | None) -> Procedure[Fork]:
    head = yield from _last_with(api, key, message_id)
    end = len(head.messages) if message_id is None else head.keys.index(message_id) + 1
    while asked := [place for place in range(end) if _stands_for_user(head.messages[place])]:
        wanted = head.keys[asked[-1]]
        before = None
        if is_summary(head.messages[asked[-1]]):  # it has taken the place of what the user said
            before, _ = yield from entrance(api, key, head, wanted)
        if before is None:
            return (yield from _fork(api, key, head, wanted, {}))
        head = before
        end = head.keys.index(message_id) + 1 if message_id in head.keys else len(head.keys)
    raise InvalidInputError(f"There is no user message to answer again under the state's key {key!r}.")


def _stands_for_user(message: Json) -> bool:
    return role_of(message) == "user" or is_summary(message)


def _last_with(api: ThreadApi, key: str, message_id: str | None) -> Procedure[Checkpoint]:
    """The thread's state, or an earlier one if a summary or a trim has taken the message out."""
    head = Checkpoint(as_dict((yield from api.state())), key)
    holder = head if message_id is None else (yield from Branch(api, key, head).holder_of(message_id))
    if holder is None:
        raise InvalidInputError(f"The thread's conversation has no message {message_id!r}.")
    return holder


def _settings_of(api: ThreadApi, run_id: str | None) -> Procedure[Settings]:
    with suppress(PermissionDeniedError):
        if run_id and (record := (yield from api.record(run_id))):
            return Settings.recorded(record).carried()
    return Settings()


def _fork(api: ThreadApi, key: str, head: Checkpoint, wanted: str | int, changes: Json) -> Procedure[Fork]:
    """The input repeats all that came in with the message, up to the message itself."""
    before, after = yield from entrance(api, key, head, wanted)
    place = after.keys.index(wanted)
    base = before or after  # a thread that was made with its messages has no checkpoint without them
    kept = set(after.keys[: place + 1])
    known = set(base.keys)
    removals = [{"role": "remove", "id": k, "content": ""} for k in base.keys if k not in kept and isinstance(k, str)]
    companions = [message for k, message in zip(after.keys[:place], after.messages, strict=False) if k not in known]
    tasks = dicts_in(base.state.get("tasks"))
    given = next((as_dict(task.get("result")) for task in tasks if task.get("name") == "__start__"), {})
    settings = yield from _settings_of(api, author_of(after.state))
    return Fork(base.id, given | {key: [*removals, *companions, after.messages[place] | changes]}, settings)


def entrance(
    api: ThreadApi, key: str, after: Checkpoint, wanted: str | int
) -> Procedure[tuple[Checkpoint | None, Checkpoint]]:
    """The first checkpoint of the branch that has the message, and its parent before it."""
    is_searchable = True
    while True:
        below = None
        if is_searchable:
            below, after, is_searchable = yield from _search(api, key, after, wanted)
        # A step's newest checkpoint can be another branch's, so only the parent link settles it.
        if after.parent_id is None:
            return None, after
        if below is None or below.id != after.parent_id:
            state = yield from api.checkpoint((), after.parent_id)
            if state is None:
                raise InvalidInputError("The server no longer has the checkpoint from before that message.")
            below = Checkpoint(state, key)
        if wanted not in below.keys:
            return below, after
        after = below


def _search(
    api: ThreadApi, key: str, after: Checkpoint, wanted: str | int
) -> Procedure[tuple[Checkpoint | None, Checkpoint, bool]]:
    """The nearest checkpoints on each side of the message's entrance, and whether the search could go to its end."""
    below = None
    low = BEFORE_FIRST_STEP
    high = after.step
    looks = 0
    while high - low > 1:
        share = 0.5
        known = len(below.keys) if below else 0
        looks = looks + 1
        if looks <= _ESTIMATES and known < len(after.keys):
            share = (after.keys.index(wanted) + 0.5 - known) / (len(after.keys) - known)
        step = min(max(low + round(share * (high - low)), low + 1), high - 1)
        steps = range(step, min(step + _LONGEST_GAP, high))
        found = yield from _first_among(api, key, steps)
        if found is None and steps.stop == high:
            high = step
        elif found is None or found.step not in steps:  # old checkpoints were dropped, or the server has no such filter
            return below, after, False
        elif found.lead_up_to(wanted) == after.lead_up_to(wanted):
            after = found
            high = step
        else:
            below = found
            low = found.step
    return below, after, True


def _first_among(api: ThreadApi, key: str, steps: range) -> Procedure[Checkpoint | None]:
    for step in steps:
        try:
            page = yield from api.history(limit=1, metadata={"step": step})
        except InternalServerError:  # Aegra fails on the filter. A checkpoint of another step ends the search.
            return Checkpoint({}, key)
        if page:
            return Checkpoint(page[0], key)
    return None
