"""What a server offers on its two wires, which is found out once for all of a client's streams."""

from __future__ import annotations

import math

from langgraph_client._core.rest.responses import route_is_missing
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.timings import PROTOCOL_MEMORY, TOOL_EVENTS_MEMORY
from langgraph_client.errors import BadRequestError, CommandError, UnprocessableEntityError

MISSES_TO_BELIEVE = 2  # in a row: a proxy can give one odd 404


def says_no_protocol(error: Exception | None) -> bool:
    return route_is_missing(error) or (isinstance(error, CommandError) and error.code == "unsupported")


def says_command_is_misplaced(error: Exception) -> bool:
    """The protocol has another view of the thread than ours. The JavaScript server says some of it only in words."""
    is_worded = any(words in str(error) for words in ("is bound to assistant", "while the run is interrupted"))
    return isinstance(error, CommandError) and (is_worded or error.code in ("no_such_interrupt", "no_such_run"))


def says_no_tool_events(error: Exception) -> bool:
    """Older servers check a run's stream modes against their list, before they do anything else."""
    is_invalid = isinstance(error, UnprocessableEntityError | BadRequestError)
    return is_invalid and all(word in str(getattr(error, "body", "")) for word in ("stream_mode", "tools"))


class ProtocolSupport:
    def __init__(self) -> None:
        self.is_javascript: bool | None = None
        """`None` until something has shown it."""
        self._misses = 0
        self._missing_until = self._no_tool_events_until = -math.inf

    def note_language(self, *, is_javascript: bool) -> None:
        if is_javascript and not self.is_javascript:
            logger.info("the server is the JavaScript one: runs are read from their own streams")
        self.is_javascript = is_javascript

    def has_tool_events(self, now: float) -> bool:
        return now >= self._no_tool_events_until

    def note_no_tool_events(self, now: float) -> None:
        logger.info("the server refuses stream_mode 'tools': leaving it out for %d s", TOOL_EVENTS_MEMORY)
        self._no_tool_events_until = now + TOOL_EVENTS_MEMORY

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
