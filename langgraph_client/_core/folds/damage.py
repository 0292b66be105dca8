"""Did the stream damage a message, or did its node rewrite it?

Either way the stored message replaces the streamed one. But damage makes the text that was read wrong, while a rewrite
is the graph's own doing, and must not fail a reader. On run streams nothing but the text tells the two apart.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

_MARKUP = re.compile(r"[\n:*<>\[\]]").search  # what a node adds: a label, a citation, a footer
_WORD = re.compile(r"\w").search


def is_damaged(pieces: Sequence[str], whole: str, *, was_resumed: bool) -> bool:
    """Whether `pieces` are the tokens of `whole`, with some lost, repeated or swapped.

    `["Otters ", "hands"]` is a damaged "Otters hold hands". `["Hello"]` is a rewritten "Bot: Hello".
    Servers lose and repeat tokens where a connection is resumed, so `was_resumed` makes damage the likelier cause.
    """
    read = "".join(pieces)
    if read.strip() == whole.strip() or not read:
        return False
    if was_resumed and all(piece in whole for piece in set(pieces)):
        return True
    if whole.endswith(read) and whole.removesuffix(read).rstrip().endswith((".", "!", "?")):
        return False  # a node put a sentence in front
    return _has_holes_or_repeats(pieces, whole) or (len(read) == len(whole) and _has_a_swap(pieces, whole))


def _has_holes_or_repeats(pieces: Sequence[str], whole: str) -> bool:
    position = 0
    previous = ""
    missing = ""
    for piece in pieces:
        if piece == previous and not whole.startswith(piece, position):
            continue
        found = whole.find(piece, position)
        if found < 0:
            return False
        missing += whole[position:found]
        position = found + len(piece)
        previous = piece
    missing += whole[position:]
    return not missing or bool(_WORD(missing) and not _MARKUP(missing))


def _has_a_swap(pieces: Sequence[str], whole: str) -> bool:
    """Whether all but one or two of the pieces are in their places."""
    position = 0
    misfits = 0
    for piece in pieces:
        misfits += not whole.startswith(piece, position)
        position += len(piece)
    return misfits <= min(2, len(pieces) - 1)
