"""Connection pools that never make one request wait for another."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heappop, heappush

import httpx
from msgspec import Struct

from langgraph_client._async.native.concurrency import Monitor
from langgraph_client._core.rest.cookies import NoCookies
from langgraph_client._core.rest.pool_shapes import Shape


class Pool(Struct):
    client: httpx.AsyncClient
    index: int
    busy: int = 0


class Pools:
    def __init__(self, shape: Shape, new_transport: Callable[[httpx.Limits], httpx.AsyncBaseTransport]) -> None:
        self._shape, self._new_transport = shape, new_transport
        self._pools: list[Pool] = []
        self._with_room: list[int] = []  # a heap, so that the warm pools are used first
        self._lock = Monitor()

    def lease(self) -> Pool:
        with self._lock:
            if not self._with_room:
                self._add()
            pool = self._pools[self._with_room[0]]
            pool.busy += 1
            if pool.busy == self._shape.size:
                heappop(self._with_room)
            return pool

    def release(self, pool: Pool) -> None:
        with self._lock:
            if pool.busy == self._shape.size:
                heappush(self._with_room, pool.index)
            pool.busy -= 1

    async def aclose(self) -> None:
        for pool in self._pools:
            await pool.client.aclose()

    def _add(self) -> None:
        index = len(self._pools)
        limits = self._shape.limits(earlier_pools=index)
        client = httpx.AsyncClient(transport=self._new_transport(limits), cookies=NoCookies())
        self._pools.append(Pool(client, index))
        heappush(self._with_room, index)
