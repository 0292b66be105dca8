"""The live screen. Finished lines go to the scrollback, and only the few below them are redrawn."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from itertools import chain, islice

from rich.console import Console
from rich.live import Live
from rich.text import Text

from langgraph_client.cli._keyboard import without_echo
from langgraph_client.cli._rows import Row
from langgraph_client.cli._screen import Screen, Tone

_LOOKS = {  # the mark, its stand-in where there is no Unicode, its style, and the style of the text after it
    "title": ("", "", "", "bold"),
    "hint": ("", "", "", "dim"),
    "input": ("❯ ", "> ", "bold cyan", ""),  # noqa: RUF001
    "question": ("? ", "? ", "bold yellow", "bold"),
    "choices": ("  ", "  ", "", "dim"),
    "text": ("", "", "", ""),
    "reasoning": ("", "", "", "dim italic"),
    "output": ("", "", "", "dim"),
    "note": ("", "", "", "dim"),
    "tool": ("● ", "* ", "blue", "bold blue"),
    "subgraph": ("◆ ", "+ ", "magenta", "bold magenta"),
    "completed": ("✓ ", "ok ", "green", "dim"),
    "failed": ("✗ ", "! ", "red", "red"),
    "interrupted": ("◦ ", "- ", "yellow", "dim"),
    "cancelled": ("✗ ", "- ", "yellow", "dim"),
}
_UNICODE, _ASCII = ("│ ", "╰ ", "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"), ("| ", "` ", "|/-\\")
_LEAD_ON = ("title", "input", "question", "choices")  # no empty line follows these
_PREVIEW_LINES = 3  # of a text that waits its turn below an unfinished one
_NARROWEST = 10


class Terminal(Screen):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(force_terminal=True, markup=False, emoji=False, highlight=False)
        self._is_ascii = self._console.options.ascii_only
        self._rail, self._corner, self._spinner = _ASCII if self._is_ascii else _UNICODE
        self._live = Live(console=self._console)
        with self._console.capture() as prompt:
            self._console.print(self._look("input")[0], end="")
        # Readline must be told which characters take no room.
        self.prompt = re.sub(r"\x1b\[[\d;]*m", "\x01\\g<0>\x02", prompt.get()) if _has_readline() else "> "

    def show(self, rows: Callable[[], Iterator[Row]]) -> None:
        self._console.print()
        self._live = Live(console=self._console, auto_refresh=False, transient=True, vertical_overflow="crop")
        with without_echo(), self._live:
            super().show(rows)

    def _say(self, tone: Tone, text: str) -> None:
        mark, style = self._look(tone)
        is_ending = tone not in ("hint", *_LEAD_ON)
        lines = self._wrap(Text("  " * is_ending), mark, Text(text.replace("\t", "    "), style))
        self._console.print(Text("\n").join(lines), end="\n" if tone in _LEAD_ON else "\n\n")

    def _draw(self, rows: Iterator[Row]) -> bool:
        settled: list[Text] = []
        moving: list[Text] = []
        is_over = True
        for row in rows:
            lines, last_line_at = self._lay_out(row, self._characters_done)
            if not row.is_final:
                settled += lines[:-1] if row.kind != "foot" else []
                self._characters_done = last_line_at
                below = (line for later in rows for line in self._preview(later))
                own = lines[-1:] if row.kind != "foot" else lines
                moving, is_over = list(islice(chain(own, below), max(1, self._console.height - 1))), False
                break
            settled += lines
            self._rows_done, self._characters_done = self._rows_done + 1, 0
        self._live.update(Text("\n").join(moving or [Text.assemble("  ", self._spin())]))
        with self._console:  # one write, so nothing flickers
            if settled:
                self._console.print(Text("\n").join(settled))
            self._live.refresh()
        return is_over

    def _preview(self, row: Row) -> list[Text]:
        start = max(0, len(row.text) - 2 * _PREVIEW_LINES * self._console.width)
        return self._lay_out(row, start)[0][-_PREVIEW_LINES:]

    def _lay_out(self, row: Row, start: int) -> tuple[list[Text], int]:
        """The lines of a row from character `start` on, and the character at which the last of them starts."""
        margin = Text.assemble("  " * (row.kind != "input"), (self._rail * row.depth, "dim"))
        if row.kind == "more":
            return [], 0
        if row.kind == "foot":
            mark, style = self._look(row.text) if row.text in _LOOKS else (self._spin(), "dim")
            return self._wrap(
                margin, Text.assemble((self._corner, "dim"), mark), Text(row.detail or row.text, style)
            ), 0
        mark, style = self._look(row.kind)
        text = row.text.replace("\t", "    ").rstrip()
        lines = self._wrap(margin, mark, Text.assemble((text[start:], style), (row.detail and f" {row.detail}", "dim")))
        return lines, len(text) - (len(lines[-1]) - len(margin) - len(mark))

    def _wrap(self, margin: Text, mark: Text, body: Text) -> list[Text]:
        width = max(_NARROWEST, self._console.width - margin.cell_len - mark.cell_len - 1)
        hang = Text(" " * mark.cell_len)
        lines = body.wrap(self._console, width, overflow="fold")
        return [Text.assemble(margin, hang if number else mark, line) for number, line in enumerate(lines)]

    def _look(self, name: str) -> tuple[Text, str]:
        mark, stand_in, mark_style, style = _LOOKS[name]
        return Text(stand_in if self._is_ascii else mark, mark_style), style

    def _spin(self) -> Text:
        return Text(f"{self._spinner[int(time.monotonic() * 12) % len(self._spinner)]} ", "cyan")


def _has_readline() -> bool:
    """Importing it is also what gives `input` its line editing and history."""
    try:
        import readline  # noqa: F401
    except ImportError:
        return False
    return True
