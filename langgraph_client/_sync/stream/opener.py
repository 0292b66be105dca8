# Generated from langgraph_client/_async/stream/opener.py by scripts/generate-sync. Do not edit.
from __future__ import annotations

from langgraph_client._sync.http import Http


class StreamOpener:
    def __init__(self, http: Http) -> None:
        self._http = http

    def _close_streams(self) -> None:
        pass
