"""How many connections go in a pool, and how many are kept when idle."""

from __future__ import annotations

import sys

import httpx
from msgspec import Struct

from langgraph_client._core.timings import KEEP_ALIVE


class Shape(Struct, frozen=True):
    """Only the first `warm` connections are kept when idle. The others serve bursts.

    With httpcore, each connection gets a pool of its own. A larger pool takes time quadratic in its size, leaks sockets
    if a task is cancelled while several are being closed, and hides which socket a blocked thread is waiting on.
    """

    size: int
    warm: int

    def limits(self, *, earlier_pools: int) -> httpx.Limits:
        idle = self.size if earlier_pools * self.size < self.warm else 0
        return httpx.Limits(max_connections=None, max_keepalive_connections=idle, keepalive_expiry=KEEP_ALIVE)


ONE_EACH = Shape(size=1, warm=500)  # about as many as the pace of requests lets be under way
ONE_FOR_ALL = Shape(size=sys.maxsize, warm=sys.maxsize)  # where the transport is not httpcore
