"""The one place that decides whether, and when, to try again."""

from __future__ import annotations

import logging
import random
from collections.abc import Iterator

import httpx

from langgraph_client._core.options import RetryPolicy
from langgraph_client._core.timings import LONGEST_RETRY_AFTER
from langgraph_client.errors import APIStatusError, LangGraphError

logger = logging.getLogger("langgraph_client")


def never_sent(error: LangGraphError) -> bool:
    """Whether the request certainly did not reach the server, so that repeating it is always safe."""
    return isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout)


class Backoff:
    """Counts the failures of one activity since it last made progress."""

    def __init__(self, policy: RetryPolicy, activity: str) -> None:
        self._policy = policy
        self._activity = activity
        self.reset()

    def reset(self) -> None:
        self._failures = 0
        self._delays: Iterator[float] | None = None  # most never fail

    def delay(self, error: LangGraphError, *, progressed: bool = False) -> float:
        """Seconds to wait after `error`. Raises it instead if there is to be no further attempt."""
        if progressed:
            self.reset()
        else:
            self._failures += 1
        asked = error.retry_after if isinstance(error, APIStatusError) else None
        if not error.retryable or self._failures >= self._policy.max_attempts or (asked or 0) > LONGEST_RETRY_AFTER:
            self.reset()
            raise error
        self._delays = self._delays or growing(self._policy.initial_delay, self._policy.max_delay)
        delay = next(self._delays) * random.uniform(0.5, 1) if asked is None else asked
        # The error's text may quote the server, so only its kind is logged.
        reason = f"status {error.status_code}" if isinstance(error, APIStatusError) else type(error).__name__
        logger.info("%s: %s; retrying in %.2f s", self._activity, reason, delay)
        return delay


def growing(first: float, longest: float, factor: float = 2) -> Iterator[float]:
    delay = min(first, longest)
    while True:
        yield delay
        delay = min(factor * delay, longest)
