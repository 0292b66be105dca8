"""During a run, Ctrl-C stops the run and not the program."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager

from langgraph_client.cli._background import in_background
from langgraph_client.cli._text import complain
from langgraph_client.errors import LangGraphError

DOUBLE_PRESS = 1.0  # seconds
SLOW_CANCEL = 2.0


class CtrlC:
    def __init__(self, cancel: Callable[[], object], *, is_typed: bool) -> None:
        self._cancel, self._is_typed = cancel, is_typed
        self._pressed_at = -math.inf

    @contextmanager
    def cancels(self) -> Iterator[None]:
        """A second press is a `KeyboardInterrupt` again, so there is a way out when the server does not answer."""
        cancels: list[Future[object]] = []
        earlier_press = self._pressed_at

        def on_press(*_: object) -> None:
            signal.signal(signal.SIGINT, usual)
            self._pressed_at = time.monotonic()
            cancels.append(in_background(self._cancel_and_tell if self._is_typed else self._cancel))

        usual = signal.getsignal(signal.SIGINT)
        signal.signal(signal.SIGINT, on_press)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)
        for cancel in cancels:
            cancel.result()
            # Piped lines follow each other at once, so there the second press finds the next run.
            if not self._is_typed and self._pressed_at - earlier_press < DOUBLE_PRESS:
                raise KeyboardInterrupt

    def _cancel_and_tell(self) -> None:
        """The run goes on until the server agrees, and a person should know why."""
        cancel = in_background(self._cancel)
        if not wait([cancel], SLOW_CANCEL).done:
            complain("still stopping the run. Ctrl-C again leaves.")
        try:
            cancel.result()
        except LangGraphError as error:
            complain(error)
