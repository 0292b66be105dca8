"""How many connections go in a pool, and how many are kept when idle."""

from __future__ import annotations

import sys

import httpx
from msgspec import Struct

from langgraph_client._core.timings import KEEP_ALIVE


class Shape(Struct, frozen=True):
    """httpcore spends time quadratic in a pool's connections, so there are many small pools.

    Only the first `warm` connections are kept when idle. The others serve bursts.
    """

    size: int
    warm: int

    def limits(self, *, earlier_pools: int) -> httpx.Limits:
        idle = self.size if earlier_pools * self.size < self.warm else 0
        return httpx.Limits(max_connections=None, max_keepalive_connections=idle, keepalive_expiry=KEEP_ALIVE)


FOR_REQUESTS = Shape(size=2, warm=500)  # about as many as the pace of requests lets be under way
FOR_STREAMS = Shape(size=10, warm=160)  # these are seldom asked for a connection, and each pool takes memory
FOR_THREADS = Shape(size=1, warm=500)  # the sync client must know which socket a request is waiting on
FOR_ALL = Shape(size=sys.maxsize, warm=sys.maxsize)  # where the transport is not httpcore, one pool will do
