"""A conversation: messages, the runs that they start, and the answers that those ask for."""

from __future__ import annotations

import json
import math
import signal
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial

from langgraph_client import SyncRun, ThreadStream
from langgraph_client.cli._background import in_background
from langgraph_client.cli._keyboard import drop_typeahead, read_line
from langgraph_client.cli._screen import Screen
from langgraph_client.cli._text import complain
from langgraph_client.cli._tree import GraphBranch
from langgraph_client.errors import InterruptError, LangGraphError, RunCancelledError, RunFailedError

DOUBLE_PRESS = 1.0  # seconds


class Chat:
    def __init__(self, thread: ThreadStream, screen: Screen, read: Callable[[str], str] = read_line) -> None:
        self._thread, self._screen, self._read_line = thread, screen, read
        self._is_typed = sys.stdin.isatty()
        self._has_declined = False
        self._cancelled_at = -math.inf

    def converse(self) -> None:
        """Until the input ends."""
        if self._thread.status == "running":
            self._play(lambda: self._thread, shows_input=True)
        with suppress(EOFError):
            while True:
                self.answer_all()
                self._take_message()

    def send(self, text: str) -> None:
        message = {"messages": [{"role": "user", "content": text}]}
        discards, self._has_declined = self._has_declined, False
        self._play(partial(self._thread.run.start, input=message, discard_interrupts=discards))

    def answer_all(self) -> None:
        """Ask the pending questions, and those that their answers lead to."""
        while (interrupts := self._thread.interrupts) and not self._has_declined:
            answers: dict[str, object] = {}
            try:
                for interrupt in interrupts:
                    drop_typeahead()
                    self._screen.ask(interrupt["value"])
                    answers[interrupt["interrupt_id"]] = _as_answer(self._read(may_be_empty=False))
            except KeyboardInterrupt:
                if not self._is_typed:
                    raise
                self._has_declined = True
                return
            except EOFError:
                if not answers:
                    raise
            self._play(partial(self._thread.run.respond_all, answers))

    def _take_message(self) -> None:
        is_at_breakpoint = self._thread.interrupted and not self._thread.interrupts
        if self._has_declined:
            self._screen.say("hint", "Not answered. Your next message begins a new turn.")
        elif is_at_breakpoint:
            drop_typeahead()
            self._screen.ask("An empty line continues. A message begins a new turn.")
        text = self._read(may_be_empty=is_at_breakpoint)
        if text.strip():
            self.send(text)
        else:
            self._play(self._thread.run.resume)

    def _read(self, *, may_be_empty: bool) -> str:
        while not ((line := self._read_line(self._screen.prompt)).strip() or may_be_empty):
            pass
        if not (self._is_typed and sys.stdout.isatty()):
            self._screen.say("input", line)
        return line

    def _play(self, command: Callable[[], SyncRun | ThreadStream], *, shows_input: bool = False) -> None:
        try:
            with self._ctrl_c_cancels():
                self._show(in_background(command), shows_input)
        except RunCancelledError:
            self._screen.say("cancelled", "cancelled")
        except LangGraphError as error:
            # A person can try again. A script's next line may have been meant for what did not happen.
            if not (self._is_typed and (error.retryable or isinstance(error, RunFailedError | InterruptError))):
                raise
            complain(error)

    def _show(self, started: Future[SyncRun | ThreadStream], shows_input: bool) -> None:
        try:
            self._screen.show(GraphBranch(started.result, shows_input=shows_input))
        except RunFailedError:
            self._screen.sum_up(started.result())
            raise
        self._screen.sum_up(started.result())

    @contextmanager
    def _ctrl_c_cancels(self) -> Iterator[None]:
        """A second press is a `KeyboardInterrupt` again, so there is a way out when the server does not answer."""
        cancels: list[Future[None]] = []
        earlier_press = self._cancelled_at

        def on_press(*_: object) -> None:
            signal.signal(signal.SIGINT, usual)
            self._cancelled_at = time.monotonic()
            cancels.append(in_background(self._thread.run.cancel))

        usual = signal.getsignal(signal.SIGINT)
        signal.signal(signal.SIGINT, on_press)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)
        for cancel in cancels:
            cancel.result()
            # Piped lines follow each other at once, so there the second press finds the next run.
            if not self._is_typed and self._cancelled_at - earlier_press < DOUBLE_PRESS:
                raise KeyboardInterrupt


def _as_answer(line: str) -> object:
    """JSON if it is that, and else the text itself."""
    try:
        answer = json.loads(line)
        json.dumps(answer, allow_nan=False)
    except (ValueError, RecursionError):
        return line.strip()
    return answer
