"""The parts that the procedures of one thread stream work on."""

from __future__ import annotations

from langgraph_client._core.thread.api import ThreadApi
from langgraph_client._core.thread.effects import Host
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._core.thread.server_traits import ProtocolSupport
from langgraph_client._core.thread.state import ThreadState
from langgraph_client._core.thread.subscription import Subscription
from langgraph_client._core.thread.tools import ClientTools


class Context:
    def __init__(self, host: Host, options: StreamOptions, support: ProtocolSupport) -> None:
        self.host, self.options, self.support = host, options, support
        self.thread = ThreadState(options)
        self.api = ThreadApi(host, options.thread_id)
        self.subscription = Subscription(host, self.api, self.thread, options, support)
        self.tools = ClientTools(host, options)
