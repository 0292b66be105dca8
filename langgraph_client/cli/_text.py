"""Text from a server, made fit to print. All of it passes through `inert`."""

from __future__ import annotations

import json
import sys
from itertools import chain
from typing import Any

_UNSAFE = chain(
    range(0x20),
    range(0x7F, 0xA0),  # DEL and the C1 controls, of which 0x9B begins an escape sequence
    range(0x202A, 0x202F),  # these two ranges reorder the text around them
    range(0x2066, 0x206A),
    range(0xD800, 0xE000),  # lone surrogates cannot be encoded
)
_VISIBLE = {code: f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" for code in _UNSAFE} | {
    ord("\t"): "\t",
    ord("\n"): "\n",
    ord("\r"): "",
    0x2028: "\n",
    0x2029: "\n",
    0x061C: "",  # marks of direction are common in honest text, so they are dropped and not spelled out
    0x200E: "",
    0x200F: "",
}


def inert(text: str) -> str:
    """`text`, with whatever a terminal would act on spelled out."""
    return text.translate(_VISIBLE)


def one_line(text: str, limit: int = 2000) -> str:
    line = " ".join(inert(text[:limit]).split())
    return f"{line}..." if len(text) > limit else line


def as_text(value: Any, indent: int | None = None) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def content_of(message: Any) -> str:
    """The text of a message, whose content is a string or a list of blocks."""
    match message:
        case {"content": [*blocks]}:
            return "".join(as_text(block.get("text", block) if isinstance(block, dict) else block) for block in blocks)
        case {"content": content}:
            return as_text(content)
    return as_text(message)


def complain(problem: object) -> None:
    print(f"langgraph-client: {one_line(str(problem))}", file=sys.stderr, flush=True)
