"""How a decoder refuses a field. Only this is the server's fault; any other exception is a bug of ours."""

from __future__ import annotations

from typing import TypeVar

from langgraph_client._core.events import Namespace
from langgraph_client.errors import ProtocolError

T = TypeVar("T")


class MalformedError(Exception):
    def of(self, channel: str) -> ProtocolError:
        return ProtocolError(f"The server sent a malformed {channel[:50]!r} event: {self}.")


def required(value: object, kind: type[T], name: str) -> T:
    if not isinstance(value, kind):
        raise MalformedError(f"its {name} is {type(value).__name__}, not {kind.__name__}")
    return value


def optional(value: object, kind: type[T], name: str) -> T | None:
    return None if value is None else required(value, kind, name)


def namespace_from(value: object) -> Namespace:
    return tuple(required(segment, str, "namespace") for segment in optional(value, list, "namespace") or ())
