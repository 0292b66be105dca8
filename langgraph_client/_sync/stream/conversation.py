# Generated from langgraph_client/_async/stream/conversation.py by scripts/generate-sync. Do not edit.
"""A thread as a conversation: what is said, and what awaits approval."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, TypedDict, TypeVar, Unpack

from langgraph_client._core.chat.approvals import Approval, Decision
from langgraph_client._core.chat.decisions import answers_to, by_approval
from langgraph_client._core.chat.pause import approvals_of, stored_state
from langgraph_client._core.chat.transcript import transcript_of
from langgraph_client._core.chat.user_input import Content, other_keys, user_message
from langgraph_client._core.folds.message import Message
from langgraph_client._core.thread.outcome import PendingInterrupt
from langgraph_client._sync.stream.session import Session
from langgraph_client._sync.stream.views import View
from langgraph_client.errors import InterruptError

R = TypeVar("R")


class StartOptions(TypedDict, total=False):
    """The keywords of `start`. `input` has state keys other than the conversation's."""

    input: Mapping[str, Any] | None
    config: Mapping[str, Any] | None
    context: object
    metadata: Mapping[str, Any] | None
    multitask_strategy: Literal["enqueue", "reject", "interrupt", "rollback"]
    checkpoint_id: str | None
    discard_interrupts: bool
    idempotency_key: str | None
    langsmith_tracing: Mapping[str, Any] | None
    close_tool_calls: bool
    durability: Literal["sync", "async", "exit"] | None
    interrupt_before: Literal["*"] | Sequence[str] | None
    interrupt_after: Literal["*"] | Sequence[str] | None
    webhook: str | None


class ConversationView(View):
    @property
    def interrupts(self) -> list[PendingInterrupt]:
        raise NotImplementedError

    @property
    def approvals(self) -> list[Approval]:
        """Each action among `interrupts` that awaits a person's decision."""
        with self._session.monitor:
            place = self._place()
            return approvals_of(place[0], self.interrupts) if place else []

    def transcript_of(self, values: object) -> list[Message]:
        """The conversation in a state, such as `output`, as `thread.transcript()` would give it."""
        return transcript_of(values, self._session.options.messages_key)


class ConversationCommands(Generic[R]):
    _session: Session

    def start(self, **options: Unpack[StartOptions]) -> R:
        raise NotImplementedError

    def respond_all(self, responses: Mapping[str, object], *, config: Any, context: Any, metadata: Any) -> R:
        raise NotImplementedError

    def send(self, content: Content, *, message_id: str | None = None, **options: Unpack[StartOptions]) -> R:
        """Start a run with one user message, from a string or content blocks."""
        key = self._session.options.messages_key
        options["input"] = other_keys(options.get("input"), key) | {key: [user_message(content, message_id)]}
        return self.start(**options)

    def decide(
        self,
        decisions: Iterable[Decision],
        *,
        responses: Mapping[str, object] | None = None,
        config: Mapping[str, Any] | None = None,
        context: object = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> R:
        """Send decisions on `thread.approvals`, in any order, as one run."""
        run = self._session.thread.current
        answers = answers_to(run.interrupts if run else [], stored_state(run), by_approval(decisions))
        if not (answers or responses):
            raise InterruptError("decide needs at least one decision.")
        return self.respond_all({**(responses or {}), **answers}, config=config, context=context, metadata=metadata)
