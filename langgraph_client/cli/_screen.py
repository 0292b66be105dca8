"""Where a conversation is shown. This is the plain screen, for pipes and files; `_terminal` has the live one."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from langgraph_client import SyncRun, ThreadStream
from langgraph_client.cli._text import as_text, inert, one_line
from langgraph_client.cli._tree import GraphBranch, Row

Tone = Literal["title", "hint", "input", "question", "completed", "interrupted", "cancelled", "failed"]

FRAME = 1 / 30
_MARKS = {"input": "> ", "question": "? ", "reasoning": "~ ", "tool": "tool ", "subgraph": "subgraph "}


class Screen:
    prompt = "> "

    def __init__(self) -> None:
        self._rows_done = 0
        self._characters_done = 0  # of the first row that is not done

    def show(self, run: GraphBranch) -> None:
        """Show a run as it happens, until it ends. Raises the error that it ends with."""
        self._rows_done = self._characters_done = 0
        while not self._draw(islice(run.rows(), self._rows_done, None)):
            time.sleep(FRAME)
        if error := run.error:
            raise error

    def say(self, tone: Tone, text: str) -> None:
        self._say(tone, inert(text))

    def ask(self, value: object) -> None:
        """Show an interrupt. It is never shortened, since someone is about to approve it."""
        if isinstance(value, dict) and value.keys() == {"question"}:
            value = value["question"]
        self.say("question", as_text(value, indent=2))

    def sum_up(self, run: SyncRun | ThreadStream) -> None:
        """Say how a run ended, and what it used."""
        status, usage = run.status, run.usage
        if status == "idle" or status == "running":
            return
        words: str = "paused" if run.interrupted else status
        if run.interrupted and not run.interrupts:
            words += f" before {', '.join(map(str, run.next))}"
        if usage:
            total, sent, received = (usage.get(f"{part}_tokens", 0) for part in ("total", "input", "output"))
            words += f", {total} tokens ({sent} in, {received} out)"
        self.say(status, one_line(words))

    def _say(self, tone: Tone, text: str) -> None:
        mark = _MARKS.get(tone)
        print(mark + text.replace("\n", "\n  ") if mark else f"[{text}]", flush=True)

    def _draw(self, rows: Iterator[Row]) -> bool:
        """Print what is new in `rows`, which start at the first that is not done. Whether that was all of the run."""
        try:
            for row in rows:
                if row.kind != "more" and (row.is_final or row.kind != "foot"):
                    self._print(row)
                if not row.is_final:
                    return False
                self._rows_done, self._characters_done = self._rows_done + 1, 0
            return True
        finally:
            sys.stdout.flush()

    def _print(self, row: Row) -> None:
        margin = "  " * (row.depth + (row.kind == "foot")) + _MARKS.get(row.kind, "")
        text = row.text.rstrip()  # space is held back until something follows it
        if row.kind == "tool":
            text += f"({row.detail})"
        elif row.detail:
            text += f": {row.detail}"
        new = text[self._characters_done :].replace("\n", f"\n{margin}")
        sys.stdout.write((margin if new and not self._characters_done else "") + new + "\n" * row.is_final)
        self._characters_done = len(text)
