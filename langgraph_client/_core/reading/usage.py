"""Token counts, by the model that reported them."""

from __future__ import annotations

from collections.abc import Iterable

from langgraph_client._core.folds.message import MessageRecord, Usage, add_usage
from langgraph_client._core.folds.scopes import Scope
from langgraph_client._core.thread.run import RunState


def messages_under(scope: Scope) -> list[MessageRecord]:
    return [item for kind, _, item in scope.timeline if kind == "messages" and not item.is_copy]


def usage_by_model(messages: Iterable[MessageRecord]) -> dict[str, Usage]:
    totals: dict[str, Usage] = {}
    for message in messages:
        if message.usage:
            model = _model_of(message) or "unknown"
            totals[model] = add_usage(totals.get(model, {}), message.usage)
    return totals


def is_complete(run: RunState, scope: Scope) -> bool:
    sees_every_call = "messages" in run.channels and "subgraphs" not in run.skipped and not run.is_unread
    return sees_every_call and all(map(_has_all_usage, messages_under(scope)))


def _has_all_usage(message: MessageRecord) -> bool:
    if message.status != "completed":
        return False
    # A message that a node wrote by itself has no usage to report.
    return bool(message.usage) or not (message.is_streamed or _model_of(message))


def _model_of(message: MessageRecord) -> str | None:
    name = message.metadata.get("model_name") or message.metadata.get("model")
    return name if isinstance(name, str) else None
