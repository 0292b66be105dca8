"""During a run, Ctrl-C stops the run and not the program."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from langgraph_client.cli._background import in_background

DOUBLE_PRESS = 1.0  # seconds


class CtrlC:
    def __init__(self, cancel: Callable[[], None], *, is_typed: bool) -> None:
        self._cancel, self._is_typed = cancel, is_typed
        self._pressed_at = -math.inf

    @contextmanager
    def cancels(self) -> Iterator[None]:
        """A second press is a `KeyboardInterrupt` again, so there is a way out when the server does not answer."""
        cancels: list[Future[None]] = []
        earlier_press = self._pressed_at

        def on_press(*_: object) -> None:
            signal.signal(signal.SIGINT, usual)
            self._pressed_at = time.monotonic()
            cancels.append(in_background(self._cancel))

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
