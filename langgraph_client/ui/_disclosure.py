"""What a browser may learn of a graph's state and of its failures."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from langgraph_client.errors import InvalidInputError, ToolCallError

from ._content import Json
from ._conversation import NO_RESULT, Result

logger = logging.getLogger("langgraph_client.ui")

OnError: TypeAlias = Callable[[Exception], str | None]

RUN_FAILED = "Something went wrong. Please try again."
TOOL_FAILED = "The tool call did not complete."
TOOL_UNKNOWN = "The tool call was cut short, and its outcome is unknown."


def names_in(setting: str, names: Iterable[str]) -> tuple[str, ...]:
    if isinstance(names, str):
        raise InvalidInputError(f"{setting} must be a list of names, such as [{names!r}].")
    return tuple(names)


class Disclosure:
    def __init__(self, state_keys: Iterable[str], on_error: OnError | None, artifacts: Iterable[str]) -> None:
        if on_error is not None and (inspect.iscoroutinefunction(on_error) or not callable(on_error)):
            raise InvalidInputError("on_error must be a sync function that takes an error and gives a sentence.")
        self.state_keys = names_in("state_keys", state_keys)
        self._artifacts = names_in("artifacts", artifacts)
        self._on_error = on_error

    def artifact(self, tool: str, result: Result) -> Json | None:
        is_shown = tool in self._artifacts and result.artifact is not None and not result.is_error
        return {"artifact": result.artifact} if is_shown else None

    def state(self, values: Any) -> Json:
        return {key: values[key] for key in self.state_keys if key in values} if isinstance(values, dict) else {}

    def failure(self, error: Exception) -> str:
        """Log the error, and give what to say in its place."""
        logger.error("A chat failed: %r", error, exc_info=error)
        return self.sentence_for(error)

    def sentence_for(self, error: Exception) -> str:
        return self._explain(error) or RUN_FAILED

    def tool_failure(self, result: Result) -> str:
        """A failed tool's message is often the text of an exception."""
        text = "".join(item for item in result.content if isinstance(item, str))
        return self._explain(ToolCallError(text)) or (
            TOOL_UNKNOWN if result.content == NO_RESULT.content else TOOL_FAILED
        )

    def _explain(self, error: Exception) -> str | None:
        try:
            text = self._on_error(error) if self._on_error else None
        except Exception:
            logger.exception("on_error failed")
            return None
        return text if isinstance(text, str) else None
