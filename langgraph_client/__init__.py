"""A client for LangGraph agent servers. Start with `get_client` or `get_sync_client`."""

from langgraph_client._async.client import LangGraphClient, get_client
from langgraph_client._async.stream.handles import MessageStream, ToolCallHandle
from langgraph_client._async.stream.run import Run
from langgraph_client._async.stream.thread import AsyncThreadStream
from langgraph_client._async.stream.views import SubgraphHandle
from langgraph_client._async.transports.base import AsyncTransport, EventSink
from langgraph_client._core.message import Message
from langgraph_client._core.options import ClientTool, Limits, RetryPolicy
from langgraph_client._core.stream_options import TransportContext
from langgraph_client._sync.client import SyncLangGraphClient, get_sync_client
from langgraph_client._sync.stream.handles import SyncMessageStream, SyncToolCallHandle
from langgraph_client._sync.stream.run import SyncRun
from langgraph_client._sync.stream.thread import ThreadStream
from langgraph_client._sync.stream.views import SyncSubgraphHandle
from langgraph_client._sync.transports.base import Transport

__version__ = "0.1.0"
__all__ = [
    "AsyncThreadStream",
    "AsyncTransport",
    "ClientTool",
    "EventSink",
    "LangGraphClient",
    "Limits",
    "Message",
    "MessageStream",
    "RetryPolicy",
    "Run",
    "SubgraphHandle",
    "SyncLangGraphClient",
    "SyncMessageStream",
    "SyncRun",
    "SyncSubgraphHandle",
    "SyncToolCallHandle",
    "ThreadStream",
    "ToolCallHandle",
    "Transport",
    "TransportContext",
    "get_client",
    "get_sync_client",
]
