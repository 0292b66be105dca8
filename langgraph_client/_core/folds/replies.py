"""Which of a run's AI messages are replies: those that are bound for the thread's conversation.

A reply must stream, so that is guessed when a message starts, from where it is written. The stored state then settles
it. A reply that never reaches the conversation is withdrawn, and another message that does reach it comes again as a
reply.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from langgraph_client._core.events import MessageStarted, Namespace
from langgraph_client._core.folds.message import MessageRecord
from langgraph_client._core.folds.scopes import Scopes, path_of
from langgraph_client._core.states import RUNS_TOOLS

# LangChain makes a node of each middleware hook. The prebuilt ReAct agent has two hooks of its own.
_HOOK = re.compile(r".+\.(before|after)_(agent|model)|(pre|post)_model_hook")


class Replies:
    """`nodes` is the stream's `reply_nodes`.

    Attributes:
        has_conversation: Whether the root graph's state has messages. `None` until a state has come.
        direct_result: The results of the tools with which the conversation ends, if this run wrote them.
    """

    def __init__(self, scopes: Scopes, nodes: frozenset[str] | None) -> None:
        self.has_conversation: bool | None = None
        self.direct_result = ""
        self._scopes = scopes
        self._nodes = nodes
        self._all: list[MessageRecord] = []
        self._pending: list[MessageRecord] = []  # not in the thread's conversation yet
        self._arrived: dict[MessageRecord, None] = {}  # in the order of that conversation

    def is_aside(self, start: MessageStarted, *, is_tool_running: bool) -> bool:
        """Whether a tool or a middleware makes this model call for itself."""
        if start.node is None:  # the thread protocol
            return is_tool_running
        is_tools_own = start.is_in_tool and not self._scopes.is_in_tool(start.namespace)
        is_tools_own = is_tools_own or bool(RUNS_TOOLS.fullmatch(start.node))
        return is_tools_own or start.is_in_middleware or bool(_HOOK.fullmatch(start.node))

    def may_come_from(self, namespace: Namespace, node: str | None, *, is_stored: bool) -> bool:
        """Whether replies are written there. A stored message whose node is unknown has the benefit of the doubt."""
        if self._scopes.is_in_tool(namespace) or (namespace and self.has_conversation is False):
            return False
        if self._nodes is None or (is_stored and node is None and not namespace):
            return True
        return not self._nodes.isdisjoint([node, *map(node_of, path_of(namespace))])

    def note_state(self, direct_result: str, *, has_conversation: bool) -> None:
        self.direct_result = direct_result
        self.has_conversation = has_conversation

    def add(self, record: MessageRecord) -> None:
        self._all.append(record)
        self._pending.append(record)

    def arrive(self, record: MessageRecord) -> None:
        """Note that a message is in the thread's conversation, after those that arrived before."""
        self._pending = [other for other in self._pending if other not in (record, record.original)]
        if record.is_reply:
            self._arrived.pop(record, None)
            self._arrived[record] = None

    def pending(self, is_due: Callable[[MessageRecord], object]) -> list[MessageRecord]:
        """The whole replies that are due in the conversation, and have not arrived."""
        self._pending = [record for record in self._pending if not record.withdrawn]
        return [record for record in self._pending if record.status == "completed" and is_due(record)]

    def last_text(self) -> str:
        if self.closing_text():
            return self.direct_result
        last = _last_standing(self._all)
        if last is None or last not in self._pending:
            last = _last_standing(self._arrived) or last  # parallel nodes may be stored in another order
        return last.message().text if last else ""

    def closing_text(self) -> str:
        """What a `return_direct` tool answered in the agent's place. Only the run's end shows that it did."""
        return self.direct_result if self._scopes.root.status == "completed" else ""


def node_of(segment: str) -> str:
    return segment.partition(":")[0]


def _last_standing(records: Iterable[MessageRecord]) -> MessageRecord | None:
    return next((record for record in reversed(list(records)) if not record.withdrawn), None)
