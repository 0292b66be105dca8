"""Reads one server run's checkpoints, downloading as few states as it can.

Each checkpoint holds a whole state, so a long run's history costs the square of its length. The walk goes back from the
run's last checkpoint, and stops at the first one that has been read already. Unless a reader wants every state or every
subgraph, it also stops after a few, and jumps to the run's first state.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from langgraph_client._core.codec import Json, as_dict, dicts_in, text_of
from langgraph_client._core.events import Namespace
from langgraph_client._core.outcome import author_of
from langgraph_client._core.snapshots import Snapshot
from langgraph_client._core.thread.effects import Procedure
from langgraph_client._core.thread.server.api import ThreadApi
from langgraph_client._core.thread.server.records import time_of
from langgraph_client._core.times import checkpoint_id_at

MOST_STEPS = 40
MOST_BYTES = 256 << 10
_PAGE = 10
_WITHOUT_VALUES = ["tasks", "metadata", "checkpoint", "parent_checkpoint"]  # older servers send the values anyway


class Step(Struct):
    """A checkpoint: a state, and the tasks that ran on it. `values` is `None` if it was not downloaded."""

    values: Snapshot | None
    tasks: list[Json] = []
    metadata: Json = {}
    id: str = ""
    parent_id: str | None = None
    size: int = 0


class Walk(Struct):
    """`steps` is oldest first. `has_start`: the first is the state that the run began with, or one that was read."""

    steps: list[Step]
    has_start: bool = True
    has_skipped: bool = False


class RunHistory:
    """The checkpoints of one graph in a run. `keep` turns a checkpoint's values into what readers are to see."""

    def __init__(self, api: ThreadApi, run_id: str, namespace: Namespace, keep: Callable[[Any], Snapshot]) -> None:
        self._api = api
        self._run_id = run_id
        self._namespace = namespace
        self._keep = keep

    def last_checkpoint(self, *, is_replaced: bool) -> Procedure[Json | None]:
        """The run's last, or else the one that it began from. `is_replaced`: later runs have written checkpoints."""
        page = yield from self._page(limit=1)
        if not page or self.is_own(page[0]):
            return page[0] if page else None
        if own := (yield from self._api.find_checkpoint(self._namespace, run_id=self._run_id)):
            return own  # a later run can have begun without our knowing
        if not is_replaced:
            return page[0]
        created = yield from self._id_at_creation()
        while page:  # the server may have no filter
            for checkpoint in page:
                if self.is_own(checkpoint) or _id_of(checkpoint) < created:
                    return checkpoint
            oldest = _id_of(page[-1])
            page = yield from self._page(limit=_PAGE, before=oldest)
            page = [checkpoint for checkpoint in page if _id_of(checkpoint) < oldest]  # it may ignore `before`
        return None

    def walk(
        self, last: Json, is_read: Callable[[Step], bool], *, with_values: bool, is_bounded: bool
    ) -> Procedure[Walk]:
        """Back from the checkpoint `last`."""
        steps = [self._step(last)]
        page: list[Json] = []
        while self._is_own(steps[-1]) and not (is_read(steps[-1]) or _is_input(steps[-1])):
            room = (MOST_BYTES - sum(step.size for step in steps[1:])) // steps[-1].size if is_bounded else _PAGE
            if is_bounded and (len(steps) >= MOST_STEPS or (room < 1 and (with_values or len(steps) > 1))):
                return Walk(steps[::-1], has_start=False, has_skipped=True)
            if not page:
                select = {} if with_values else {"select": _WITHOUT_VALUES}
                page = yield from self._page(limit=min(_PAGE, max(room, 1)), before=steps[-1].id, **select)
            parent = yield from self._parent_of(steps[-1], page)
            if parent is None:
                return Walk(steps[::-1], has_start=False)
            steps.append(self._step(parent))
        if _is_input(steps[-1]) and self._is_own(steps[-1]) and len(steps) > 1:
            steps.pop()  # it holds the state from before the input
        if steps[-1].values is None:
            first = yield from self._api.checkpoint(self._namespace, steps[-1].id)
            steps[-1].values = self._keep(as_dict(first).get("values"))
        return Walk(steps[::-1])

    def first_step(self) -> Procedure[Step | None]:
        """The state that the run began with, without walking there."""
        find = self._api.find_checkpoint
        given = yield from find(self._namespace, run_id=self._run_id, source="input", select=_WITHOUT_VALUES)
        if given and isinstance(step := given["metadata"].get("step"), int):
            first = yield from find(self._namespace, run_id=self._run_id, step=step + 1)
        else:
            page = yield from self._page(limit=1, before=(yield from self._id_at_creation()))
            first = page[0] if page and not self.is_own(page[0]) else None
        return Step(self._keep(first.get("values"))) if first else None

    def is_own(self, checkpoint: Json | None) -> bool:
        return author_of(checkpoint) == self._run_id

    def _is_own(self, step: Step) -> bool:
        return step.metadata.get("run_id") == self._run_id

    def _parent_of(self, step: Step, page: list[Json]) -> Procedure[Json | None]:
        """The checkpoint before `step`, from `page` if it is there. A page can have other branches' checkpoints."""
        while page:
            if _id_of(checkpoint := page.pop(0)) == step.parent_id:
                return checkpoint
        return (yield from self._api.checkpoint(self._namespace, step.parent_id)) if step.parent_id else None

    def _id_at_creation(self) -> Procedure[str]:
        return checkpoint_id_at(time_of(as_dict((yield from self._api.record(self._run_id))), "created_at"))

    def _page(self, **query: Any) -> Procedure[list[Json]]:
        return self._api.history(self._namespace, **query)

    def _step(self, checkpoint: Json) -> Step:
        return Step(
            self._keep(checkpoint["values"]) if "values" in checkpoint else None,
            dicts_in(checkpoint.get("tasks")),
            as_dict(checkpoint.get("metadata")),
            _id_of(checkpoint),
            as_dict(checkpoint.get("parent_checkpoint")).get("checkpoint_id"),
            len(text_of(checkpoint)),
        )


def _id_of(checkpoint: Json) -> str:
    return str(as_dict(checkpoint.get("checkpoint")).get("checkpoint_id"))


def _is_input(step: Step) -> bool:
    return step.metadata.get("source") == "input"
