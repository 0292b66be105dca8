"""Following the runs that others start on a thread."""

from __future__ import annotations

import json
import select
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count

from langgraph_client import SyncLangGraphClient, ThreadStream
from langgraph_client.cli._background import in_background
from langgraph_client.cli._screen import Screen
from langgraph_client.cli._text import complain
from langgraph_client.cli._tree import GraphBranch
from langgraph_client.errors import RunFailedError, StreamGapError
from langgraph_client.testing import Recorder

TICK = 0.01  # seconds between looks at the stream, which cost no request
TICKS_PER_CHECK = 500


def follow(client: SyncLangGraphClient, thread: ThreadStream, screen: Screen | None, recorder: Recorder | None) -> None:
    """For ever. Without a screen, the events are printed."""
    for run_id in _runs(client, thread):
        try:
            if screen:
                _show(thread, run_id, screen, recorder)
            else:
                _copy_events(thread, recorder, prints=True)
        except (RunFailedError, StreamGapError) as error:
            complain(error)


def _runs(client: SyncLangGraphClient, thread: ThreadStream) -> Iterator[str]:
    """The id of each run, as it becomes the stream's current one."""
    seen: str | None = None
    for tick in count(1):
        if (run_id := thread.run.id) and run_id != seen:
            yield run_id
            if seen:
                _report_skipped(client, thread.thread_id, seen, run_id)
            seen = run_id
            continue
        _require_a_reader()
        if tick % TICKS_PER_CHECK == 0:
            client.threads.get(thread.thread_id)  # between runs, the stream keeps quiet about a server that is gone
        time.sleep(TICK)


def _report_skipped(client: SyncLangGraphClient, thread_id: str, earlier: str, later: str) -> None:
    """The stream goes to the newest run, past any that began and ended while it was reading another."""
    newest_first = [run["run_id"] for run in client.runs.list(thread_id, limit=100)]
    if earlier in newest_first and later in newest_first:
        for run_id in reversed(newest_first[newest_first.index(later) + 1 : newest_first.index(earlier)]):
            complain(f"run {run_id} was not shown, because a later one had already begun")


def _show(thread: ThreadStream, run_id: str, screen: Screen, recorder: Recorder | None) -> None:
    recording = recorder and in_background(partial(_copy_events, thread, recorder, prints=False))
    try:
        screen.show(GraphBranch(lambda: thread, shows_input=True))
    except (RunFailedError, StreamGapError):
        if recording:
            recording.exception()
        _sum_up(thread, run_id, screen)
        raise
    if recording:
        recording.result()
    _sum_up(thread, run_id, screen)


def _sum_up(thread: ThreadStream, run_id: str, screen: Screen) -> None:
    if thread.run.id == run_id:  # else the stream already speaks of the next run
        screen.sum_up(thread)
        for interrupt in thread.interrupts:
            screen.ask(interrupt["value"])


def _copy_events(thread: ThreadStream, recorder: Recorder | None, *, prints: bool) -> None:
    for event in thread.events:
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
