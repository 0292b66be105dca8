"""Which of a browser's files reach the thread, and what becomes of one that the model cannot read."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from itertools import takewhile

from ._ask import Refusal
from ._content import SHOWN_CONTENT, Content, File, Json, blocks_of, content_in
from ._conversation import Turn


async def is_inline(file: File) -> bool:
    """A model's client may fetch a URL from inside the server's network."""
    return file.url is None


class FileGate:
    """Asks about each file of one request, once."""

    def __init__(self, accept: Callable[[File], Awaitable[object]]) -> None:
        self._accept = accept
        self._accepted: set[File] = set()

    async def check(self, content: Content) -> None:
        for file in content:
            if isinstance(file, File) and file not in self._accepted:
                if not await self._accept(file):
                    given = "by URL" if file.url else "inline"
                    raise Refusal(400, f"This chat does not accept that file, which was given {given}.")
                self._accepted.add(file)


def without_unread_files(turns: list[Turn]) -> list[Json]:
    """After a failure: new forms of the last messages that have files and got no reply.

    A model's client that refuses a file would refuse it in every later turn too. So the model gets a note in the
    file's place, and pages go on showing the file.
    """
    messages = []
    for turn in takewhile(lambda turn: not turn.replies, reversed(turns)):
        prompt = turn.prompt
        content = content_in(prompt.content) if prompt else []
        if prompt and prompt.id and any(isinstance(item, File) for item in content):
            noted: Content = [item if isinstance(item, str) else _note_on(item) for item in content]
            kept = {**prompt.additional_kwargs, SHOWN_CONTENT: blocks_of(content)}
            messages.append({"role": "user", "id": prompt.id, "content": blocks_of(noted), "additional_kwargs": kept})
    return messages


def _note_on(file: File) -> str:
    return f"(An attached file, {file.name or file.media_type}, could not be read.)"
