"""What a server does and does not do. It is learnt from the server's replies, once for all of a client's streams."""

from __future__ import annotations

import math

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.thread.effects import Call, Procedure
from langgraph_client._core.timings import TOOL_EVENTS_MEMORY
from langgraph_client.errors import APIError, BadRequestError, ProtocolError, UnprocessableEntityError


class ServerTraits:
    """Each trait is `None` until something has shown it.

    Attributes:
        keeps_run_options: A run's record has its `metadata` and its `multitask_strategy`. A server that drops those
            does not refuse a second run on a busy thread either.
        has_thread_select: A search of threads can name its fields, until the server has refused that.
        output_keys: By assistant, the keys of its graph's output schema.
    """

    def __init__(self) -> None:
        self.keeps_run_options: bool | None = None
        self.has_thread_select = True
        self.output_keys: dict[str, frozenset[str] | None] = {}
        self._info: Json | None = None
        self._no_tool_events_until = -math.inf

    @property
    def is_javascript(self) -> bool:
        return as_dict(self._info).get("context") == "js"

    @property
    def has_strict_resume(self) -> bool:
        info = as_dict(self._info)
        return bool(info.get("strict_resume") or as_dict(info.get("flags")).get("strict_resume"))

    @property
    def may_ignore_reject(self) -> bool:
        """Until a run's record shows it, only a server that names its LangGraph version is trusted to reject."""
        if self.keeps_run_options is not None:
            return not self.keeps_run_options
        return bool(self._info) and not any(key.startswith("langgraph_") for key in as_dict(self._info))

    @property
    def has_protocol_runs(self) -> bool | None:
        """Whether a run that the run routes start can be read from the thread protocol's connection."""
        return "langgraph_py_version" in self._info if self._info else None

    def load_info(self) -> Procedure[None]:
        """No command needs the answer badly enough to try twice."""
        if self._info is not None:
            return
        try:
            self._info = as_dict((yield Call("GET", "/info")))
        except (APIError, ProtocolError) as error:
            self._info = None if error.retryable else {}

    def has_tool_events(self, now: float) -> bool:
        return now >= self._no_tool_events_until

    def learns_no_tool_events(self, error: Exception, now: float) -> bool:
        """Older servers check a run's stream modes against their list, before they do anything else."""
        is_invalid = isinstance(error, UnprocessableEntityError | BadRequestError)
        if not (is_invalid and all(word in str(getattr(error, "body", "")) for word in ("stream_mode", "tools"))):
            return False
        logger.info("the server refuses stream_mode 'tools': leaving it out for %d s", TOOL_EVENTS_MEMORY)
        self._no_tool_events_until = now + TOOL_EVENTS_MEMORY
        return True
