"""What the test kit's scripts imitate, where no graph in `graphs.py` does it."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any

from graphs import claude, send_email
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

any_decision = create_agent(claude, [send_email], middleware=[HumanInTheLoopMiddleware({"send_email": True})])


class Illustrator(BaseChatModel):
    """Streams LangChain's standard blocks, where a provider's client streams the provider's own."""

    @property
    def _llm_type(self) -> str:
        return "illustrator"

    def _should_stream(self, **kwargs: Any) -> bool:
        return True

    def _generate(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("streaming only")

    async def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        citation = {"type": "citation", "url": "https://example.com/otters"}
        for piece in (
            {"type": "reasoning", "reasoning": "Hmm.", "index": 0},
            {"type": "reasoning", "reasoning": "", "extras": {"signature": "c2ln"}, "index": 0},
            {"type": "text", "text": "An ", "index": 1},
            {"type": "text", "text": "otter.", "index": 1},
            {"type": "text", "text": "", "annotations": [citation], "index": 1},
            {"type": "image", "url": "https://example.com/otter.png", "mime_type": "image/png", "index": 2},
        ):
            yield ChatGenerationChunk(message=AIMessageChunk([piece]))


illustrated = create_agent(Illustrator())
