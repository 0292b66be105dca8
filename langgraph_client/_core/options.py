"""The option objects that users pass in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langgraph_client.errors import InvalidInputError, LimitExceededError


def require_number(name: str, value: object, *, above: float | None = None) -> None:
    if not isinstance(value, int | float) or not (value >= 0 if above is None else value > above):
        bound = "0 or more" if above is None else f"above {above}"
        raise InvalidInputError(f"{name} must be a number, {bound}, not {value!r}.")


def require_type(name: str, value: object, kind: Any) -> None:
    if not isinstance(value, kind):
        raise InvalidInputError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}.")


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InvalidInputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


@dataclass(frozen=True)
class RetryPolicy:
    """How failed requests and broken streams are tried again. The default keeps trying for 35 to 72 seconds.

    Attributes:
        max_attempts: Attempts in a row that may fail with no progress.
        initial_delay: Seconds before the first retry. Each delay doubles, and jitter takes up to half of it off.
        max_delay: The longest delay. A `Retry-After` header wins over both.
    """

    max_attempts: int = 14
    initial_delay: float = 0.25
    max_delay: float = 8.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require_number(name, value)


@dataclass(frozen=True)
class Limits:
    """How much a server may make the client hold.

    Attributes:
        max_event_bytes: The size of one event on the wire.
        max_buffer_bytes: About how much memory the events of one run may take. What its states share counts once.
    """

    max_event_bytes: int = 64 << 20
    max_buffer_bytes: int = 512 << 20

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require_number(name, value, above=0)


def exceeded(limit: str, value: int) -> LimitExceededError:
    return LimitExceededError(f"The server sent more than {limit}={value}. Raise it with limits=Limits({limit}=...).")


@dataclass(frozen=True)
class ClientTool:
    """A tool that runs in this process when the agent asks for it.

    Attributes:
        function: Sync or async. It gets the call's arguments as keywords.
        name: What the agent calls it. By default, the function's name.
        parallel: `False` makes each call a barrier, which overlaps no other call.
        eager: Start as soon as the model has written the arguments, before the server asks.
    """

    function: Callable[..., Any]
    name: str | None = None
    parallel: bool = True
    eager: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InvalidInputError(f"A tool must be callable, and a {type(self.function).__name__} is not.")
        name = self.name or getattr(self.function, "__name__", None)
        if not name:
            raise InvalidInputError("This tool has no __name__. Name it with ClientTool(function, name=...).")
        object.__setattr__(self, "name", name)
