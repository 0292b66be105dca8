"""The LangGraph task that calls `delegate`. This is the only file that imports LangGraph.

LangGraph's `interrupt()` hands out a task's answers by position. When the task runs again, the remote agent has moved
on, so the first answer would go to its second question. Here each remote question is raised under an id of its own
instead, and an answer is looked up by that id. The remote thread is the only record of what has been answered.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NoReturn

from langgraph_client._core.chat.decisions import stable_id
from langgraph_client._core.chat.thread_ids import thread_id_for
from langgraph_client._core.codec import Json, as_dict, without_none
from langgraph_client._core.outcome import PendingInterrupt, server_id
from langgraph_client.errors import InvalidInputError

# A private key of LangGraph's. Its only public way to an answer is `interrupt()`, which takes no id.
_ANSWERS_KEY = "__pregel_resume_map"


class CallingTask:
    """Attributes:
    remote_thread_id: The same for every delegation with this key from this thread.
    idempotency_key: The same each time that this task is run, and different in a later step or turn.
    """

    def __init__(self, key: str) -> None:
        if not (isinstance(key, str) and key):
            raise InvalidInputError(f"key must be a string that is not empty, such as a tool call's id, not {key!r}.")
        self._settings = _configurable()
        thread_id = self._settings.get("thread_id")
        if thread_id is None:
            raise InvalidInputError("delegate needs a calling graph that has a checkpointer and a thread_id.")
        self.remote_thread_id = thread_id_for("langgraph-client delegate", str(thread_id), key)
        # A retry of a node that runs a subgraph adds a counter to the namespace.
        tasks = [part for part in str(self._settings.get("checkpoint_ns")).split("|") if not part.isdigit()]
        self.idempotency_key = stable_id(tasks)

    @property
    def has_named_answers(self) -> bool:
        return bool(self._settings.get(_ANSWERS_KEY))

    def answers_to(self, pending: list[PendingInterrupt]) -> dict[str, object]:
        """Those that the calling run was started with, by the remote interrupt's id."""
        given = as_dict(self._settings.get(_ANSWERS_KEY))
        ids = {interrupt["interrupt_id"]: self._id_of(interrupt) for interrupt in pending}
        return {remote_id: given[own_id] for remote_id, own_id in ids.items() if own_id in given}

    def pause_on(self, pending: list[PendingInterrupt], schemas: Json) -> NoReturn:
        """`schemas` has the answer that each expects, which is where some approvals say what is allowed."""
        from langgraph.errors import GraphInterrupt
        from langgraph.types import Interrupt

        interrupts = []
        for interrupt in pending:
            extras = without_none(response_schema=schemas.get(server_id(interrupt["interrupt_id"])))
            known = {name: value for name, value in extras.items() if name in Interrupt.__annotations__}
            interrupts.append(Interrupt(value=interrupt["value"], id=self._id_of(interrupt), **known))
        raise GraphInterrupt(tuple(interrupts))

    def _id_of(self, interrupt: PendingInterrupt) -> str:
        return stable_id([self.remote_thread_id, interrupt["interrupt_id"], interrupt["value"]])


def _configurable() -> Mapping[str, Any]:
    try:
        from langgraph.config import get_config

        return as_dict(get_config().get("configurable"))
    except (ImportError, RuntimeError) as error:
        raise InvalidInputError("delegate is for a node or a tool of a LangGraph graph. Elsewhere, use ask.") from error
