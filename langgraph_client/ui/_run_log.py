"""What a chat's runs record of the requests that started them.

A run's metadata is stored with the run in one step, and every worker can read it.
"""

from __future__ import annotations

from contextlib import suppress

from langgraph_client import AsyncThreadStream, LangGraphClient, Message
from langgraph_client._core.thread.server.records import answers_of, input_of, metadata_of, normalised, resume_of
from langgraph_client.errors import NotFoundError, PermissionDeniedError

from ._content import Json

REQUEST = "langgraph_client_ui_request"
DECISIONS = "langgraph_client_ui_decisions"
PROMPT = "langgraph_client_ui_prompt"  # the id of the message that the run added
LAST_SEEN = "langgraph_client_ui_last_seen"  # the version that it was added to, if its page had that
ONLY_TOOLS = "langgraph_client_ui_only_tools"  # whether all its answers are the results of the browser's tools


class RunLog:
    def __init__(self, client: LangGraphClient, thread: AsyncThreadStream) -> None:
        self._client = client
        self._thread = thread

    async def marks_of(self, run_id: str) -> Json:
        """Empty for a run that is gone."""
        with suppress(NotFoundError):
            return metadata_of(await self._record(run_id))
        return {}

    async def decisions(self) -> dict[str, Json]:
        """What was decided about each call. The conversation keeps only what came of it."""
        decisions: dict[str, Json] = {}
        for run in await self._summaries():
            decisions |= metadata_of(run).get(DECISIONS) or {}
        return decisions

    async def was_removed(self, message_id: str) -> bool:
        """Whether a message that the thread lacks was there once, until an earlier one was edited or regenerated."""
        prompts = [metadata_of(run).get(PROMPT) for run in await self._summaries()]
        return message_id in prompts and message_id != prompts[-1]

    async def last_turn(self) -> tuple[bool, list[Message]]:
        """Whether a person has answered a pause in it, and the messages that began it."""
        was_answered = False
        for summary in reversed(await self._summaries()):
            run = await self._record(summary["run_id"])
            given = self._thread.transcript_of(input_of(run))
            if any(message.role == "user" for message in given):
                return was_answered, given
            is_answer = bool(answers_of(run)) or resume_of(run) is not None
            was_answered |= is_answer and not metadata_of(run).get(ONLY_TOOLS)
        return was_answered, []

    async def _summaries(self) -> list[Json]:
        """Oldest first. Empty if the user may not list them."""
        runs = self._client.runs.iter_list(self._thread.thread_id, select=["run_id", "created_at", "metadata"])
        with suppress(PermissionDeniedError, NotFoundError):
            return sorted([normalised(dict(run)) async for run in runs], key=lambda run: str(run["created_at"]))
        return []

    async def _record(self, run_id: str) -> Json:
        return normalised(dict(await self._client.runs.get(self._thread.thread_id, run_id)))
