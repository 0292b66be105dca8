"""The conversation of a tool's subagent. It is stored under the task that ran the tool, whose id is in a checkpoint."""

from __future__ import annotations

from itertools import count

from langgraph_client._core.chat.branch import Branch, Checkpoint
from langgraph_client._core.chat.forks import entrance
from langgraph_client._core.chat.history import history_up_to
from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.events import Namespace
from langgraph_client._core.folds.message import Message
from langgraph_client._core.states import RUNS_TOOLS, messages_in
from langgraph_client._core.thread.effects import Procedure
from langgraph_client._core.thread.server.api import ThreadApi

_PAGE = 10
_Found = tuple[Namespace, Json] | None  # a subagent, and its last state


def subagent_history(api: ThreadApi, key: str, call_id: str) -> Procedure[list[Message]]:
    state = yield from api.state()
    if not state:
        return []
    search = _Search(api, call_id)
    # A call that is not in the thread's conversation is a subagent's own, so each subagent must be looked into.
    tasks = yield from _tasks_behind_result(api, key, Checkpoint(state, key), call_id)
    found = yield from (search.in_tasks((), tasks) if tasks else search.in_graph(()))
    return (yield from history_up_to(api, key, found[1], found[0])) if found else []


def _tasks_behind_result(api: ThreadApi, key: str, head: Checkpoint, call_id: str) -> Procedure[list[Json]]:
    """The tasks of the step that added the call's result to the thread's conversation."""
    branch = Branch(api, key, head)
    checkpoint: Checkpoint | None = head
    while checkpoint:
        for message_key, message in reversed(list(zip(checkpoint.keys, checkpoint.messages, strict=True))):
            if message.get("tool_call_id") == call_id:
                before, _ = yield from entrance(api, key, checkpoint, message_key)
                return dicts_in(before.state.get("tasks")) if before else []
            if any(call.get("id") == call_id for call in dicts_in(message.get("tool_calls"))):
                return dicts_in(checkpoint.state.get("tasks"))  # it is running, or paused
        checkpoint = yield from branch.earlier()
    return []


class _Search:
    def __init__(self, api: ThreadApi, call_id: str) -> None:
        self._api = api
        self._call_id = call_id

    def in_graph(self, namespace: Namespace) -> Procedure[_Found]:
        """Newest first."""
        before = None
        select = ["tasks", "checkpoint"]
        while page := (yield from self._api.history(namespace, before=before, limit=_PAGE, select=select)):
            tasks = [task for checkpoint in page for task in dicts_in(checkpoint.get("tasks"))]
            if found := (yield from self.in_tasks(namespace, tasks)):
                return found
            last = as_dict(page[-1].get("checkpoint")).get("checkpoint_id")
            if last == before:  # the server ignores `before`
                break
            before = last
        return None

    def in_tasks(self, namespace: Namespace, tasks: list[Json]) -> Procedure[_Found]:
        writers = [task for task in tasks if self._call_id in _calls_answered_by(task)]
        for task in writers or tasks:
            runs_tools = RUNS_TOOLS.fullmatch(str(task.get("name"))) or _calls_answered_by(task)
            may_run_a_graph = runs_tools or task.get("checkpoint") or task.get("result") is None
            if may_run_a_graph and (found := (yield from self._in_task(namespace, task))):
                return found
        return None

    def _in_task(self, namespace: Namespace, task: Json) -> Procedure[_Found]:
        named = as_dict(task.get("checkpoint")).get("checkpoint_ns")
        path = tuple(named.split("|")) if named else (*namespace, f"{task.get('name')}:{task.get('id')}")
        # Older LangGraph does not note the call on a subagent's checkpoints.
        is_only_call = not named and _calls_answered_by(task) == [self._call_id]
        others = []
        for number in count():  # a task's further subgraphs have a counter in their namespace
            child = (*path, str(number)) if number else path
            page = yield from self._api.history(child, limit=1)
            if not page or as_dict(page[0].get("checkpoint")).get("checkpoint_ns") != "|".join(child):
                break
            caller = as_dict(page[0].get("metadata")).get("lc_tool_call_id")
            if caller == self._call_id or (caller is None and is_only_call):
                return child, page[0]
            others.append(child)
        for child in others:
            if found := (yield from self.in_graph(child)):
                return found
        return None


def _calls_answered_by(task: Json) -> list[object]:
    return [message.get("tool_call_id") for _, kind, message in messages_in(task.get("result")) if kind == "tool"]
