"""A fast stand-in for the reference server: the test kit, with a twin of each reference graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from langgraph_client.testing import FakeServer, demo_assistant
from langgraph_client.testing._demo import demo
from langgraph_client.testing._script import script_of

from .twins import TWINS


@contextmanager
def fake_server(
    thread_protocol: bool = True,
    *,
    port: int = 0,
    races: bool = True,
    auth: Callable[[Mapping[str, str]], str | None] | None = None,
) -> Iterator[str]:
    """Start a server on a loopback port, by default a free one, and give its URL."""
    agents = {name: script_of(graph) for name, graph in TWINS.items()}
    agents |= {"demo": demo(), "assistant": demo_assistant()}
    with FakeServer(agents, auth=auth, thread_protocol=thread_protocol, races=races, port=port) as server:
        yield server.url
