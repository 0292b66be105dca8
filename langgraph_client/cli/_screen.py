"""Where a conversation is shown. This is the plain screen, for pipes and files; `_terminal` has the live one."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal

from langgraph_client import Approval, SyncRun
from langgraph_client.cli._rows import Row
from langgraph_client.cli._text import as_text, inert, one_line
from langgraph_client.cli._tree import RunTree
from langgraph_client.errors import RunFailedError, StreamGapError

Tone = Literal["title", "hint", "input", "question", "choices", "completed", "interrupted", "cancelled", "failed"]

FRAME = 1 / 30
_MARKS = {"input": "> ", "question": "? ", "reasoning": "~ ", "tool": "tool ", "subgraph": "subgraph "}


class Screen:
    prompt = "> "

    def __init__(self) -> None:
        self._rows_done = 0
        self._characters_done = 0  # of the first row that is not done

    def follow(self, find: Callable[[], SyncRun], *, shows_input: bool = False) -> None:
        """Show a run as it happens, and how it ends. Raises the error that it ends with."""
        tree = RunTree(find, shows_input=shows_input)
        self.show(tree.rows)
        try:
            tree.reading.result()
        except (RunFailedError, StreamGapError):
            self._sum_up(find())
            raise
        self._sum_up(find())

    def show(self, rows: Callable[[], Iterator[Row]]) -> None:
        """Draw again and again, until every row is final."""
        self._rows_done = self._characters_done = 0
        while not self._draw(islice(rows(), self._rows_done, None)):
            time.sleep(FRAME)

    def say(self, tone: Tone, text: str) -> None:
        self._say(tone, inert(text))

    def ask(self, value: object) -> None:
        """Show an interrupt. It is never shortened, since someone is about to approve it."""
        if isinstance(value, dict) and value.keys() == {"question"}:
            value = value["question"]
        self.say("question", as_text(value, indent=2))

    def propose(self, action: Approval, choices: str = "") -> None:
        """Show an action that awaits approval, with all of its arguments."""
        # The middleware's own description ends by repeating the call.
        description = (action.description or "").removesuffix(f"\n\nTool: {action.name}\nArgs: {action.args}")
        # As JSON, so that a line break in one argument cannot pass for the start of another.
        arguments = [
            f"{json.dumps(name, ensure_ascii=False)[1:-1]}: {json.dumps(value, ensure_ascii=False)}"
            for name, value in action.args.items()
        ]
        self.say("question", "\n".join([f"{action.name}: {description}" if description else action.name, *arguments]))
        if choices:
            self.say("choices", choices)

    def _sum_up(self, run: SyncRun) -> None:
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
