"""What `ask` reads and prints. Standard output has the reply alone, so that it can be piped."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict
from pathlib import Path

from langgraph_client import Result
from langgraph_client.cli._text import complain, inert
from langgraph_client.errors import InvalidInputError


def content_from(words: list[str], files: list[Path], *, has_input: bool) -> str | list[str | Path] | None:
    """Standard input is read only if it is named or nothing else is given: a script's may stay open for ever."""
    reads_stdin = "-" in words or not (words or files or has_input)
    said = " ".join(word for word in words if word != "-")
    piped = sys.stdin.read().strip() if reads_stdin else ""
    text = "\n\n".join(filter(None, [said, piped]))
    if files:
        return [text, *files] if text else [*files]
    if not (text or has_input):
        raise InvalidInputError("There is nothing to ask. Give a message as an argument, or on standard input.")
    return text or None


def report(result: Result, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(result)), flush=True)
    elif result.text:
        print(inert(result.text), flush=True)
    if result.status == "interrupted":
        complain(f"the turn is paused. Go on with: chat --thread {result.thread_id}")
