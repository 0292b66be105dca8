"""Checks what a script is given, so that a mistake fails where it is made and not in the middle of a run."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ._calls import DECISIONS
from ._messages import Json
from ._model import STREAMED, pieces, usage_of


def as_json(value: Any) -> Any:
    """A private copy, which raises `TypeError` now if the value could not be sent later."""
    return json.loads(json.dumps(value))


def as_tokens(text: object) -> list[str]:
    if isinstance(text, str):
        return re.findall(r"\S+\s*|\s+", text)
    if not isinstance(text, Sequence) or not all(isinstance(token, str) for token in text):
        raise TypeError(f"Expected a string or a list of strings, not {text!r}")
    return list(text)


def as_pieces(content: object, reasoning: object = ()) -> list[Json]:
    """What a model streams for this text, these tokens or these content blocks."""
    thoughts = pieces("reasoning", as_tokens(reasoning))
    first = 1 if thoughts else 0
    if isinstance(content, Sequence) and any(isinstance(block, Mapping) for block in content):
        return thoughts + [piece for index, block in enumerate(content, first) for piece in _block_pieces(block, index)]
    return thoughts + pieces("text", as_tokens(content) or [""], first)


def _block_pieces(given: object, index: int) -> list[Json]:
    block = as_json(given)
    if not isinstance(block, dict) or not isinstance(kind := block.get("type"), str):
        raise TypeError(f"Expected a content block, which is a dict with a `type`, not {given!r}")
    if kind in ("tool_call", "tool_call_chunk"):
        raise ValueError("Script a tool call with `tool`, which also gives it a result.")
    if kind not in STREAMED:
        return [{**block, "index": index}]
    tokens = pieces(kind, as_tokens(block.get(kind, "")) or [""], index)
    has_more = block.keys() - {"type", kind, "index"}  # such as citations or a signature
    return [*tokens, {**block, kind: "", "index": index}] if has_more else tokens


def as_usage(usage: object) -> Json | None:
    match as_json(usage):
        case None:
            return None
        case {"input_tokens": int(taken), "output_tokens": int(given)} as counts:
            return {**usage_of(taken, given), **counts}
        case {} as empty if not empty:
            return None
    raise TypeError(f"usage must be a dict with whole `input_tokens` and `output_tokens`, not {usage!r}")


def as_decisions(approval: object) -> Sequence[str]:
    if isinstance(approval, bool):
        return DECISIONS if approval else ()
    if not isinstance(approval, Sequence) or not approval or not all(name in DECISIONS for name in approval):
        raise ValueError(f"approval must be True, False or a list out of {', '.join(DECISIONS)}; not {approval!r}")
    return tuple(approval)
