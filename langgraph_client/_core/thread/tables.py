"""The lives of a stream, a run, a server's run and a command: what may happen in each state, and where it leads.

Each table has one owner, which alone calls `on`. An event that a state does not list is a bug of ours, and raises.
"""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Generic, Literal, TypeAlias, TypeVar

logger = logging.getLogger("langgraph_client.states")

# A thread stream, owned by `ThreadState`.
StreamPhase: TypeAlias = Literal["new", "opening", "open", "closing", "closed"]
STREAM: dict[StreamPhase, dict[str, StreamPhase]] = {
    "new": {"enter": "opening", "close": "closing"},
    "opening": {"loaded": "open", "close": "closing"},
    "open": {"close": "closing"},
    "closing": {"released": "closed"},
    "closed": {},
}

# A run as the user sees it, owned by `RunState`. It is several runs on the server when its pauses are answered for it.
RunPhase: TypeAlias = Literal["live", "in_tools", "held", "stopping", "replaying", "ended", "lost", "detached"]
_ENDINGS: dict[str, RunPhase] = {"end": "ended", "give_up": "lost", "close": "detached"}
RUN: dict[RunPhase, dict[str, RunPhase]] = {
    # The server is working on it, or the last of its events are on their way.
    "live": {"call_tools": "in_tools", "hold": "held", "stop": "stopping", "was_over": "replaying", **_ENDINGS},
    # Paused on tools that run in this process.
    "in_tools": {"carry_on": "live", "stop": "stopping", **_ENDINGS},
    # Paused, but kept open for a further answer to the same pause, which is queued.
    "held": {"carry_on": "live", "stop": "stopping", **_ENDINGS},
    # A cancel is under way. An answer that was already in flight may still carry it on, to be cancelled in turn.
    "stopping": {"carry_on": "stopping", "stop": "stopping", "stop_failed": "live", **_ENDINGS},
    # It was over before we looked. Its ending is known and stands, whatever becomes of reading its events.
    "replaying": {"end": "ended", "give_up": "ended", "close": "ended"},
    # In the last three, `status` and `output` are final. Only a reader that needs more rebuilt reads on.
    "ended": {"end": "ended", "give_up": "ended", "close": "ended"},
    "lost": {},
    "detached": {},
}

# One run on the server, owned by `ServerRun`.
ServerRunPhase: TypeAlias = Literal["unfinished", "finished", "read"]
SERVER_RUN: dict[ServerRunPhase, dict[str, ServerRunPhase]] = {
    # Only its record and the stored state can finish it. Its events merely hint.
    "unfinished": {"finish": "finished"},
    # Its outcome is known. Some of its events may still be on their way, or have to be rebuilt.
    "finished": {"read_all": "read"},
    "read": {},
}

# A `start`, `respond` or `resume`, owned by `Command`.
CommandPhase: TypeAlias = Literal["queued", "checking", "in_flight", "recalled", "started", "failed"]
COMMAND: dict[CommandPhase, dict[str, CommandPhase]] = {
    "queued": {"take_turn": "checking", "withdraw": "failed", "fail": "failed"},
    # It waits for the thread to be free, and looks whether it fits. The look may find that its run exists already.
    "checking": {"send": "in_flight", "start": "started", "withdraw": "failed", "fail": "failed"},
    # The server may have it. It is sent again only once it is known to have had no effect.
    "in_flight": {"start": "started", "no_effect": "checking", "withdraw": "recalled", "fail": "failed"},
    # Withdrawn too late: we still have to learn whether it started a run, but it is never sent again.
    "recalled": {"start": "started", "no_effect": "failed", "withdraw": "recalled", "fail": "failed"},
    "started": {"withdraw": "started"},
    "failed": {"withdraw": "failed"},
}

Phase = TypeVar("Phase", bound=str)


class Machine(Generic[Phase]):
    """A place in a table. It starts at the first row."""

    __slots__ = ("_name", "_table", "phase")

    def __init__(self, table: Mapping[Phase, Mapping[str, Phase]], name: str) -> None:
        self._table = table
        self._name = name
        self.phase = next(iter(table))

    def on(self, event: str) -> None:
        after = self._table[self.phase].get(event)
        if after is None:
            raise AssertionError(f"{self._name} cannot {event} when it is {self.phase}. This is a bug in the client.")
        logger.debug("%s: %s, %s -> %s", self._name, event, self.phase, after)
        self.phase = after
