import os
import pty
import select
import subprocess
import sys
import termios
import time
from contextlib import ExitStack, suppress

import pyte
import pytest

from tests.support.programs import ROOT, environment

COMMAND = [sys.executable, "-m", "langgraph_client.cli"]
SETTINGS = {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8", "INPUTRC": os.devnull, "COLUMNS": "", "LINES": ""}
PATIENCE = 30


class Piped:
    """The command, with pipes for all three streams."""

    def __init__(self, stack, arguments, variables):
        self.raw = b""
        self.process = stack.enter_context(self._start([*COMMAND, *map(str, arguments)], variables, stack))
        stack.callback(self.process.kill)

    def _start(self, command, variables, stack):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, cwd=ROOT, env=environment(**SETTINGS | variables), bufsize=0, **pipes)
        self._input, self._output = process.stdin.fileno(), process.stdout.fileno()
        return process

    @property
    def text(self):
        return self.raw.decode(errors="replace")

    def type(self, keys):
        os.write(self._input, keys if isinstance(keys, bytes) else keys.encode())

    def wait_for(self, text, times=1):
        deadline = time.monotonic() + PATIENCE
        while self.text.count(text) < times:
            assert self._read(deadline), f"it ended without {text!r}:\n{self.text}"

    def finish(self, keys=""):
        """End the input, and give the exit status and what went to stderr."""
        output, errors = self.process.communicate(keys if isinstance(keys, bytes) else keys.encode(), PATIENCE)
        self.raw += output or b""
        return self.process.returncode, errors.decode()

    def _read(self, deadline):
        assert select.select([self._output], [], [], max(0, deadline - time.monotonic()))[0], self.text
        chunk = b""
        with suppress(OSError):  # a pty's way of saying that the other end is closed
            chunk = os.read(self._output, 65536)
        self.raw += chunk
        return chunk


class OnTerminal(Piped):
    """The command on a pty. `text` is what a person would see, scrollback included."""

    def _start(self, command, variables, stack):
        self.screen = pyte.HistoryScreen(60, 12, history=10_000)
        self._emulator = pyte.ByteStream(self.screen)
        master, slave = pty.openpty()
        stack.callback(os.close, master)
        termios.tcsetwinsize(slave, (self.screen.lines, self.screen.columns))
        self._input = self._output = master
        # It becomes the controlling terminal, so that Ctrl-C is a key and not a signal sent by the test.
        login = [sys.executable, "-c", "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"]
        variables = {name: value for name, value in environment(**SETTINGS | variables).items() if value}
        try:
            return subprocess.Popen([*login, *command], cwd=ROOT, env=variables, stdin=slave)
        finally:
            os.close(slave)

    @property
    def text(self):
        screen = self.screen
        lines = [*screen.history.top, *(screen.buffer[row] for row in range(screen.lines))]
        return "\n".join("".join(line[column].data for column in range(screen.columns)).rstrip() for line in lines)

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._input)[3] & termios.ECHO)

    def wait_for_prompt(self):
        deadline, screen = time.monotonic() + PATIENCE, self.screen
        while screen.display[screen.cursor.y].strip() not in ("\u276f", ">"):
            assert self._read(deadline), self.text

    def enter(self, line):
        self.wait_for_prompt()
        self.type(f"{line}\r")
        self._read(time.monotonic() + PATIENCE)

    def leave(self):
        self.wait_for_prompt()
        self.type("\x04")
        return self.exit_status()

    def exit_status(self):
        deadline = time.monotonic() + PATIENCE
        while self._read(deadline):
            pass
        return self.process.wait()

    def _read(self, deadline):
        chunk = super()._read(deadline)
        self._emulator.feed(chunk)
        return chunk


def launcher(kind):
    with ExitStack() as stack:
        yield lambda *arguments, **variables: kind(stack, arguments, variables)


@pytest.fixture
def piped():
    yield from launcher(Piped)


@pytest.fixture
def terminal():
    yield from launcher(OnTerminal)


@pytest.fixture(params=["fake", "real"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def chat_with(langgraph_server):
    """The arguments for a chat with a script."""

    def chat_with(script):
        langgraph_server.add("agent", script)
        return "chat", "--url", langgraph_server.url, "--assistant", "agent"

    return chat_with
