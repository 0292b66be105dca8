"""Whether a run was silent since its last event, or only seemed so while no connection listened.

A server forgets events after a while, so a replay may no longer reach back to the last one that was read. Nothing was
lost all the same if a connection watched the silence, and each break in the watch was too short for an event to be
written and then forgotten.
"""

from __future__ import annotations

from collections.abc import Callable

from langgraph_client._core.timings import EVENTS_KEPT, HEARTBEAT, IDLE_TIMEOUT, LEAST_EVENTS_KEPT, QUIET


class Silence:
    """`is_certain` says that whatever was written in it is on the latest connection."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.begin(clock())

    @property
    def age(self) -> float:
        return self._clock() - self._began

    def begin(self, at: float) -> None:
        """An event was read."""
        self._began = self._watched_until = self._heard_at = at
        self.is_certain = True
        self._is_watched = False

    def hear(self, at: float) -> None:
        """The connection gave a sign of life, and no event."""
        if at - self._heard_at >= QUIET:  # else it may be the first part of an event
            # One that is overdue may have lain unread, on a connection that has long been broken.
            self._watched_until = min(at, self._heard_at + IDLE_TIMEOUT)
            self._is_watched = True
        self._heard_at = at

    def lose(self, at: float) -> None:
        """The connection broke. If it had not yet missed a heartbeat, it was sound until now."""
        if self._is_watched and at - self._watched_until < HEARTBEAT:
            self._watched_until = at
        self._is_watched = False

    def resume(self, server_age: float = 0.0) -> None:
        """Another connection is open. `server_age` is `age` by the server's clock: ours stops while a laptop sleeps."""
        self._heard_at = self._clock()
        age = max(self.age, server_age)
        away = age - (self._watched_until - self._began)
        # A server that has forgotten an event sooner than a deployment does may keep them for hardly any time.
        kept = EVENTS_KEPT / 2 if age >= EVENTS_KEPT else LEAST_EVENTS_KEPT
        self.is_certain &= away < kept < age  # a younger event is not expired, but lost in some other way

    def confirm(self) -> None:
        """A replay has reached back to the last event, so no break so far has lost anything."""
        self.is_certain = True
