"""Whether a page has seen what its request would take off the chat.

A request that edits or regenerates is cut off where it forks, so a page that goes back on purpose looks like one that
has missed what came later. A page shows that it is up to date with the chat's version, which names the latest run.
Without one, an edit is taken at its word, and a regeneration only where no other tab can have added to its turn.
"""

from __future__ import annotations

from langgraph_client import AsyncThreadStream, Message

from ._ask import Ask, Refusal, Said
from ._calls import RunView
from ._content import sent_as
from ._conversation import Conversation, Pause

VERSION_HEADER = "x-chat-version"

_OUT_OF_DATE = "The chat has gone on since this page loaded it."
_UNPROVEN = (
    "That would drop later turns or answers, and the request does not show that this page has seen them. "
    "Send `lastSeen`: the chat's version, as the page last got it."
)


class StalePage(Refusal):
    def __init__(self, text: str = _OUT_OF_DATE) -> None:
        super().__init__(409, text)


def version_after(run: RunView) -> str:
    """The version of a page that has seen all of this run."""
    return (run.run.id if isinstance(run, AsyncThreadStream) else run.id) or "empty"


def stored_version(thread: AsyncThreadStream) -> str:
    """A page that loads in mid-run has yet to see the rest."""
    return version_after(thread) + ("-unfinished" if thread.status == "running" else "")


def has_missed_last_turn(ask: Ask, version: str, conversation: Conversation) -> bool:
    """A page that sends neither a version nor its history cannot be checked."""
    if ask.last_seen:
        return ask.last_seen != version
    seen = ask.held_ids - {ask.said and ask.said.id}
    return bool(seen and conversation.turns and conversation.turns[-1].prompt) and conversation.turns[-1].id not in seen


def shows_its_age(ask: Ask, version: str, pause: Pause) -> bool:
    """A page with no version still gives itself away by cancelling an interrupt that has been answered."""
    return ask.last_seen != version if ask.last_seen else bool(ask.abandoned - pause.open_ids)


def require_whole_turn(
    ask: Ask, said: Said, conversation: Conversation, was_answered: bool, given: list[Message]
) -> None:
    """For a regeneration with no version. The last two arguments are `RunLog.last_turn`."""
    last = conversation.turns[-1] if conversation.turns else None
    # A protocol that drops a pause only by naming it has already shown that its page has no old card.
    may_show_old_card = ask.may_drop_pause and was_answered
    if not last or last.id != said.id or may_show_old_card:
        raise StalePage(_UNPROVEN)
    # Middleware may have rewritten the message, so a page can rightly have either form.
    if given and said.content not in map(sent_as, filter(None, [last.prompt, *given])):
        raise StalePage
