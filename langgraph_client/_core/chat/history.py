"""The conversation as its user saw it. The stored one is the model's context, which may have more and less."""

from __future__ import annotations

from collections.abc import Iterator

from langgraph_client._core.chat.branch import Branch, Checkpoint
from langgraph_client._core.chat.transcript import stored_values, transcript_of
from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.events import Namespace
from langgraph_client._core.folds.message import Message
from langgraph_client._core.states import RUNS_TOOLS
from langgraph_client._core.thread.effects import Procedure
from langgraph_client._core.thread.server.api import ThreadApi


def history(api: ThreadApi, key: str) -> Procedure[list[Message]]:
    state = yield from api.state()
    if state == {}:
        state = {"values": (yield from stored_values(api))}
    return (yield from history_up_to(api, key, as_dict(state), ()))


def history_up_to(api: ThreadApi, key: str, state: Json, namespace: Namespace) -> Procedure[list[Message]]:
    messages = _shown(state, key)
    branch = Branch(api, key, Checkpoint(state, key), namespace)
    while checkpoint := (yield from branch.earlier()):
        messages = with_earlier(messages, _shown(checkpoint.state, key))
    for child in _paused_subgraphs(state):
        messages = with_subgraphs(messages, _shown(child, key))
    return messages


def with_earlier(messages: list[Message], earlier: list[Message]) -> list[Message]:
    """Put back the messages of an earlier state that are missing, each before the one that followed it."""
    known = {message.id for message in messages}
    before: dict[str | None, list[Message]] = {}
    lost: list[Message] = []
    for message in earlier:
        if message.id in known:
            before[message.id] = lost
            lost = []
        else:
            lost.append(message)
    merged = [each for message in messages for each in (*before.pop(message.id, ()), message)]
    kept = {message.id for message in earlier} & known
    if kept and all(message.role != "user" for message in lost):
        return merged  # only the last replies went, so a node took them back
    end = max((end for end, message in enumerate(merged, 1) if message.id in kept), default=0)
    return [*merged[:end], *lost, *merged[end:]]


def with_subgraphs(messages: list[Message], own: list[Message]) -> list[Message]:
    """Add what a paused subgraph has said, from its `own` conversation. Its parent gets that only when it ends."""
    known = {message.id for message in messages}
    shared = [end for end, message in enumerate(own, 1) if message.id in known]
    prompts = [end for end, message in enumerate(own, 1) if message.role == "user"]  # a node wrote these
    start = max(shared or prompts, default=0)
    return messages + [message for message in own[start:] if message.role != "system"]


def _shown(state: Json, key: str) -> list[Message]:
    return [message for message in transcript_of(state.get("values"), key) if message.role != "system"]


def _paused_subgraphs(state: Json) -> Iterator[Json]:
    for task in dicts_in(state.get("tasks")):
        child = as_dict(task.get("state"))
        is_subagent = RUNS_TOOLS.fullmatch(str(task.get("name"))) or "lc_tool_call_id" in as_dict(child.get("metadata"))
        if task.get("interrupts") and not is_subagent:
            yield child
            yield from _paused_subgraphs(child)
