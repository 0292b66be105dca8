# Generated from langgraph_client/_async/resources/threads.py by scripts/generate-sync. Do not edit.
"""Threads: the stored state of a conversation."""

from __future__ import annotations

from langgraph_client._sync.stream.opener import StreamOpener


class SyncThreadsClient(StreamOpener):
    pass
