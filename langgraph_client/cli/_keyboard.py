"""Input, and the little that is asked of the terminal's driver. Windows has no such driver, and does without."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

if sys.platform != "win32":
    import termios

NUDGE = 0.2  # seconds


def read_line(prompt: str) -> str:
    """The next line, asked for with `prompt` if someone is typing. Raises `EOFError` at the end."""
    if sys.stdin.isatty() and sys.stdout.isatty():
        try:
            with _nudged():
                return input(prompt)
        except (EOFError, KeyboardInterrupt):
            print()
            raise
    if sys.stdin.isatty():
        print(prompt, end="", file=sys.stderr, flush=True)
    if line := sys.stdin.readline():
        return line.rstrip("\r\n")
    raise EOFError


@contextmanager
def _nudged() -> Iterator[None]:
    """Readline sees a Ctrl-C only when a signal ends its wait: not if it came just before, or to another thread."""
    if sys.platform == "win32":
        yield
        return
    signal.signal(signal.SIGALRM, lambda *_: None)  # it stays, or a last alarm could end the program
    try:
        signal.setitimer(signal.ITIMER_REAL, NUDGE, NUDGE)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def drop_typeahead() -> None:
    """What was typed before a question was shown is no answer to it."""
    if sys.platform != "win32" and sys.stdin.isatty():
        termios.tcflush(sys.stdin, termios.TCIFLUSH)


@contextmanager
def without_echo() -> Iterator[None]:
    """Typed keys would move the cursor under a live display."""
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield
        return
    before, quiet = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    quiet[3] &= ~termios.ECHO
    try:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
