"""Connection pools that never make one request wait for another."""

from __future__ import annotations

from collections.abc import Callable

import httpx
from msgspec import Struct

from langgraph_client._async.native.concurrency import Monitor
from langgraph_client._core.rest.cookies import NoCookies
from langgraph_client._core.rest.pool_shapes import Shape


class Pool(Struct):
    client: httpx.AsyncClient
    busy: int = 0


class Pools:
    def __init__(self, shape: Shape, new_transport: Callable[[httpx.Limits], httpx.AsyncBaseTransport]) -> None:
        self._shape, self._new_transport = shape, new_transport
        self._pools: list[Pool] = []
        self._lock = Monitor()

    def lease(self) -> Pool:
        with self._lock:
            pool = next((pool for pool in self._pools if pool.busy < self._shape.size), None) or self._add()
            pool.busy += 1
            return pool

    def release(self, pool: Pool) -> None:
        with self._lock:
            pool.busy -= 1

    async def aclose(self) -> None:
        for pool in self._pools:
            await pool.client.aclose()

    def _add(self) -> Pool:
        limits = self._shape.limits(earlier_pools=len(self._pools))
        client = httpx.AsyncClient(transport=self._new_transport(limits), cookies=NoCookies())
        self._pools.append(Pool(client))
        return self._pools[-1]
