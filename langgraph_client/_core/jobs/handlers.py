"""The functions that answer a turn's pauses. Both clients take plain ones and async ones."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

from langgraph_client._core.chat.approvals import Approval, Decision
from langgraph_client._core.outcome import PendingInterrupt

OnApproval: TypeAlias = Callable[[Approval], Decision | Awaitable[Decision]]
OnInterrupt: TypeAlias = Callable[[PendingInterrupt], object]
