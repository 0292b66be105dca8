"""Whether a server has the thread protocol, which `"auto"` finds out once for all of a client's streams."""

from __future__ import annotations

import math

from langgraph_client._core.rest.responses import route_is_missing
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.timings import PROTOCOL_MEMORY
from langgraph_client.errors import CommandError

MISSES_TO_BELIEVE = 2  # in a row: a proxy can give one odd 404


def says_no_protocol(error: Exception | None) -> bool:
    return route_is_missing(error) or (isinstance(error, CommandError) and error.code == "unsupported")


class ProtocolSupport:
    def __init__(self) -> None:
        self._misses = 0
        self._missing_until = -math.inf

    def is_missing(self, now: float) -> bool:
        return now < self._missing_until

    def note(self, error: Exception | None, now: float) -> None:
        """Take in how a request on one of the protocol's routes went."""
        if error is None:
            self._misses = 0
        elif says_no_protocol(error):
            self._misses += 1
            if self._misses >= MISSES_TO_BELIEVE and not self.is_missing(now):
                logger.info("the server lacks the thread protocol: using run streams for %d s", PROTOCOL_MEMORY)
                self._missing_until = now + PROTOCOL_MEMORY
