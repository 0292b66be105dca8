"""A client for LangGraph agent servers. Start with `get_client` or `get_sync_client`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langgraph_client._async.client import LangGraphClient, get_client
    from langgraph_client._async.jobs.chats import Chats
    from langgraph_client._async.stream.handles import MessageStream, ToolCallHandle
    from langgraph_client._async.stream.run import Run
    from langgraph_client._async.stream.thread import AsyncThreadStream
    from langgraph_client._async.stream.views import SubgraphHandle
    from langgraph_client._async.transports.base import AsyncTransport, EventSink
    from langgraph_client._core.chat.approvals import Approval, Decision
    from langgraph_client._core.chat.thread_ids import thread_id_for
    from langgraph_client._core.folds.message import Message, Usage
    from langgraph_client._core.jobs.chat_list import Chat
    from langgraph_client._core.jobs.result import Result
    from langgraph_client._core.jobs.snapshot import Snapshot, SubagentSnapshot
    from langgraph_client._core.jobs.tool_uses import ToolUse
    from langgraph_client._core.options import ClientTool, Limits, RetryPolicy
    from langgraph_client._core.outcome import PendingInterrupt
    from langgraph_client._core.thread.options import TransportContext
    from langgraph_client._core.thread.run import Stats
    from langgraph_client._sync.client import SyncLangGraphClient, get_sync_client
    from langgraph_client._sync.jobs.chats import SyncChats
    from langgraph_client._sync.stream.handles import SyncMessageStream, SyncToolCallHandle
    from langgraph_client._sync.stream.run import SyncRun
    from langgraph_client._sync.stream.thread import ThreadStream
    from langgraph_client._sync.stream.views import SyncSubgraphHandle
    from langgraph_client._sync.transports.base import Transport

__version__ = "0.3.0"
__all__ = [
    "Approval",
    "AsyncThreadStream",
    "AsyncTransport",
    "Chat",
    "Chats",
    "ClientTool",
    "Decision",
    "EventSink",
    "LangGraphClient",
    "Limits",
    "Message",
    "MessageStream",
    "PendingInterrupt",
    "Result",
    "RetryPolicy",
    "Run",
    "Snapshot",
    "Stats",
    "SubagentSnapshot",
    "SubgraphHandle",
    "SyncChats",
    "SyncLangGraphClient",
    "SyncMessageStream",
    "SyncRun",
    "SyncSubgraphHandle",
    "SyncToolCallHandle",
    "ThreadStream",
    "ToolCallHandle",
    "ToolUse",
    "Transport",
    "TransportContext",
    "Usage",
    "get_client",
    "get_sync_client",
    "thread_id_for",
]

# Each name is loaded on first use, so a program pays for one flavour of the client and not for both.
_HOMES = {
    "._async.client": ("LangGraphClient", "get_client"),
    "._async.jobs.chats": ("Chats",),
    "._async.stream.handles": ("MessageStream", "ToolCallHandle"),
    "._async.stream.run": ("Run",),
    "._async.stream.thread": ("AsyncThreadStream",),
    "._async.stream.views": ("SubgraphHandle",),
    "._async.transports.base": ("AsyncTransport", "EventSink"),
    "._core.chat.approvals": ("Approval", "Decision"),
    "._core.chat.thread_ids": ("thread_id_for",),
    "._core.folds.message": ("Message", "Usage"),
    "._core.jobs.chat_list": ("Chat",),
    "._core.jobs.result": ("Result",),
    "._core.jobs.snapshot": ("Snapshot", "SubagentSnapshot"),
    "._core.jobs.tool_uses": ("ToolUse",),
    "._core.options": ("ClientTool", "Limits", "RetryPolicy"),
    "._core.outcome": ("PendingInterrupt",),
    "._core.thread.run": ("Stats",),
    "._core.thread.options": ("TransportContext",),
    "._sync.client": ("SyncLangGraphClient", "get_sync_client"),
    "._sync.jobs.chats": ("SyncChats",),
    "._sync.stream.handles": ("SyncMessageStream", "SyncToolCallHandle"),
    "._sync.stream.run": ("SyncRun",),
    "._sync.stream.thread": ("ThreadStream",),
    "._sync.stream.views": ("SyncSubgraphHandle",),
    "._sync.transports.base": ("Transport",),
}

if not TYPE_CHECKING:  # to a type checker, `__getattr__` would make every misspelt name valid

    def __getattr__(name: str) -> object:
        if name in ("client", "errors", "parts", "schema"):
            return import_module(f".{name}", __name__)
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = value = getattr(import_module(module, __name__), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
