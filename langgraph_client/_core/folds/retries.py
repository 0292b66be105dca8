"""Is this message dead?

No wire says that a model call has failed when middleware tries it again. Its message just stops, and a reader would
wait on it until the step is over. Two calls at once in one node look much the same, but they are begun together, and
both go on. Only run streams have what it takes to tell: each token's message, task and time.

The times are the server's, so a replay comes to the same answer.
"""

from __future__ import annotations

from langgraph_client._core.events import time_of
from langgraph_client._core.folds.message import MessageRecord
from langgraph_client._core.times import creation_ms

_LEAST_SILENCE_MS = 250  # less than a provider takes to answer again, so it seldom holds a real retry up
_MISSED_TOKENS = 5  # a slow model gets this many of its usual gaps


def is_replaced(older: MessageRecord, newer: MessageRecord) -> bool:
    if older.task is None or older.task != newer.task:
        return False
    first, last = time_of(older.events[0]), time_of(older.events[-1])
    called = creation_ms(str(newer.id)[-36:])  # LangChain's ids end in a UUID that it makes at the call
    was_called_later = called > first if called else older.is_streamed
    silence = max(_LEAST_SILENCE_MS, _MISSED_TOKENS * (last - first) / len(older.events))
    return was_called_later and last <= time_of(newer.events[0]) and time_of(newer.events[-1]) - last >= silence
