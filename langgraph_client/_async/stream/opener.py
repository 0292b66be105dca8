from __future__ import annotations

from langgraph_client._async.http import Http


class StreamOpener:
    def __init__(self, http: Http) -> None:
        self._http = http

    async def _close_streams(self) -> None:
        pass
