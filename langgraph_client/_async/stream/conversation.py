"""The commands of a conversation: saying something, going back, and deciding on approvals."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

from langgraph_client._async.native.concurrency import announced
from langgraph_client._async.stream.run import Run, RunCommands
from langgraph_client._core.chat import forks
from langgraph_client._core.chat.approvals import Decision
from langgraph_client._core.chat.decisions import by_approval
from langgraph_client._core.chat.pause import decide
from langgraph_client._core.chat.user_input import Content, checked_content, checked_id, other_keys, user_message
from langgraph_client._core.options import require_type
from langgraph_client._core.thread.command import Fork, LateInput
from langgraph_client._core.thread.effects import Procedure
from langgraph_client._core.thread.server.api import ThreadApi
from langgraph_client._core.thread.server.settings import Settings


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


class ChatCommands(RunCommands):
    """`thread.run`. Commands take turns under one lock, except for `cancel`."""

    @announced
    async def send(self, content: Content, *, message_id: str | None = None, **options: Unpack[StartOptions]) -> Run:
        """Start a run with one user message.

        Args:
            content: A string, or a list of strings, content blocks and `pathlib.Path`s. A string is never a path.
            message_id: The message's id, if the graph is not to choose it.
            **options: Those of `start`. `input` has state keys other than the conversation's.
        """
        key = self._session.options.messages_key
        with self._checking():
            options["input"] = other_keys(options.get("input"), key) | {key: [user_message(content, message_id)]}
        return await self.start(**options)

    @announced
    async def edit(self, message_id: str, content: Content, **options: Unpack[StartOptions]) -> Run:
        """Fork from just before a user's message, and send it with new content. The options are those of `send`."""
        with self._checking():
            require_type("message_id", message_id, str)
            new = checked_content(content)
        return await self._fork(lambda api, key: forks.to_edit(api, key, message_id, new), options)

    @announced
    async def regenerate(self, message_id: str | None = None, **options: Unpack[StartOptions]) -> Run:
        """Answer again the user's turn that this message, or the last one, belongs to.

        The earlier branch stays in the thread's history. The options are those of `send`.
        """
        with self._checking():
            checked_id(message_id)
        return await self._fork(lambda api, key: forks.to_regenerate(api, key, message_id), options)

    @announced
    async def decide(
        self,
        decisions: Iterable[Decision],
        *,
        responses: Mapping[str, object] | None = None,
        config: Mapping[str, Any] | None = None,
        context: object = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Run:
        """Send decisions on `thread.approvals`, in any order, as one run. The other arguments are those of `respond`.

        It raises `InterruptError`, and sends nothing, for a decision that is not allowed, given twice, no longer
        awaited, or missing from an interrupt that others answer.

        Args:
            decisions: From the methods of each `Approval`.
            responses: Answers to interrupts of other kinds, by id.
        """
        others = {} if responses is None else responses
        require_type("responses", others, Mapping)
        given, overrides = by_approval(decisions), Settings.given(config, context, metadata)
        return await self._carry_out(lambda control: decide(control, given, others, overrides))

    async def _fork(self, find: Callable[[ThreadApi, str], Procedure[Fork]], options: StartOptions) -> Run:
        key = self._session.options.messages_key
        with self._checking():
            forks.check_options(options)
            late = LateInput(lambda api: find(api, key), other_keys(options.get("input"), key))
        given: dict[str, Any] = {**options, "input": late}
        return await self.start(**given)
