"""Connection pools that never make one request wait for another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import httpx

from langgraph_client._async.native.concurrency import Monitor
from langgraph_client._core.timings import KEEP_ALIVE


@dataclass(frozen=True)
class Shape:
    """httpcore spends time quadratic in a pool's connections, so there are many small pools.

    Only the first `warm` connections are kept when idle. The others serve bursts.
    """

    size: int
    warm: int


FOR_REQUESTS = Shape(size=2, warm=500)  # about as many as the pace of requests lets be under way
FOR_STREAMS = Shape(size=10, warm=160)  # these are seldom asked for a connection, and each pool takes memory


@dataclass
class Pool:
    client: httpx.AsyncClient
    busy: int = 0


class Pools:
    def __init__(self, shape: Shape, new_transport: Callable[[httpx.Limits], httpx.AsyncBaseTransport]) -> None:
        self._shape, self._new_transport = shape, new_transport
        self._pools: list[Pool] = []
        self._lock = Monitor()

    def lease(self) -> Pool:
        with self._lock:
            size = self._shape.size
            pool = next((pool for pool in self._pools if pool.busy < size), None) or self._add()
            pool.busy += 1
            return pool

    def release(self, pool: Pool) -> None:
        with self._lock:
            pool.busy -= 1

    async def aclose(self) -> None:
        for pool in self._pools:
            await pool.client.aclose()

    def _add(self) -> Pool:
        idle = self._shape.size if len(self._pools) * self._shape.size < self._shape.warm else 0
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=idle, keepalive_expiry=KEEP_ALIVE)
        client = httpx.AsyncClient(transport=self._new_transport(limits))
        # Each user has a jar elsewhere, and filling this one takes a tenth of a request's time.
        client.cookies.extract_cookies = lambda response: None  # type: ignore[method-assign]
        self._pools.append(Pool(client))
        return self._pools[-1]
