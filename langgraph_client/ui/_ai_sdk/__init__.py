"""The Vercel AI SDK's UI message stream, which `useChat` reads. A turn is one assistant message of several steps."""

from __future__ import annotations

from .._ask import Ask
from .._content import Json
from .._conversation import Conversation
from .._disclosure import Disclosure
from .encoder import AiSdkEncoder, require_version
from .messages import messages_of
from .request import read_request


class AiSdk:
    can_restate = False

    def __init__(self, disclosure: Disclosure, version: int) -> None:
        self.headers = {"x-vercel-ai-ui-message-stream": "v1"}
        self._disclosure, self._version = disclosure, require_version(version)

    def read(self, body: bytes) -> tuple[Ask, AiSdkEncoder]:
        ask, held = read_request(body)
        return ask, AiSdkEncoder(self._disclosure, self._version, held=held)

    def replay(self, chat_id: str) -> AiSdkEncoder:
        return AiSdkEncoder(self._disclosure, self._version, held={})

    def messages(self, conversation: Conversation) -> list[Json]:
        return messages_of(conversation, self._disclosure)
