"""The arguments, and how each way of ending becomes an exit status."""

from __future__ import annotations

import argparse
import io
import json
import os
import signal
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn
from uuid import UUID

from langgraph_client import __version__
from langgraph_client.cli._text import complain
from langgraph_client.errors import LangGraphError

FAILED, MISUSED, PAUSED = 1, 2, 3
INTERRUPTED, PIPE_CLOSED, TERMINATED = 130, 141, 143  # as a shell reports those signals


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status."""
    if not all(map(find_spec, ("rich", "starlette", "uvicorn"))):
        complain("the terminal client needs the cli extra: pip install 'langgraph-client[cli]'")
        return FAILED
    _tolerate_any_text()
    arguments = _parser().parse_args(argv)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))  # unwinding restores the terminal
    try:
        return _run(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits
        return PIPE_CLOSED
    except (LangGraphError, OSError) as error:
        complain(error)
        return FAILED


def _run(arguments: argparse.Namespace) -> int:
    from langgraph_client.cli import _commands  # it imports rich

    if arguments.command == "ask":
        return 0 if _commands.ask(arguments) == "completed" else PAUSED
    if arguments.command == "chat":
        _commands.chat(arguments.url, arguments.assistant, arguments.thread, arguments.transport)
    elif arguments.command == "watch":
        _commands.watch(arguments.url, arguments.thread, as_json=arguments.json, record_to=arguments.record)
    elif arguments.chat:
        _commands.demo_chat()
    else:
        _commands.demo()
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain(f"{message} (see {self.prog} --help)")
        self.exit(MISUSED)


def _parser() -> _Parser:
    parser = _Parser(
        prog="langgraph-client",
        description="Talk to the agents on a LangGraph server.",
        epilog="The API key is the first that is set of LANGGRAPH_API_KEY, LANGSMITH_API_KEY and LANGCHAIN_API_KEY. "
        "The last two go only to LangSmith's hosts and this machine.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    chat = commands.add_parser("chat", help="talk to an assistant")
    ask = commands.add_parser("ask", help="run one turn, and print its reply")
    watch = commands.add_parser("watch", help="follow a thread, from its current run on")
    demo = commands.add_parser("demo", help="try it on a scripted agent, with no server")

    url = os.environ.get("LANGGRAPH_API_URL")
    for command in (chat, ask, watch):
        command.add_argument("--url", default=url, required=not url, help="the server (default: LANGGRAPH_API_URL)")
    for command in (chat, ask):
        command.add_argument("--assistant", required=True, metavar="NAME", help="a graph's name, or an assistant's id")
    chat.add_argument("--thread", type=UUID, metavar="ID", help="carry on this thread (default: a new one)")
    wires = ("auto", "sse", "websocket")
    chat.add_argument("--transport", choices=wires, default="auto", help="sse shows a tool's output as it is written")
    ask.add_argument("message", nargs="*", metavar="TEXT", help="what to say; - is standard input, and so is no text")
    ask.add_argument("--thread", type=UUID, metavar="ID", help="carry on this thread (default: one for this turn)")
    ask.add_argument("--file", type=Path, action="append", default=[], metavar="PATH", help="attach a file")
    ask.add_argument("--input", type=json.loads, metavar="JSON", help="the graph's input, or its other keys")
    ask.add_argument("--timeout", type=float, metavar="SECONDS", help="cancel the run after this long")
    ask.add_argument("--json", action="store_true", help="print the whole result, as one line of JSON")
    watch.add_argument("thread", type=UUID, metavar="THREAD", help="the thread's id")
    watch.add_argument("--json", action="store_true", help="print the protocol events, one on each line")
    watch.add_argument("--record", metavar="FILE", help="save a recording that the test kit can replay")
    demo.add_argument("--chat", action="store_true", help="chat freely with an assistant that asks before it emails")
    return parser


def _tolerate_any_text() -> None:
    """A character that the locale lacks must not end a conversation."""
    for name, mode in (("stdin", "r"), ("stdout", "w")):
        stream = getattr(sys, name)
        if stream is None:  # it was closed by whoever started us
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            # An escape says more, but on a terminal it would not fit the columns counted for the character.
            stream.reconfigure(errors="replace" if mode == "r" or stream.isatty() else "backslashreplace")
