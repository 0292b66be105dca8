"""A client for LangGraph agent servers."""

from langgraph_client._async.client import get_client
from langgraph_client._core.options import ClientTool, Limits, RetryPolicy
from langgraph_client._sync.client import get_sync_client

__all__ = ["ClientTool", "Limits", "RetryPolicy", "get_client", "get_sync_client"]
