"""Telling the JavaScript server from the others, and what is done differently there.

Its thread connection names no run, sends no heartbeat, and as a WebSocket serves only one client. So its commands are
used, for they alone turn on a graph's stream transformers, but each run is read from its own stream.
"""

from __future__ import annotations

from collections.abc import Callable

from langgraph_client._core.codec import as_dict, loads
from langgraph_client._core.rest.retry import logger
from langgraph_client._core.thread.api import ThreadApi
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.effects import Call, Host, Job, Procedure, Stream, Wait
from langgraph_client._core.thread.server_traits import ProtocolSupport
from langgraph_client._core.wire.sse import Frame
from langgraph_client.errors import LangGraphError


def ask_language(support: ProtocolSupport) -> Procedure[None]:
    """For when nothing else has shown it. The answer is not needed badly enough to try twice."""
    if support.is_javascript is None:
        try:
            support.note_language(is_javascript=as_dict((yield Call("GET", "/info"))).get("context") == "js")
        except LangGraphError as error:
            logger.debug("GET /info: %s", type(error).__name__)


def is_js_reply(reply: object) -> bool:
    """To a command that succeeded."""
    return "thread_id" in as_dict(as_dict(reply).get("meta"))


def is_unfit_for_js_protocol(command: Command) -> bool:
    """There, a command drops a run's context and tracer, and is queued even if it asks to be rejected."""
    request = command.request
    may_be_a_copy = command.is_keyed or command.attempts > 0
    return bool(request.settings.context or request.tracing or request.strategy == "reject" or may_be_a_copy)


class Doorbell:
    """Between looks at a thread, hears at once of a run or an answer that someone else sends by the protocol."""

    def __init__(self, host: Host, api: ThreadApi) -> None:
        self._host, self._api = host, api
        self._job: Job[None] | None = None
        self._seq, self._has_rung = 0, False

    def wait(self, timeout: float, is_called_off: Callable[[], bool]) -> Procedure[None]:
        if self._job is None or self._job.is_done:  # however it ended, the looks go on
            self._job = self._host.spawn(self._listen())
        yield Wait(lambda: self._has_rung or is_called_off(), timeout)
        self._has_rung = False

    def stop(self) -> None:
        if self._job:
            self._job.stop()

    def _listen(self) -> Procedure[None]:
        wanted = {"channels": ["lifecycle", "input"], "namespaces": [[]], "depth": 0, "since": self._seq}
        yield Stream(self._api.to("POST", "stream", "events", json=wanted), lambda _: None, self._hear)

    def _hear(self, frames: list[Frame]) -> None:
        for name, payload, seq in frames:
            if seq.isdigit() and int(seq) > self._seq:
                data = as_dict(as_dict(as_dict(loads(payload)).get("params")).get("data"))
                self._seq = int(seq)
                self._has_rung |= name == b"input.answered" or data.get("event") == "running"
