"""The parts that the procedures of one thread stream work on."""

from __future__ import annotations

from langgraph_client._core.thread.effects import Host
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._core.thread.server.api import ThreadApi
from langgraph_client._core.thread.server.claims import Claims
from langgraph_client._core.thread.server.connections import Subscription
from langgraph_client._core.thread.server.traits import ServerTraits
from langgraph_client._core.thread.state import ThreadState
from langgraph_client._core.thread.tools import ClientTools


class Context:
    def __init__(self, host: Host, options: StreamOptions, traits: ServerTraits) -> None:
        self.host = host
        self.options = options
        self.traits = traits
        self.thread = ThreadState(options)
        self.api = ThreadApi(host, options.thread_id, traits)
        self.claims = Claims(host, self.api)
        self.subscription = Subscription(host, self.api, options, traits)
        self.tools = ClientTools(host, options, self.claims)
