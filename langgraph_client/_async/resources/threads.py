"""Threads: the stored state of a conversation."""

from __future__ import annotations

from langgraph_client._async.stream.opener import StreamOpener


class ThreadsClient(StreamOpener):
    pass
