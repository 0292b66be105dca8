"""AG-UI 1.0, which CopilotKit and assistant-ui read."""

from __future__ import annotations

from .._ask import Ask
from .._content import Json
from .._conversation import Conversation
from .._disclosure import Disclosure
from .encoder import AgUiEncoder
from .messages import messages_of
from .request import read_request


class AgUi:
    can_restate = True

    def __init__(self, disclosure: Disclosure) -> None:
        self.headers: dict[str, str] = {}
        self._disclosure = disclosure

    def read(self, body: bytes) -> tuple[Ask, AgUiEncoder]:
        ask, run_id, held = read_request(body)
        return ask, AgUiEncoder(self._disclosure, ask.chat_id, run_id, held=held, is_answer=not ask.may_repeat)

    def replay(self, chat_id: str) -> AgUiEncoder:
        return AgUiEncoder(self._disclosure, chat_id, None, held=[])

    def messages(self, conversation: Conversation) -> list[Json]:
        return messages_of(conversation, self._disclosure)
