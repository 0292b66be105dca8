"""What each command connects to, and with which screen."""

from __future__ import annotations

import argparse
import os
import select
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Literal
from uuid import UUID, uuid4

import httpx

from langgraph_client import RetryPolicy, ThreadStream, get_sync_client
from langgraph_client.cli._ask import content_from, report
from langgraph_client.cli._chat import HINT, Chat
from langgraph_client.cli._keyboard import read_line
from langgraph_client.cli._screen import Screen
from langgraph_client.cli._terminal import Terminal
from langgraph_client.cli._watch import follow
from langgraph_client.errors import NotFoundError, PermissionDeniedError
from langgraph_client.testing import FakeServer, Recorder, demo_assistant
from langgraph_client.testing._demo import demo as demo_agent

DEMO_MESSAGE = "Tell the team something about sea otters."


def chat(url: str, assistant: str, thread_id: UUID | None, transport: Literal["auto", "sse", "websocket"]) -> None:
    with suppress(NotFoundError, PermissionDeniedError):  # the first message creates the thread
        _look_for(url, thread_id or uuid4())
    screen = _screen()
    with (
        get_sync_client(url=url) as client,
        client.threads.stream(thread_id, assistant_id=assistant, transport=transport) as thread,
    ):
        screen.say("title", f"{assistant}, thread {thread.thread_id}")
        if sys.stdin.isatty():
            screen.say("hint", HINT)
        Chat(thread, screen).converse()


def ask(arguments: argparse.Namespace) -> str:
    """Gives the turn's status."""
    content = content_from(arguments.message, arguments.file, has_input=arguments.input is not None)
    with suppress(NotFoundError, PermissionDeniedError):
        _look_for(arguments.url, arguments.thread or uuid4())
    options = {"thread_id": arguments.thread, "input": arguments.input, "timeout": arguments.timeout}
    with get_sync_client(url=arguments.url) as client:
        result = client.ask(arguments.assistant, content, **options)
    report(result, as_json=arguments.json)
    return result.status


def watch(url: str, thread_id: UUID, *, as_json: bool, record_to: str | None) -> None:
    _look_for(url, thread_id)
    with ExitStack() as stack:
        recorder = (
            None if record_to is None else stack.enter_context(Recorder(record_to, secrets=[httpx.URL(url).password]))
        )
        client = stack.enter_context(get_sync_client(url=url))
        # Only commands use the assistant, and watching sends none.
        thread = stack.enter_context(client.threads.stream(thread_id, assistant_id="any"))
        screen = None if as_json else _screen()
        if screen:
            screen.say("title", f"watching thread {thread_id}")
        follow(client, thread, screen, recorder)


def demo() -> None:
    screen = _screen()
    with _demo_thread("demo") as thread:
        screen.say("title", "langgraph-client demo")
        screen.say("hint", "A scripted agent on a local server. Answer yes or no when it asks.")
        screen.say("input", DEMO_MESSAGE)
        conversation = Chat(thread, screen, read_line if sys.stdin.isatty() else _piped_or_yes)
        conversation.send(DEMO_MESSAGE)
        with suppress(EOFError):
            conversation.answer_all()


def demo_chat() -> None:
    screen = _screen()
    with _demo_thread("assistant") as thread:
        screen.say("title", "A scripted assistant. Ask it for an email, the weather or a story.")
        screen.say("hint", HINT)
        Chat(thread, screen).converse()


@contextmanager
def _demo_thread(assistant: str) -> Iterator[ThreadStream]:
    with (
        FakeServer({"demo": demo_agent(), "assistant": demo_assistant()}) as server,
        httpx.Client(trust_env=False) as unproxied,
        get_sync_client(url=server.url, api_key=None, http_client=unproxied) as client,
        client.threads.stream(assistant_id=assistant, transport="sse") as thread,  # for its tool's output deltas
    ):
        yield thread


def _piped_or_yes(_prompt: str) -> str:
    """It does not wait, since a pipe may stay open with nobody writing to it."""
    with suppress(OSError):  # Windows cannot select on a pipe
        if select.select([sys.stdin], [], [], 0)[0]:
            return os.read(sys.stdin.fileno(), 1024).decode(errors="replace").strip().partition("\n")[0] or "yes"
    return "yes"


def _look_for(url: str, thread_id: UUID) -> None:
    """A wrong URL or key is reported at once. The patient default policy is for a server that has been reached."""
    with get_sync_client(url=url, retry=RetryPolicy(max_attempts=3)) as client:
        client.threads.get(str(thread_id))


def _screen() -> Screen:
    return Terminal() if sys.stdout.isatty() and os.environ.get("TERM") not in ("dumb", "unknown") else Screen()
