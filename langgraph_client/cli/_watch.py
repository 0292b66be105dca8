"""Following the runs that others start on a thread."""

from __future__ import annotations

import json
import select
import sys
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from itertools import count

from langgraph_client import SyncLangGraphClient, SyncRun, ThreadStream
from langgraph_client.cli._background import in_background
from langgraph_client.cli._screen import Screen
from langgraph_client.cli._text import complain
from langgraph_client.errors import RunFailedError, StreamGapError
from langgraph_client.testing import Recorder

TICK = 0.2  # seconds between looks at the pipe
TICKS_PER_CHECK = 25


def follow(client: SyncLangGraphClient, thread: ThreadStream, screen: Screen | None, recorder: Recorder | None) -> None:
    """For ever. Without a screen, the events are printed."""
    for run in _runs(client, thread):
        try:
            if screen:
                _show(run, screen, recorder)
            else:
                _copy_events(run, recorder, prints=True)
        except (RunFailedError, StreamGapError) as error:
            complain(error)


def _runs(client: SyncLangGraphClient, thread: ThreadStream) -> Iterator[SyncRun]:
    """`thread.runs`, for as long as there is a server to watch and someone to read."""
    runs = iter(thread.runs)
    while True:
        upcoming, ticks = in_background(partial(next, runs)), count(1)
        while not wait([upcoming], TICK).done:
            _require_a_reader()
            if next(ticks) % TICKS_PER_CHECK == 0:
                client.threads.get(thread.thread_id)  # between runs, the stream keeps quiet about a server that is gone
        yield upcoming.result()


def _show(run: SyncRun, screen: Screen, recorder: Recorder | None) -> None:
    recording = in_background(partial(_copy_events, run, recorder, prints=False)) if recorder else None
    try:
        screen.follow(lambda: run, shows_input=True)
        if recording:
            recording.result()
    except (RunFailedError, StreamGapError, KeyboardInterrupt) as error:
        is_cut_short = isinstance(error, KeyboardInterrupt) and run.status == "running"
        if recording and not is_cut_short:  # the recorder may be behind the screen
            recording.exception()
        raise
    approvals = run.approvals
    for approval in approvals:
        screen.propose(approval)
    for interrupt in run.interrupts:
        if not any(approval.interrupt_id == interrupt["interrupt_id"] for approval in approvals):
            screen.ask(interrupt["value"])


def _copy_events(run: SyncRun, recorder: Recorder | None, *, prints: bool) -> None:
    for event in run.events:
        if recorder:
            with suppress(TypeError):  # a replay has no use for an event of unknown shape
                recorder.write(event)
        if prints:
            print(json.dumps(event, separators=(",", ":")), flush=True)  # in ASCII, so that no control gets through


def _require_a_reader() -> None:
    """With nothing to print, `watch | head` would never learn that the pipe is closed."""
    if hasattr(select, "poll"):
        poller = select.poll()
        poller.register(sys.stdout, 0)
        if any(flags & (select.POLLERR | select.POLLHUP) for _, flags in poller.poll(0)):
            raise BrokenPipeError
