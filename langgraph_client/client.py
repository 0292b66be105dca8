"""The client classes, for annotations. `get_client` and `get_sync_client` make them."""

from langgraph_client._async.client import LangGraphClient, get_client
from langgraph_client._async.resources.assistants import AssistantsClient
from langgraph_client._async.resources.crons import CronClient
from langgraph_client._async.resources.custom_routes import HttpClient
from langgraph_client._async.resources.runs import RunsClient
from langgraph_client._async.resources.store import StoreClient
from langgraph_client._async.resources.threads import ThreadsClient
from langgraph_client._sync.client import SyncLangGraphClient, get_sync_client
from langgraph_client._sync.resources.assistants import SyncAssistantsClient
from langgraph_client._sync.resources.crons import SyncCronClient
from langgraph_client._sync.resources.custom_routes import SyncHttpClient
from langgraph_client._sync.resources.runs import SyncRunsClient
from langgraph_client._sync.resources.store import SyncStoreClient
from langgraph_client._sync.resources.threads import SyncThreadsClient

__all__ = [
    "AssistantsClient",
    "CronClient",
    "HttpClient",
    "LangGraphClient",
    "RunsClient",
    "StoreClient",
    "SyncAssistantsClient",
    "SyncCronClient",
    "SyncHttpClient",
    "SyncLangGraphClient",
    "SyncRunsClient",
    "SyncStoreClient",
    "SyncThreadsClient",
    "ThreadsClient",
    "get_client",
    "get_sync_client",
]
